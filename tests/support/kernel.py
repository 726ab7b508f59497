"""The kernel's events, written as text and as Perfetto's bundles. Times are microseconds."""

import random
from itertools import groupby
from typing import NamedTuple

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

_STATE_BITS = {"R": 0, "R+": 256, "S": 1, "D": 2, "I": 128}


class Event(NamedTuple):
    time: int
    cpu: int
    name: str
    fields: dict
    tid: int = 0


def name_of(tid):
    return f"task {tid}" if tid else "swapper"


def switch(time, cpu, previous, state, following):
    fields = {"prev_comm": name_of(previous), "prev_pid": previous, "prev_prio": 120, "prev_state": state}
    fields |= {"next_comm": name_of(following), "next_pid": following, "next_prio": 120}
    return Event(time, cpu, "sched_switch", fields, previous)


def wake(time, tid, target=0, name="sched_waking", cpu=0):
    return Event(time, cpu, name, {"comm": name_of(tid), "pid": tid, "prio": 120, "target_cpu": target})


def mark(time, tid, body, cpu=0):
    return Event(time, cpu, "print", {"buf": body}, tid)


def event(time, name, **fields):
    return Event(time, 0, name, fields)


def lost(cpu):
    """Before the next event, which must be on that CPU."""
    return Event(0, cpu, "lost", {})


def _line(each):
    if each.name == "lost":
        return f"CPU:{each.cpu} [LOST 3 EVENTS]\n"
    body = " ".join(f"{key.removesuffix('_freq')}={value}" for key, value in each.fields.items())
    name = "tracing_mark_write" if each.name == "print" else each.name
    body = body.removeprefix("buf=").replace("target_cpu=", "target_cpu=00").replace(" next_comm", " ==> next_comm")
    return f"{name_of(each.tid):>16}-{each.tid:<5} [{each.cpu:03}] d..2 {each.time / 10**6:.6f}: {name}: {body}\n"


def as_text(events):
    return "".join(["# tracer: nop\n", *map(_line, events)]).encode()


def as_perfetto(events, compact=False, machine=0):
    """A bundle for each run of events on one CPU."""
    trace = Trace()
    for cpu, run in groupby(events, lambda each: each.cpu):
        bundle = None
        for each in run:
            if bundle is None or each.name == "lost":
                bundle = trace.packet.add(trusted_packet_sequence_id=2 + machine, machine_id=machine).ftrace_events
                bundle.cpu, bundle.lost_events = cpu, each.name == "lost"
            fields = {key: _STATE_BITS[value] if key == "prev_state" else value for key, value in each.fields.items()}
            if compact and each.name in ("sched_switch", "sched_waking"):
                _add_compact(bundle.compact_sched, each.name.removeprefix("sched_"), each.time * 1000, fields)
            elif each.name != "lost":
                bundle.event.add(timestamp=each.time * 1000, pid=each.tid, **{each.name: fields})
    return trace.SerializeToString()


def _add_compact(lists, kind, time, fields):
    name = "next_comm" if kind == "switch" else "comm"
    lists.intern_table.append(fields[name])
    steps = getattr(lists, f"{kind}_timestamp")
    steps.append(time - sum(steps))
    for key, value in (fields | {f"{name}_index": len(lists.intern_table) - 1}).items():
        if hasattr(lists, f"{kind}_{key}"):
            getattr(lists, f"{kind}_{key}").append(value)


def simulate(steps, seed=0):
    """Five threads on two cores: the events, and each thread's state and core in each microsecond."""
    chance, events, truth = random.Random(seed), [switch(1, 0, 0, "R", 0), switch(2, 1, 0, "R", 0)], {}
    running, states = [0, 0], {}
    for time in range(3, steps):
        cpu, tid = chance.randrange(2), chance.randrange(1, 6)
        if states.get(tid, "sleeping") == "sleeping" or (chance.random() < 0.1):  # some wake-ups are needless
            events.append(wake(time, tid, cpu, cpu=cpu))
            states[tid] = "running" if tid in running else "runnable"
        elif tid in running:
            events.append(mark(time, tid, chance.choice([f"B|{tid}|work", "E"]), running.index(tid)))
        else:
            state, left, running[cpu] = chance.choice(list(_STATE_BITS)), running[cpu], tid * (chance.random() < 0.8)
            events.append(switch(time, cpu, left, state, running[cpu]))
            states |= {left: "runnable" if state[0] == "R" else "sleeping", running[cpu]: "running"}
        truth |= {
            (each, time): (state, each in running and running.index(each)) for each, state in states.items() if each
        }
    return [*events, mark(steps, 1, "E")], truth


def busy(steps):
    return simulate(steps)[0]


GAUGES = [
    event(1, "cpu_frequency", state=2400, cpu_id=4),
    event(2, "cpu_frequency", state=1800, cpu_id=0),
    event(3, "cpu_frequency_limits", min_freq=300, max_freq=1200, cpu_id=4),
    event(4, "thermal_temperature", thermal_zone="big core", id=1, temp_prev=40000, temp=-1500),
    event(5, "cdev_update", type="thermal-cpufreq-2", target=3),
    event(6, "cpu_frequency", state=1200, cpu_id=4),
]
EVERY_KIND = [*GAUGES, lost(0), *busy(20)]
