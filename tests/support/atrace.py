"""atrace text."""

_UPTIME = 100_000_000


def line(time, body, tid=41, task="worker", pid=None, event="tracing_mark_write"):
    process = "" if pid is None else f" ({pid:5})"
    return f"{task:>16}-{tid:<5}{process} [000] ...1 {time // 10**6}.{time % 10**6:06}: {event}: {body}\n"


def marks_of(slices):
    """Begins and ends in order, as (time, name or None). List a thread's slices by start, parents first."""
    open_ends = []
    for start, end, name in slices:
        while open_ends and open_ends[-1] is not None and open_ends[-1] <= start:
            yield open_ends.pop(), None
        yield start, name
        open_ends.append(end)
    yield from ((end, None) for end in reversed(open_ends) if end is not None)


def systrace_of_marks(threads, lost=()):
    """From each thread's (time, name or None). The kernel loses events at each time in `lost`."""
    lines = [(time, "CPU:0 [LOST 5 EVENTS]\n") for time in lost]
    for (pid, tid), marks in threads.items():
        for time, name in marks:
            lines.append(
                (time, line(_UPTIME + time, f"B|{pid}|{name}" if name else f"E|{pid}", tid, f"task{tid}", pid))
            )
    return "".join(["# tracer: nop\n", *(text for _, text in sorted(lines, key=lambda each: each[0]))]).encode()


def systrace(threads, lost=()):
    """From `{(pid, tid): slices}`. A slice that never ends has the end None."""
    return systrace_of_marks({thread: marks_of(slices) for thread, slices in threads.items()}, lost)
