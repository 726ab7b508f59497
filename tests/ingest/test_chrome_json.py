import json
import random

import pytest

from nntrace_cli.ingest.chrome_json import decoding, folding
from nntrace_cli.model.timeline import Track
from nntrace_cli.support.errors import TraceError

from support.chrome import mark
from support.timelines import everything, notes, parents, read, samples, slices, tracks

A = '{"ph":"X","name":"a","ts":1,"dur":2,"pid":1,"tid":1}'
Z = '{"ph":"X","name":"z","ts":8,"dur":1,"pid":1,"tid":1}'
BOTH = [("a", 1000, 2000), ("z", 8000, 1000)]


def of(*events):
    return read(json.dumps(events).encode())


def between(fields):
    """An event with these fields, between two sound ones."""
    return read(f'[{A},{{"ph":"X","pid":1,"tid":1,{fields}}},{Z}]'.encode(errors="surrogateescape"))


@pytest.mark.parametrize(
    "document",
    [
        "[A,Z",
        "[A,\nZ,\n",
        "\n [,A,,{},Z,]",
        "[A\nZ]\n\0\0",
        '{"traceEvents":[A,Z,],}',
        '{"displayTimeUnit":"ns","traceEvents" :\r\n [A,Z],"samples":[{"name":"x","ts":1},{"name":"y","ts":2}]}',
        '{"meta":{"traceEvents":[A]},"note":"\\"traceEvents\\":[","traceEvents":[A,Z]}',
        '{"systemTraceEvents":"","traceEvents":[A,Z]}',
        '{"systemTraceEvents":{"type":"fuchsia"},"traceEvents":[A,Z]}',
        '{"big":"' + "x" * 300_000 + '","traceEvents":[A,Z]}',
    ],
    ids=lambda document: document[:40],
)
def test_containers(document):
    found = read(document.replace("A", A).replace("Z", Z).encode())
    assert slices(found) == BOTH
    assert notes(found).keys() <= {"json_repaired"}


@pytest.mark.parametrize("document", ['{"nodes":[]}', '[{"a":1}]', "{}", "[1,2]"])
def test_other_json_is_refused(document):
    with pytest.raises(TraceError, match="not a trace"):
        read(document.encode())


def test_a_second_array_is_reported():
    assert notes(read(f"[{A}]\n[{Z}]".encode())) == {"second_trace": 1}


def test_system_trace_events_join_the_threads_of_the_events():
    text = '# tracer: nop\n w-1 [000] ...1 0.000000: 0: B|1|"é\\n"\n w-1 [000] ...1 0.000005: 0: E\n'
    found = read(f'{{"traceEvents":[{A}],"systemTraceEvents":{json.dumps(text)}}}'.encode())
    assert (parents(found), notes(found)) == ({'"é\\n"': None, "a": '"é\\n"'}, {})


@pytest.mark.parametrize(
    ("written", "name"),
    [
        (r'"C:\users\me\x.onnx"', r"C:\users\me\x.onnx"),
        (r'"C:\dir\"', "C:\\dir\\"),
        (r'"ends\\"', "ends\\"),
        (r'"a \"b\" \q"', 'a "b" \\q'),
        ('"say "hi" twice"', 'say "hi" twice'),
        ('"tab\there\x01"', "tab\there\x01"),
        ('"bad\udcff"', "bad\ufffd"),
        (r'"lone\ud800 pair\ud83d\ude00"', "lone\ufffd pair😀"),
        (r'"NaN, ] }, {\"ph\": inf"', 'NaN, ] }, {"ph": inf'),
    ],
)
@pytest.mark.parametrize("layout", ['"name":{},"ts":4,"dur":1', '"ts":4,"dur":1,"args":{{"x":nan}},"name": {}'])
def test_strings_that_are_not_quite_json(layout, written, name):
    found = between(layout.format(written))
    assert slices(found) == [BOTH[0], (name, 4000, 1000), BOTH[1]]
    assert notes(found).keys() <= {"json_repaired"}


@pytest.mark.parametrize("word", ["inf", "-inf", "nan", "-nan", "NaN", "Infinity", "N/A", "-nan(ind)", "1.#INF", "1,"])
def test_bare_words(word):
    found = between(f'"name":"m","ts":4,"dur":1,"args":{{"list":[{word}],"x":{word}}}')
    assert (slices(found), notes(found).keys()) == ([BOTH[0], ("m", 4000, 1000), BOTH[1]], {"json_repaired"})


@pytest.mark.parametrize(
    ("ts", "dur", "start", "length"),
    [
        ("1700000000000000.001", "0.002", 1700000000000000001, 2),
        ('"1700000000000000.999"', '"1"', 1700000000000000999, 1000),
        ("1.700000000000000123e15", "1E3", 1700000000000000123, 1000000),
        ("-5.25", "0", -5250, 0),
        ("-0.0006", "0.0012", -1, 2),
        ("4.0004", "0.0004", 4000, 1),
        ("4.000000000000000000000001", "1e-99999999999999999999", 4000, 0),
        ("4", "-1", 4000, None),
    ],
)
def test_times_are_exact(ts, dur, start, length):
    found = {name: rest for name, *rest in slices(between(f'"name":"m","ts":{ts},"dur":{dur}'))}
    assert found == {"a": [1000, 2000], "m": [start, length], "z": [8000, 1000]}


