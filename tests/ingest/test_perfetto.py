"""Traces are written with Perfetto's official classes, so they do not depend on our own schema."""

import random
import zlib
from compression import zstd
from functools import partial

import pytest
from google.protobuf import json_format
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

from nntrace_cli.ingest.perfetto import columns, schema
from nntrace_cli.model.timeline import Track

from support import wire
from support.paths import SAMPLES
from support.timelines import everything, notes, parents, read, samples, slices, tracks

BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
CLEARS, NEEDS_STATE = 1, 2
MONOTONIC, BOOTTIME = 3, 6
THREAD = {"track_descriptor": {"uuid": 1, "thread": {"pid": 40, "tid": 41, "thread_name": "worker"}}}


field = partial(wire.field, padded=True)


def encode(*packets):
    packets = [{"trusted_packet_sequence_id": 1} | each for each in packets]
    return json_format.ParseDict({"packet": packets}, Trace()).SerializeToString()


def of(*packets):
    return read(encode(THREAD, *packets))


def track_event(time, kind, packet=(), **fields):
    return {"timestamp": time, "track_event": {"type": kind, "track_uuid": 1, **fields}, **dict(packet)}


def interning(flags, *names):
    entries = [{"iid": iid, "name": name} for iid, name in enumerate(names, 1)]
    return {"sequence_flags": flags, "interned_data": {"event_names": entries}}


def snapshot(*clocks):
    return {"clock_snapshot": {"clocks": [{"clock_id": c[0], "timestamp": c[1], **dict(c[2:])} for c in clocks]}}


def bundle(cpu, *marks, **fields):
    events = [{"timestamp": time, "pid": 41, "print": {"buf": f"{body}\n"}} for time, body in marks]
    return {"ftrace_events": {"cpu": cpu, "event": events, **fields}, "trusted_packet_sequence_id": 2}


def legacy(phase, name, time=None, **fields):
    times = {} if time is None else {"timestamp_absolute_us": time}
    return {"track_event": {"name": name, "legacy_event": {"phase": ord(phase), **fields}, **times}}


def test_the_schema_is_the_official_one():
    pool, seen = schema.pool_of(schema.describe()), set()
    parsed_later = {"ChromeEventBundle", "ClockSnapshot", "FtraceStats", "InternedData", "ProcessDescriptor"}
    parsed_later |= {"ProcessTree", "ThreadDescriptor", "TraceStats", "TracePacketDefaults", "TrackDescriptor"}
    parsed_later |= {"BatteryCounters", "PowerRails", "TraceConfig", "TracingServiceEvent"}

    def compare(name, official):
        seen.add(name)
        for ours in pool.FindMessageTypeByName(name).fields:
            if ours.name == "zstd_compressed_packets" and ours.name not in official.fields_by_name:
                continue  # newer than some releases of the package
            theirs = official.fields_by_number[ours.number]
            assert (theirs.name, theirs.is_repeated) == (ours.name, ours.is_repeated) or theirs.name == "str"
            if ours.type == ours.TYPE_INT64:
                assert theirs.type in (3, 4, 5, 8, 13, 14), theirs.full_name  # the plain varints
            elif theirs.message_type:
                assert ours.message_type or theirs.message_type.name in parsed_later
                compare((ours.message_type or theirs.message_type).name, theirs.message_type)
            else:
                assert ours.type == (theirs.TYPE_BYTES if theirs.type == theirs.TYPE_STRING else theirs.type)

    compare("Trace", Trace.DESCRIPTOR)
    assert seen == {each.name for each in schema.describe().message_type} - {"Empty"}


def agree(ours, declared, messages):
    """Our columns against the official classes' values, for every field that we declare."""
    assert len(ours) == len(messages)
    for each in (each for each in declared.fields if messages and each.name in messages[0].DESCRIPTOR.fields_by_name):
        holder, values = ours, [getattr(message, each.name) for message in messages]
        if each.is_repeated:
            owner, holder = ours.repeated(each.name)
            assert owner.tolist() == [row for row, elements in enumerate(values) for _ in elements]
            values = [element for elements in values for element in elements]
        else:
            assert ours.has(each.name).tolist() == [message.HasField(each.name) for message in messages]
        if each.message_type:
            agree(holder if each.is_repeated else ours.child(each.name), each.message_type, values)
        elif each.type != each.TYPE_BYTES:
            assert [n % 2**64 for n in holder.numbers(each.name).tolist()] == [n % 2**64 for n in values]
        elif values and isinstance(values[0], str):
            codes, texts = holder.texts(each.name)
            assert [texts[code] for code in codes] == values


