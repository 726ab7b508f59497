"""Time whole processes of nntrace, and of Perfetto's trace processor if TRACE_PROCESSOR names it.

usage: speed.py [--runs N] [--inputs FOLDER] [SUITE | TRACE ...]
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from inputs import MB, SAMPLES, Inputs

import nntrace_cli

NNTRACE = Path(sys.executable).with_name("nntrace")
PEER = os.environ.get("TRACE_PROCESSOR")
QUERY = "select name, count(*), min(dur), avg(dur), max(dur), sum(dur) from slice group by name"

FORMATS = {
    "nnapi_3m.txt": "systrace text, 3 M slices",
    "nnapi_3m.json": "Chrome JSON with B/E events, 3 M slices",
    "nnapi_3m.ftrace.pftrace": "Perfetto ftrace, 3 M slices",
    "nnapi_3m.trackevent.pftrace": "Perfetto TrackEvent, 3 M slices",
    "ort_500mb.json": "ONNX Runtime JSON",
    "pytorch_500mb.json": "PyTorch JSON",
}
SHAPES = {
    "gzipped.json.gz": "B/E JSON, gzipped",
    "cut.json": "B/E JSON, cut short",
    "one_bad_event.json": "B/E JSON, one invalid event",
    "pretty.json": "PyTorch JSON, indented",
    "one_line.json": "PyTorch JSON, on one line",
    "ort_shapes.json": "ONNX Runtime JSON, a new shape in each inference",
    "onert.json": "onert JSON",
    "armnn.json": "Arm NN JSON, 100,000 inferences",
    "scheduler.txt": "systrace, 97% scheduler events",
    "scheduler.pftrace": "Perfetto, 97% compact scheduler events",
    "threads_100k.txt": "systrace, 100,000 threads",
    "names_500k.txt": "systrace, 500,000 names",
    "callers_24.json": "NNAPI JSON, 24 concurrent callers, 3 M slices",
}
SIZES = {name: name for name in ("nnapi_300k.txt", "nnapi_3m.txt", "ort_50mb.json", "ort_500mb.json")}
HUGE = {name: name for name in ("nnapi_5gb.txt", "ort_5gb.json")}


def seconds(command, piped=None):
    """The wall time of one run, or None if it fails."""
    started = time.perf_counter()
    source = piped and subprocess.Popen(["cat", piped], stdout=subprocess.PIPE)
    done = subprocess.run(command, stdin=source and source.stdout, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - started if done.returncode == 0 else None


def peak_megabytes(command):
    """Of all its processes together. Watching costs time, so this is a run of its own."""
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.004)
    return peak / MB


def medians(commands, runs, piped=None):
    """The commands take turns, so that a change in the machine's load meets them all."""
    rounds = [[seconds(command, piped) for command in commands] for _ in range(runs)]
    return [None if None in times else statistics.median(times) for times in zip(*rounds, strict=True)]


