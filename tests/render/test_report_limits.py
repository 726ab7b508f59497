"""What the page keeps of a long table and of a crowded timeline."""

import pytest

from nntrace_cli import report

from support import kineto
from support.chrome import event, write_events
from support.ort import short_ort
from support.page import Page
from support.reports import deep_stacks


def page_of(trace, **options):
    report(trace, trace.with_suffix(".html"), **options)
    return Page(trace.with_suffix(".html"))


def lanes_of(page):
    """The names of the slices in each lane."""
    figure = page.chart("The only one")
    axis = figure["layout"]["yaxis"]
    tops = dict(zip(axis["tickvals"], axis["ticktext"], strict=True))
    lanes = {name: [] for name in tops.values()}
    for bars in figure["data"]:
        for level, name in zip(bars["y"], bars["meta"]["labels"], strict=True):
            lanes[tops[max(top for top in tops if top <= level)]].append(name)
    return lanes


def test_many_long_frames_leave_the_device_its_lane(tmp_path):
    events = [kineto.step(0, 0, 100_000), *kineto.launch(10, 1, 90, 91)]
    events += [event(200 + 30 * each, 220 + 30 * each, "model.py(1): f", "python_function") for each in range(3000)]
    lanes = lanes_of(page_of(kineto.save(tmp_path / "trace.json", events)))
    assert list(lanes) == ["host · 1/1", "host · cpu · 1/1", "device · cuda · 0/7"]
    assert len(lanes["device · cuda · 0/7"]) == 1


def test_many_busy_threads_leave_the_device_its_lane(tmp_path):
    events = [kineto.step(0, 0, 1000), *kineto.launch(10, 1, 90, 91)]
    events += [event(200, 900, "aten::add", "cpu_op", (1, thread)) for thread in range(2, 20)]
    assert "device · cuda · 0/7" in lanes_of(page_of(kineto.save(tmp_path / "trace.json", events)))


def test_a_deep_stack_hides_neither_operators_nor_kernels(tmp_path):
    lanes = lanes_of(page_of(deep_stacks(tmp_path / "trace.json", calls=5)))
    # Ten levels of frames; five operators with their launches; five kernels.
    assert list(map(len, lanes.values())) == [10, 10, 5]


def test_a_deep_stack_does_not_hide_the_operators_of_one_backend(tmp_path):
    frames = [event(1 + depth, 999 - depth, f"model.py({depth}): f", "python_function") for depth in range(14)]
    trace = kineto.save(
        tmp_path / "trace.json", [kineto.step(0, 0, 1000), *frames, event(50, 90, "aten::mm", "cpu_op")]
    )
    [name] = lanes_of(page_of(trace))["cpu · 1/1"]
    assert "aten::mm" in name


@pytest.mark.parametrize(("count", "is_cut"), [(9_999, False), (10_001, True)])
def test_a_table_that_lacks_rows_says_so_and_does_not_sort(tmp_path, count, is_cut):
    trace = write_events(tmp_path / "trace.json", [event(9 * each, 9 * each + 5, f"n{each}") for each in range(count)])
    page = page_of(trace)
    assert sum(row[0][1:].isdigit() for row in page.rows if row) == min(count, 10_000)
    assert ("sorting is off" in page.text) == is_cut
    assert ("<button>max</button>" in trace.with_suffix(".html").read_text(encoding="utf-8")) != is_cut


def test_a_long_table_of_changes_shows_its_improvements_among_the_first(tmp_path):
    before = {f"op{each}": 100 for each in range(600)} | {"quicker": 90_000}
    base = short_ort(tmp_path / "base.json", before, count=20, overhead=10)
    page = page_of(short_ort(tmp_path / "new.json", before | {"quicker": 100}, count=20, overhead=10), baseline=base)
    changes = [row for row in page.rows if row and row[0] in before][: len(before)]
    assert {row[0] for row in changes} == set(before)
    assert (changes[0][0], changes[0][-1]) == ("quicker", "faster")
