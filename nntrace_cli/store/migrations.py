"""Files of earlier format versions, as today's."""

import re
from typing import Any

import numpy as np

from nntrace_cli.model.diagnostics import Diagnostic, Diagnostics
from nntrace_cli.model.profile import Model
from nntrace_cli.model.vocabulary import Operator, Workload
from nntrace_cli.runtimes.onert import HOUSEKEEPING
from nntrace_cli.runtimes.onnxruntime.devices import QUEUEING_PROVIDERS, OnnxRuntimeNote
from nntrace_cli.runtimes.stages import stages_of_labels

_STAND_IN = re.compile(r"(?:model|network|session|ProfilerStep)(?: \d+)?(?: model \d+)?")
_IN_PROCESS = re.compile(r"(.+) in (?:pid \S+|(\S+))(?: \(\d+\))?")


def model_of_title(title: str) -> Model:
    """For a file that kept only the title."""
    placed = _IN_PROCESS.fullmatch(title)
    name, process = placed.groups("") if placed else (title, "")
    run, colon, own = name.rpartition(": ")
    return Model(title, run + colon if _STAND_IN.fullmatch(own) else name, process)


def baseline_from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    for trace in document["traces"]:
        trace |= {"options": None, "host_drives_device": False}
        trace["diagnostics"] += _device_notes(trace)
        titles = [model["name"] for model in trace["models"]]
        # Of PyTorch's labels it kept one, so a decode may lack its prefill.
        stages = stages_of_labels([*titles, "prefill"] if len(titles) == 1 else titles)
        for model in trace["models"]:
            name, workload = stages.get(title := model.pop("name"), (title, Workload()))
            model |= {"model": model_of_title(name or "model"), "workloads": [workload], "workload": 0}
            model |= {"position": None, "unfinished_ns": 0, "held_back_ns": 0, "module_time": []}
            for row, calls in zip(model["operator_time"], model.pop("operator_calls"), strict=True):
                name, scope, op_type, backend, layer, phase = row["key"]
                row["key"] = Operator(name, op_type, backend, scope, backend in HOUSEKEEPING, layer, phase)
                row["calls"] = calls["each"]
            model["slices"] = _spans_of_stacks(model["slices"], model.pop("stack_time"), len(model["latency"]))
    return document | {"nntrace": "0.1.0"}


def _device_notes(trace: dict[str, Any]) -> list[Diagnostic]:
    """Version 1 ended an inference with its label, and gave a GPU's nodes only their time on the host."""
    operators = [row["key"] for model in trace["models"] for row in model["operator_time"]]
    if "pytorch" in trace["runtimes"] and any(layer == "driver" for *_, layer, _ in operators):
        message = "It is a version 1 baseline, whose latencies leave out device work that ran after the label."
        return [Diagnostic("host_latency_only", "error", 1, message, "Save a new baseline.")]
    notes = Diagnostics()
    notes.add(OnnxRuntimeNote.HOST_TIME_ONLY, sum(backend in QUEUEING_PROVIDERS for _, _, _, backend, *_ in operators))
    return notes.listed()


def _spans_of_stacks(counts: list[Any], stacks: list[Any], inferences: int) -> list[Any]:
    """Version 1 has the time of each set of names that were open together. Laid end to end, they cover the same."""
    spans = [row | {"each": 0, "calls": row["each"]} for row in counts]
    now = np.zeros(inferences, np.int64)
    for row in stacks:
        own = row.get("only_in", slice(None))
        placed = row | {"calls": 0, "start": now[own].tolist()}
        spans += [placed | {"key": counts[name]["key"]} for name in row["key"]]
        now[own] += row["each"]
    return spans