def heading(*titles):
    print(f"\n| {' | '.join(titles)} |\n|---|{'---:|' * (len(titles) - 1)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def stats_suite(titles, inputs, runs, peer):
    heading("Input", "Size", "nntrace", "Memory", *(("Peer", "Its memory", "Speed-up") if peer else ()))
    for name, title in titles.items():
        path = inputs[name]
        reads_it = peer and name != "armnn.json"  # the peer opens it, but finds no slices
        commands = [[NNTRACE, "stats", path], *([[peer, "query", "--no-ftrace-raw", path, QUERY]] if reads_it else ())]
        times, cells = medians(commands, runs), [title, f"{path.stat().st_size / MB:,.0f} MB"]
        for command, taken in zip(commands, times, strict=True):
            cells += [f"{taken:.2f} s", f"{peak_megabytes(command):,.0f} MB"] if taken else ["fails", ""]
        row(*cells, *([f"{times[1] / times[0]:.1f}×" if all(times) else ""] if reads_it else ()))


def commands_on(trace, scratch):
    """Each command, with the number of traces that it reads."""
    budget = scratch / "budget.toml"
    budget.write_text('[[budget]]\nmax = "10s"\n[[budget]]\nlayer = "cpu"\nmax = "100%"\n')
    return {
        "stats": ([NNTRACE, "stats", trace], 1),
        "stats --format json": ([NNTRACE, "stats", trace, "--format", "json"], 1),
        "inferences --top 20": ([NNTRACE, "inferences", trace, "--top", "20"], 1),
        "inferences INDEX": ([NNTRACE, "inferences", trace, "5"], 1),
        "diff (two traces)": ([NNTRACE, "diff", trace, trace], 2),
        "check": ([NNTRACE, "check", trace, "--budget", budget], 1),
        "budget": ([NNTRACE, "budget", trace], 1),
        "baseline": ([NNTRACE, "baseline", trace, "-o", scratch / "baseline.json"], 1),
        "report": ([NNTRACE, "report", trace, "-o", scratch / "report.html"], 1),
        "export to Parquet": ([NNTRACE, "export", trace, "-o", scratch / "slices.parquet"], 1),
        "load(path).slices": (
            [sys.executable, "-c", "import nntrace_cli as n, sys; n.load(sys.argv[1]).slices", trace],
            1,
        ),
    }


def commands_suite(inputs, runs, scratch):
    traces = [inputs["nnapi_3m.json"], inputs["ort_500mb.json"]]
    heading("Command", "NNAPI JSON", "Against stats", "ONNX Runtime JSON", "Against stats")
    columns = []
    for trace in traces:
        commands = commands_on(trace, scratch)
        times = medians([command for command, _ in commands.values()], runs)
        times += medians([[NNTRACE, "stats", "-"]], runs, piped=trace)
        reads = [*(count for _, count in commands.values()), 1]
        columns += [
            [f"{each:.2f} s" for each in times],
            [f"{t / n / times[0]:.2f}×" for t, n in zip(times, reads, strict=True)],
        ]
    for cells in zip([*commands, "stats, piped"], *columns, strict=True):
        row(*cells)


def start_suite(runs, scratch):
    commands = {name: command for name, (command, _) in commands_on(SAMPLES / "nnapi_simulated.txt", scratch).items()}
    commands["stats, Perfetto"] = [NNTRACE, "stats", SAMPLES / "nnapi_simulated.pftrace"]
    commands["counters"] = [NNTRACE, "counters", SAMPLES / "armnn_stream.bin"]
    light = {"--help": [NNTRACE, "--help"], "--version": [NNTRACE, "--version"]}
    pandas, *times = medians([[sys.executable, "-c", "import pandas"], *light.values(), *commands.values()], 3 * runs)
    heading("Command, on a small trace", "Time", f"Beyond `import pandas` ({pandas:.2f} s)")
    for name, taken in zip(light | commands, times, strict=True):
        row(name, f"{taken:.2f} s", "" if name in light else f"{taken - pandas:+.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help="formats (default), shapes, sizes, huge, commands, start or traces")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--inputs", type=Path, default=Path(tempfile.gettempdir(), "nntrace-benchmark"))
    arguments = parser.parse_args()
    compileall.compile_dir(Path(nntrace_cli.__file__).parent, quiet=1)
    inputs, runs = Inputs(arguments.inputs), arguments.runs
    with tempfile.TemporaryDirectory() as scratch:
        suites = {
            "formats": lambda: stats_suite(FORMATS, inputs, runs, PEER),
            "shapes": lambda: stats_suite(SHAPES, inputs, runs, PEER),
            "sizes": lambda: stats_suite(SIZES, inputs, runs, None),
            "huge": lambda: stats_suite(HUGE, inputs, runs, None),
            "commands": lambda: commands_suite(inputs, runs, Path(scratch)),
            "start": lambda: start_suite(runs, Path(scratch)),
        }
        for name in arguments.suites or ["formats"]:
            if name in suites:
                suites[name]()
        if traces := {Path(each).name: Path(each) for each in arguments.suites if each not in suites}:
            stats_suite({name: name for name in traces}, traces, runs, PEER)


if __name__ == "__main__":
    main()
