"""The latency that a benchmark states."""

import math

import msgspec

from nntrace_cli.ingest.summaries.decoding import MS, US, Amount, from_json
from nntrace_cli.ingest.summaries.litert.log import BenchmarkRun
from nntrace_cli.ingest.summaries.rounding import from_rounded_ms

_STATS = {"min": "min", "p5": "p5", "median": "p50", "avg": "avg", "p95": "p95", "max": "max", "std": "std"}
_INIT, _FIRST = "Model initialization", "Warmup (first)"
_JSON_KEYS = {"init_ms": _INIT, "warmup_first_ms": _FIRST, "num_runs": "count"} | {
    f"{stat}_ms": f"Inference ({stat})" for stat in _STATS
}


class _ResultJson(msgspec.Struct):
    latency: dict[str, Amount]
    model: str = ""


def run_from_json(text: str) -> BenchmarkRun:
    """litert-benchmark's --result_json has the figures that it prints."""
    result = from_json(text, _ResultJson, "LiteRT's benchmark result")
    figures = {_JSON_KEYS[key]: value for key, value in result.latency.items() if key in _JSON_KEYS}
    return BenchmarkRun(result.model, results=figures)


def stated_by(run: BenchmarkRun) -> tuple[dict[str, float], float]:
    """The figures of the regular runs, with the cold inference as "first"; and the initialization's time, or 0."""
    init_ns = run.timings.get("Init", 0) * US or run.results.get(_INIT, 0) * MS
    mean = next((run.timings[key] for key in ("Inference (avg)", "Inference", "no stats") if key in run.timings), 0)
    last = run.statistics[-1] if run.statistics else {}
    # A line that stands alone may be the warm-up's.
    if "avg" in last and (len(run.statistics) > 1 or math.isclose(last["avg"], mean, rel_tol=1e-5)):
        count, microseconds = last["count"], {stat: last[key] for key, stat in _STATS.items() if key in last}
        microseconds["first"] = run.statistics[0].get("first", 0) if len(run.statistics) > 1 else 0
    elif run.results:
        return _from_results(run), init_ns
    else:
        count, microseconds = 0, {"avg": mean}
    microseconds["first"] = microseconds.get("first") or run.timings.get("First inference", 0)
    stated = {"count": int(count)} | {stat: us * US for stat, us in microseconds.items()}
    return {stat: value for stat, value in stated.items() if value or stat == "std"}, init_ns


def _from_results(run: BenchmarkRun) -> dict[str, float]:
    stat_of = {_FIRST: "first"} | {f"Inference ({key})": stat for key, stat in _STATS.items()}
    stated = from_rounded_ms({stat_of[key]: ms for key, ms in run.results.items() if key in stat_of}, run.diagnostics)
    return stated | ({"count": int(run.results["count"])} if run.results.get("count", 0) >= 1 else {})