def test_columns_agree_with_the_official_classes():
    chance = random.Random(1)
    choices = [
        track_event(2**64 - 1, BEGIN, name="é", categories=["a", ""], category_iids=[1, 2**63], track_uuid=2**64 - 2),
        track_event(
            0, COUNTER, counter_value=-(2**63), extra_counter_values=[-1, 0], extra_double_counter_values=[0.5]
        ),
        track_event(
            300, END, debug_annotations=[{"name": "k", "int_value": -4}, {}, {"name_iid": 1, "double_value": 1.5}]
        ),
        legacy("X", "", 5, duration_us=0, pid_override=-7),
        bundle(3, (1, "B|1|a"), (2**40, "E"), lost_events=True),
        bundle(0, compact_sched={"switch_next_pid": [1, 300], "intern_table": ["x"], "switch_next_comm_index": [0, 0]}),
        {"track_event": {}},
        THREAD,
    ]
    declared = schema.pool_of(schema.describe()).FindMessageTypeByName("TracePacket")
    blocks = [encode(*chance.choices(choices, k=count)) for count in (1, 1, 2, 2, 3, 5, 40)]
    for block in [*blocks, (SAMPLES / "nnapi_simulated.pftrace").read_bytes()]:
        agree(columns.decode(block), declared, list(Trace.FromString(block).packet))


def test_wire_format_freedoms():
    packed_categories = field(1, b"\x40\x05\x50\x01" + field(11, b"\x48\x01" + field(3, b"\1\2") + field(23, b"a\xff")))
    twice_timed = field(1, b"\x40\x06" + field(999, b"new") + field(11, b"\x48\x02") + b"\x50\x01\x40\x09")
    names = {"interned_data": {"event_categories": [{"iid": 1, "name": "x"}, {"iid": 2, "name": "y"}]}}
    found = read(encode(THREAD, names) + packed_categories + b"\x0a\x00\x10\x07" + twice_timed + bytes(64))
    assert (slices(found), found.kinds[0].category, notes(found)) == ([("a\ufffd", 5, 4)], "x,y", {})


CODECS = {50: zlib.compress, 133: zstd.compress}


@pytest.mark.parametrize("number", CODECS)
def test_compressed_packets_are_read_in_place(number):
    parts = [
        encode(THREAD, interning(CLEARS, "a")),
        encode(track_event(1, BEGIN, name_iid=1)),
        encode(track_event(5, END)),
    ]
    packed = parts[0] + field(1, field(number, CODECS[number](parts[1]))) + parts[2]
    assert everything(read(packed)) == everything(read(b"".join(parts)))


@pytest.mark.parametrize("number", CODECS)
@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: b"?" + data[1:]])
def test_a_damaged_compressed_packet_is_a_gap(number, damage):
    lost = damage(CODECS[number](encode(track_event(2, END), track_event(3, BEGIN, name="lost"))))
    after = encode(track_event(4, END), track_event(5, BEGIN, name="b"), track_event(6, END))
    found = read(encode(THREAD, track_event(1, BEGIN, name="a")) + field(1, field(number, lost)) + after)
    assert (slices(found), notes(found)["bad_event"]) == ([("a", 1, None), ("b", 5, 1)], 1)


def test_interned_names_last_until_a_clear_which_closes_no_slice():
    other = {"trusted_packet_sequence_id": 3}
    found = of(
        track_event(1, BEGIN, interning(CLEARS, "a", "gone"), name_iid=1),
        track_event(2, BEGIN, interning(CLEARS, "other") | other, name_iid=1),
        track_event(3, BEGIN, interning(CLEARS, "b"), name_iid=1),
        track_event(4, BEGIN, name_iid=2),
        *(track_event(time, END) for time in range(5, 9)),
    )
    assert (slices(found), notes(found)) == (
        [("a", 1, 7), ("other", 2, 5), ("b", 3, 3), ("", 4, 1)],
        {"unknown_name": 1},
    )


