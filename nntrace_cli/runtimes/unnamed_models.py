"""For runtimes whose traces name no model, so that only the operators that ran tell one from another."""

import numpy as np

from nntrace_cli.columns.arrays import Ints
from nntrace_cli.model.annotation import Naming
from nntrace_cli.model.timeline import Timeline


def kind_weights(timeline: Timeline) -> Ints:
    """They are random, so a sum of them stands for a set of kinds."""
    return np.random.default_rng(0).integers(1 << 40, size=len(timeline.kinds))


def numbered_models(count: int, basis: str) -> list[Naming]:
    names = [f"model {number + 1}" for number in range(count)] if count > 1 else ["model"]
    return [Naming(name, basis, is_given=False) for name in names]
