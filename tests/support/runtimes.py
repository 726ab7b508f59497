"""One workload, as each runtime would record it. An inference is a list of (operator type, µs)."""

from support.atrace import line, systrace
from support.chrome import chrome_json, counter, event, mark
from support.nnapi import COMPUTE
from support.ort import model_run, node
from support.threads import APP

_GAP = 5  # before the first operator, after the last, and between inferences


def _laid_out(inferences):
    """Each inference's start and end, and the start, end and type of its operators."""
    now = 1000
    for inference in inferences:
        start, now, operators = now, now + _GAP, []
        for op_type, time in inference:
            operators.append((now, now + time, op_type))
            now += time
        yield start, now + _GAP, operators
        now += 2 * _GAP


def _chrome(whole, part):
    def write(inferences, is_cut):
        events = []
        for index, (start, end, operators) in enumerate(inferences):
            is_open = is_cut and index == len(inferences) - 1
            events.append(whole(start, end, index) | ({"dur": -1} if is_open else {}))
            events += [counter(end, "clock", value=1)] if is_open else [part(*each) for each in operators]
        return chrome_json(events)

    return write


def _atrace(whole, part):
    def write(inferences, is_cut):
        slices = []
        for start, end, operators in inferences[: -1 if is_cut else None]:
            slices += [(start, end, whole), *((*times, part.format(op_type)) for *times, op_type in operators)]
        start, end, _ = inferences[-1]
        later = line(100_000_000 + end, "C|11|clock|1", 11).encode()
        return systrace({APP: [*slices, (start, None, whole)]}) + later if is_cut else systrace({APP: slices})

    return write


def _onert(inferences, is_cut):
    events, main = [], "$0 sess, $0 subg"
    for start, end, operators in inferences:
        events.append(mark("B", start, "$0 subg", pid="0", tid=main))
        for *times, op_type in operators:
            name, lane = f"@{len(op_type)} {op_type}", f"{main}, cpu"
            events += [mark(phase, time, name, pid="0", tid=lane) for phase, time in zip("BE", times, strict=True)]
        events.append(mark("E", end, "$0 subg", pid="0", tid=main))
    return chrome_json(events[: -1 if is_cut else None])


def _armnn(inferences, is_cut):
    rows = []
    for start, end, operators in inferences:
        rows += [("EnqueueWorkload", start, end, "Unknown"), ("Execute", start + 1, end - 1, "Unknown")]
        rows += [(f"Ref{op_type}Workload_Execute", *times, "CpuRef") for *times, op_type in operators]
    lines = (f"{name:>50}{end - start:21.6f}{start:20.6f}{end:20.6f}{on:>20}\n" for name, start, end, on in rows)
    text = "Event Sequence - Name | Duration (ms) | Start (ms) | Stop (ms) | Device\n" + "".join(lines)
    return (text[:-30] if is_cut else text + "\nEvent Stats - Name | Avg (ms) | Min (ms)\n").encode()


_WRITERS = {
    "onnxruntime": _chrome(
        lambda start, end, _: model_run(start, end), lambda start, end, op_type: node(start, end, op_type, op_type)
    ),
    "pytorch": _chrome(
        lambda start, end, index: event(start, end, f"ProfilerStep#{index}", "user_annotation"),
        lambda start, end, op_type: event(start, end, f"aten::{op_type}", "cpu_op"),
    ),
    "recorder": _chrome(
        lambda start, end, _: event(start, end, "model", "nntrace:application:execution:inference"),
        lambda start, end, op_type: event(start, end, op_type, "nntrace:cpu:computation"),
    ),
    "tflite": _atrace("Invoke@0/0", "{}@1/0"),
    "nnapi": _atrace(COMPUTE, "[NN_LC_PCO]{}"),
    "onert": _onert,
    "armnn": _armnn,
}
RUNTIMES = list(_WRITERS)


def recording(runtime, path, inferences, *, is_cut=False):
    """If it `is_cut`, the recording stops just before the last inference would have ended."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_WRITERS[runtime](list(_laid_out(inferences)), is_cut))
    return path