def test_after_a_loss_packets_are_skipped_until_a_clear():
    found = read(
        encode(
            THREAD | interning(CLEARS, "a") | {"previous_packet_dropped": 1},
            track_event(1, BEGIN, name_iid=1),
            track_event(2, BEGIN, {"previous_packet_dropped": 1, "sequence_flags": NEEDS_STATE}, name_iid=1),
            track_event(3, END, interning(CLEARS, "b")),
            track_event(4, BEGIN, {"sequence_flags": NEEDS_STATE}, name_iid=1),
            track_event(5, END),
        ).replace(b"\xd0\x02\x01", b"\xd0\x02\x05")  # a bit mask in new files
    )
    assert slices(found) == [("a", 1, None), ("b", 4, 1)]
    assert notes(found) == dict.fromkeys(
        ["packets_lost", "no_incremental_state", "unfinished_slice", "unmatched_end"], 1
    )


def test_an_incremental_clock_through_a_chain_of_snapshots():
    found = of(
        {"sequence_flags": CLEARS, "trace_packet_defaults": {"timestamp_clock_id": 64}},
        snapshot((64, 10, ("is_incremental", True), ("unit_multiplier_ns", 1000)), (MONOTONIC, 50_000)),
        track_event(1, BEGIN, name="a"),
        THREAD | {"timestamp": 2},
        track_event(7, INSTANT, {"timestamp_clock_id": BOOTTIME}),
        track_event(4, END),
        snapshot((MONOTONIC, 0), (BOOTTIME, 1_000_000)),
    )
    assert (slices(found), notes(found)) == ([("a", 1_051_000, 6000)], {})


def test_the_snapshot_in_force_converts_and_a_clock_with_none_is_kept():
    on = {"timestamp_clock_id": MONOTONIC}
    marks = [track_event(time, kind, on, name="a") for time, kind in [(5, BEGIN), (6, END), (105, BEGIN), (106, END)]]
    snapshots = [snapshot((MONOTONIC, 10), (BOOTTIME, 1010)), snapshot((MONOTONIC, 100), (BOOTTIME, 2100))]
    assert slices(of(*marks, *snapshots)) == [("a", 1005, 1), ("a", 2105, 1)]
    assert (slices(of(*marks)), notes(of(*marks))) == ([("a", 5, 1), ("a", 105, 1)], {"unconverted_clock": 4})


def test_an_absent_time_is_not_time_zero():
    marks = [
        track_event(100, BEGIN, name="outer"),
        track_event(None, BEGIN, name="inner"),
        track_event(102, END),
        track_event(103, END),
    ]
    found = of(*marks, track_event(None, COUNTER, counter_value=1))
    assert (slices(found), samples(found), notes(found)) == ([("outer", 100, 3)], [], {"bad_time": 2})
    found = of(bundle(0, (100, "B|40|a"), (101, "E"), (None, "B|40|b"), (103, "E")))
    assert (slices(found), notes(found)) == ([("a", 100, 1)], {"bad_time": 1, "unmatched_end": 1})


def test_tracks():
    found = of(
        {"trace_packet_defaults": {"track_event_defaults": {"track_uuid": 2}}},
        track_event(1, BEGIN, name="default", track_uuid=None),
        track_event(2, BEGIN, name="cancelled", track_uuid=0),
        track_event(3, BEGIN, name="namesake", track_uuid=3),
        track_event(4, BEGIN, name="loop", track_uuid=4),
        track_event(5, BEGIN, name="undescribed", track_uuid=2**64 - 1),
        *({"track_descriptor": {"uuid": u, "parent_uuid": p, "name": "npu"}} for u, p in [(2, 1), (3, 1), (4, 4)]),
    )
    on = tracks(found)
    assert (on["default"], on["cancelled"], on["namesake"].tid) == (Track("40", "41", "npu"), Track("40", "41"), "41")
    assert len(set(on.values())) == 5


def test_a_thread_track_and_its_atrace_marks_share_a_timeline():
    found = of(
        track_event(1, BEGIN, name="sdk"), track_event(4, END), bundle(1, (3, "E")), bundle(0, (2, "B|40|atrace"))
    )
    assert (slices(found), parents(found)["atrace"]) == ([("sdk", 1, 3), ("atrace", 2, 1)], "sdk")


def test_counters():
    bytes_read = {"uuid": 5, "name": "read", "counter": {"is_incremental": True, "unit_multiplier": 10}}
    found = of(
        {"track_descriptor": bytes_read},
        {"track_descriptor": {"uuid": 6, "name": "heat", "counter": {}}},
        track_event(1, COUNTER, track_uuid=5, counter_value=2),
        track_event(2, INSTANT, extra_counter_track_uuids=[5], extra_counter_values=[3]),
        track_event(3, COUNTER, {"sequence_flags": CLEARS}, track_uuid=5, counter_value=1),
        track_event(4, COUNTER, track_uuid=6, double_counter_value=-0.5),
    )
    assert samples(found) == [("read", 1, 20), ("read", 2, 50), ("read", 3, 10), ("heat", 4, -0.5)]


