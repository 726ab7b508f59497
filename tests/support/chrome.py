"""Chrome JSON."""

import json

from support.threads import APP


def mark(phase, time, name="", **fields):
    """An event of any phase. `fields` are written as they are, so they may be wrong."""
    return {"ph": phase, "ts": time, "name": name, "pid": APP[0], "tid": APP[1], **fields}


def event(start, end, name, category="", thread=APP, **args):
    """A whole slice."""
    return mark("X", start, name, dur=end - start, cat=category, pid=thread[0], tid=thread[1], args=args)


def counter(time, name, category="", pid=APP[0], **values):
    return mark("C", time, name, cat=category, pid=pid, args=values)


def chrome_json(events):
    return json.dumps({"traceEvents": list(events)}).encode()


def write_events(path, events):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(chrome_json(events))
    return path
