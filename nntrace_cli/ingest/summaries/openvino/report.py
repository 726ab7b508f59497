"""benchmark_app's summary report. Python's has one set of keys, and C++ has one for CSV and one for JSON."""

import re
from dataclasses import replace

from nntrace_cli.ingest.summaries.decoding import (
    AS_WRITTEN,
    MS,
    csv_rows,
    delimiter_after,
    from_json,
    number,
    whole_number,
)
from nntrace_cli.ingest.summaries.formats import Piece
from nntrace_cli.ingest.summaries.naming import model_named_by
from nntrace_cli.ingest.summaries.rounding import from_rounded_ms
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.summary_file import SummaryFile
from nntrace_cli.model.vocabulary import Cell
from nntrace_cli.support.errors import TraceError

EMPTY = SummaryFile("openvino-report", "openvino")
SUMMARY = "summary report"
DEVICE, REPORT_TYPE = "target device", "report_type"

_SECTIONS = {
    "Command line parameters": "cmd_options",
    "Configuration setup": "configuration_setup",
    "Execution results": "execution_results",
    "Group Latencies": "groups",
}
_JSON = re.compile(rb'\s*+{\s*+"(cmd_options|configuration_setup|execution_results)"\s*+:\s*+{')
_CSV = re.compile(rb"Command line parameters\W{0,20}[\r\n]")
_LATENCIES = {
    "first": ("first inference time (ms)", "first_inference_time"),
    "min": ("min latency", "min latency (ms)", "latency_min"),
    "avg": ("avg latency", "average latency (ms)", "latency_avg"),
    "max": ("max latency", "max latency (ms)", "latency_max"),
}
_PERCENTILE = re.compile(r"(median )?latency (\((\d{1,3}) percentile\) )?\(ms\)|latency_median")
_SET_UP = {
    Cell("runtime", "preparation"): re.compile(r"(read|reshape)[ _](model|network)[ _]time( \(ms\))?"),
    Cell("runtime", "compilation"): re.compile(r"(compile|load|import)[ _](model|network)[ _]time( \(ms\))?"),
}


def recognises(head: bytes) -> object:
    return _JSON.match(head) or (b"Configuration setup" in head and _CSV.search(head))


def parse(text: str) -> Piece:
    sections = _json_sections(text) if _JSON.match(text.encode()) else _csv_sections(text)
    options, setup, results = (sections.get(name, {}) for name in list(_SECTIONS.values())[:3])
    if "error" in results:
        raise TraceError(f"OpenVINO's benchmark_app failed with {results['error'][:80]!r}. Put that right, and rerun.")
    count = _first_of(results, "total number of iterations", "iterations_num")
    if "throughput" not in results or not (iterations := whole_number(count, "OpenVINO's number of iterations")):
        raise TraceError(f"OpenVINO's summary report ends before its results do. {AS_WRITTEN}")
    diagnostics = Diagnostics()
    set_up = {
        cell: sum(times) * MS
        for cell, keys in _SET_UP.items()
        if (times := [number(value, key) for key, value in results.items() if keys.fullmatch(key)])
    }
    summary = replace(
        EMPTY,
        model=model_named_by(_first_of(options, "m", "path_to_model")),
        shape=f"batch {size}" if (size := _first_of(setup, "batch size", "batch_size")) else "",
        latency_basis="benchmark_app's infer request",
        stated_latency={"count": iterations} | from_rounded_ms(_latencies(results), diagnostics),
        set_up=set_up,
        diagnostics=diagnostics,
    )
    facts = {DEVICE: _first_of(setup, DEVICE, "target_device"), REPORT_TYPE: options.get(REPORT_TYPE, "")}
    return Piece(summary, SUMMARY, facts)


def _latencies(results: dict[str, str]) -> dict[str, float]:
    key_of = {stat: key for stat, keys in _LATENCIES.items() for key in keys if key in results}
    for key in results:
        if found := _PERCENTILE.fullmatch(key):
            key_of[f"p{whole_number(found[3] or results.get('percentile_boundary', '50'), key)}"] = key
    return {stat: number(results[key], key) for stat, key in key_of.items()}


def _first_of(section: dict[str, str], *keys: str) -> str:
    return next((section[key] for key in keys if key in section), "")


def _plain(key: str) -> str:
    return key.strip().lstrip("-").lower()


def _json_sections(text: str) -> dict[str, dict[str, str]]:
    sections = from_json(text, dict[str, dict[str, object]], "OpenVINO's summary report")
    results = sections.get("execution_results", {})
    if "group" in results:  # with -pcseq, the last group's figures overwrite those of the whole run
        for stat in ("min", "avg", "max"):
            results.pop(f"{stat} latency", None)
    return {name: {_plain(key): str(value) for key, value in pairs.items()} for name, pairs in sections.items()}


def _csv_sections(text: str) -> dict[str, dict[str, str]]:
    sections: dict[str, dict[str, str]] = {}
    section: dict[str, str] = {}
    delimiter = delimiter_after(DEVICE, text)
    for place, (key, *values) in csv_rows(text, delimiter):
        if name := _SECTIONS.get(key.strip()):
            if name in sections:
                raise TraceError(f"{place}: a second OpenVINO report starts here. Keep one in each file.")
            section = sections[name] = {}
        else:  # with -pcseq, each group repeats the keys of the whole run
            section.setdefault(_plain(key), delimiter.join(values).strip())
    return sections
