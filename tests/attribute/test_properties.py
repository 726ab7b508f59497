"""Generated traces: the fast attribution equals a slow one, and no jumble of marks breaks the invariants."""

import pytest

from support import slow_attribution
from support.chrome import chrome_json, event
from support.programs import Program, soup
from support.seen import Seen, see
from support.threads import APP, APP_2


@pytest.mark.parametrize("seed", range(40))
def test_fast_equals_slow(seed):
    threads = Program(seed).threads
    seen = see(threads)
    assert (seen.cells, seen.total) == slow_attribution.attribute(threads)
    assert seen.walls == [sum(seen.total.values())]


@pytest.mark.parametrize("seed", range(5))
def test_complete_events_agree_with_begins_and_ends(seed):
    threads = Program(seed).threads
    as_json = Seen(chrome_json(event(*each, thread=thread) for thread, rows in threads.items() for each in rows))
    as_text = see(threads)
    assert (as_json.cells, as_json.run_cells) == (as_text.cells, as_text.run_cells)


@pytest.mark.parametrize("seed", range(80))
def test_no_soup_breaks_the_invariants(seed):
    seen = Seen(soup(seed, [APP, APP_2][: 1 + seed % 2]))
    assert len(seen.trace.slices) == seen.stats["slice_count"]
    for index in range(min(len(seen.inferences), 1)):
        seen.trace.inference(index).to_json()
