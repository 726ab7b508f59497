"""Splitting a log into benchmarks, and picking out each one's tables and figures. Other lines are not the tool's."""

import re
from dataclasses import dataclass, field

from nntrace_cli.ingest.summaries.decoding import AS_WRITTEN, number
from nntrace_cli.ingest.summaries.litert.rows import ProfilerRow, TableHeader, header_in
from nntrace_cli.ingest.summaries.notes import ProfilerNote
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.support.errors import TraceError

PRIMARY, DELEGATE_INTERNAL = "", "delegate internal"

_MODEL = re.compile(r"Graph: \[([^][]++)]|benchmark_litert_model: Model: ++(.+)")
_DELEGATE = re.compile(
    r"Created TensorFlow Lite (?:delegate for )?(\w++)|\b(\w++) delegate created|[aA]pplied (\w++) delegate"
)
_REPLACING = re.compile(r"Replacing [1-9]\d*+ (?:out of \d++ )?node\(s\) with delegate \(([^()]++)\)")
_BANNER = re.compile(r"(?<!=)(={5,}+) (Run Order|Top by|Summary by|Delegate Statistics)")
_SUBGRAPH = re.compile(r"Subgraph \(index: (\d{1,9})")
_NODES = re.compile(r"Number of nodes executed: (\d{1,9})|\b(\d{1,9}) nodes observed")
_STATISTICS = re.compile(r"count=\d++ (first|curr)=")
_STATISTIC = re.compile(r"\b(count|first|curr|min|max|avg|std|p5|median|p95)=([^\s(]++)")
_TIMING = re.compile(r"(Init|First inference|Inference \(avg\)|Inference|no stats): (\S++)")
_RESULT = re.compile(
    r"(Model initialization|Warmup \(first\)|Inference \(\w{1,6}\)): ++(\S++) ms(?: \((\d{1,12}) runs\))?"
)
_WIDEST_CLASSIC_BANNER = 40


@dataclass
class GraphReport:
    run_order: list[ProfilerRow] | None = None
    by_type: list[ProfilerRow] | None = None
    nodes: int | None = None
    timings: dict[str, float] = field(default_factory=dict)  # of the rows' sum, in µs
    is_cumulative: bool = False  # LiteRT's summary counts over all runs, where the classic tables count in one


@dataclass
class BenchmarkRun:
    model_path: str = ""
    created_delegates: set[str] = field(default_factory=set)
    applied_delegates: set[str] = field(default_factory=set)
    statistics: list[dict[str, float]] = field(default_factory=list)  # of warm-up and then of the rest, in µs
    timings: dict[str, float] = field(default_factory=dict)  # the line that sums those up, in µs
    results: dict[str, float] = field(default_factory=dict)  # LiteRT's BENCHMARK RESULTS, in ms
    reports: dict[str, GraphReport] = field(default_factory=dict)  # of the regular runs, by graph
    promised_reports: int = 0  # by the headings
    diagnostics: Diagnostics = field(default_factory=Diagnostics)

    @property
    def has_figures(self) -> bool:
        return bool(self.statistics or self.timings or self.results or self.reports)


def runs_in(text: str) -> list[BenchmarkRun]:
    reader = _LogReader()
    for index, line in enumerate(text.replace("\N{NO-BREAK SPACE}", " ").splitlines(), 1):
        reader.read(line.rstrip(" \t,;").strip('"'), f"line {index}")
    return reader.runs


