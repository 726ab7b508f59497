"""A reader for the report's HTML."""

import json
from html.parser import HTMLParser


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
