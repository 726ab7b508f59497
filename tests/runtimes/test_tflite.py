"""TFLite on atrace. Every trace here is simulated."""

import pytest

from support.atrace import systrace_of_marks
from support.nnapi import COMPUTE, FINISH, START, SYNC, WAIT, client, server
from support.paths import SAMPLES
from support.seen import Seen, see
from support.threads import APP, DRIVER, WORKER

INVOKE, NNAPI = "Invoke@0/0", "TfLiteNnapiDelegate@9/0"


def test_hidden_time_is_never_the_runtimes():
    seen = see({APP: [(0, 104, "invoke@-1/0"), (2, 102, INVOKE), (50, 60, "L2_NORMALIZATION@3/0")]})
    assert seen.cells == [{"other/execution": 90, "cpu/computation": 10}]
    assert (seen.total["runtime/execution"], seen.notes) == (4, {"hidden_time": 1})


def test_set_up():
    app = [(0, 50, "ModifyGraphWithDelegate@0/0"), (5, 6, "delegate_settings@0/0"), (10, 20, "AllocateTensors@0/0")]
    assert see({APP: app}).total == {"runtime/compilation": 40, "runtime/preparation": 10}


def test_delegates_without_marks_of_their_own():
    nodes = [(0, 50, "TfLiteHexagonDelegate@7/0"), (50, 80, "TfLiteXNNPackDelegate@8/0"), (80, 100, "my@op@2/0")]
    seen = see({APP: [(0, 100, INVOKE), *nodes]})
    assert seen.cells == [{"driver/computation": 50, "cpu/computation": 50}]
    assert seen.table("backends", "self_ns") == {
        "TfLiteHexagonDelegate": (50,),
        "TfLiteXNNPackDelegate": (30,),
        "cpu": (20,),
    }


def test_nnapi_under_its_delegate_is_one_inference():
    app = [(0, 100, INVOKE), (5, 70, NNAPI), (10, 65, COMPUTE), (15, 60, client(SYNC)), (70, 95, "SOFTMAX@3/0")]
    seen = see({APP: app, DRIVER: [(20, 50, server(SYNC))]})
    assert seen.cells == [
        {
            "other/execution": 10,
            "runtime/execution": 20,
            "ipc/execution": 15,
            "driver/execution": 30,
            "cpu/computation": 25,
        }
    ]
    assert seen.table("operators", "self_ns") == {NNAPI: (65,), "SOFTMAX@3/0": (25,)}
    assert "SOFTMAX@3/0" in seen.findings[0]


def test_asynchronous_nnapi_under_its_delegate():
    app = [(0, 100, INVOKE), (0, 100, NNAPI), (10, 20, START), (25, 90, WAIT)]
    assert see({APP: app, WORKER: [(30, 80, "[NN_LC_PE]run")]}).cells == [
        {"runtime/execution": 50, "cpu/execution": 50}
    ]


def test_a_delegate_that_compiles_in_its_first_invoke_is_warm_up():
    first = [(0, 100, INVOKE), (5, 95, NNAPI), (10, 60, FINISH), (70, 90, COMPUTE)]
    assert see({APP: [*first, (200, 230, INVOKE), (205, 225, NNAPI), (210, 220, COMPUTE)]}).warm_ups == [True, False]


def test_a_subgraph_is_no_inference():
    body = [(20, 40, "Invoke@0/1"), (22, 38, "ADD@0/1"), (50, 80, "Invoke@0/1"), (50, 80, "ADD@0/1")]
    seen = see({APP: [(0, 100, INVOKE), (10, 90, "WHILE@0/0"), *body]})
    assert seen.latencies == [100]
    assert seen.table("operators", "count", "self_ns") == {"WHILE@0/0": (1, 30), "ADD@0/1": (2, 46)}


def test_models_are_told_apart_by_their_nodes():
    app = []
    for at, name in ((0, "CONV_2D"), (20, "ADD"), (40, "CONV_2D")):
        app += [(at, at + 10, INVOKE), (at + 1, at + 9, f"{name}@0/0")]
    assert see({APP: app}).models == ["model 1", "model 2", "model 1"]


