"""From a summary file to its profile. No inference is invented."""

import numpy as np

from nntrace_cli.attribute.attribution import WHOLE_TRACE
from nntrace_cli.columns.arrays import Codes, Ints, bools, ints
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.profile import NO_RUNS, NO_START, Averages, CallTable, InferenceTable, Model, Profile, RunTable
from nntrace_cli.model.summary_file import SummaryFile
from nntrace_cli.model.vocabulary import CELLS, Cell, Operator, Workload

SUM_OF_OPERATORS = "the sum of the operators' means"


def summary_profile(summary: SummaryFile, source: str, options: ReadOptions) -> Profile:
    listed = summary.inferences
    times = [*summary.means, *(each for inference in listed for each in inference.operators)]
    operators = Codes[Operator]()
    operator = operators.of(each.operator for each in times)[len(summary.means) :]
    used = {*summary.set_up, *(each.cell for each in operators), *(cell for each in listed for cell in each.cells)}
    cells = [cell for cell in CELLS if cell in used]
    cell_time = ints(each.cells.get(cell, 0) for each in listed for cell in cells).reshape(len(listed), len(cells))

    zeros, is_warm_up = np.zeros(len(listed), np.int64), bools(each.is_warm_up for each in listed)
    inferences = InferenceTable(
        zeros, np.arange(len(listed)), zeros, zeros + NO_START, cell_time.sum(axis=1), is_warm_up, cell_time
    )
    inference = np.repeat(np.arange(len(listed)), [len(each.operators) for each in listed])
    time, calls = (
        ints(round(getattr(each, key)) for each in times[len(summary.means) :]) for key in ("time_ns", "calls")
    )
    has_averages = summary.means or not listed
    averages = Averages(
        0,
        {key: float(value) for key, value in summary.stated_latency.items()},
        list(summary.means),
        summary.averaged_over,
    )
    return Profile(
        source,
        summary.format,
        [summary.runtime],
        summary.latency_basis if listed or "avg" in summary.stated_latency else SUM_OF_OPERATORS,
        options,
        summary.diagnostics.listed(),
        [],
        [Model(summary.model or "model", summary.model, "")],
        [Workload(shape=summary.shape)],
        inferences,
        cells,
        list(operators),
        CallTable(operator, inference, calls, time, time, 0 * time),
        dict(summary.set_up),
        _whole_file(summary, cells, cell_time) if listed else NO_RUNS._replace(cell_time=cell_time),
        has_timeline=False,
        averages=[averages] if has_averages else [],
    )


def _whole_file(summary: SummaryFile, cells: list[Cell], cell_time: Ints) -> RunTable:
    total = cell_time.sum(axis=0) + ints(round(summary.set_up.get(cell, 0)) for cell in cells)
    return RunTable([WHOLE_TRACE], ints([total.sum()]), bools([True]), ints([len(cell_time)]), total[None])
