"""The reports of OpenVINO's benchmark_app: counters for the layers, and a summary that has the latency and device."""

import re
from dataclasses import replace

from nntrace_cli.ingest.summaries.formats import FilePiece, NamedSummary, Piece, SummaryFormat
from nntrace_cli.ingest.summaries.openvino import counters, report
from nntrace_cli.ingest.summaries.pairing import of_kind, paired, recording_key
from nntrace_cli.model.summary_file import SummaryFile
from nntrace_cli.support.errors import TraceError


def _parse(text: str) -> list[Piece]:
    return [counters.parse(text) if counters.recognises(text.encode()) else report.parse(text)]


def _join(pieces: list[FilePiece]) -> list[NamedSummary]:
    tables = of_kind(counters.COUNTERS, pieces)
    known = {recording_key(path) for path, _ in tables}  # a sorted report beside counters has the same layers again
    tables += [each for each in of_kind(counters.SORTED, pieces) if recording_key(each[0]) not in known]
    reports = of_kind(report.SUMMARY, pieces)
    recordings = []
    for table, summary in paired(tables, reports):
        if table and summary:
            recordings.append(_together(table, summary))
        elif alone := table or summary:
            recordings.append((alone[0], alone[1].summary))
    return recordings


def _together(table: FilePiece, summary: FilePiece) -> NamedSummary:
    layers, run, facts = table[1].summary, summary[1].summary, summary[1].facts
    if facts[report.REPORT_TYPE] == "no_counters":
        raise TraceError(f"{table[0]}: it is left from another run, as {summary[0]} says no_counters. Remove it.")
    return table[0], replace(
        run,
        means=_on_device(layers, facts[report.DEVICE]).means,
        averaged_over=int(run.stated_latency["count"]),
        diagnostics=run.diagnostics + layers.diagnostics,
    )


def _on_device(layers: SummaryFile, target: str) -> SummaryFile:
    """AUTO, HETERO and MULTI choose among devices, and no report says which ran a layer."""
    device = re.fullmatch(r"(cpu|gpu|npu)(\.\d+)?", target.lower())
    if not device:
        return layers
    backend, layer = f"openvino-{device[1]}", "cpu" if device[1] == "cpu" else "driver"
    means = [
        each if each.operator.backend else each._replace(operator=each.operator._replace(backend=backend, layer=layer))
        for each in layers.means
    ]
    return replace(layers, means=means)


FORMAT = SummaryFormat(
    report.EMPTY.format, "OpenVINO", lambda head: counters.recognises(head) or report.recognises(head), _parse, _join
)
