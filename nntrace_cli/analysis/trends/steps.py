"""Finding the steps in one model's history. A scan proposes builds, and `diff`'s comparison has the last word."""

from collections.abc import Iterator
from itertools import chain, pairwise
from operator import attrgetter
from typing import NamedTuple

from nntrace_cli.analysis.compare.changes import CERTAIN, Change, ModelChanges
from nntrace_cli.analysis.compare.noise import FALSE_ALARM_RATE, Tolerance
from nntrace_cli.analysis.compare.verdicts import compare_figures
from nntrace_cli.analysis.trends.scanning import BuildFigures, Scan, SeriesOf, delay_series, time_series

_SMALLEST_WINDOW = 4  # builds
_FEW_TRACES = 4  # on a side of a comparison
_MOST_TRACES = 60


class Step(NamedTuple):
    build: int  # the first after the step
    changes: ModelChanges
    base_traces: int
    new_traces: int


def causes_of(changes: ModelChanges) -> list[Change]:
    """What moved: first the parts that went the way that latency did, else the largest."""
    sign = {"slower": 1, "faster": -1}.get(changes.latency.verdict, 0)
    return (
        changes.causes(sign)
        if sign
        else sorted(changes.causes(1) + changes.causes(-1), key=lambda each: -abs(each.excess_ns))
    )


def find_steps(builds: list[BuildFigures], tolerance: Tolerance) -> list[Step]:
    """One interruption makes a part's delays leap, so those are scanned last, where they cannot mask another step."""
    steps = _steps(builds, tolerance, time_series)
    for first, end in pairwise([0, *(each.build for each in steps), len(builds)]):
        in_tail = _steps(builds[first:end], tolerance, delay_series)
        steps += [each._replace(build=first + each.build) for each in in_tail if _is_in_tail(each.changes)]
    return sorted(steps, key=attrgetter("build"))


def _is_in_tail(changes: ModelChanges) -> bool:
    return any(each.verdict in CERTAIN for each in changes.of("tail"))


def _steps(builds: list[BuildFigures], tolerance: Tolerance, series_of: SeriesOf) -> list[Step]:
    if len(builds) < 2:
        return []
    scan = Scan(builds, tolerance.noise, series_of)
    bounds, segments = [0, len(builds)], [(0, len(builds))]
    while segments:
        first, end = segments.pop()
        p_value, split = min(scan.best_split(*window) for window in _windows(first, end))
        if p_value * scan.test_count < FALSE_ALARM_RATE:
            bounds.append(split)
            segments += [each for each in ((first, split), (split, end)) if each[1] - each[0] > 1]
    bounds.sort()

    # A window may have held two steps, so each is placed again, and judged, between its neighbours alone.
    steps: list[Step] = []
    while len(steps) < len(bounds) - 2:
        first, _, end = bounds[len(steps) : len(steps) + 3]
        p_value, split = scan.best_split(first, end)
        if p_value * scan.test_count < FALSE_ALARM_RATE:
            bounds[len(steps) + 1] = split
            if step := _confirmed(builds[first:split], builds[split:end], split, tolerance):
                steps.append(step)
                continue
        del bounds[len(steps) + 1]
        del steps[-1:]  # its later side has grown
    return steps


def _confirmed(before: list[BuildFigures], after: list[BuildFigures], build: int, tolerance: Tolerance) -> Step | None:
    base, new = list(chain(*before))[-_MOST_TRACES:], list(chain(*after))[:_MOST_TRACES]
    if _moved(changes := compare_figures(base, new, tolerance)):
        return Step(build, changes, len(base), len(new))
    if not 1 < min(len(base), len(new)) <= _FEW_TRACES:
        return None
    # So few traces say little of their own spread. It is enough that each alone shows the same change.
    pairs = [(base, [each]) for each in new] if len(new) <= len(base) else [([each], new) for each in reversed(base)]
    alone = [compare_figures(*pair, tolerance) for pair in pairs]
    return Step(build, alone[0], *map(len, pairs[0])) if set.intersection(*map(_moved, alone)) else None


def _moved(changes: ModelChanges) -> set[tuple[str, str]]:
    latency = [changes.latency] if changes.latency.verdict in ("slower", "faster") else []
    return {(each.figure.title, each.verdict) for each in (*latency, *causes_of(changes))}


def _windows(first: int, end: int) -> Iterator[tuple[int, int]]:
    """The whole, then overlapping halves, quarters and so on: a change that was reverted cancels out of the whole."""
    yield first, end
    size = end - first
    while (size := (size + 1) // 2) >= _SMALLEST_WINDOW:
        for start in {*range(first, end - size, size // 2), end - size}:
            yield start, start + size
