"""Loss stops a gate if it can have taken a measured slice, and only then."""

import pytest
from google.protobuf import json_format
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

from support.atrace import line
from support.seen import Seen

FTRACE, SDK, OTHER = 2, 3, 9
INFERENCE = [(0, "B|40|Invoke@0/0"), (2, "B|40|ADD@0/0"), (8, "E"), (10, "E")]


def encode(packets):
    return json_format.ParseDict({"packet": packets}, Trace()).SerializeToString()


def bundle(marks, cpu=0, packet=(), **fields):
    events = [{"timestamp": time, "pid": 41, "print": {"buf": body}} for time, body in marks]
    return {"trusted_packet_sequence_id": FTRACE, "ftrace_events": {"cpu": cpu, "event": events, **fields}} | dict(
        packet
    )


def at(start, marks=INFERENCE):
    return [(start + time, body) for time, body in marks]


def bundles(first_previous_end=0):
    """Inferences of 10 ns at 100, 200, 300 and 400."""
    ends = (first_previous_end, 110, 210, 310)
    return [bundle(at(100 * turn), previous_bundle_end_timestamp=end) for turn, end in enumerate(ends, 1)]


def track_events(starts, tid=51, sequence=SDK, **first):
    head = {"trusted_packet_sequence_id": sequence}
    packets = [head | {"track_descriptor": {"uuid": tid, "thread": {"pid": 50, "tid": tid}}} | first]
    for start in starts:
        packets.append(head | {"timestamp": start, "track_event": {"type": 1, "track_uuid": tid, "name": "Invoke@0/0"}})
        packets.append(head | {"timestamp": start + 10, "track_event": {"type": 2, "track_uuid": tid}})
    return packets


def stats(*buffers, writers=(), **fields):
    writer_stats = [{"sequence_id": sequence, "buffer": buffer} for sequence, buffer in dict(writers).items()]
    return {"trace_stats": {"buffer_stats": list(buffers), "writer_stats": writer_stats, **fields}}


def config(fields=(), **buffer_of):
    sources = [{"config": {"name": name.replace("__", "."), "target_buffer": each}} for name, each in buffer_of.items()]
    return {"trace_config": {"data_sources": sources, **dict(fields)}}


def slow_to_flush(name):
    return {"service_event": {"last_flush_slow_data_sources": {"data_source": [{"data_source_name": name}]}}}


def outcome(trace):
    """Where the counted inferences start, the errors, and the other diagnostics."""
    seen = Seen(trace if isinstance(trace, bytes) else encode(trace), unit=1)
    errors = {each["code"] for each in seen.stats["diagnostics"] if each["severity"] == "error"}
    assert len(set(seen.latencies)) == 1
    return len(seen.latencies), errors, seen.notes.keys() - errors - {"hidden_time"}


FULL, WRAPPED = {"chunks_discarded": 2}, {"chunks_overwritten": 5}
DROPS = [{"trusted_packet_sequence_id": OTHER, "previous_packet_dropped": 1, "sys_stats": {}}] * 2
GUEST = {"machine_id": 8, "trusted_packet_sequence_id": 7}
OVERRUN = {"ftrace_stats": {"phase": 2, "cpu_stats": [{"cpu": 0, "overrun": 4}]}}
UNFLUSHED = stats(final_flush_outcome=2, flushes_failed=1)


@pytest.mark.parametrize(
    ("packets", "note"),
    [
        (DROPS, "unrelated_loss"),
        ([*DROPS, stats({"trace_writer_packet_loss": 1})], "unrelated_loss"),
        ([{"trusted_packet_sequence_id": OTHER, "sequence_flags": 2, "perf_sample": {}}], "unrelated_loss"),
        ([stats({}, FULL, writers={FTRACE: 0})], "unrelated_loss"),
        ([config(linux__ftrace=1, android__log=0), stats(FULL | WRAPPED, {})], "unrelated_loss"),
        ([config(linux__ftrace=0, android__power=1), stats({}, FULL)], "counters_lost"),
        ([bundle([(205, "C|5|x|1")], packet=GUEST, lost_events=True)], "counters_lost"),
        ([bundle([(205, "C|5|x|1")], packet=GUEST, previous_bundle_end_timestamp=204)], "counters_lost"),
        ([OVERRUN | GUEST], "counters_lost"),
        ([stats(flushes_failed=1, final_flush_outcome=1)], "flush_failed"),
        ([slow_to_flush("android.log"), UNFLUSHED], "flush_failed"),
        ([stats(WRAPPED | {"patches_failed": 1})], "events_overwritten"),
    ],
)
def test_loss_elsewhere_is_told_and_spoils_nothing(packets, note):
    assert outcome([*bundles(), *packets]) == (4, set(), {note})


