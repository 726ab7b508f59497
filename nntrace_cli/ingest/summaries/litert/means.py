"""From the profiler's tables to each operator's time in one inference, with no time counted twice."""

from typing import NamedTuple

from nntrace_cli.ingest.summaries.decoding import MS, US
from nntrace_cli.ingest.summaries.litert.log import DELEGATE_INTERNAL, PRIMARY, BenchmarkRun, GraphReport
from nntrace_cli.ingest.summaries.litert.operators import calls_subgraphs, is_inside_delegate, is_node, operator_of
from nntrace_cli.ingest.summaries.litert.rows import ProfilerRow
from nntrace_cli.ingest.summaries.notes import ProfilerNote
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.summary_file import OperatorTime

_HALF_A_MICROSECOND = 500  # in ns: the rounding of a mean
_SHARE_ROUNDING = 1e-5  # of the total: that of a percentage, and of the total itself


class _GraphMeans(NamedTuple):
    times: list[OperatorTime]  # in one of its own runs
    runs: int | None

    @property
    def total_ns(self) -> float:
        return sum(each.time_ns for each in self.times) * (self.runs or 1)


def means_of(run: BenchmarkRun) -> tuple[list[OperatorTime], int | None]:
    """With the number of inferences behind them."""
    reports = {graph: report for graph, report in run.reports.items() if graph != DELEGATE_INTERNAL}
    run.diagnostics.add(ProfilerNote.INNER_TABLES_LEFT_OUT, DELEGATE_INTERNAL in run.reports)
    empty = sum(not _rows(report) and report.nodes != 0 for report in reports.values())
    run.diagnostics.add(ProfilerNote.ROWS_MISSING, max(empty, run.promised_reports - len(reports)))
    graphs = {graph: _graph_means(report, run, graph) for graph, report in reports.items() if _rows(report)}
    # Where the heading is lost, only its rows show that a report is the initialization's.
    if not any(is_node(row) for report in reports.values() for row in _rows(report)):
        run.diagnostics.add(ProfilerNote.ROWS_MISSING, bool(graphs))
        return [], None
    # A signature other than the first leaves the primary graph's report empty. A paste may have lost it.
    run.diagnostics.add(ProfilerNote.ROWS_MISSING, PRIMARY not in reports)
    main = graphs.pop(PRIMARY if PRIMARY in graphs else max(graphs, key=lambda graph: graphs[graph].total_ns))
    return _with_subgraphs(main, list(graphs.values()), run.diagnostics) if graphs else main.times, main.runs


def _rows(report: GraphReport) -> list[ProfilerRow]:
    return report.run_order or report.by_type or []


def _graph_means(report: GraphReport, run: BenchmarkRun, graph: str) -> _GraphMeans:
    rows, diagnostics = _rows(report), run.diagnostics
    percent = sum(row.percent for row in rows)
    has_all_nodes = sum(row.nodes for row in rows) == report.nodes
    has_all_time = abs(percent - 100) <= 0.0005 * (len(rows) + 1)
    # The earliest releases list one run, but give its shares and calls as of all the runs.
    is_earliest = bool(report.run_order) and has_all_nodes and not has_all_time and not any(row.calls for row in rows)
    is_whole = is_earliest or (has_all_time and (has_all_nodes or report.nodes is None))
    diagnostics.add(ProfilerNote.ROWS_MISSING, not is_whole)
    diagnostics.add(ProfilerNote.TYPES_ONLY, not report.run_order)

    if report.is_cumulative or any(row.name.startswith(("[Builtin]:", "[Delegate]:")) for row in rows):
        runs: int | None
        rows, runs = _runs_from_calls(rows, diagnostics)
        total = report.timings.get("curr", 0) * US
        figures = [(_time_ns(row, total, diagnostics) / runs, row.calls / runs) for row in rows]
    else:
        runs = int(report.timings.get("count", 0)) or None
        if is_earliest:
            figures, runs = [(row.avg_ms * MS, 1) for row in rows], 1
        else:
            # Only a subgraph may run in some inferences alone, and it has its own count of those.
            diagnostics.add(ProfilerNote.MISCOUNTED_RUNS, any(is_node(row) and row.calls < row.nodes for row in rows))
            total = report.timings.get("avg", 0) * US
            times = [_time_ns(row, total, diagnostics) if row.name else row.avg_ms * MS for row in rows]
            figures = [(time, row.calls or _rare_calls(row, time)) for row, time in zip(rows, times, strict=True)]

    means = [OperatorTime(operator_of(row, run, graph), *each) for row, each in zip(rows, figures, strict=True)]
    inner = [each for row, each in zip(rows, means, strict=True) if row.name and is_inside_delegate(row)]
    diagnostics.add(ProfilerNote.MERGED_OPERATORS, graph == PRIMARY and sum(each.calls > 1 for each in inner))
    # The GPU delegate runs the model a second time to time its kernels.
    diagnostics.add(ProfilerNote.INFLATED_LATENCY, any(each.operator.layer == "driver" for each in inner))
    return _GraphMeans(means, runs)