def test_an_invoke_that_is_never_closed_and_a_stray_end():
    marks = [(0, None)]
    for at in (10, 100):
        marks += [(at, "invoke@-1/0"), (at + 1, INVOKE), (at + 21, None)]
    seen = Seen(systrace_of_marks({APP: marks}))
    assert (seen.latencies, seen.total) == ([20, 20], {"other/execution": 40, "runtime/execution": 2})


NODES = [(2, "CONV_2D@0/0"), (12, None), (13, "SOFTMAX@1/0"), (20, None)]
OUTER = (1, "invoke@-1/0")


def repeated(marks, times=3):
    return [(100 * turn + time, name) for turn in range(times) for time, name in marks]


@pytest.mark.parametrize(("end", "latency", "supplied"), [([], 19, 3), ([(25, None)], 24, None)])
def test_a_release_that_does_not_mark_subgraphs(end, latency, supplied):
    seen = Seen(systrace_of_marks({APP: repeated([OUTER, *NODES, *end])}))
    assert seen.cells == [{"cpu/computation": 17, "other/execution": latency - 17}] * 3
    assert (seen.models, seen.notes.get("end_supplied")) == (["model"] * 3, supplied)


def test_an_endless_invoke_that_the_recording_cut_between_nodes_is_not_counted():
    seen = Seen(systrace_of_marks({APP: repeated([OUTER, *NODES])[:-2]}))
    assert (seen.latencies, seen.notes["cut_inference"]) == ([19, 19], 1)


@pytest.mark.parametrize("own_end", [[], [(22, None)]])
@pytest.mark.parametrize("inside", [NODES, [(1, INVOKE), *NODES, (21, None)]])
@pytest.mark.parametrize("times", [2, 5])
def test_the_application_keeps_its_end(inside, own_end, times):
    marks = repeated([(0, "frame"), (0, "run"), OUTER, *inside, *own_end, (30, None), (40, None)], times)
    seen = Seen(systrace_of_marks({APP: marks}), inference_marker="run")
    assert (seen.latencies, "unfinished_slice" in seen.notes) == ([30] * times, False)


def test_each_process_has_its_own_release():
    inference = [(0, "run"), OUTER, *NODES, (25, None)]
    seen = Seen(
        systrace_of_marks({APP: repeated(inference), DRIVER: repeated([*inference, (30, None)])}),
        inference_marker="run",
    )
    assert sorted(seen.latencies) == [25] * 3 + [30] * 3


def test_an_invoke_called_from_deeper_keeps_its_own_end():
    seen = see({APP: [(0, 30, "invoke@-1/0"), (2, 9, "ADD@0/0"), (40, 90, "run"), (50, 80, "invoke@-1/0")]})
    assert (seen.latencies, "end_supplied" in seen.notes) == ([30, 30], False)


def test_an_invoke_that_fails_before_its_subgraph_is_no_inference():
    assert see({APP: [(0, 1, "invoke@-1/0"), (10, 40, "invoke@-1/0"), (11, 39, INVOKE)]}).latencies == [28]


def test_ynnpack_runs_on_the_cpu():
    assert see({APP: [(0, 50, INVOKE), (0, 50, "YNNPackDelegate@9/0")]}).cells == [{"cpu/computation": 50}]


@pytest.mark.parametrize(("name", "count"), [("LITERT_CL@9/0", 1), ("clFinish", 1), ("close", None)])
def test_a_sign_of_the_gpu_inside_an_inference_is_flagged(name, count):
    seen = see({APP: [(0, 50, INVOKE), (5, 20, name), (20, 40, name), (60, 70, "clFinish")]})
    assert seen.notes.get("profiled_gpu") == count


def test_the_sample():
    seen = Seen(SAMPLES / "tflite_simulated.txt")
    assert (seen.stats["runtimes"], len(seen.latencies)) == (["tflite", "nnapi"], 8)
