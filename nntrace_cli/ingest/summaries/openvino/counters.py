"""benchmark_app's counter reports: a table of layers for each infer request."""

import re
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

import msgspec

from nntrace_cli.ingest.summaries.decoding import AS_WRITTEN, MS, Amount, csv_records, from_json, number
from nntrace_cli.ingest.summaries.formats import Piece
from nntrace_cli.ingest.summaries.naming import told_apart
from nntrace_cli.ingest.summaries.notes import ProfilerNote, noted
from nntrace_cli.ingest.summaries.openvino.report import EMPTY
from nntrace_cli.model.summary_file import OperatorTime
from nntrace_cli.model.vocabulary import Operator
from nntrace_cli.support.errors import TraceError

COUNTERS, SORTED = "counter report", "sorted report"

_COLUMNS = ("execStatus", "layerName", "layerType", "execType", "realTime (ms)")
_CSV = re.compile(rb'exec ?status[" ]*+[,;\t|]')
_JSON = re.compile(rb'\s*+{\s*+("report_type"[^{]*?)?"(detailed|avg)_performance"')
_SORTED = re.compile(r'proportion \(%\)|cpuTime \(ms\); %|"%"\s*+:', re.IGNORECASE)
_TOTAL_SENTENCE = re.compile(r"Total (CPU )?time: (\S++) milliseconds")
_PORTS = ("Parameter", "Result", "Input", "Output", "Const", "Constant")


class _CounterNode(msgspec.Struct):
    name: str
    status: str
    node_type: str
    exec_type: str
    real_time: Amount


class _RequestTable(msgspec.Struct):
    nodes: list[_CounterNode]
    total_real_time: Amount


class _CounterReport(msgspec.Struct):
    detailed_performance: list[_RequestTable] = []
    avg_performance: _RequestTable | None = None


def recognises(head: bytes) -> object:
    return _JSON.match(head) or (b"(ms)" in head.lower() and _CSV.search(head.lower()))


def parse(text: str) -> Piece:
    tables = _json_tables(text) if _JSON.match(text.encode()) else list(_csv_tables(text))
    diagnostics = noted(ProfilerNote.COLD_RUN_IN_MEANS)
    for table in tables:
        rounding = 0.0005 * len(table.nodes) + 0.005 + table.total_real_time * 1e-5
        total = sum(node.real_time for node in table.nodes)
        diagnostics.add(ProfilerNote.ROWS_MISSING, abs(total - table.total_real_time) > rounding)
    # Requests run side by side, so their mean is taken. One that never ran has only zeros.
    requests = [table.nodes for table in tables if any(node.real_time for node in table.nodes)]
    if not requests:
        raise TraceError("no layer has any time in OpenVINO's counters. Run benchmark_app with -pc, on one device.")
    if is_sorted := bool(_SORTED.search(text)):
        requests = [sorted(nodes, key=lambda node: node.name) for nodes in requests]
    if any([node.name for node in nodes] != [node.name for node in requests[0]] for nodes in requests):
        raise TraceError("OpenVINO's tables have different layers. Keep one model, on one device, in each report.")
    means = [
        OperatorTime(_operator(nodes[0]), fmean(node.real_time for node in nodes) * MS)
        for nodes in zip(*requests, strict=True)
        if any(map(_runs, nodes))
    ]
    diagnostics.add(ProfilerNote.LAYERS_NOT_RUN, len(requests[0]) - len(means))
    return Piece(replace(EMPTY, means=told_apart(means), diagnostics=diagnostics), SORTED if is_sorted else COUNTERS)


def _json_tables(text: str) -> list[_RequestTable]:
    report = from_json(text, _CounterReport, "OpenVINO's counter report")
    if report.avg_performance is None:
        return report.detailed_performance
    if len(report.avg_performance.nodes) == 1:
        raise TraceError(
            "OpenVINO's Python benchmark_app writes only the first layer to its average JSON report. "
            "Use -report_type detailed_counters, or leave out -json_stats."
        )
    return [report.avg_performance]


def _csv_tables(text: str) -> Iterator[_RequestTable]:
    nodes: list[_CounterNode] = []
    place = ""
    for place, row in csv_records(text, _COLUMNS, unquoted="layerName"):
        status, name, node_type, exec_type, time = (row[column] for column in _COLUMNS)
        sentence = _TOTAL_SENTENCE.fullmatch(name)  # the sorted report ends with two
        if status:
            nodes.append(_CounterNode(name, status, node_type, exec_type, number(time, place)))
        elif not (sentence and sentence[1]):
            yield _RequestTable(nodes, number(sentence[2] if sentence else time, place))
            nodes = []
    if nodes:
        raise TraceError(f"{place}: OpenVINO's table ends before its total. {AS_WRITTEN}")


def _runs(node: _CounterNode) -> bool:
    """A layer that takes under a microsecond is NOT_RUN too, but it has a kernel."""
    if node.real_time or node.status.endswith("EXECUTED"):
        return True
    return node.status.endswith("NOT_RUN") and node.exec_type != "undef" and node.node_type not in _PORTS


def _operator(node: _CounterNode) -> Operator:
    # The GPU plugin runs some layers on the host, and says so in the kernel's name.
    backend, layer = ("openvino-cpu", "cpu") if "cpu" in node.exec_type else ("", "other")
    phase = "transformation" if node.node_type == "Reorder" else "computation"
    return Operator(node.name, node.node_type, backend, layer=layer, phase=phase)
