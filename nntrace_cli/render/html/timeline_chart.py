"""Slices on a zoomable time axis, with a lane for each thread and backend."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.columns.arrays import Ints
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES, Operator
from nntrace_cli.render.html.charting import TimeAxis, hover, hovering, layer_fill
from nntrace_cli.render.html.page import Chart, chart_text
from nntrace_cli.support.text import counted, format_ns

_MOST_LANES = 12
_MOST_LEVELS = 10
_LEVEL_PIXELS = 21
_LANE_GAP = 0.5
_UNCLASSIFIED = "unclassified"


class _ChartLane(NamedTuple):
    track: int
    backend: str  # empty for the thread's own work


class _Slot(NamedTuple):
    lane: _ChartLane
    level: int


@dataclass(frozen=True)
class Timelines:
    attributed: Attribution
    most_slices: int  # in each chart

    @cached_property
    def _operators(self) -> list[Operator]:
        return list(self.attributed.annotation.operators)

    def chart(self, title: str, rows: Ints, origin: int, extent: int) -> Chart:
        """The slices `rows`, from the time `origin`, on an axis that is at least `extent` ns long."""
        timeline = self.attributed.timeline
        places = self._places(rows)
        tops, bottom = self._lane_tops(places)
        extent = max(extent, int(timeline.end[list(places)].max()) - origin, 1)
        axis = TimeAxis(extent)
        by_layer: dict[int, list[int]] = {}
        for row in places:
            by_layer.setdefault(int(self.attributed.slice_cells[0][row]), []).append(row)
        data = [
            self._bars(layer, chosen, origin, axis)
            | {"y": [tops[places[row].lane] + places[row].level for row in chosen]}
            for layer, chosen in sorted(by_layer.items())
        ]
        rule = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"color": "var(--grid)", "width": 1}}
        borders = [top - (1 + _LANE_GAP) / 2 for top in list(tops.values())[1:]]
        earliest = min(int(timeline.start[list(places)].min()) - origin, 0)
        layout = {
            "height": round(bottom * _LEVEL_PIXELS) + 60,
            "margin": {"b": 24, "l": 160},  # so that timelines on one scale line up
            "barmode": "overlay",
            "showlegend": True,
            "xaxis": axis.layout("") | {"title": None, "range": axis.place([earliest, extent]), "zeroline": False},
            "yaxis": {
                "tickvals": list(tops.values()),
                "ticktext": [self._lane_label(lane) for lane in tops],
                "range": [bottom - 1, -0.7],
                "fixedrange": True,
                "showgrid": False,
                "zeroline": False,
            },
            "shapes": [rule | {"y0": border, "y1": border} for border in borders],
        }
        note = (
            f"Summarised: {len(places):,} of {counted(len(rows), 'slice')}, the longest, in at most {_MOST_LANES} "
            f"lanes of {_MOST_LEVELS} levels. 'nntrace export' writes them all for a trace viewer."
        )
        return Chart(title, {"data": data, "layout": layout}, note if len(places) < len(rows) else "")

    def _places(self, rows: Ints) -> dict[int, _Slot]:
        """The longest slices of the busiest lanes. No parent is shorter than its child, so nesting survives."""
        timeline, dur = self.attributed.timeline, self.attributed.duration
        kept = np.sort(rows[np.argsort(-dur[rows], kind="stable")[: self.most_slices]]).tolist()
        backends = list(map(self._backend, kept))
        has_several = len(set(backends) - {""}) > 1
        places: dict[int, _Slot] = {}
        busy = Counter[_ChartLane]()
        for row, backend in zip(kept, backends, strict=True):
            outer = places.get(int(timeline.parent[row]))
            lane = _ChartLane(
                int(timeline.track[row]), (backend if has_several else "") or (outer.lane.backend if outer else "")
            )
            places[row] = _Slot(lane, outer.level + 1 if outer and outer.lane == lane else 0)
            busy[lane] += int(dur[row]) * (places[row].level == 0)
        lanes = dict(busy.most_common(_MOST_LANES))
        return {row: place for row, place in places.items() if place.lane in lanes and place.level < _MOST_LEVELS}

    def _backend(self, row: int) -> str:
        operator = int(self.attributed.annotation.operator[row])
        return self._operators[operator].backend if operator >= 0 else ""

    def _lane_tops(self, places: dict[int, _Slot]) -> tuple[dict[_ChartLane, float], float]:
        """Where each lane begins, in the order in which they start work, and where the last ends."""
        levels: dict[_ChartLane, int] = {}
        for row in sorted(places, key=self.attributed.timeline.start.__getitem__):
            lane, level = places[row]
            levels[lane] = max(levels.get(lane, 0), level + 1)
        edges = np.cumsum([0, *(count + _LANE_GAP for count in levels.values())]).tolist()
        return dict(zip(levels, edges, strict=False)), edges[-1]

    def _lane_label(self, lane: _ChartLane) -> str:
        timeline = self.attributed.timeline
        thread = timeline.track_label(timeline.tracks[lane.track])
        return chart_text(f"{lane.backend} · {thread}" if lane.backend else thread, 36)

    def _bars(self, layer: int, rows: list[int], origin: int, axis: TimeAxis) -> dict[str, Any]:
        attributed, timeline = self.attributed, self.attributed.timeline
        layer_name = LAYER_NAMES[layer] if layer >= 0 else _UNCLASSIFIED
        names, texts = [], []
        for row in rows:
            name, operator, phase = (
                timeline.kinds[timeline.kind[row]].name,
                attributed.annotation.operator[row],
                self.attributed.slice_cells[1][row],
            )
            names.append(self._operators[operator].name if operator >= 0 else name)
            length = format_ns(attributed.duration[row]) if timeline.finished[row] else "unfinished"
            when = f"{length}, from {format_ns(timeline.start[row] - origin)}"
            cell = f"{layer_name} {PHASE_NAMES[phase]}" if layer >= 0 and phase >= 0 else ""
            texts.append(hover(*dict.fromkeys((names[-1], name)), when, cell, self._backend(row)))
        marker = layer_fill(layer_name) if layer >= 0 else {"color": "var(--series-5)"}
        return {
            "type": "bar",
            "orientation": "h",
            "name": layer_name,
            "base": axis.place(timeline.start[rows] - origin),
            "x": axis.place(attributed.duration[rows]),
            "width": 0.92,
            "marker": marker | {"line": {"color": "var(--on-series)", "width": 0.3}},
            "meta": {"labels": [chart_text(name, 60) for name in names]},  # page.js cuts each to fit its bar
            "constraintext": "none",
            "textposition": "inside",
            "insidetextanchor": "start",
            "textangle": 0,
            "textfont": {"color": "var(--on-series)", "size": 11},
            **hovering(texts),
        }