def test_a_large_incremental_counter_does_not_round_a_small_one():
    found = of(
        *(
            {"track_descriptor": {"uuid": uuid, "name": name, "counter": {"is_incremental": True}}}
            for uuid, name in ((5, "cycles"), (6, "joules"))
        ),
        track_event(1, COUNTER, track_uuid=5, counter_value=2**53),
        track_event(2, COUNTER, track_uuid=6, double_counter_value=0.5),
        track_event(3, COUNTER, track_uuid=6, double_counter_value=0.25),
    )
    assert samples(found) == [("cycles", 1, 2**53), ("joules", 2, 0.5), ("joules", 3, 0.75)]


def test_legacy_events():
    def delta(packet, micros):
        return {"timestamp": 999, "track_event": packet["track_event"] | {"timestamp_delta_us": micros}}

    found = of(
        {"thread_descriptor": {"pid": 40, "tid": 42, "reference_timestamp_us": 100}},
        delta(legacy("B", "marks"), 1),
        legacy("X", "whole", 500, duration_us=7, tid_override=43),
        delta(legacy("E", ""), 2),
        legacy("b", "async", 600, unscoped_id=1),
        legacy("e", "async", 605, unscoped_id=1, pid_override=9),
    )
    assert slices(found) == [("marks", 101_000, 2000), ("whole", 500_000, 7000), ("async", 600_000, 5000)]
    assert [tracks(found)[name].tid for name in ("marks", "whole")] == ["42", "43"]


def test_embedded_traces():
    text = ["w-1 [000] ...1 0.000001: 0: B|1|text\nw-1 [000] ..", ".1 0.000002: 0: E\n"]
    json = [{"data": '[{"ph":"X","name":"json","ts":5,"dur":1}]'}]
    found = of({"chrome_events": {"legacy_ftrace_output": text, "legacy_json_trace": json}})
    assert slices(found) == [("text", 1000, 1000), ("json", 5000, 1000)]


def test_ftrace_clock_names_and_machines():
    names = {"switch_next_pid": [7, 41], "intern_table": ["x", "renamed"], "switch_next_comm_index": [0, 1]}
    names |= {"switch_timestamp": [1, 1], "switch_prev_state": [0, 0]}
    tree = {"processes": [{"pid": 40, "cmdline": ["app", "-v"]}], "threads": [{"tid": 41, "tgid": 40}]}
    first = bundle(0, (1, "B|0|a"), (3, "E"), ftrace_clock=2, ftrace_timestamp=10, boot_timestamp=1010)
    found = read(encode(first, bundle(1, compact_sched=names), {"process_tree": tree}))
    assert slices(found) == [("a", 1001, 2)]
    assert (found.thread_names, found.process_names) == ({Track("40", "41"): "renamed"}, {"40": "app"})
    assert slices(of(bundle(0, (1, "B|40|a"), (3, "E")), bundle(0, (2, "E")) | {"machine_id": 1})) == [("a", 1, 2)]


DROPPED = {"previous_packet_dropped": 1, "trusted_packet_sequence_id": 2}


@pytest.mark.parametrize(
    ("packets", "code"),
    [
        ([bundle(0, (5, "E"), lost_events=True)], "events_lost"),
        ([bundle(0, (5, "E")) | DROPPED], "packets_lost"),
        ([DROPPED, bundle(0, (5, "E"))], "packets_lost"),
    ],
)
def test_no_atrace_slice_is_timed_across_a_loss(packets, code):
    found = of(bundle(0, (1, "B|40|a")), *packets, bundle(0, (6, "B|40|b"), (7, "E")))
    assert (slices(found), notes(found)[code]) == ([("a", 1, None), ("b", 6, 1)], 1)


def test_losses_in_the_statistics_packets():
    found = of(
        {"ftrace_stats": {"phase": 1, "cpu_stats": [{"cpu": 0, "overrun": 10}], "atrace_errors": "no such category"}},
        {"ftrace_stats": {"phase": 2, "cpu_stats": [{"cpu": 0, "overrun": 14}]}},
        {"trace_stats": {"buffer_stats": [{"chunks_overwritten": 3, "chunks_discarded": 2}]}},
    )
    assert notes(found) == {"events_lost": 4, "atrace_error": 1, "events_overwritten": 3, "packets_lost": 2}
