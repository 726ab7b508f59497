"""A batch table's rows, as the figures that they were made from."""

from typing import Any

import msgspec
import numpy as np
import pandas as pd

from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.identity import graph_of, shares_of
from nntrace_cli.analysis.trends.histories import Observation
from nntrace_cli.runtimes.onnxruntime.devices import QUEUEING_PROVIDERS
from nntrace_cli.store.batch_table import WORKLOAD_COLUMNS, StoredTable
from nntrace_cli.store.migrations import model_of_title
from nntrace_cli.support.errors import NntraceError

_FIGURE_TEXTS = ("part", "name", "scope", "op_type", "backend", "layer", "phase")
_PLAIN_FIELDS = Figure._fields[: Figure._fields.index("module")]


def read_observations(table: StoredTable) -> tuple[pd.DataFrame, list[Observation]]:
    """A row for each trace, in which missing text is empty; and each model of each trace that has a latency."""
    texts = ["trace", *table.labels, "model", "data_loss", "error", "fingerprint", *WORKLOAD_COLUMNS]
    rows = table.read([*texts, *_PLAIN_FIELDS]).to_pandas()
    rows = rows.fillna({name: "" for name in rows if name in texts or name in _FIGURE_TEXTS})
    measured = rows[rows["typical_ns"].notna()].astype({"typical_of_few": bool})
    measured["has_steady_calls"] = measured["has_steady_calls"].eq(True)
    measured = measured.fillna(
        dict.fromkeys(("inference_count", "delayed_count", "delay_ns", "stall_ns"), 0) | {"run_share": 1}
    )
    measured["backend"] = measured["backend"].where(measured["part"] == "operator", "")
    try:
        figures = list(
            map(_figure, *(measured[name].tolist() for name in (*WORKLOAD_COLUMNS[1:], *_PLAIN_FIELDS)), strict=True)
        )
    except msgspec.MsgspecError as error:
        raise NntraceError(
            f"{table.path}: a cell of shapes is damaged ({error}). Run batch into a new table."
        ) from error
    labels, observations = measured[table.labels].to_numpy(), []
    is_on_a_gpu = measured["backend"].isin(["cuda", *QUEUEING_PROVIDERS])
    ends_early = (is_on_a_gpu & measured["uninterrupted_ns"].isna()).to_numpy()  # version 1 lacks that column
    for (trace, title, stage), positions in measured.groupby(["trace", "model", "inference_stage"]).indices.items():
        own = sorted((figures[each] for each in positions), key=lambda each: each.part != "latency")
        if (latency := own[0]).part == "latency":
            operators = [each for each in own if each.part == "operator"]
            own_labels = dict(zip(table.labels, labels[positions[0]], strict=True))
            sighting = trace, model_of_title(title), graph_of(operators), latency.typical_ns
            only_shape = latency.mix[0][0] if len(latency.mix) == 1 else ""
            shares = shares_of((each, each.typical_ns) for each in operators)
            observations.append(
                Observation(
                    *sighting,
                    own_labels,
                    own,
                    ends_early[positions].any(),
                    stage=stage,
                    only_shape=only_shape,
                    shares=shares,
                )
            )
    return rows.drop_duplicates("trace"), observations


def _figure(module: str, shape_counts: str, by_shape: str, *plain: Any) -> Figure:
    mix = tuple(msgspec.json.decode(shape_counts, type=dict[str, int]).items()) if shape_counts else ()
    times = np.array(msgspec.json.decode(by_shape, type=list[float])) if by_shape else None
    return Figure._make([*plain, module, mix, times])
