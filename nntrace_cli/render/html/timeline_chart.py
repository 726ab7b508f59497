"""Slices on a zoomable time axis, with a lane for each thread, backend and stream of a device."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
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
_LANE_GAP = 1  # it holds the lane's name
_MOST_CANDIDATES = 30_000  # of the host, and of the devices
_UNCLASSIFIED = "unclassified"


class _ChartLane(NamedTuple):
    track: int
    backend: str  # empty for the thread's own work


class _Slot(NamedTuple):
    lane: _ChartLane
    level: int


def _in_turns[Item](ranked: Iterable[Item], group_of: Callable[[Item], Hashable], most: int) -> list[Item]:
    """The first of each group, then the second of each, and so on, so that no group crowds out another."""
    taken, turns = Counter[Hashable](), {}
    for item in ranked:
        taken[group_of(item)] += 1
        turns[item] = taken[group_of(item)]
    return sorted(turns, key=turns.__getitem__)[:most]


@dataclass(frozen=True)
class Timelines:
    attributed: Attribution
    most_slices: int  # in each chart

    @cached_property
    def _operators(self) -> list[Operator]:
        return list(self.attributed.annotation.operators)

    @cached_property
    def _devices(self) -> dict[int, str]:
        """The backend of each track on which a device works."""
        work = self.attributed.annotation.device_work
        tracks, firsts = np.unique(self.attributed.timeline.track[work], return_index=True)
        return dict(zip(tracks.tolist(), map(self._backend, work[firsts]), strict=True))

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
        borders = [top - 0.45 - _LANE_GAP for top in list(tops.values())[1:]]
        earliest = min(int(timeline.start[list(places)].min()) - origin, 0)
        layout = {
            "height": round(bottom * _LEVEL_PIXELS) + 70,
            "margin": {"b": 24},
            "meta": {"lanes": True},  # their names go above them, so timelines on one scale line up
            "barmode": "overlay",
            "showlegend": True,
            "xaxis": axis.layout("") | {"title": None, "range": axis.place([earliest, extent]), "zeroline": False},
            "yaxis": {
                "tickvals": list(tops.values()),
                "ticktext": [self._lane_label(lane) for lane in tops],
                "range": [bottom - _LANE_GAP - 0.3, -0.5 - _LANE_GAP],
                "fixedrange": True,
                "showgrid": False,
                "zeroline": False,
            },
            "shapes": [rule | {"y0": border, "y1": border} for border in borders],
        }
        note = (
            f"Summarised: {len(places):,} of {counted(len(rows), 'slice')}, the longest of each lane, in at most "
            f"{_MOST_LANES} lanes of {_MOST_LEVELS} levels. 'nntrace export' writes them all for a trace viewer."
        )
        return Chart(title, {"data": data, "layout": layout}, note if len(places) < len(rows) else "")

    def _places(self, rows: Ints) -> dict[int, _Slot]:
        """The longest slices of each of the busiest lanes. No parent is shorter than its child, so nesting survives."""
        dur = self.attributed.duration
        longest = rows[np.argsort(-dur[rows], kind="stable")]
        on_device = np.isin(self.attributed.timeline.track[longest], list(self._devices))
        candidates = [row for side in (~on_device, on_device) for row in longest[side][:_MOST_CANDIDATES].tolist()]
        backends = {row: self._backend(row) for row in sorted(candidates)}
        places = self._nested(backends, by_backend=len(set(backends.values()) - {""}) > 1)
        if any(backends[row] and place.level >= _MOST_LEVELS for row, place in places.items()):
            places = self._nested(backends, by_backend=True)  # a deep stack of calls would hide the operators
        busy = Counter[_ChartLane]()
        for row, (lane, level) in places.items():
            busy[lane] += int(dur[row]) * (level == 0)
        lanes = _in_turns(dict(busy.most_common()), lambda lane: lane.track in self._devices, _MOST_LANES)
        fitting = (row for row in candidates if places[row].level < _MOST_LEVELS and places[row].lane in lanes)
        return {row: places[row] for row in sorted(_in_turns(fitting, lambda row: places[row].lane, self.most_slices))}

    def _nested(self, backends: dict[int, str], *, by_backend: bool) -> dict[int, _Slot]:
        """`backends` has that of each row to place, with parents first."""
        timeline = self.attributed.timeline
        places: dict[int, _Slot] = {}
        for row, backend in backends.items():
            track, outer = int(timeline.track[row]), places.get(int(timeline.parent[row]))
            on_host = (backend if by_backend else "") or (outer.lane.backend if outer else "")
            lane = _ChartLane(track, self._devices.get(track, on_host))
            places[row] = _Slot(lane, outer.level + 1 if outer and outer.lane == lane else 0)
        return places

    def _backend(self, row: int) -> str:
        operator = int(self.attributed.annotation.operator[row])
        return self._operators[operator].backend if operator >= 0 else ""

    def _lane_tops(self, places: dict[int, _Slot]) -> tuple[dict[_ChartLane, float], float]:
        """Where each lane begins, and where the last ends. The host's come first, in the order in which they start."""
        levels: dict[_ChartLane, int] = {}
        for row in sorted(places, key=self.attributed.timeline.start.__getitem__):
            lane, level = places[row]
            levels[lane] = max(levels.get(lane, 0), level + 1)
        levels = dict(sorted(levels.items(), key=lambda each: each[0].track in self._devices))
        edges = np.cumsum([0, *(count + _LANE_GAP for count in levels.values())]).tolist()
        return dict(zip(levels, edges, strict=False)), edges[-1]

    def _lane_label(self, lane: _ChartLane) -> str:
        timeline = self.attributed.timeline
        thread = timeline.track_label(timeline.tracks[lane.track])
        side = "device" if lane.track in self._devices else "host" if self._devices else ""
        return chart_text(" · ".join(filter(None, (side, lane.backend, thread))))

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
            "meta": {"labels": [chart_text(name, 160) for name in names]},  # figures.js cuts each to fit its bar
            **hovering(texts),
        }
