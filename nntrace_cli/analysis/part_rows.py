"""A row for each part of each model, with its statistics and its figure: what the batch table holds of a trace."""

from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from nntrace_cli.analysis import tables
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.frames import Columns, frame
from nntrace_cli.analysis.mean_tables import with_mean_operators, with_stated_latency
from nntrace_cli.analysis.repeats import Repeat, models_of
from nntrace_cli.model.profile import Profile

type _PartRecord = dict[str, Any]

_IDENTITY = {"latency": (), "setup": ("name",), "backend": ("name",), "cell": ("layer", "phase")}
_OPERATOR_IDENTITY = (*tables.OPERATOR_COLUMNS, "module")


def part_rows(profile: Profile) -> list[_PartRecord]:
    return [
        row | {"model": model.model_title, "inference_stage": model.stage}
        for model in models_of([profile])
        for row in _rows(model.repeats[0])
    ]


def _figure_row(figure: Figure) -> _PartRecord:
    """What varies by shape goes into one cell, so that a part keeps its one row."""
    mix = {shape: count for shape, count in figure.mix if shape or len(figure.mix) > 1}
    by_shape = [] if figure.by_shape is None else figure.by_shape.round().astype(np.int64).tolist()
    cells = {
        key: msgspec.json.encode(value).decode()
        for key, value in (("shape_counts", mix), ("typical_by_shape", by_shape))
        if value
    }
    return figure._asdict() | cells | {"module_path": figure.module}


def _rows(repeat: Repeat) -> list[_PartRecord]:
    """In the figures' order, by which a comparison tells namesakes apart."""
    profile = repeat.profile
    rows = {_identity(each._asdict()): _figure_row(each) for each in repeat.figures}
    statistics: dict[str, Columns] = {
        "latency": tables.latency(profile) if profile.counted.any() else {"count": [0]},
        "cell": tables.layer_phase(profile, profile.cells, profile.inferences.cell_time),
        "backend": tables.operator_groups(profile, attrgetter("backend")),
        "operator": tables.operators(profile),
    }
    if profile.averages:
        latency = with_stated_latency(frame(tables.latency(profile)), profile)
        operators = with_mean_operators(frame(statistics["operator"]), profile)
        statistics |= {"latency": _plain(latency), "operator": _plain(operators)}
    for part, columns in statistics.items():
        for values in zip(*(np.asarray(column, object).tolist() for column in columns.values()), strict=True):
            row = dict(zip(columns, values, strict=True), part=part)
            rows.setdefault(_identity(row), {"name": repeat.model.title}).update(row)
    return [row | {"backend": row["name"]} if row["part"] == "backend" else row for row in rows.values()]


def _plain(table: pd.DataFrame) -> Columns:
    """The batch table keeps some times as whole numbers."""
    whole = table.columns.intersection(["min_ns", "max_ns", "total_ns", "self_ns"])
    table = table.assign(**{name: table[name].astype(float).round().astype("Int64") for name in whole})
    return {str(name): [None if pd.isna(cell) else cell for cell in column.tolist()] for name, column in table.items()}


def _identity(row: _PartRecord) -> tuple[str, ...]:
    return row["part"], *(row[key] or "" for key in _IDENTITY.get(row["part"], _OPERATOR_IDENTITY))
