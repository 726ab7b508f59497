"""Inferences are attributed in batches, whose size changes nothing."""

import pytest

from nntrace_cli.attribute import cells

from support.atrace import systrace
from support.paths import SAMPLES
from support.programs import Program, soup
from support.seen import Seen
from support.threads import APP, APP_2

SOURCES = {
    **{name: (SAMPLES / name).read_bytes() for name in ("nnapi_simulated.txt", "onert.json", "tflite_simulated.txt")},
    **{f"program {seed}": systrace(Program(seed).threads) for seed in range(3)},
    **{f"soup {seed}": soup(seed, [APP, APP_2]) for seed in range(6)},
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_tiny_batch_gives_the_same_cells(name, monkeypatch):
    whole = Seen(SOURCES[name])
    for size, jobs in ((1, 1), (7, 2), (60, 1)):
        monkeypatch.setattr(cells, "_SLICES_PER_BATCH", size)
        monkeypatch.setenv("NNTRACE_JOBS", str(jobs))
        split = Seen(SOURCES[name])
        assert (split.cells, split.run_cells) == (whole.cells, whole.run_cells), size
