"""Every command in the manual runs, in its page's order, and prints what the page shows."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support import kernel
from support.atrace import systrace
from support.cli import run_cli
from support.manual import PAGES, blocks, commands_of, page_id
from support.ort import TIMES, ort
from support.paths import DATA, ROOT, SAMPLES
from support.summary_texts import QNN_VIEWER, TRT_LAYERS, TRT_PROFILE, TRT_TIMES

pytestmark = pytest.mark.skipif(not shutil.which("sh"), reason="the manual's commands are for a POSIX shell")

# The only commands that do not run here, by their first words.
CANNOT_RUN = {
    "needs a phone": ("adb ",),
    "is a vendor's program": ("benchmark_model ", "benchmark_app ", "qnn-net-run ", "qnn-profile-viewer ", "trtexec "),
    "needs the network": ("pip install ", "hf download ", "python benchmarks/calibration_runs.py "),
    "would listen on every interface, so a cluster on loopback stands in": ("dask scheduler", "dask worker "),
    "is this suite": ("make test",),
    "takes minutes, and gigabytes of input": ("make bench", "TRACE_PROCESSOR="),
}
NEVER_RUN = tuple(start for starts in CANNOT_RUN.values() for start in starts)


def farm():
    for build in range(1039, 1045):
        times = TIMES | {"/e/Add": 300 if build >= 1042 else 150}
        for repeat in (1, 2):
            ort(Path(f"farm/device=pixel8/workload=detector/build={build}/run{repeat}.json"), times)


def program(path, code):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"#!{sys.executable}\nimport shutil, sys\n{code}\n")
    Path(path).chmod(0o755)


def for_android(request):
    app, other = 10, 30
    events = [kernel.switch(1, 0, 0, "R", app), kernel.wake(2, other)]
    for index in range(20):
        start, wait = 100_000 * (index + 1), 40_000 * (index == 7)
        events += [kernel.mark(start, app, f"B|{app}|{name}") for name in ("Invoke@0/0", "CONV_2D@0/0")]
        if wait:
            events += [
                kernel.switch(start + 1, 0, app, "R+", other),
                kernel.switch(start + 1 + wait, 0, other, "S", app),
            ]
        events += [kernel.mark(start + wait + 10_000, app, "E")] * 2
    for each in events:
        each.fields.update(
            {key: "media_indexer" for key, value in each.fields.items() if value == kernel.name_of(other)}
        )
    Path("trace.pftrace").write_bytes(kernel.as_perfetto(events))


def for_batch(request):
    farm()
    for index in range(20):
        ort(Path(f"FOLDER/base_{index}.json"), jitter=0.02, seed=index)
    for index in range(6):
        ort(Path(f"FOLDER/slow_{index}.json"), TIMES | {"/e/Add": 300}, jitter=0.02, seed=index)
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_port": 0, "dashboard_address": None}
    loopback["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = pytest.importorskip("distributed").LocalCluster(n_workers=1, processes=False, **loopback)
    request.addfinalizer(cluster.close)
    shutil.copytree("farm/device=pixel8/workload=detector/build=1044", "mnt/device=pixel8/workload=detector/build=1045")
    return {
        "/mnt/farm": "mnt",
        "tcp://SCHEDULER:8786": cluster.scheduler_address,
        "FOLDER": "FOLDER --operator /e/Add --histories 1",
    }


def for_ci(request):
    trace = ort(Path("t.json")).resolve()
    for folder in (".", "../base"):
        program(f"{folder}/benchmark.py", f"shutil.copy({str(trace)!r}, sys.argv[2])")
    Path("nntrace.cfg").touch()
    program("bin/adb", "if sys.argv[1] == 'pull': shutil.copy('sample_traces/nnapi_simulated.pftrace', sys.argv[3])")


def for_diff(request):
    for model in ("cnn", "transformer", "pytorch", "nnapi"):
        for index in range(18):
            ort(Path(f"runs/{model}/base_{index:02}.json"), jitter=0.02, seed=index)
    return {"runs/nnapi": "runs/nnapi --draws 1"}


def for_qnn(request):
    Path("run1.csv").write_text(QNN_VIEWER)


def for_recorder(request):
    exec(blocks(ROOT / "docs/recorder.md", "python")[0], {})


def for_tensorrt(request):
    Path("run1").mkdir()
    for name, text in {"profile": TRT_PROFILE, "timing": TRT_TIMES, "graph": TRT_LAYERS}.items():
        Path(f"run1/net.{name}.json").write_text(text)


def for_tflite(request):
    Path("trace.txt").write_bytes(systrace({(10, 10): [(0, 900, "classify"), (1000, 1800, "classify")]}))


def for_tutorial(request):
    """Replays the traces that the page quotes, so that no verdict depends on this machine's speed.

    They are of Xenova/all-MiniLM-L6-v2, recorded by the page's steps. test_tutorial.py runs the real scripts.
    """
    Path("onnx").mkdir()
    shutil.copy(DATA / "tutorial/float.json.zst", "onnx/model.onnx")
    program("quantise.py", f"shutil.copy({str(DATA / 'tutorial/int8.json.zst')!r}, sys.argv[2])")
    program("record.py", "shutil.copy(*sys.argv[1:])")


# Each writes the files that a page's reader would have, and may return what to put in place of the page's stand-ins.
PREPARE = {
    "android": for_android,
    "batch": for_batch,
    "ci": for_ci,
    "diff": for_diff,
    "qnn": for_qnn,
    "recorder": for_recorder,
    "tensorrt": for_tensorrt,
    "tflite": for_tflite,
    "tutorial": for_tutorial,
}


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_samples(tmp_path, monkeypatch):
    folder = tmp_path / "clone"
    shutil.copytree(SAMPLES, folder / "sample_traces")
    (folder / "benchmarks").symlink_to(ROOT / "benchmarks")
    monkeypatch.chdir(folder)
    monkeypatch.setenv(
        "PATH", os.pathsep.join([str(folder / "bin"), sysconfig.get_path("scripts"), os.environ["PATH"]])
    )
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY"):
        monkeypatch.delenv(name, raising=False)


def execute(line):
    """The exit code, the standard output, and the standard error."""
    if line.startswith("make demo"):
        line = re.search(r"demo:.*\n.*/(nntrace .*)", (ROOT / "Makefile").read_text())[1]
    words = shlex.split(line, comments=True)
    if words[0] == "nntrace" and not {"|", "||", "&&", ">", "<"} & set(words):
        result = run_cli(*words[1:])  # much quicker than a process
        return result.exit_code, result.stdout, result.stderr
    # A line that keeps a failure in `status` for later fails at once here.
    done = subprocess.run(["sh", "-ec", f'{line}\nexit "${{status:-0}}"'], capture_output=True, encoding="utf-8")
    return done.returncode, done.stdout, done.stderr


def shows(shown, printed):
    """A line of "…" stands for any number of lines."""
    return re.fullmatch(r"(?:.*\n)*".join(map(re.escape, re.split(r"(?m)^…\n", shown))), printed)


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=page_id)
def test_commands_run_and_print_what_is_shown(page, request):
    stand_ins = (PREPARE[page.stem](request) if page.stem in PREPARE else None) or {}
    for line, shown in commands_of(page):
        if line.startswith(NEVER_RUN):
            continue
        for stand_in, real in stand_ins.items():
            line = line.replace(stand_in, real)
        exit_code, printed, errors = execute(line)
        expected = re.search(r"# exits (\d)", line)
        assert exit_code == (int(expected[1]) if expected else 0), f"{line}\n{printed}{errors}"
        assert shown is None or shows(shown, printed), f"{line} prints:\n{printed}"


def test_each_exception_is_still_in_the_manual():
    lines = [line for page in PAGES for line, _ in commands_of(page)]
    assert [start for start in NEVER_RUN if not any(line.startswith(start) for line in lines)] == []


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_loads_in_its_shell(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    line = re.search(rf"\| {shell} \| `(.*)` \|", page)[1].replace("\\|", "|")
    before = "autoload -U compinit; compinit -u -D; " * (shell == "zsh")
    done = subprocess.run([shell, "-c", f"{before}{line}; type _nntrace_completion"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "import nntrace_cli\n" in "".join(blocks(page, "python"))], ids=page_id
)
def test_python_examples_run(page):
    farm()
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert len(names) > 2


def test_the_only_python_that_does_not_run_needs_a_runtime_that_is_no_dependency():
    with_tests_of_their_own = {"architecture", "recorder", "tutorial"}
    code = {page.stem: "".join(blocks(page, "python")) for page in PAGES}
    others = {name for name, text in code.items() if text and "import nntrace_cli\n" not in text}
    assert others - with_tests_of_their_own == {"executorch", "pytorch"}
