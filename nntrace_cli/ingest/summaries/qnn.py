"""Qualcomm QNN's profile as CSV, from ONNX Runtime's provider or from qnn-profile-viewer."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from nntrace_cli.ingest.summaries.decoding import AS_WRITTEN, US, csv_records, whole_number
from nntrace_cli.ingest.summaries.formats import Piece, SummaryFormat
from nntrace_cli.ingest.summaries.naming import told_apart
from nntrace_cli.ingest.summaries.notes import ProfilerNote, noted
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.summary_file import ListedInference, OperatorTime, SummaryFile
from nntrace_cli.model.vocabulary import Cell, Operator
from nntrace_cli.support.errors import TraceError

_NAME = "qnn-csv"
_COLUMNS = ("Unit of Measurement", "Message", "Time", "Timing Source", "Event Level", "Event Identifier")
_NET_RUN, _QNN, _ACCELERATOR = "qnn-net-run", "QNN (execute) time", "Accelerator (execute) time"
_CYCLES = f"{_ACCELERATOR} (cycles)"
# Each total lies inside the one before it, and has the time that the next does not.
_NESTED = {
    _NET_RUN: Cell("application", "execution"),
    _QNN: Cell("runtime", "execution"),
    "RPC (execute) time": Cell("ipc", "execution"),
    "QNN accelerator (execute) time": Cell("driver", "execution"),
    _ACCELERATOR: Cell("driver", "computation"),
}
_UNKNOWN = Cell("other", "execution")
_SET_UP = {
    "QNN (load binary) time": Cell("runtime", "preparation"),
    "QNN (finalize) time": Cell("runtime", "compilation"),
}
_KEYWORD = re.compile(r"[A-Z][A-Z0-9 /_-]*+")
_COUNTERS = re.compile(r"[: ]OpId_\d++|_token_\d++(_\d++)?| \((cycles|us)\)$")


@dataclass
class _Execution:
    graph: str = ""
    totals: dict[str, int] = field(default_factory=dict)
    cycles: list[tuple[str, int]] = field(default_factory=list)  # of each node
    microseconds: list[tuple[str, int]] = field(default_factory=list)  # backends other than the HTP time their nodes

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.cycles or self.microseconds)


@dataclass
class _QnnSession:
    set_up: list[tuple[Cell, int]] = field(default_factory=list)
    executions: list[_Execution] = field(default_factory=list)


def _recognises(head: bytes) -> bool:
    return all(column in head.lower() for column in (b"msg timestamp", b"timing source"))


def _sessions(text: str) -> list[_QnnSession]:
    """qnn-net-run opens an execution with a row of its own. Without that, QNN's total closes one."""
    sessions, current = [_QnnSession()], None
    for place, row in csv_records(text, _COLUMNS, unquoted="Event Identifier"):
        unit, message, time, source, level, name = (row[column] for column in _COLUMNS)
        is_node = level == "SUB-EVENT" and message in ("NODE", "EXECUTE")
        opens = (message, source, level) == ("EXECUTE", "NETRUN", "ROOT")
        if level not in ("ROOT", "SUB-EVENT") or not all(map(_KEYWORD.fullmatch, (message, unit, source))):
            raise TraceError(f"{place}: this row of QNN's profile is cut short or damaged. {AS_WRITTEN}")
        if name in _SET_UP:
            if sessions[-1].executions:
                sessions.append(_QnnSession())
            sessions[-1].set_up.append((_SET_UP[name], whole_number(time, place)))
            current = None
        elif opens or name in _NESTED or name == _CYCLES or (is_node and unit in ("US", "CYCLES")):
            if not is_node and unit != ("CYCLES" if name == _CYCLES else "US"):
                raise TraceError(f"{place}: QNN's {name[:40]!r} has the unknown unit {unit[:20]!r}.")
            if opens or current is None or name in current.totals:
                sessions[-1].executions.append(current := _Execution(name.partition(": ")[2] if opens else ""))
            if is_node:
                (current.cycles if unit == "CYCLES" else current.microseconds).append((name, whole_number(time, place)))
            else:
                current.totals[_NET_RUN if opens else name] = whole_number(time, place)
            if name == _QNN and _NET_RUN not in current.totals:
                current = None
    return sessions