class _LogReader:
    """A benchmark ends where something comes that it already has, as a paste can lack any of the headings."""

    def __init__(self) -> None:
        self.runs = [BenchmarkRun()]
        self._graph = PRIMARY
        self._is_initialization = False
        self._banner = ""
        self._is_wide = False
        self._table: tuple[TableHeader, list[ProfilerRow]] | None = None

    def read(self, line: str, place: str) -> None:
        if self._table and (row := self._table[0].row(line, place)):
            self._table[1].append(row)
        elif header := header_in(line, place):
            self._open_table(header)
        elif banner := _BANNER.search(line):
            self._banner, self._is_wide, self._table = banner[2], len(banner[1]) > _WIDEST_CLASSIC_BANNER, None
        elif nodes := _NODES.search(line):
            self._report().nodes, self._table = int(nodes[1] or nodes[2]), None
            self._graph = PRIMARY if nodes[2] else self._graph
        elif "Timings (microseconds):" in line:
            report = self._report()
            report.timings, self._table = _statistics(line, place), None
            report.is_cumulative |= "curr" in report.timings and "avg" not in report.timings
        elif not self._read_heading(line):
            self._read_figures(line, place)
            self._read_setting(line)

    def _run(self, *, is_over: object = False) -> BenchmarkRun:
        if is_over:
            self.runs.append(BenchmarkRun())
            self._graph, self._is_initialization, self._table = PRIMARY, False, None
        return self.runs[-1]

    def _report(self) -> GraphReport:
        """That of the initialization is kept nowhere."""
        return GraphReport() if self._is_initialization else self._run().reports.setdefault(self._graph, GraphReport())

    def _open_table(self, header: TableHeader) -> None:
        rows: list[ProfilerRow] = []
        if header.is_by_type or self._banner != "Top by":
            known = self._report()
            self._run(is_over=known.by_type is not None or (known.run_order is not None and not header.is_by_type))
            report = self._report()
            report.is_cumulative |= self._is_wide
            if header.is_by_type:
                report.by_type = rows
            else:
                report.run_order = rows
        self._table, self._banner = (header, rows), ""

    def _read_heading(self, line: str) -> bool:
        if "Profiling Info for " in line:
            self._run(is_over=self._run().reports).promised_reports = 1
            self._is_initialization, self._graph = "Initialization" in line, PRIMARY
        elif "Primary graph (name:" in line:
            run = self._run(is_over=self._run().reports)
            run.promised_reports, self._graph = 1 if self._is_initialization else 2, PRIMARY
        elif subgraph := _SUBGRAPH.search(line):
            self._graph = f"subgraph {subgraph[1]}"
            self._report()
        elif "Delegate internal:" in line:
            self._graph = DELEGATE_INTERNAL
        else:
            return False
        self._table = None
        return True

    def _read_figures(self, line: str, place: str) -> None:
        run = self._run()
        if "Memory (bytes)" not in line and _STATISTICS.search(line):
            run = self._run(is_over=len(run.statistics) > 1 or run.timings or run.results or run.reports)
            run.statistics.append(_statistics(line, place))
        elif "nference timings in us:" in line:
            is_last_line = "Average inference" in line  # the earliest releases print it after the tables
            run = self._run(is_over=run.timings or (run.reports and not is_last_line))
            run.timings = {key: number(value.rstrip(","), place) for key, value in _TIMING.findall(line)}
        elif result := _RESULT.search(line):
            run = self._run(is_over=result[1] in run.results)
            run.results[result[1]] = number(result[2], place)
            if result[1] == "Inference (avg)" and result[3]:
                run.results["count"] = number(result[3], place)
        elif "Dropping ProfileBuffer event" in line:
            run.diagnostics.add(ProfilerNote.PROFILE_EVENTS_DROPPED)

    def _read_setting(self, line: str) -> None:
        run = self._run()
        if line.endswith("STARTING!"):
            self._run(is_over=run.model_path or run.has_figures)
        elif model := _MODEL.search(line):
            path = (model[1] or model[2]).strip()
            self._run(is_over=run.model_path not in ("", path) or run.has_figures).model_path = path
        elif applied := _REPLACING.search(line):
            run.applied_delegates.add(applied[1])
        elif "elegate" in line and (created := _DELEGATE.search(line)):
            run.created_delegates.add(created[1] or created[2] or created[3])


def _statistics(line: str, place: str) -> dict[str, float]:
    figures = {key: number(value, place) for key, value in _STATISTIC.findall(line)}
    is_whole = figures.keys() >= ({"count", "avg", "std"} if "first" in figures else {"count", "curr"})
    if not is_whole and figures != {"count": 0}:
        raise TraceError(f"{place}: the benchmark's figures are cut short. {AS_WRITTEN}")
    if "curr" in figures and (figures.get("count") == 1 or "(all same)" in line):
        return dict.fromkeys(("first", "min", "avg", "max"), figures["curr"]) | figures
    return figures
