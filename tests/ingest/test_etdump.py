"""The ETDump's container, its clock, and the tick rate."""

import gzip
import struct
from contextlib import suppress

import pytest

import nntrace_cli
from nntrace_cli import NntraceError, TraceError

from support import timelines
from support.budgets import budget_file
from support.cli import cli_json, run_cli
from support.etdump import LATE, Event, blocks_of, dump, encode, kernel, partition, retimed, wrapped
from support.paths import SAMPLES
from support.seen import Seen, load

STEPS = [kernel("mm.out", 600), kernel("relu.out", 398)]  # an inference of 1,000 ticks
WHOLE = dump(STEPS, STEPS)


def see(data, **options):
    return Seen(data, unit=1, **options)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.etdp").write_bytes(dump(*[STEPS] * 9))
    return tmp_path / "a.etdp"


@pytest.mark.parametrize("data", [WHOLE, WHOLE[4:], gzip.compress(WHOLE)], ids=["sized", "unsized", "gzip"])
def test_containers(data):
    seen = see(data)
    assert (seen.stats["format"], seen.latencies, seen.notes) == ("etdump", [1000, 1000], {"nanoseconds_assumed": 1})


@pytest.mark.parametrize(
    ("tail", "code"), [(bytes(64), "trailing_data"), (WHOLE, "second_trace")], ids=["zeros", "dump"]
)
def test_what_follows_the_dump_is_noted(tail, code):
    assert see(WHOLE + tail).notes[code] == 1


def test_every_cut_is_refused():
    for size in range(12, len(WHOLE), 5):
        with pytest.raises(TraceError, match="cut short"):
            timelines.read(WHOLE[:size])
        with pytest.raises(TraceError, match="byte"):
            timelines.read(WHOLE[4:size] if size > 12 else WHOLE[4:13])


def test_any_damaged_byte_gives_a_sound_timeline_or_an_error():
    data, read = dump([partition(50, ("Add (ND) #1", 9)), *STEPS]), 0
    for at in range(12, len(data)):
        with suppress(TraceError):
            read += bool(timelines.read(data[:at] + bytes([data[at] ^ 0x88]) + data[at + 1 :]).format)
    assert 0 < read < len(data) / 2


def test_blocks_that_share_one_long_list_are_refused():
    data = bytearray(encode([("Execute", [Event("a", 1, 2)] * 300)] + [("Execute", [])] * 300))
    slots = data.index(struct.pack("<I", 301)) + 4
    first = slots + struct.unpack_from("<I", data, slots)[0]
    for slot in range(slots, slots + 4 * 301, 4):
        struct.pack_into("<I", data, slot, first - slot)
    with pytest.raises(TraceError, match="a list is longer than the file"):
        load(bytes(data))


@pytest.mark.parametrize("tick", [0, 77])
def test_a_clock_that_stands_still_is_refused(tick):
    with pytest.raises(TraceError, match="all its durations are zero"):
        load(encode(retimed(blocks_of(STEPS), lambda _: tick)))


@pytest.mark.parametrize(
    ("row", "change", "fault"),
    [
        (1, {"end": LATE}, "ends before it starts"),
        (3, {"start": LATE + 1200}, "starts before the last one ends"),
        (4, {"start": LATE + 1000}, "starts before the last one ends"),
        (3, {"end": LATE + 9000}, "outside its inference"),
        (4, {"end": 2**64 - 1}, "a time is impossible"),
        (1, {"name": ""}, "has no name"),
        (1, {"instruction": 9}, "a kernel has no OPERATOR_CALL"),
    ],
)
def test_impossible_events_are_refused(row, change, fault):
    blocks = blocks_of(STEPS, STEPS)
    blocks[2][1][row] = blocks[2][1][row]._replace(**change)
    with pytest.raises(TraceError, match=fault):
        load(encode(blocks))


@pytest.mark.parametrize("before_the_wrap", [50, 101, 400, 900, 1100, 1500])
def test_a_32_bit_counter_may_wrap(before_the_wrap):
    seen = see(encode(wrapped(blocks_of(STEPS, STEPS, origin=2**32 - before_the_wrap))))
    assert seen.latencies == [1000, 1000]
    assert seen.table("operators", "self_ns") == {"mm #1": (1200,), "relu #1": (796,)}
    assert seen.notes["clock_restarted"] == 1