def _parse(text: str) -> list[Piece]:
    sessions = _sessions(text)
    graphs: list[tuple[_QnnSession, list[_Execution]]] = []
    for session in sessions:
        # ONNX Runtime names no graph, so only its nodes tell one from another.
        by_graph: defaultdict[object, list[_Execution]] = defaultdict(list)
        for each in session.executions:
            if _QNN in each.totals or list(each.totals) == [_NET_RUN]:
                by_graph[each.graph or each.nodes].append(each)
        for executions in by_graph.values():
            graphs.append((session, _whole(executions)))
    if not graphs:
        raise TraceError("QNN's profile holds no whole inference. Run the model, and give the whole file.")
    lost = sum(len(each.executions) for each in sessions) - sum(len(executions) for _, executions in graphs)
    return [Piece(_summary(session, executions, lost)) for session, executions in graphs]


def _whole(executions: list[_Execution]) -> list[_Execution]:
    """Those of one graph that have as many rows as any."""
    sizes = [(len(each.totals), len(each.nodes)) for each in executions]
    most = max(sizes)
    return [each for each, size in zip(executions, sizes, strict=True) if size == most]


def _summary(session: _QnnSession, executions: list[_Execution], lost: int) -> SummaryFile:
    first, diagnostics = executions[0], noted(ProfilerNote.ROWS_MISSING, lost)
    is_net_run = _NET_RUN in first.totals
    cells = [cell for cell, _ in session.set_up]
    is_one_of_several = len(set(cells)) < len(cells)
    diagnostics.add(ProfilerNote.MIXED_GRAPHS, is_one_of_several and not (first.graph or first.nodes))
    diagnostics.add(ProfilerNote.CPU_WORK_HIDDEN, not is_net_run)
    diagnostics.add(ProfilerNote.INFLATED_LATENCY, bool(first.cycles))
    diagnostics.add(ProfilerNote.ESTIMATED_FROM_CYCLES, len(first.cycles))
    return SummaryFile(
        _NAME,
        "qnn",
        first.graph,
        "qnn-net-run's call of the graph" if is_net_run else "QNN's execute call",
        [_inference(each, diagnostics) for each in executions],
        set_up={} if is_one_of_several else {cell: us * US for cell, us in session.set_up},  # no row says whose it is
        diagnostics=diagnostics,
    )


def _inference(execution: _Execution, diagnostics: Diagnostics) -> ListedInference:
    cells = _cells(execution.totals, diagnostics)
    if not execution.cycles:
        times = [OperatorTime(_operator(name, False), us * US) for name, us in execution.microseconds]
        return ListedInference(cells, told_apart(times))
    # The cycles of parallel units are summed, so no clock rate would turn them into time.
    listed = sum(cycles for _, cycles in execution.cycles)
    if _ACCELERATOR not in execution.totals or not listed:
        raise TraceError(f"QNN's profile has nodes, but no cycles or no {_ACCELERATOR!r} to share. {AS_WRITTEN}")
    diagnostics.add(ProfilerNote.ROWS_MISSING, listed < execution.totals.get(_CYCLES, 0))
    ns_per_cycle = cells[_NESTED[_ACCELERATOR]] / max(listed, execution.totals.get(_CYCLES, 0))
    times = [OperatorTime(_operator(name, True), cycles * ns_per_cycle) for name, cycles in execution.cycles]
    return ListedInference(cells, told_apart(times))


def _cells(totals: dict[str, int], diagnostics: Diagnostics) -> dict[Cell, int]:
    cells: defaultdict[Cell, int] = defaultdict(int)
    levels = list(_NESTED)
    present = [level for level in levels if level in totals]
    outer = totals[present[0]]
    for level, following in zip(present, [*present[1:], None], strict=True):
        inner = totals[following] if following else 0
        diagnostics.add(ProfilerNote.TOTALS_NOT_NESTED, inner > outer)
        inner = min(inner, outer)
        # Where the next total is missing, its time is in this one too.
        is_own = _NESTED[level].layer == "driver" or levels[levels.index(level) + 1] == following
        cells[_NESTED[level] if is_own else _UNKNOWN] += round((outer - inner) * US)
        outer = inner
    return dict(cells)


@lru_cache(maxsize=1 << 16)
def _operator(identifier: str, is_on_htp: bool) -> Operator:
    name = _COUNTERS.sub("", identifier)
    backend, layer = ("qnn-htp", "driver") if is_on_htp else ("", "other")
    return Operator(name, "", backend, layer=layer, phase="io" if name in ("Input", "Output") else "computation")


FORMAT = SummaryFormat(_NAME, "QNN", _recognises, _parse)