@pytest.mark.parametrize(
    ("packets", "error"),
    [
        ([stats({}, FULL)], "packets_lost"),  # nothing says whose buffer it is
        ([stats({}, FULL, writers={FTRACE: 1})], "packets_lost"),
        ([config(linux__ftrace=1), stats({}, FULL)], "packets_lost"),
        ([config(linux__ftrace=0, track_event=1), stats({}, FULL)], "packets_lost"),
        ([*DROPS, stats({"trace_writer_packet_loss": 2})], "packets_lost"),
        ([stats({"patches_failed": 1})], "packets_lost"),
        ([stats({"abi_violations": 1})], "packets_lost"),
        ([config({"write_into_file": True}), stats(WRAPPED)], "packets_lost"),
        ([{"trusted_packet_sequence_id": FTRACE, "previous_packet_dropped": 1}], "packets_lost"),
        ([each | {"sequence_flags": 2} for each in track_events([500])], "no_incremental_state"),
        ([OVERRUN], "events_lost"),
        ([bundle([(500, "B|5|x"), (501, "E")], packet=GUEST), OVERRUN | GUEST], "events_lost"),
        ([{"ftrace_stats": {"ftrace_parse_errors": [3]}}], "unparsed_page"),
        ([UNFLUSHED], "end_not_flushed"),
        ([slow_to_flush("linux.ftrace"), UNFLUSHED], "end_not_flushed"),
    ],
)
def test_loss_that_can_have_taken_marks_is_an_error(packets, error):
    assert outcome([*bundles(), *packets])[1] == {error}


def test_a_kernel_without_marks_cannot_spoil_track_events():
    kernel = [bundle([(90, "C|1|x|1")]), bundle([(300, "C|1|x|1")], lost_events=True)]
    assert outcome([*kernel, *track_events([100, 200])]) == (2, set(), {"counters_lost"})


@pytest.mark.parametrize("page", [{"timestamp": 202}, {}])
def test_no_inference_is_timed_across_a_page_that_did_not_parse(page):
    packets = bundles()
    packets[1] = bundle([*at(200)[:2], *at(250)[2:]], error=[page | {"status": 13}])
    assert outcome(packets)[:2] == (3, {"unparsed_page", "inference_in_gap"})


def test_a_page_padded_with_zeros_loses_nothing():
    padded = [
        bundle(at(500), error=[{"timestamp": 500, "status": 12}]),
        {"ftrace_stats": {"ftrace_parse_errors": [12]}},
    ]
    assert outcome([*bundles(), *padded]) == (5, set(), set())


@pytest.mark.parametrize(("stated", "count"), [(0, 4), (105, 3), (250, 2), (None, 1)])
def test_a_wrapped_ring_counts_from_where_every_cpu_is_whole(stated, count):
    quiet = bundle([(350, "C|40|heap|1")], cpu=7, previous_bundle_end_timestamp=stated)
    assert outcome([*bundles(99), quiet, stats(WRAPPED), OVERRUN])[:2] == (count, set())


def test_half_inferences_in_the_overwritten_start_are_cut_and_not_lost():
    early = [*at(10)[:1], *at(30), *at(50)[1:3], *at(70)[:2], *at(85)[2:]]
    packets = [bundle(early, cpu=1, previous_bundle_end_timestamp=5), *bundles(99)]
    count, errors, notes = outcome(packets)
    assert (count, errors) == (4, set()) and {"events_overwritten", "cut_inference"} <= notes
    assert Seen(encode(packets)).trace.slices.dur_ns.max() == 10


def test_an_overwritten_kernel_buffer_leaves_track_events_whole():
    packets = [*track_events([20, 40]), *bundles(150)[1:], stats(WRAPPED, {}, writers={FTRACE: 0, SDK: 1})]
    packets[5]["ftrace_events"]["previous_bundle_end_timestamp"] = 150
    assert outcome(packets) == (5, set(), {"events_overwritten"})


def test_track_events_resume_after_an_overwritten_start():
    skipped = [each | {"sequence_flags": 2} for each in track_events([100])]
    assert outcome([*skipped, *track_events([200, 300], sequence_flags=1)]) == (2, set(), {"events_overwritten"})
    assert outcome([*track_events([50]), *skipped, *track_events([200], sequence_flags=1)])[1] == {
        "no_incremental_state"
    }


def text(*starts, cpu=0):
    return "".join(line(*mark).replace("[000]", f"[00{cpu}]") for start in starts for mark in at(start))


@pytest.mark.parametrize("marker", ["##### CPU 1 buffer started ####\n", ""])
def test_text_counts_from_the_last_cpus_start(marker):
    header = "# entries-in-buffer/entries-written: 16/99   #P:2\n"
    trace = header + text(100) + marker + text(200, cpu=1) + text(300)
    assert outcome(trace.encode())[:2] == (2, set())
    assert outcome((text(50) + trace).encode())[1] == {"events_lost"}