@pytest.mark.parametrize("times", ['"dur":1', '"ts":null,"dur":1', '"ts":"soon","dur":1', '"ts":4,"dur":[1]'])
def test_an_event_with_no_usable_time_is_counted(times):
    found = between(f'"name":"m",{times}')
    assert (slices(found), notes(found)) == (BOTH, {"bad_time": 1})


@pytest.mark.parametrize("damage", ['"ts":"?"', '"ts":2 @', '"ts":2,"cat":1e999'])
def test_a_damaged_begin_still_takes_its_end(damage):
    events = json.dumps([mark("B", 1, "outer"), mark("B", 2, "inner"), mark("E", 3), mark("E", 4)])
    assert slices(read(events.replace('"ts": 2', damage).encode())) == [("outer", 1000, 3000)]


def test_a_damaged_mark_of_no_known_thread_is_a_gap():
    marks = [mark("B", 1, "outer"), mark("B", 2, tid=99), mark("E", 3), mark("E", 4), mark("B", 5), mark("E", 6)]
    found = read(json.dumps(marks).replace("99", "9:9").encode())
    assert (slices(found), notes(found)["bad_event"]) == ([("outer", 1000, None), ("", 5000, 1000)], 1)


def test_events_of_no_known_phase_are_counted():
    assert notes(of(mark("i", 1), mark("x", 2), {"ts": 3}, {})) == {"unknown_packet": 2}


def test_a_thread_is_its_pid_and_tid_as_text():
    ids = {"a": (7, 0), "same": ("7", "0"), "b": (8, 0), "c": (7, 2**70), "d": (-1, "stream 7"), "e": (None, None)}
    found = tracks(of(*(mark("X", 1, name, dur=1, pid=pid, tid=tid) for name, (pid, tid) in ids.items())))
    assert (found["a"], found["c"], len(set(found.values()))) == (found["same"], Track("7", str(2**70)), 5)


def test_the_last_name_that_is_not_empty_wins():
    names = [{"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": each}} for each in "aba"]
    found = of(*names, names[0] | {"args": {"name": ""}}, names[1] | {"name": "process_name"})
    assert (found.thread_names, found.process_names) == ({Track("1", "1"): "a"}, {"1": "b"})


def test_named_ends():
    found = of(mark("B", 1, "a"), mark("B", 2, "b"), mark("E", 3, "a"), mark("E", 4, "typo"), mark("E", 5, "a"))
    assert slices(found) == [("a", 1000, 2000), ("b", 2000, 2000)]
    assert notes(found) == {"mismatched_end": 1, "unmatched_end": 1, "overlapping_slices": 1}


def test_whole_slices_and_marks_nest_together():
    whole = [mark("X", 2, "child", dur=3), mark("X", 5, "next", dur=0), mark("X", 3, "running")]
    found = of(*whole, mark("E", 5), mark("B", 1, "outer"), mark("i", 2, "instant"), mark("?", 2, "unknown"))
    assert parents(found) == {"outer": None, "child": "outer", "running": "child", "next": None}


def test_async_identity():
    found = of(
        mark("b", 1, "global", cat="c", id=0),
        mark("b", 2, "other scope", cat="c", id=0, scope="s"),
        mark("b", 3, "local", cat="c", id2={"local": "0x1"}),
        mark("S", 4, "old", cat="c", id=0),
        mark("T", 5, "old", cat="c", id=0),
        mark("e", 6, cat="c", id2={"local": "0x1"}, pid=2),
        mark("e", 7, cat="c", id2={"global": 0}, pid=2),
        mark("F", 8, "old", cat="c", id=0, tid=2),
        mark("e", 9, cat="c", id2={"local": "0x1"}, tid=2),
    )
    expected = [("global", 1000, 6000), ("other scope", 2000, None), ("local", 3000, 6000), ("old", 4000, 4000)]
    assert slices(found) == expected


def test_counters():
    found = of(mark("C", 1, "mem", args={"used": "1.5", "state": "low"}), mark("C", 2, "mem", id="7", args={"x": 2}))
    assert samples(found) == [("mem used", 1000, 1.5), ("mem id: 7 x", 2000, 2)]
    assert notes(found) == {"bad_counter_value": 1}


ODD_EVENTS = [
    None,
    mark("X", 5, "whole", dur=2.5),
    mark("C", 5, "mem", args={"used": 3}),
    mark("b", 5, "async", id=1),
    mark("B", "5.5", "text time"),
    mark("B", 1e22 / 1e21, '},{"ts":7'),
    mark("B", 1e-7, "exponent"),
    {"ph": "i", "args": {"ts": 9}},
    {"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": "main"}},
    mark("B", 5, "list", args={"list": [{"ts": 1}, {"ts": 2}], "correlation": 4}),
]


@pytest.mark.parametrize("odd", ODD_EVENTS)
def test_folding_changes_nothing(odd, monkeypatch):
    chance = random.Random(1)
    events = [mark(chance.choice("BE"), at + chance.choice([0, 0.125]), chance.choice("ab")) for at in range(1500)]
    assert folding.fold(json.dumps(events).encode()[1:-1])
    events[1000:1000] = [odd] if odd else []
    data = json.dumps(events).encode()
    folded = everything(read(data))
    monkeypatch.setattr(decoding, "fold", lambda block: None)
    assert everything(read(data)) == folded
