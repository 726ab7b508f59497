"""Threads' states, cores, frequencies and power, from text and from Perfetto's plain and compact events."""

import re
from functools import partial

import numpy as np
import pytest
from google.protobuf import text_format
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TraceConfig

from nntrace_cli.model.scheduler import ThreadState
from nntrace_cli.model.timeline import Series

from support.kernel import GAUGES, as_perfetto, as_text, lost, mark, simulate, switch, wake
from support.paths import ROOT
from support.seen import load
from support.timelines import notes, read, samples, slices, table

RUNNING, RUNNABLE, SLEEPING = ThreadState
every_encoding = pytest.mark.parametrize(
    "encode", [as_text, as_perfetto, partial(as_perfetto, compact=True)], ids=["text", "plain", "compact"]
)


def states(trace, tid=7):
    """(start, end, state, cpu), in microseconds."""
    rows = table(read(trace).scheduler.states_of(np.array([tid])))
    return [(start // 1000, end // 1000, state, cpu) for _, start, end, state, cpu in rows]


LIFE = [
    wake(10, 7, target=1),
    switch(12, 0, 0, "R", 7),
    mark(13, 7, "B|7|work"),
    wake(14, 7),
    switch(20, 0, 7, "R+", 8),
    switch(25, 1, 0, "R", 7),
    mark(26, 7, "E", cpu=1),
    switch(30, 1, 7, "D", 0),
    wake(40, 7, target=3),
    wake(42, 7, target=2, name="sched_wakeup"),
    switch(50, 0, 8, "S", 0),
    wake(60, 9),
]


@every_encoding
def test_states_and_cores(encode):
    assert states(encode(LIFE)) == [
        (10, 12, RUNNABLE, 0),
        (12, 20, RUNNING, 0),
        (20, 25, RUNNABLE, 1),
        (25, 30, RUNNING, 1),
        (30, 40, SLEEPING, -1),
        (40, 60, RUNNABLE, 3),
    ]
    found = read(encode(LIFE))
    assert (set(found.scheduler.states.tid), notes(found)) == ({7}, {})
    names = found.scheduler.task_names
    assert [
        (cpu, start // 1000, end // 1000, tid, names[name])
        for cpu, start, end, tid, name in table(found.scheduler.on_core)
    ] == [
        (0, 12, 20, 7, "task 7"),
        (0, 20, 50, 8, "task 8"),
        (0, 50, 60, 0, "swapper"),
        (1, 25, 30, 7, "task 7"),
        (1, 30, 60, 0, "swapper"),
    ]


@every_encoding
@pytest.mark.parametrize("seed", range(4))
def test_states_are_those_of_a_simulated_kernel(encode, seed):
    events, truth = simulate(400, seed)
    rows = table(read(encode(events)).scheduler.states_of(np.arange(6)))
    assert truth == {
        (tid, time): (ThreadState(state).name.lower(), state == RUNNING and cpu)
        for tid, start, end, state, cpu in rows
        for time in range(start // 1000, end // 1000)
    }


@every_encoding
def test_nothing_is_known_from_a_loss_until_the_threads_next_event(encode):
    before = [switch(10, 0, 0, "R", 7), switch(20, 1, 0, "R", 8), switch(25, 0, 7, "S", 0)]
    after = [lost(1), switch(30, 1, 9, "S", 0), wake(40, 7), switch(45, 0, 0, "R", 7), wake(50, 9)]
    assert states(encode(before + after)) == [(10, 20, RUNNING, 0), (40, 45, RUNNABLE, 0), (45, 50, RUNNING, 0)]
    assert states(encode(before + after), 8) == []
    assert table(read(encode(before + after)).scheduler.lost) == [(20_000, 30_000)]


def test_nothing_is_known_before_every_core_is_recorded():
    early, late = [switch(10, 0, 0, "R", 7)], [switch(20, 1, 0, "R", 8), switch(30, 0, 7, "S", 0), wake(40, 9)]
    assert states(as_text(early) + b"##### CPU 1 buffer started ####\n" + as_text(late)) == [(30, 40, SLEEPING, -1)]
    trace = Trace.FromString(as_perfetto(early + late, compact=True))
    trace.packet[1].ftrace_events.previous_bundle_end_timestamp = 9_000
    assert states(trace.SerializeToString())[0] == (10, 30, RUNNING, 0)
    trace.packet[1].ftrace_events.previous_bundle_end_timestamp = 15_000
    assert [row for row in states(trace.SerializeToString()) if row[0] < 30] == []


def test_nothing_is_known_after_a_full_buffer_stopped_a_core():
    trace = Trace.FromString(as_perfetto([switch(10, 0, 0, "R", 7), wake(20, 8, cpu=1), wake(40, 9)]))
    trace.packet.add().trace_stats.buffer_stats.add(chunks_discarded=1)
    assert states(trace.SerializeToString()) == [(10, 20, RUNNING, 0)]


@pytest.mark.parametrize("encode", [as_text, as_perfetto])
def test_a_state_that_a_later_switch_contradicts_is_unknown(encode):
    events = [switch(10, 0, 0, "R", 7), switch(20, 0, 8, "S", 0), switch(30, 1, 8, "R", 7), wake(40, 9)]
    assert (states(encode(events)), states(encode(events), 8)) == ([(30, 40, RUNNING, 1)], [(30, 40, RUNNABLE, 1)])


@every_encoding
def test_a_thread_may_arrive_before_its_old_core_lets_go(encode):
    events = [switch(10, 0, 0, "R", 7), switch(20, 1, 0, "R", 7), switch(20, 0, 7, "R", 0), wake(40, 9)]
    assert states(encode(events)) == [(10, 20, RUNNING, 0), (20, 40, RUNNING, 1)]


@every_encoding
def test_what_was_not_recorded_is_not_made_up(encode):
    assert read(encode([mark(1, 7, "B|7|a"), mark(2, 7, "E")])).scheduler is None
    assert states(encode([wake(1, 7), wake(9, 8)])) == []
    assert not read(encode([switch(1, 0, 0, "R", 7)])).scheduler.has_wake_ups


@pytest.mark.parametrize(
    "bodies",
    [
        (
            "sched_wakeup_new: comm=a b=1 pid=7 prio=120 success=1 target_cpu=002 state=W",
            "sched_switch: prev_comm=x prev_pid=0 prev_prio=1 prev_state=R ==> next_comm=a b=1 next_pid=7 next_prio=9",
            "sched_switch: prev_comm=a b=1 prev_pid=7 prev_prio=9 prev_state=R+ ==> next_comm=x next_pid=0 next_prio=1",
        ),
        (
            "sched_wakeup:     comm=a b=1 pid=7 prio=120 success=1 target_cpu=2",
            "sched_switch:  prev_comm=x prev_pid=0 prev_prio=1 prev_state=0 next_comm=a b=1 next_pid=7 next_prio=9",
            "sched_switch:  prev_comm=a prev_pid=7 prev_prio=9 prev_state=4096 next_comm=x next_pid=0 next_prio=1",
        ),
        (
            "sched_wakeup:     a b=1:7 [120] success=1 CPU:002",
            "sched_switch:     x:0 [120] R ==> a b=1:7 [9]",
            "sched_switch:     a b=1:7 [9] R ==> x:0 [1]",
        ),
    ],
    ids=["kernel", "trace-cmd raw", "trace-cmd"],
)
def test_layouts_of_text(bodies):
    lines = [*bodies, "sched_stat_runtime: comm=x pid=7"]
    text = "".join(f"   [odd] task-3 [002] 0.00000{at}: {body}\r\n" for at, body in enumerate(lines, 1)).encode()
    assert states(text) == [(1, 2, RUNNABLE, 2), (2, 3, RUNNING, 2), (3, 4, RUNNABLE, 2)]
    assert (read(text).scheduler.task_names[0], notes(read(text))) == ("a b=1", {})


@pytest.mark.parametrize("target", ["017", "117", "17"])
def test_the_core_that_a_thread_is_woken_to(target):
    text = as_text([wake(1, 7, target=9), switch(2, 0, 0, "R", 8)]).replace(b"cpu=009", b"cpu=" + target.encode())
    assert states(text) == [(1, 2, RUNNABLE, int(target))]


def test_damaged_events_are_counted_and_leave_states_unknown():
    text = as_text(LIFE).replace(b"prev_pid=7 prev_prio=120 prev_state=R+", b"?")
    assert (notes(read(text)), states(text)[1:3]) == (
        {"bad_scheduler_event": 1},
        [(12, 20, RUNNING, 0), (25, 30, RUNNING, 1)],
    )
    trace = Trace.FromString(as_perfetto(LIFE, compact=True))
    trace.packet[1].ftrace_events.compact_sched.switch_next_pid.pop()
    assert (notes(read(trace.SerializeToString()))["unparsed_page"], states(trace.SerializeToString())) == (1, [])


@every_encoding
def test_frequencies_and_heat(encode):
    found = read(encode(GAUGES))
    assert table(found.scheduler.frequency) == [(0, 2000, 1800), (4, 1000, 2400), (4, 6000, 1200)]
    assert table(found.scheduler.frequency_limit) == [(4, 3000, 1200)]
    assert (table(found.scheduler.throttling), found.scheduler.cooling_devices) == (
        [(5000, 0, 3)],
        ["thermal-cpufreq-2"],
    )
    assert samples(found)[2:6] == [
        ("cpu4 max frequency", 3000, 1200),
        ("cpu4 min frequency", 3000, 300),
        ("big core temperature", 4000, -1.5),
        ("thermal-cpufreq-2 cooling state", 5000, 3),
    ]


@pytest.mark.parametrize("compact", [False, True])
def test_a_guest_has_its_own_scheduler(compact):
    guest = as_perfetto([GAUGES[0], switch(15, 0, 7, "S", 3), lost(0), wake(16, 7)], compact, machine=8)
    both = as_perfetto(LIFE, compact) + guest
    assert states(both) == states(as_perfetto(LIFE))
    assert (table(read(both).scheduler.frequency), samples(read(both))) == (
        [],
        [("machine 8 cpu4 frequency", 1000, 2400)],
    )


def test_states_are_on_the_clock_of_the_slices():
    trace = Trace.FromString(as_perfetto(LIFE, compact=True))
    bundle = trace.packet[0].ftrace_events
    bundle.ftrace_clock, bundle.ftrace_timestamp, bundle.boot_timestamp = 2, 0, 1_000_000
    assert slices(read(trace.SerializeToString())) == [("work", 1_013_000, 13_000)]
    assert states(trace.SerializeToString())[1] == (1012, 1020, RUNNING, 0)


def test_battery_and_power_rails():
    trace = Trace()
    trace.packet.add(timestamp=5, battery={"capacity_percent": 62.5, "current_ua": -900})
    energy = [{"index": 1, "timestamp_ms": 2, "energy": 70}, {"index": 2, "energy": 9}]
    trace.packet.add(timestamp=7, power_rails={"energy_data": energy})
    trace.packet.add(power_rails={"rail_descriptor": [{"index": 1, "rail_name": "S2S_VDD_G3D", "subsys_name": "GPU"}]})
    found = read(trace.SerializeToString())
    assert samples(found) == [
        ("battery capacity", 5, 62.5),
        ("battery current", 5, -900),
        ("rail 2", 7, 9),
        ("S2S_VDD_G3D", 2_000_000, 70),
    ]
    assert found.counters.series[2] == Series("S2S_VDD_G3D", "", "power rail", "µWs", "GPU")


@pytest.mark.parametrize("suffix", [".json", ".pftrace"])
def test_an_export_keeps_slices_and_counters(suffix, tmp_path):
    trace = as_text([*GAUGES, *LIFE])
    load(trace).export(tmp_path / f"t{suffix}")
    again = read((tmp_path / f"t{suffix}").read_bytes())
    assert (slices(again), sorted(samples(again))) == (slices(read(trace)), sorted(samples(read(trace))))


# From the thread_state table of Perfetto's trace processor: the nanoseconds running, runnable and asleep. It ignores
# sched_wakeup, so it was given those events as sched_waking.
ORACLE = {
    "public/perfetto/android11_sched_only.perfetto-trace.gz": [2764614560, 1576891270, 2062721090502],
    "public/systrace/android_2012.html.gz": [1962315000, 945210000, 216572935000],
    "public/systrace/atrace_missing_tgids.txt": [3760000, 2595000, 16204939000],
    "recorded/kernel/contended.txt": [426223000, 128602000, 2930667000],
}


@pytest.mark.parametrize("name", ORACLE)
def test_real_captures_agree_with_the_trace_processor(shared, name):
    data = (shared / "traces" / name).read_bytes()
    found = read(data).scheduler.states_of(np.arange(1 << 16))
    assert [(found.end - found.start)[found.state == state].sum() for state in ThreadState] == ORACLE[name]


def test_the_manuals_configuration_fits_perfettos_schema_and_records_what_is_read():
    page = (ROOT / "docs" / "android.md").read_text(encoding="utf-8")
    config = text_format.Parse(re.search(r"```text\n(buffers.*?)```", page, re.DOTALL)[1], TraceConfig())
    sources = {each.config.name: each.config for each in config.data_sources}
    assert all(each.target_buffer < len(config.buffers) for each in sources.values())
    recorded = {each.partition("/")[2] for each in sources["linux.ftrace"].ftrace_config.ftrace_events}
    assert recorded <= set(Trace().packet.add().ftrace_events.event.add().DESCRIPTOR.fields_by_name)
    assert recorded >= {each.name for each in [*GAUGES, *LIFE[:2]]}
    assert sources["android.power"].android_power_config.collect_power_rails
