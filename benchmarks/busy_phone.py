"""A simulated phone of eight cores and 500 threads, one of which runs a model. 97% of events are the scheduler's."""

import random
from collections import deque
from itertools import cycle, islice

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

CORES, THREADS, APP = 8, 500, 100
EVENTS_PER_READ = 8000
NODES = [mark for index in range(20) for mark in (f"B|{APP}|CONV_2D@{index}/0", f"E|{APP}")]
INFERENCE = [f"B|{APP}|Invoke@0/0", *NODES, f"E|{APP}"]


def name_of(tid):
    return f"worker {tid}" if tid else "swapper"


def events():
    """(microseconds, cpu, running tid, event, detail), without end."""
    chance, marks, now = random.Random(0), cycle(INFERENCE), 10**9
    running, waiting, asleep = [0] * CORES, deque([APP]), list(range(APP + 1, APP + THREADS))
    while True:
        now, cpu, draw = now + chance.randint(1, 9), chance.randrange(CORES), chance.random()
        if draw < 0.03:
            if APP in running:
                yield now, running.index(APP), APP, "mark", next(marks)
        elif draw < 0.45 and len(waiting) < CORES:
            waiting.append(asleep.pop(chance.randrange(len(asleep))))
            yield now, cpu, running[cpu], "waking", (waiting[-1], chance.randrange(CORES))
        elif (left := running[cpu]) != APP or draw > 0.99:
            if not (left or waiting):
                continue
            running[cpu], sleeps = waiting.popleft() if waiting else 0, left not in (0, APP) and draw < 0.9
            if left:
                (asleep if sleeps else waiting).append(left)
            yield now, cpu, left, "switch", (running[cpu], sleeps)


def write_text(path, count):
    with path.open("w") as out:
        out.write("# tracer: nop\n")
        for now, cpu, tid, event, detail in islice(events(), count):
            if event == "mark":
                body = f"tracing_mark_write: {detail}"
            elif event == "waking":
                body = f"sched_waking: comm={name_of(detail[0])} pid={detail[0]} prio=120 target_cpu={detail[1]:03}"
            else:
                body = (
                    f"sched_switch: prev_comm={name_of(tid)} prev_pid={tid} prev_prio=120 prev_state={'RS'[detail[1]]} "
                    f"==> next_comm={name_of(detail[0])} next_pid={detail[0]} next_prio=120"
                )
            out.write(f"{name_of(tid):>16}-{tid:<5} ({tid:5}) [{cpu:03}] d..2 {now / 10**6:.6f}: {body}\n")


def write_compact(path, count):
    source = islice(events(), count)
    with path.open("wb") as out:
        while read := list(islice(source, EVENTS_PER_READ)):
            trace = Trace()
            for cpu in range(CORES):
                bundle = trace.packet.add(trusted_packet_sequence_id=2).ftrace_events
                bundle.cpu = cpu
                fill(bundle, [each for each in read if each[1] == cpu])
            out.write(trace.SerializeToString())


def fill(bundle, own_events):
    compact, names, last = bundle.compact_sched, {}, {"switch": 0, "waking": 0}
    for now, _, tid, event, detail in own_events:
        if event == "mark":
            bundle.event.add(timestamp=now * 1000, pid=tid).print.buf = f"{detail}\n"
            continue
        name, step, last[event] = names.setdefault(name_of(detail[0]), len(names)), now - last[event], now
        if event == "switch":
            columns = {"next_pid": detail[0], "prev_state": int(detail[1]), "next_prio": 120, "next_comm_index": name}
        else:
            columns = {"pid": detail[0], "target_cpu": detail[1], "prio": 120, "comm_index": name}
        for column, value in (columns | {"timestamp": step * 1000}).items():
            getattr(compact, f"{event}_{column}").append(value)
    compact.intern_table.extend(names)
