"""What the benchmarks of LiteRT and TFLite print, and the summary of LiteRT's profiler."""

import re

from nntrace_cli.ingest.summaries.formats import Piece, SummaryFormat
from nntrace_cli.ingest.summaries.litert import latency
from nntrace_cli.ingest.summaries.litert.log import BenchmarkRun, runs_in
from nntrace_cli.ingest.summaries.litert.means import means_of
from nntrace_cli.ingest.summaries.naming import model_named_by, told_apart
from nntrace_cli.ingest.summaries.notes import ProfilerNote, noted
from nntrace_cli.model.summary_file import SummaryFile
from nntrace_cli.model.vocabulary import Cell
from nntrace_cli.support.errors import TraceError

_NAME = "litert-benchmark"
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
    return list(map(Piece, finished))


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


FORMAT = SummaryFormat(_NAME, "LiteRT", _recognises, _parse)
