"""The tables of `stats` for models whose files have only means. What a file does not state is null."""

from functools import partial

import numpy as np
import pandas as pd

from nntrace_cli.analysis.operator_groups import NO_MODULE, prefix_of
from nntrace_cli.analysis.tables import OPERATOR_COLUMNS
from nntrace_cli.columns.groups import STATISTICS
from nntrace_cli.model.profile import Profile

_WHOLE_NUMBERS = ("count", "warmup_count")


def with_stated_latency(table: pd.DataFrame, profile: Profile) -> pd.DataFrame:
    """`table` has a row for each model, from the inferences that are listed."""
    stated = [each for each in profile.averages if each.model not in profile.inferences.model]
    if not stated:
        return table
    figures = table.columns.difference(["model", "bound_by"])
    table = table.astype(dict.fromkeys(figures, float))
    for averages in stated:
        table.loc[averages.model, figures] = np.nan
        for key, value in averages.latency.items():
            table.loc[averages.model, key if key == "count" else f"{key}_ns"] = value
    table["total_ns"] = table["total_ns"].fillna(table["avg_ns"] * table["count"])
    return table.astype(dict.fromkeys(_WHOLE_NUMBERS, "Int64"))


def with_mean_operators(table: pd.DataFrame, profile: Profile) -> pd.DataFrame:
    """`table` has the operators whose calls are listed."""
    rows = []
    for averages in profile.averages:
        count, title = averages.inference_count or np.nan, profile.models[averages.model].title
        for operator, time, calls in averages.operators:
            names = {key: getattr(operator, key) for key in OPERATOR_COLUMNS} | {"model": title}
            totals = {"self_ns": time * count, "total_ns": time * count, "count": round(calls * count, 0)}
            rows.append(names | totals | {"avg_ns": time / calls if calls else np.nan, "per_inference_ns": time})
    listed = table.to_dict("records")
    types = {name: float for name in table if str(name).endswith("_ns")} | {"count": "Int64"}
    return pd.DataFrame([*listed, *rows], columns=table.columns).astype(types)


def mean_groups(operators: pd.DataFrame, by: str, depth: int) -> pd.DataFrame:
    """Of several models, `per_inference_ns` is for one inference of each."""
    names = operators[{"prefix": "name", "op-type": "op_type"}.get(by, by)].fillna(NO_MODULE)
    if by == "prefix":
        names = names.map(partial(prefix_of, depth=depth))
    groups = operators.groupby(names.rename("name"), sort=False)
    sums = groups[["self_ns", "count", "total_ns", "per_inference_ns"]].agg(partial(pd.Series.sum, skipna=False))
    table = sums.assign(avg_ns=sums["total_ns"] / sums["count"], operator_count=groups.size()).reset_index()
    return table.reindex(columns=["name", "self_ns", *STATISTICS, "operator_count", "device_ns", "per_inference_ns"])
