"""A batch table's rows, as the figures that they were made from."""

import pandas as pd

from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.identity import graph_of
from nntrace_cli.analysis.trends.histories import Observation
from nntrace_cli.store.batch_table import StoredTable
from nntrace_cli.store.migrations import model_of_title

_FIGURE_TEXTS = ("part", "name", "scope", "op_type", "backend", "layer", "phase")


def read_observations(table: StoredTable) -> tuple[pd.DataFrame, list[Observation]]:
    """A row for each trace, in which missing text is empty; and each model of each trace that has a latency."""
    texts = ["trace", *table.labels, "model", "data_loss", "error", "fingerprint"]
    rows = table.read([*texts, *Figure._fields]).to_pandas()
    rows = rows.fillna({name: "" for name in rows if name in texts or name in _FIGURE_TEXTS})
    measured = rows[rows["typical_ns"].notna()].astype({"typical_of_few": bool})
    measured["backend"] = measured["backend"].where(measured["part"] == "operator", "")
    figures = list(map(Figure, *(measured[name].tolist() for name in Figure._fields)))
    labels, observations = measured[table.labels].to_numpy(), []
    for (trace, title), positions in measured.groupby(["trace", "model"]).indices.items():
        own = [figures[each] for each in positions]
        graph = graph_of(each for each in own if each.part == "operator")
        for latency in (each.typical_ns for each in own if each.part == "latency"):
            own_labels = dict(zip(table.labels, labels[positions[0]], strict=True))
            observations.append(Observation(trace, model_of_title(title), graph, latency, own_labels, own))
    return rows.drop_duplicates("trace"), observations
