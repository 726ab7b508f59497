"""An undamaged trace gets a result from every command that applies to it."""

import pytest

from support.atrace import systrace
from support.chrome import chrome_json, counter
from support.commands import ALL_WARM_UP, every_command
from support.nnapi import COMPUTE
from support.paths import SAMPLES
from support.threads import APP

# One of each format and runtime. Only the stream has counters.
WITH_INFERENCES = [
    "armnn_before.json",
    "armnn_report.txt",
    "armnn_stream.bin",
    "nnapi_simulated.pftrace",
    "onert.json",
    "onnxruntime_before.json.gz",
    "pytorch.json.gz",
    "tflite_simulated.txt",
]
NEED_INFERENCES = {"inferences INDEX", "diff", "budget"}
NEED_SLICES = {"stats", "inferences", "export table", "export timeline"}


def refused(name, **options):
    commands = every_command((SAMPLES / name).read_bytes(), **options).keys()
    assert ("counters" in commands) == (not name.startswith(("armnn_stream", "onnxruntime", "distilgpt2")))
    return commands - {"counters"}


@pytest.mark.parametrize("name", WITH_INFERENCES)
def test_a_trace_with_inferences(name):
    assert refused(name) == set()


@pytest.mark.parametrize("name", WITH_INFERENCES)
def test_with_only_warm_up_there_is_just_nothing_to_judge(name):
    assert {"budget"} <= refused(name, warmup=ALL_WARM_UP, with_report=False) <= {"budget", "diff"}


@pytest.mark.parametrize("name", ["armnn_stream.bin", "nnapi_simulated.pftrace"])
def test_the_report_of_only_warm_up(name):
    assert "report" not in refused(name, warmup=ALL_WARM_UP)


def test_the_report_where_one_model_of_two_is_only_warm_up():
    app = [
        (0, 100, "[NN_LA_PO]twice"),
        (10, 30, COMPUTE),
        (40, 50, COMPUTE),
        (200, 300, "[NN_LA_PO]once"),
        (210, 230, COMPUTE),
    ]
    assert every_command(systrace({APP: app}), warmup=1).keys() <= {"counters", "budget", "diff"}


@pytest.mark.parametrize("warmup", [0, ALL_WARM_UP])
def test_a_trace_without_inferences(warmup):
    assert refused("vendor_simulated.json", warmup=warmup) == NEED_INFERENCES | {"baseline"}


def test_rules_give_it_inferences():
    assert refused("vendor_simulated.json", rules=SAMPLES / "vendor_rules.toml") == set()


@pytest.mark.parametrize("warmup", [0, ALL_WARM_UP])
def test_a_trace_of_counters_alone(warmup):
    trace = chrome_json(counter(time, "heat", value=time) for time in range(3))
    assert every_command(trace, warmup=warmup).keys() == NEED_INFERENCES | NEED_SLICES
