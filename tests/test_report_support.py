"""Traces with known answers, and a reader for the report's HTML."""

import json
from html.parser import HTMLParser
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "sample_traces"
HOSTILE = [
    "</script><script>window.pwned=1</script>",
    '<img src="x.png" onerror="window.pwned=1">',
    '<a href="x.html">link</a><br><b>b</b>',
    "%{x} {{ 7*7 }} &amp; <!-- $x$",
    "var(--bad)",
]


def event(name, start, dur, tid=1, **more):
    return {"ph": "X", "name": name, "ts": start, "dur": dur, "pid": 1, "tid": tid, **more}


def write_events(path, events):
    path.write_text(json.dumps(events), encoding="utf-8")
    return path


def write_runs(path, runs):
    """An ONNX Runtime profile. Each run is {operator: µs}, and takes 10 µs more than its operators."""
    events, now = [], 0
    for run in runs:
        events.append(event("model_run", now, sum(run.values()) + 10, cat="Session"))
        now += 5
        for name, dur in run.items():
            args = {"op_name": "Conv", "provider": "CPUExecutionProvider"}
            events.append(event(f"{name}_kernel_time", now, dur, cat="Node", args=args))
            now += dur
        now += 100
    return write_events(path, events)


class Page(HTMLParser):
    """`text` is what a reader sees, `rows` the cells of every table row, and `charts` each figure by its title."""

    def __init__(self, path):
        super().__init__()
        self.text, self.rows, self.charts = "", [], {}
        self._tag, self._attributes, self._heading = "", {}, ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self._tag, self._attributes = tag, dict(attrs)
        if tag == "tr":
            self.rows.append([])
        elif tag == "td":
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self._tag = ""

    def handle_data(self, data):
        if self._attributes.get("type") == "application/json" and self._tag == "script":
            self.charts[self._heading] = json.loads(data)
        elif self._tag not in ("script", "style"):
            self.text += data
        if self._tag == "h3":
            self._heading = data
        elif self._tag == "td":
            self.rows[-1][-1] += data

    def chart(self, start):
        return next(figure for title, figure in self.charts.items() if title.startswith(start))

    def series(self, start):
        return {trace.get("name"): trace for trace in self.chart(start)["data"]}
