"""What happened to each part of one model, and which parts are the cause."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from nntrace_cli.analysis.compare.noise import Conditions
from nntrace_cli.analysis.figures import Figure, PartKind
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.columns.arrays import Floats
from nntrace_cli.model.vocabulary import Cell

type Verdict = Literal["slower", "faster", "unchanged", "inconclusive", "added", "removed"]

CERTAIN = ("slower", "faster", "added", "removed")
EXPLAINS = 0.5  # of a change
NOTABLE = 0.01  # of the latency
STANDS_OUT = 1.1  # a ratio over the shift of everything


def verdict_of(change: float) -> Verdict:
    return "slower" if change > 0 else "faster"


class BothSides(NamedTuple):
    """One figure on both sides. It is NaN on a side that lacks the part."""

    base_ns: float
    new_ns: float

    @property
    def delta_ns(self) -> float:
        return self.beyond(1)

    @property
    def ratio(self) -> float:
        return self.new_ns / self.base_ns if self.base_ns > 0 else math.nan

    def beyond(self, shift: float) -> float:
        """The change that is left if the machine multiplied everything by `shift`."""
        return (self.new_ns if self.new_ns > 0 else 0) - (self.base_ns * shift if self.base_ns > 0 else 0)


class Change(NamedTuple):
    figure: Figure  # as the new side names the part, if it has it
    median: BothSides
    uninterrupted: BothSides
    shown: BothSides  # the median, unless interruptions hide what was judged
    verdict: Verdict
    decided_by: str
    low: float = math.nan
    high: float = math.nan
    excess_ns: float = 0  # the change that was judged, beyond the shift of everything
    base_calls: float = math.nan
    new_calls: float = math.nan
    base_name: str = ""  # empty unless it was renamed
    base_backend: str = ""  # empty unless it moved
    matched_by: str = "identity"
    base_share: float = math.nan  # in the tail: of the inferences, those in which the part is slow
    new_share: float = math.nan

    @property
    def delta_ns(self) -> float:
        return self.shown.delta_ns

    @property
    def harm_ns(self) -> float:
        """Time added, to rank by. Where the machine ran faster, a slower part has lost more than it seems to."""
        if self.figure.part == "tail" and self.excess_ns:  # it may be as slow as before, and more often
            return self.excess_ns
        return max(self.delta_ns, self.excess_ns) if self.verdict == "slower" else self.delta_ns

    @property
    def rank(self) -> tuple[bool, float]:
        """The worst regression comes first."""
        return self.verdict != "slower", -self.harm_ns


class GraphChange(NamedTuple):
    base_calls: int  # of operators, in an inference
    new_calls: int
    parts: list[Change]  # the operators that are called more or less often, by their time
    calls_by_type: dict[str, int]  # the changes, by their time
    place: str  # the start of the names of all that was added or removed, if it is one or the other

    @property
    def delta_ns(self) -> float:
        return sum(each.uninterrupted.delta_ns for each in self.parts)


class ModelChanges(NamedTuple):
    latency: Change
    parts: list[Change]  # by rank
    slow: list[Change]  # the latency's p90 and its mean
    graph: GraphChange | None
    conditions: Conditions
    median_shift: float  # the median part's ratio in the figures that are shown
    is_interrupted: bool  # so much that uninterrupted times are shown
    has_few_inferences: bool
    pair_rises: (
        Floats  # logarithms, a column for each pair: of uninterrupted time, the median latency, p90 and the mean
    )
    operator_cells: set[Cell]  # those that hold an operator, on either side
    processor_remarks: Sequence[Finding]

    @property
    def regressed(self) -> bool:
        return any(change.verdict == "slower" for change in (self.latency, *self.slow, *self.parts))

    @property
    def tail(self) -> Change:
        """p90, unless only the mean has moved."""
        return min(self.slow, key=lambda each: (each.verdict not in CERTAIN, each.verdict == "unchanged"))

    @property
    def shift(self) -> float:
        """The median part's ratio."""
        return math.exp(self.conditions.shift)

    def of(self, part: PartKind) -> list[Change]:
        return [change for change in self.parts if change.figure.part == part]

    def is_suspect(self, change: Change) -> bool:
        """Whether an inconclusive part rose enough, and enough more than the rest, to be worth a reader's time."""
        expected = change.shown.base_ns * max(self.shift, self.median_shift, 1)
        least = max(expected * STANDS_OUT, expected + NOTABLE * self.latency.shown.base_ns)
        return change.verdict == "inconclusive" and change.figure.part != "setup" and change.shown.new_ns > least

    def causes(self, sign: int = 1) -> list[Change]:
        """The operators, and the cells beyond them, that account for a rise (or with -1, a fall), largest first."""
        causes = self._moved(self.of("operator"), sign)
        if not any(change.base_backend for change in causes):  # one that moved takes its whole time to another cell
            named = sum(abs(change.harm_ns) for change in causes)
            cells = [cell for cell in self._moved(self.of("cell"), sign) if not named or cell.decided_by != "its_parts"]
            causes += [cell for cell in cells if EXPLAINS * abs(cell.harm_ns) > named]
        return sorted(causes, key=lambda change: -abs(change.harm_ns)) + self._moved(self.of("tail"), sign)

    def _moved(self, changes: list[Change], sign: int) -> list[Change]:
        # What fusion adds and removes cancels out, so only the net change can be a cause.
        one_sided = [change for change in changes if change.verdict in ("added", "removed")]
        net = min(sign * sum(each.excess_ns for each in one_sided), sign * sum(each.delta_ns for each in one_sided))
        churn = sum(abs(each.delta_ns) for each in one_sided)
        verdicts = ["slower" if sign > 0 else "faster"]
        if net > max(NOTABLE * self.latency.shown.base_ns, churn / 10):
            verdicts.append("added" if sign > 0 else "removed")
        return [change for change in changes if change.verdict in verdicts and change.harm_ns]
