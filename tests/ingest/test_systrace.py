import zlib

import pytest

from nntrace_cli.model.timeline import Track
from nntrace_cli.support.errors import TraceError

from support.atrace import line
from support.timelines import notes, parents, read, samples, slices, tracks

RUN = [("run", 512_000_100_000, 200_000)]


def marks(*bodies):
    """One mark a microsecond, from 1."""
    return "".join(line(time, body) for time, body in enumerate(bodies, 1)).encode()


TEXT = "# tracer: nop\n" + line(512_000_100, "B|40|run") + line(512_000_300, "E|40")


@pytest.mark.parametrize(
    "layout",
    [
        "worker-41 [000] {}: 0: {}",
        "worker-41 [000] d..2 {}: tracing_mark_write: {}",
        "worker-41 (   40) [000] ...1 {}: tracing_mark_write: {}",
        "worker-41 (-------) [000] ..... {}: tracing_mark_write: {}",
        "worker-41 [000] dN.h212 {}: tracing_mark_write: {}",
        "worker-41 [000] {}000: print:   tracing_mark_write: {}",
        "worker-41 [000] {}: print:        0xffff000008100000s: {}",
        "worker-41 [000] {}:   tracing_mark_write:   {}",
        "worker-41 [000] d...{}: tracing_mark_write: {}",
        "worker-41 [000] d..2{}: tracing_mark_write: {}",
        "worker-41 [000] ....{}: tracing_mark_write: {}",
        "worker-41 [000] (   40) d..2 {}: tracing_mark_write: {}",
        "worker-41 [000] d..2 {}: tracing_mark_write: {}\0",
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r\r\n"])
def test_every_line_layout(layout, line_end):
    text = layout.format("512.000100", "B|40|run") + line_end + layout.format("512.000300", "E") + line_end
    found = read(text.encode())
    assert (slices(found), notes(found), found.thread_names) == (RUN, {}, {Track("40", "41"): "worker"})


@pytest.mark.parametrize("task", ["a b-7 [001] c", "Binder:12_3", "x 1.5: y: z", "[x]", "{odd}", "-", "7", "#1 pool"])
def test_a_task_may_have_any_name(task):
    found = read((line(1, "B|40|run", task=task) + line(2, "E", task=task)).encode())
    assert (slices(found), found.thread_names) == ([("run", 1000, 1000)], {Track("40", "41"): task})


@pytest.mark.parametrize("name", ["a|b|c=1;d=2|cat", "", "x-9 [001] d..2 7.000001: 0: E", "µ 名", "a  b "])
def test_a_name_is_all_after_the_second_bar(name):
    assert slices(read(marks(f"B|40|{name}", "E|40|other|5"))) == [(name, 1000, 1000)]


def test_free_text_instants_and_clock_syncs_end_nothing():
    others = ["Engine ready", "Begin", "I|40|tick", "N|40|track|tick", "trace_event_clock_sync: parent_ts=1.5"]
    found = read(marks("B|40|run", *others, "E"))
    assert (slices(found), notes(found)) == ([("run", 1000, 6000)], {})


def test_times_are_exact_and_marks_are_sorted_keeping_ties_in_order():
    times = {"E": "1700000000.000000009", "B|1|a": "1700000000.000000001", "B|1|b": "1700000000.000000001"}
    text = "".join(f"w-1 [000] {time}: 0: {body}\n" for body, time in times.items())
    found = read(text.encode())
    assert slices(found) == [("a", 17 * 10**17 + 1, None), ("b", 17 * 10**17 + 1, 8)]
    assert parents(found) == {"a": None, "b": "a"}


def test_counters():
    found = read(
        marks("C|40|q|-3", "C|7|q|4|cat", "C|40|q|lots")
        + line(9, "state=800000 cpu_id=3", event="cpu_frequency").encode()
    )
    assert samples(found) == [("q", 1000, -3), ("q", 2000, 4), ("cpu3 frequency", 9000, 800000)]
    assert ([each.pid for each in found.counters.series], notes(found)) == (["40", "7", ""], {"bad_counter_value": 1})


def test_async_marks():
    text = marks("S|40|a|1", "S|40|a|1", "G|40|npu|b|9", "G|40|npu|c|9", "H|40|npu|9", "F|40|a|2", "F|40|a|x")
    found = read(text + (line(8, "F|40|a|1", tid=42) + line(9, "H|40|npu|wrong|9", tid=42)).encode())
    assert slices(found) == [("a", 1000, 7000), ("b", 3000, 6000), ("c", 4000, 1000)]
    assert notes(found) == {"repeated_async_begin": 1, "unmatched_end": 1, "unparsed_line": 1}


def test_a_tid_that_another_process_inherits_is_another_thread():
    found = read(marks("B|40|killed", "B|50|new", "E", "B|0|unstated", "E"))
    assert slices(found) == [("killed", 1000, None), ("new", 2000, 1000), ("unstated", 4000, 1000)]
    assert {name: track.pid for name, track in tracks(found).items()} == {"killed": "40", "new": "50", "unstated": "50"}
    assert parents(found)["new"] is None


def test_a_thread_that_writes_for_another_process_keeps_its_stack():
    found = read(marks("B|40|outer", "B|50|inner", "E|50", "E|40"))
    assert (slices(found), notes(found)) == ([("outer", 1000, 3000), ("inner", 2000, 1000)], {})


def test_thread_names():
    switch = "prev_comm=left one prev_pid=42 prev_prio=120 prev_state=S ==> next_comm=came in next_pid=43 next_prio=1"
    text = line(1, switch, tid=42, task="<...>", event="sched_switch")
    for task, tid in [("a", 41), ("b", 41), ("a", 41), ("<...>", 41), ("<42>", 42), ("<...>", 43), ("old", 44)]:
        text += line(2, "B|40|x", tid, task)
    text += line(3, "pid=44 oldcomm=old newcomm=new name oom_score_adj=0", 44, "<...>", event="task_rename")
    names = {track.tid: name for track, name in read(text.encode()).thread_names.items()}
    assert names == {"41": "a", "42": "left one", "43": "came in", "44": "new name"}


@pytest.mark.parametrize(
    ("marker", "note"),
    [
        ("CPU:0 [LOST 64 EVENTS]", {"events_lost": 64}),
        ("CPU:0 [64 EVENTS DROPPED]", {"events_lost": 64}),
        ("##### CPU 2 buffer started ####", {"events_overwritten": 1}),
        ("worker-41 [0?0] ...1 0.000002: tracing_mark_write: E", {"bad_event": 1}),
        ("worker-41 [000] ...1 5000002: tracing_mark_write: E", {"bad_event": 1}),
    ],
)
def test_no_slice_is_timed_across_a_loss(marker, note):
    found = read(f"{line(1, 'B|40|a')}{marker}\n{line(3, 'E')}{line(4, 'B|40|b')}{line(5, 'E')}".encode())
    assert slices(found) == [("a", 1000, None), ("b", 4000, 1000)]
    assert notes(found) == note | {"unfinished_slice": 1, "unmatched_end": 1}


def test_a_newline_in_a_mark_leaves_a_counted_line():
    found = read(marks("B|40|two\nlines", "E"))
    assert (slices(found), notes(found)) == ([("two", 1000, 1000)], {"unparsed_line": 1})


def test_lines_as_editors_save_them():
    assert slices(read(TEXT.replace("\n", "  \n").encode())) == RUN
    with pytest.raises(TraceError, match="carriage return alone"):
        read(TEXT.replace("\n", "\r").encode())


def test_a_counter_clock_is_refused():
    with pytest.raises(TraceError, match="counts, not seconds"):
        read(b"worker-41 [000] d..2 5121: tracing_mark_write: B|40|run\n")


def test_a_last_line_without_its_end():
    assert notes(read(TEXT.encode()[:-1])) == {}
    assert notes(read(marks("C|40|q|1234")[:-3])) == {"last_line_in_doubt": 1}
    assert notes(read(TEXT.encode()[:-20])) == {"file_cut": 1, "unfinished_slice": 1}


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r\r\n"])
@pytest.mark.parametrize("level", [None, 0, 1, 9])
def test_atrace_output_through_adb(line_end, level):
    # Level 0 stores the text as it is, so the compressed bytes surely hold both newlines and CRLF.
    text = TEXT.replace("nop\n", "nop\r\n").encode()
    payload = text if level is None else zlib.compress(text, level) + b"\0junk"
    found = read((b"\ncapturing trace... done\nTRACE:\n" + payload).replace(b"\n", line_end))
    assert (slices(found), notes(found)) == (RUN, {})


TAG = '<script class="trace-data" type="application/text">'
VIEWER = f"<!DOCTYPE html>\n<html><script>var tag = '{TAG}'; // tracing_mark_write\n</script>\n"
DUMP = """PROCESS DUMP
USER PID PPID VSZ RSS WCHAN PC S NAME COMM
u0_a1 40 1 100 10 0 0 S com.app app
USER PID TID CMD
u0_a1 40 42 GL thread 2
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_html_sections(line_end):
    more = line(1, "B|40|a &amp; </script> b", 42, "<...>") + line(2, "E", 42, "<...>").rstrip()
    host = '{"traceEvents": [{"ph": "X", "name": "host", "ts": 9, "dur": 1, "pid": 1, "tid": 1}]}'
    sections = "".join(f"  {TAG}\n{each}</script>\n" for each in (DUMP, TEXT, "CGROUP DUMP\nx\n", more, host))
    found = read((VIEWER + sections + "</html>").replace("\n", line_end).encode())
    assert slices(found) == [("a &amp; </script> b", 1000, 1000), ("host", 9000, 1000), *RUN]
    assert (found.process_names, found.thread_names[Track("40", "42")]) == ({"40": "com.app"}, "GL thread 2")
    assert notes(found) == {}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_old_html_container(line_end):
    data = TEXT.rstrip().replace("\n", "\\n\\\n")
    page = f'{VIEWER}<script>\n  var linuxPerfData = "\\\n{data}\\n";\n  </script>\n'
    found = read(page.replace("\n", line_end).encode())
    assert (slices(found), notes(found)) == (RUN, {})


def test_a_page_with_no_trace_is_refused():
    with pytest.raises(TraceError, match="no trace data"):
        read(VIEWER.encode())
