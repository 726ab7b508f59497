"""What happened to each part of one model, and which parts are the cause."""

import math
from typing import Literal, NamedTuple, TypeAlias

from nntrace_cli.analysis.compare.noise import Speeds
from nntrace_cli.analysis.figures import Figure, PartKind
from nntrace_cli.model.vocabulary import Cell

Verdict: TypeAlias = Literal["slower", "faster", "unchanged", "inconclusive", "added", "removed"]

CERTAIN = ("slower", "faster", "added", "removed")
EXPLAINS = 0.5  # of a change
_NOTABLE = 0.01  # of the latency
_STANDS_OUT = 1.1  # a ratio over the shift of everything


class Change(NamedTuple):
    figure: Figure  # as the new side names the part, if it has it
    base_name: str  # empty unless it was renamed
    base_backend: str  # empty unless it moved
    matched_by: str
    base_ns: float  # NaN if it was added
    new_ns: float
    delta_ns: float
    ratio: float
    low: float
    high: float
    verdict: Verdict
    excess_ns: float  # the change beyond the shift of everything

    @property
    def harm_ns(self) -> float:
        """Time added, to rank by. Where the machine ran faster, a slower part has lost more than it seems to."""
        return max(self.delta_ns, self.excess_ns) if self.verdict == "slower" else self.delta_ns

    @property
    def rank(self) -> tuple[bool, float]:
        """The worst regression comes first."""
        return self.verdict != "slower", -self.harm_ns


class ModelChanges(NamedTuple):
    latency: Change
    parts: list[Change]  # by rank
    speeds: Speeds
    has_few_inferences: bool
    stall_margin: float  # how much less sure a sum of operators is than they are
    operator_cells: set[Cell]  # those that hold an operator, on either side

    @property
    def regressed(self) -> bool:
        return any(change.verdict == "slower" for change in (self.latency, *self.parts))

    def of(self, part: PartKind) -> list[Change]:
        return [change for change in self.parts if change.figure.part == part]

    def is_suspect(self, change: Change) -> bool:
        """Whether an inconclusive part rose enough, and enough more than the rest, to be worth a reader's time."""
        expected = change.base_ns * max(math.exp(self.speeds.shift), 1)
        least = max(expected * _STANDS_OUT, expected + _NOTABLE * self.latency.base_ns)
        return change.verdict == "inconclusive" and change.figure.part != "setup" and change.new_ns > least

    def causes(self, sign: int = 1) -> list[Change]:
        """The operators, and the cells beyond them, that account for a rise (or with -1, a fall), largest first."""
        causes = self._moved(self.of("operator"), sign)
        if not any(change.base_backend for change in causes):  # one that moved takes its whole time to another cell
            named = sum(abs(change.harm_ns) for change in causes)
            causes += [cell for cell in self._moved(self.of("cell"), sign) if EXPLAINS * abs(cell.harm_ns) > named]
        return sorted(causes, key=lambda change: -abs(change.harm_ns))

    def _moved(self, changes: list[Change], sign: int) -> list[Change]:
        # What fusion adds and removes cancels out, so only the net change can be a cause.
        one_sided = [change for change in changes if change.verdict in ("added", "removed")]
        net = min(sign * sum(each.excess_ns for each in one_sided), sign * sum(each.delta_ns for each in one_sided))
        churn = sum(abs(each.delta_ns) for each in one_sided)
        verdicts = ["slower" if sign > 0 else "faster"]
        if net > max(_NOTABLE * self.latency.base_ns, churn / 10):
            verdicts.append("added" if sign > 0 else "removed")
        return [change for change in changes if change.verdict in verdicts and change.harm_ns]


def explained(delta: float, parts: list[Change]) -> bool:
    """Whether parts whose change is beyond noise make up most of `delta`, which is then no noise either."""
    sums = (
        sum(each.excess_ns for each in parts if each.figure.part == part and each.verdict in CERTAIN)
        for part in ("operator", "cell")
    )
    return delta != 0 and any(each / delta > EXPLAINS for each in sums)
