"""When more pairs would add nothing."""

import math

from nntrace_cli.analysis.compare.changes import ModelChanges
from nntrace_cli.analysis.compare.noise import PAIR_RATE, Tolerance, chance_of_rise


def is_clear(changes: ModelChanges, tolerance: Tolerance) -> bool:
    """Something is slower; or the whole has surely not risen by the threshold, and nothing else leans that way."""
    if changes.conditions.pairs is None:
        return False
    if changes.regressed:  # if all parts rose, the steadiest are confirmed first, and must not take the blame
        return changes.latency.verdict == "slower" or changes.shift <= 1 + tolerance.threshold
    uninterrupted, *with_waiting = math.log1p(tolerance.threshold) - changes.pair_rises
    # Waiting is too noisy to bound. It is enough that most pairs show none.
    leans_slower = any(2 * (each < 0).sum() >= len(each) for each in with_waiting)
    has_suspects = any(map(changes.is_suspect, changes.of("operator")))
    return not leans_slower and not has_suspects and bool(chance_of_rise(uninterrupted[:, None])[0] < PAIR_RATE)