def _time_ns(row: ProfilerRow, total_ns: float, diagnostics: Diagnostics) -> float:
    """A share of the total survives the rounding down of calls, but in a long total the mean has more digits."""
    by_calls, by_share = row.avg_ms * MS * row.calls, row.percent / 100 * total_ns
    if not total_ns:
        return by_calls or row.avg_ms * MS
    slack = total_ns * _SHARE_ROUNDING + _HALF_A_MICROSECOND * (row.calls + 1)
    if not by_calls - slack <= by_share <= by_calls + row.avg_ms * MS + slack:
        diagnostics.add(ProfilerNote.ROWS_MISSING)
        return by_calls
    return by_calls if abs(by_calls - by_share) <= total_ns * _SHARE_ROUNDING else by_share


def _rare_calls(row: ProfilerRow, time_ns: float) -> float:
    """Calls are rounded down, but a row that is listed did run."""
    return time_ns / (row.avg_ms * MS) if row.name and row.avg_ms and time_ns else row.nodes


def _runs_from_calls(rows: list[ProfilerRow], diagnostics: Diagnostics) -> tuple[list[ProfilerRow], int]:
    """LiteRT's summary has the subgraphs' rows among the others, so the rows that call them are left out."""
    nodes = [row for row in rows if is_node(row)] or rows
    callers = [row for row in nodes if calls_subgraphs(row.op_type)]
    runs = max(min(row.calls // max(row.nodes, 1) for row in callers or nodes), 1)
    is_even = all(row.calls % runs == 0 if is_inside_delegate(row) else row.calls == runs * row.nodes for row in nodes)
    diagnostics.add(ProfilerNote.MIXED_GRAPHS if callers else ProfilerNote.MISCOUNTED_RUNS, len(callers) or not is_even)
    diagnostics.add(ProfilerNote.RUNS_FROM_CALLS)
    diagnostics.add(ProfilerNote.COLD_RUN_IN_MEANS)
    return [row for row in rows if not calls_subgraphs(row.op_type)], runs


def _with_subgraphs(main: _GraphMeans, subgraphs: list[_GraphMeans], diagnostics: Diagnostics) -> list[OperatorTime]:
    """A caller's row includes its subgraphs, but nothing says which caller has which."""
    inner = [
        each._replace(time_ns=each.time_ns * graph.runs / main.runs, calls=each.calls * graph.runs / main.runs)
        for graph in subgraphs
        if graph.runs and main.runs
        for each in graph.times
    ]
    times = main.times + inner
    inside = sum(each.time_ns for each in inner)
    callers = sum(each.time_ns for each in times if calls_subgraphs(each.operator.op_type))
    if not all(graph.runs for graph in (main, *subgraphs)) or not 0 < inside <= callers * (1 + _SHARE_ROUNDING):
        diagnostics.add(ProfilerNote.INNER_TABLES_LEFT_OUT, len(subgraphs))
        return main.times
    diagnostics.add(ProfilerNote.SUBGRAPHS_TAKEN_OUT, len(subgraphs))
    own = max(1 - inside / callers, 0)
    return [
        each._replace(time_ns=each.time_ns * own) if calls_subgraphs(each.operator.op_type) else each for each in times
    ]
