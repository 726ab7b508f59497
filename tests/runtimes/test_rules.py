"""`--inference-marker` and `--rules`."""

import pytest

from support.atrace import systrace
from support.cli import run_cli
from support.nnapi import COMPUTE
from support.paths import SAMPLES
from support.seen import Seen, see
from support.threads import APP, DRIVER, WORKER

VENDOR = {
    APP: [(0, 20, "load"), (30, 130, "run"), (35, 45, "op:Pad:p"), (50, 120, "submit")],
    DRIVER: [(60, 110, "npu:Conv:c1")],
}
RULES = """
[[rule]]
name = "run"
inference = true
layer = "runtime"
phase = "execution"
[[rule]]
name = "load"
layer = "runtime"
phase = "preparation"
[[rule]]
name = "submit"
layer = "ipc"
[[rule]]
name = "npu:*:*"
operator = "{2}"
op_type = "{1}"
backend = "npu"
[[rule]]
name = "*:*:*"
operator = true
"""


@pytest.fixture
def rules(tmp_path):
    def write(text):
        (tmp_path / "rules.toml").write_text(text)
        return tmp_path / "rules.toml"

    return write


def test_a_vendors_runtime(rules):
    seen = see(VENDOR, rules=rules(RULES))
    assert seen.cells == [
        {"runtime/execution": 20, "cpu/computation": 10, "ipc/execution": 20, "driver/computation": 50}
    ]
    assert seen.total == seen.cells[0] | {"runtime/preparation": 20}
    assert seen.table("operators", "op_type", "backend", "self_ns") == {
        "c1": ("Conv", "npu", 50),
        "op:Pad:p": ("", "cpu", 10),
    }


def test_rules_override_a_known_runtime(rules):
    seen = see(
        {APP: [(0, 100, COMPUTE), (10, 40, "[NN_LC_PE]dsp")]},
        rules=rules('[[rule]]\nname = "[NN_LC_PE]*"\nlayer = "driver"'),
    )
    assert seen.cells == [{"runtime/execution": 70, "driver/execution": 30}]


def test_two_inference_rules_are_two_models(rules):
    text = '[[rule]]\nname = "b"\ninference = true\n[[rule]]\nname = "a"\ninference = true'
    seen = see({APP: [(0, 10, "a"), (20, 50, "b"), (25, 30, "a"), (60, 65, "a")]}, rules=rules(text))
    assert (seen.models, seen.latencies) == (["a", "b", "a"], [10, 30, 5])


def test_an_unused_rule_is_counted(rules):
    assert see(VENDOR, rules=rules(f'{RULES}[[rule]]\nname = "absent"\nlayer = "cpu"')).notes["unused_rule"] == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[rule]]\nname = "a"', "says nothing"),
        ('[[rule]]\nlayer = "cpu"', "needs a pattern"),
        ('[[rule]]\nname = "a"\nlayer = "gpu"', "gpu"),
        ('[[rule]]\nname = "a"\nlayr = "cpu"', "layr"),
        ('[[rule]]\nname = "a*"\noperator = "{2}"', "{2}"),
        ('[[rule]]\nname = "a"\ninference = "yes"', "true or false"),
        ('[[rule]]\nname = 3\nlayer = "cpu"', "name"),
        ("[[rule]", "rules.toml"),
        ("version = 99", "version"),
    ],
)
def test_a_bad_file_gets_one_line(rules, text, cause):
    result = run_cli("stats", "-", "--rules", rules(text), stdin=systrace(VENDOR))
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert cause in result.stderr


def test_a_marker_takes_the_outermost_match_and_numbered_names_are_one_model():
    seen = see(
        {APP: [(0, 50, "request 1"), (10, 20, "request 9"), (60, 80, "request 2")]}, inference_marker="request *"
    )
    assert (seen.cells, seen.models) == (
        [{"application/execution": 50}, {"application/execution": 20}],
        ["request *"] * 2,
    )


def test_a_marker_replaces_the_runtimes_inferences():
    app = [(0, 100, "frame[0]"), (10, 30, COMPUTE), (40, 90, COMPUTE)]
    seen = see({APP: app, WORKER: [(50, 80, "[NN_LC_PE]run")]}, inference_marker="frame[?]")
    assert seen.cells == [{"application/execution": 30, "runtime/execution": 40, "cpu/execution": 30}]


def test_a_recorded_python_trace(shared):
    path = shared / "traces/recorded/viztracer/serve.json"
    assert len(Seen(path, inference_marker="handle_request*").latencies) == 30


def test_the_sample():
    seen = Seen(SAMPLES / "vendor_simulated.json", rules=SAMPLES / "vendor_rules.toml")
    assert (len(seen.latencies), seen.notes) == (6, {})
