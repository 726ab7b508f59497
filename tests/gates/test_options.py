"""An option means the same for a path, a loaded trace and a baseline, or the call is refused."""

from pathlib import Path

import pytest

import nntrace_cli
from nntrace_cli import NntraceError

from support.budgets import budget_file
from support.chrome import event, write_events

INFERENCE = "nntrace:application:execution:inference"
RULES = '[[rule]]\nname = "frame"\ninference = true\n'


@pytest.fixture
def trace():
    """Frames of 9 ms, each around an inference of 1 ms; in another process, 2 ms. The first of each is 50 µs longer."""
    events = []
    for index in range(10):
        start, more = index * 10_000, 50 * (index == 0)
        events.append(event(start, start + 9000 + more, "frame"))
        events.append(event(start + 10, start + 1010 + more, "near", INFERENCE))
        events.append(event(start + 10, start + 2010 + more, "far", INFERENCE, thread=(7, 7)))
    Path("rules.toml").write_text(RULES)
    return write_events(Path("t.json"), events)


def slowest(traces, **options):
    budget = budget_file(Path(), 'stat = "max"\nmax = "1s"')
    return nntrace_cli.check(traces, budget, **options).budgets["measured"][0] / 1000


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 2050),
        ({"warmup": 1}, 2000),
        ({"model": "near"}, 1050),
        ({"process": "7", "warmup": 2}, 2000),
        ({"inference_marker": "frame"}, 9050),
        ({"rules": "rules.toml"}, 9050),
    ],
)
def test_wherever_they_are_given(trace, options, expected):
    nntrace_cli.save_baseline(trace, "saved.json", **options)
    assert slowest(trace, **options) == expected
    assert slowest(nntrace_cli.load(trace), **options) == expected
    assert slowest(nntrace_cli.load(trace, **options)) == expected
    assert slowest("saved.json", **options) == expected


def test_a_budget_files_marker_reaches_a_loaded_trace(trace):
    budget = budget_file(Path(), 'max = "5ms"', top='inference_marker = "frame"')
    assert nntrace_cli.check(nntrace_cli.load(trace), budget).budgets["measured"][0] == 9e6


@pytest.mark.parametrize("options", [{"inference_marker": "frame"}, {"rules": "rules.toml"}])
def test_a_baseline_that_was_read_otherwise_is_refused(trace, options):
    for saved_with, read_with in ((options, {}), ({}, options)):
        nntrace_cli.save_baseline(trace, "saved.json", **saved_with)
        with pytest.raises(NntraceError, match="it was saved with"):
            nntrace_cli.diff("saved.json", trace, **read_with)


@pytest.mark.parametrize("options", [{"warmupp": 3}, {"warmup": -3}])
def test_a_loaded_trace_takes_no_bad_option(trace, options):
    with pytest.raises((NntraceError, TypeError), match="warmup"):
        slowest(nntrace_cli.load(trace), **options)
