"""What the benchmarks of LiteRT and TFLite print, and the summary of LiteRT's profiler."""

import re
from dataclasses import replace
from pathlib import PurePath

from nntrace_cli.ingest.summaries.decoding import US
from nntrace_cli.ingest.summaries.formats import FilePiece, NamedSummary, Piece, SummaryFormat, each_alone
from nntrace_cli.ingest.summaries.litert import latency
from nntrace_cli.ingest.summaries.litert.log import BenchmarkRun, runs_in
from nntrace_cli.ingest.summaries.litert.means import means_of
from nntrace_cli.ingest.summaries.naming import model_named_by, told_apart
from nntrace_cli.ingest.summaries.notes import ProfilerNote, noted
from nntrace_cli.ingest.summaries.pairing import of_kind, recording_key
from nntrace_cli.model.summary_file import SummaryFile
from nntrace_cli.model.vocabulary import Cell
from nntrace_cli.support.errors import TraceError

_NAME = "litert-benchmark"
_OPERATORS, _LATENCY = "table of operators", "log"
_SIGNS = (
    b"= Run Order =",
    b"[node type]",
    b"[Node type]",
    b"nference timings in us:",
    b"Inference (avg):",
    b"Running benchmark for at",
)
_CSV_HEADER = re.compile(rb"node type\W{1,4}(start|first|count)\W")
_JSON = re.compile(rb'\s*+{.*?"num_warmup_runs"', re.DOTALL)
# TensorFlow's own benchmark prints the same tables, for threads that overlap. The last is of the protobuf output.
_REFUSED = (b"stat_summarizer", b"Top by Memory Use", b"per_op_profiles {")


def _recognises(head: bytes) -> object:
    is_log = any(sign in head for sign in _SIGNS) or _CSV_HEADER.search(head)
    return not any(sign in head for sign in _REFUSED) and (is_log or (_JSON.match(head) and b'"init_ms"' in head))


def _parse(text: str) -> list[Piece]:
    runs = [latency.run_from_json(text)] if _JSON.match(text.encode()) else runs_in(text)
    summaries = list(map(_summary, runs))
    finished = [each for each in summaries if each.means or "avg" in each.stated_latency]
    if not finished:
        raise TraceError(
            "this LiteRT or TFLite log has no latency, and no Run Order or by-type table of regular runs. "
            "Let the benchmark finish, and give its whole output."
        )
    for each in finished:
        each.diagnostics.update(noted(ProfilerNote.BENCHMARK_WITHOUT_RESULTS, len(summaries) - len(finished)))
    if len(finished) == 1 and not (finished[0].means and finished[0].stated_latency):
        return [Piece(finished[0], _OPERATORS if finished[0].means else _LATENCY)]
    return list(map(Piece, finished))


def _join(pieces: list[FilePiece]) -> list[NamedSummary]:
    """A benchmark can write its tables to a file of their own, and its latency both to its log and as JSON."""
    by_detail = sorted(pieces, key=lambda each: each[1].kind == _LATENCY)
    distinct = [
        each for at, each in enumerate(by_detail) if not any(_is_the_same_run(each, other) for other in by_detail[:at])
    ]
    logs, recordings = of_kind(_LATENCY, distinct), []
    for path, piece in (each for each in distinct if each[1].kind != _LATENCY):
        own = [each for each in logs if piece.kind and recording_key(each[0]) == recording_key(path)]
        logs = [each for each in logs if not own or each is not own[0]]
        recordings.append((path, _with_latency(piece.summary, own[0][1].summary) if own else piece.summary))
    return recordings + each_alone(logs)


def _with_latency(table: SummaryFile, log: SummaryFile) -> SummaryFile:
    diagnostics = log.diagnostics + table.diagnostics
    return replace(log, means=table.means, averaged_over=table.averaged_over, diagnostics=diagnostics)


def _is_the_same_run(one: FilePiece, other: FilePiece) -> bool:
    """No two runs agree in all their figures, but for rounding. A copy of a log is the user's own repeat."""
    ours, theirs = one[1].summary.stated_latency, other[1].summary.stated_latency
    common = ours.keys() & theirs.keys()
    if one[1].kind != _LATENCY or PurePath(one[0]).suffix == PurePath(other[0]).suffix or len(common) < 4:
        return False
    return all(abs(ours[key] - theirs[key]) <= (0 if key == "count" else 10 * US) for key in common)


def _summary(run: BenchmarkRun) -> SummaryFile:
    means, averaged_over = means_of(run)
    stated, init_ns = latency.stated_by(run)
    return SummaryFile(
        _NAME,
        "tflite",
        model_named_by(run.model_path),
        "the benchmark's call of the model" if stated else "",
        stated_latency=stated,
        means=told_apart(means),
        averaged_over=averaged_over,
        set_up={Cell("runtime", "initialization"): init_ns} if init_ns else {},
        diagnostics=run.diagnostics,
    )


FORMAT = SummaryFormat(_NAME, "LiteRT", _recognises, _parse, _join)
