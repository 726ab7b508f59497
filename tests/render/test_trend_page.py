"""What a step looks like, in simulated histories of 16 builds that change at build 8. Times are microseconds."""

from pathlib import Path

import pytest

from nntrace_cli import batch, trend

from support import internals
from support.ort import short_ort
from support.page import Page

USUAL = {"a": 400, "b": 300, "c": 200, "d": 150, "small": 40}  # with the runtime's 100, an inference takes 1,190


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    internals.batch_in_this_process(monkeypatch)


def page_with(after, speeds=lambda build: 1, count=5):
    for build in range(16):
        short_ort(Path(f"farm/build={build}/t.json"), after if build >= 8 else USUAL, scale=speeds(build), count=count)
    batch("farm", "t.csv")
    trend("t.csv").write_html("t.html")
    return Page(Path("t.html"))


def step_row(page):
    [row] = [row for row in page.rows if row[-1:] in (["slower"], ["faster"])]
    return row[1:]


def test_the_marker_is_at_the_new_level_and_not_on_a_spike():
    page = page_with(USUAL | {"a": 1200}, lambda build: 1.25 if build == 8 else 1)
    part, latency = page.series("model: a"), page.series("model: latency")
    assert part[None]["y"] == [0.4] * 8 + [1.5] + [1.2] * 7
    assert (part["slower"]["x"], part["slower"]["y"], latency["slower"]["y"]) == ([8], [1.2], [1.99])


def test_a_row_shows_the_part_that_stepped_while_latency_fell():
    page = page_with(USUAL | {"small": 80}, lambda build: 0.95 if build >= 8 else 1)
    assert step_row(page) == ["8", "40.0 µs", "76.0 µs", "+36.0 µs", "+90%", "slower"]
    assert "slower" not in page.series("model: latency")
    assert page.series("model: small")["slower"]["y"] == [76]


def test_an_added_operator_has_no_time_before():
    page = page_with(USUAL | {"extra": 50})
    assert page.series("model: extra")[None]["y"] == [None] * 8 + [50] * 8


def test_a_step_in_the_tail_plots_the_delays():
    """One inference in four loses 4 ms, which is 1 ms for each."""
    page = page_with(lambda index: USUAL | ({"c": 4200} if index % 4 == 3 else {}), count=40)
    assert page.series("model: delays in c")[None]["y"] == [0] * 8 + [1] * 8
    assert step_row(page)[3:] == ["+1.00 ms", "–", "slower"]


def test_a_slower_part_on_a_faster_machine_does_not_read_as_a_fall():
    """The machine's times halved, so 100 should have become 50, and not 90."""
    assert internals.levels_of_a_slower_part(100, 90, excess_ns=40) == (50, 90)