def test_a_counter_may_be_reset_before_each_inference():
    [load_block], [inference] = blocks_of(origin=5), blocks_of(STEPS, loads=0, origin=5)
    seen = see(encode([load_block, inference, inference]))
    assert seen.latencies == [1000, 1000]
    assert seen.total == {"runtime/initialization": 100, "runtime/execution": 4, "cpu/computation": 1996}
    assert "clock_restarted" in seen.notes


@pytest.mark.parametrize("failed", [1, 2])
def test_an_inference_that_failed_is_a_loss(failed):
    blocks = blocks_of(STEPS, STEPS)
    del blocks[failed][1][2:]
    seen = see(encode(blocks))
    assert (seen.latencies, seen.notes["lost_inference"]) == ([1000], 1)


def test_a_dump_without_events_has_no_figures():
    with pytest.raises(TraceError, match="has no slices"):
        load(encode([])).stats()


@pytest.mark.parametrize(
    ("rate", "ns"), [("200MHz", 5000), (200e6, 5000), ("0.2 ghz", 5000), ("1kHz", 10**9), ("4GHz", 250)]
)
def test_the_tick_rate_gives_the_unit(rate, ns):
    seen = see(dump(STEPS, origin=2**20), tick_rate=rate)
    assert (seen.latencies, seen.notes) == ([ns], {})


@pytest.mark.parametrize("rate", ["200", "0MHz", "-1GHz", "5ms", "10GHz", "", True, float("nan")])
def test_what_is_no_rate_is_refused(rate):
    with pytest.raises(NntraceError, match="must be a rate"):
        load(WHOLE, tick_rate=rate)


def test_a_rate_that_overflows_is_refused():
    with pytest.raises(TraceError, match="Check the tick rate"):
        load(WHOLE, tick_rate="1Hz")


def test_a_trace_with_its_own_unit_takes_no_rate():
    result = run_cli("stats", SAMPLES / "onert.json", "--tick-rate", "200MHz")
    assert (result.exit_code, "has its own unit" in result.stderr) == (2, True)


def test_a_loaded_trace_is_scaled_once(file, tmp_path):
    trace, budget = load(file, tick_rate="200MHz"), budget_file(tmp_path, 'min = "5us"\nmax = "5us"')
    assert nntrace_cli.check(trace, budget, warmup=1).passed
    assert nntrace_cli.check(load(file, tick_rate="1MHz"), budget, tick_rate="200MHz").passed
    assert not nntrace_cli.check(trace, budget, tick_rate="100MHz").passed


def test_a_budget_file_states_the_rate(file, tmp_path):
    budget = budget_file(tmp_path, 'max = "2us"', top='tick_rate = "200MHz"')
    assert run_cli("check", file, "--budget", budget).exit_code == 1
    assert run_cli("check", file, "--budget", budget, "--tick-rate", "1GHz").exit_code == 0
    assert 'tick_rate = "200MHz"' in nntrace_cli.suggest_budget(file, tick_rate=2e8)


def test_a_baseline_keeps_its_rate(file, tmp_path):
    nntrace_cli.save_baseline(file, saved := tmp_path / "base.json", tick_rate="200MHz")
    assert cli_json("diff", saved, file, "--tick-rate", "0.2GHz")["latency"][0]["delta_ns"] == 0
    for other in ([], ["--tick-rate", "100MHz"]):
        result = run_cli("diff", saved, file, *other)
        assert (result.exit_code, "saved with --tick-rate '200MHz'" in result.stderr) == (2, True)


def test_a_batch_is_read_again_at_another_rate(file, tmp_path):
    tables = []
    for rate in ("1GHz", "200MHz"):
        assert run_cli("batch", file, "-o", tmp_path / "table.csv", "--tick-rate", rate, "--jobs", 1).exit_code == 0
        tables.append((tmp_path / "table.csv").read_text())
    assert [",5000," in table for table in tables] == [False, True]
