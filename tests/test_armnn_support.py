"""What the Arm NN tests share, and the checks that hold for all three formats."""

import random
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from nntrace_cli.ingest import stream
from nntrace_cli.ingest.armnn import JSON_FORMAT, REPORT_FORMAT, STREAM_FORMAT
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES
from nntrace_cli.runtimes.armnn import RUNTIME
from nntrace_cli.runtimes.labels import Labels
from nntrace_cli.support.errors import TraceError

SAMPLES = Path(__file__).parents[1] / "sample_traces"
FORMATS = {"armnn_before.json": JSON_FORMAT, "armnn_report.txt": REPORT_FORMAT, "armnn_stream.bin": STREAM_FORMAT}


def formats_of(data):
    return [each for each in FORMATS.values() if each.recognises(data[: 1 << 18])]


def read(data):
    """The labels of a file's content, once its timeline has passed the checks that every timeline must."""
    (chosen,) = formats_of(data)
    builder = TimelineBuilder(RUNTIME.args)
    chosen.read(stream.Stream([data]), builder)
    timeline = builder.build(chosen.name)
    child = np.flatnonzero(timeline.parent >= 0)
    assert timeline.finished.all()
    assert (timeline.end >= timeline.start).all()
    assert (timeline.start[child] >= timeline.start[timeline.parent[child]]).all()
    assert (timeline.end[child] <= timeline.end[timeline.parent[child]]).all()
    assert {key for kind in timeline.kinds for key, _ in kind.args} <= set(RUNTIME.args)
    labels = Labels(timeline)
    RUNTIME.label(labels)
    return labels


def recorded(shared, name):
    return (shared / "traces/recorded/armnn" / name).read_bytes()


def names(labels):
    return [labels.timeline.kinds[kind].name for kind in labels.timeline.kind]


def slices(labels):
    timeline = labels.timeline
    return list(zip(names(labels), timeline.start.tolist(), timeline.end.tolist(), strict=True))


def durations(labels):
    by_name = defaultdict(list)
    for name, start, end in slices(labels):
        by_name[name].append(end - start)
    return dict(by_name)


def operator_calls(labels):
    """The self time of each call of each operator."""
    own = labels.timeline.end - labels.timeline.start
    for rows, waited in labels.waiting:
        own[rows] -= waited
    operators, calls = list(labels.operators), defaultdict(list)
    for row in np.flatnonzero(labels.operator >= 0):
        times = calls[operators[labels.operator[row]]]
        times.append(int(own[row]) + (times.pop() if labels.continues_call[row] else 0))
    return dict(calls)


def cells(labels):
    return {
        name: (LAYER_NAMES[labels.layer[row]], PHASE_NAMES[labels.phase[row]])
        for row, name in enumerate(names(labels))
        if labels.classified[row]
    }


def models(labels):
    """The model of each inference, by start."""
    order = np.argsort(labels.timeline.start[labels.inferences.row])
    return [list(labels.names)[code] for code in labels.inferences.name[order]]


def notes(labels):
    return {note.code: count for note, count in labels.diagnostics.counts.items()}


@pytest.mark.parametrize("sample", FORMATS)
def test_each_sample_has_one_format_and_shows_the_runtime(sample):
    data = (SAMPLES / sample).read_bytes()
    labels = read(data)
    assert formats_of(data) == [FORMATS[sample]]
    assert any(map(RUNTIME.wrote, labels.timeline.kinds))
    assert (models(labels), notes(labels)) == (["network 1"] * 10, {})


def test_no_other_trace_is_taken_for_arm_nn(shared):
    for path in [*(shared / "traces").rglob("*"), *(shared / "cases").rglob("*")]:
        if path.is_file() and "armnn" not in str(path.relative_to(shared)):
            with path.open("rb") as file:
                assert not formats_of(file.read(1 << 18)), path
    assert not formats_of(b'[{"name": "x", "ph": "X", "args":\n{"ArmNN": {"version": 1}}}]')


@pytest.mark.parametrize("sample", FORMATS)
@pytest.mark.parametrize("block_bytes", [7, 100, 4099])
def test_the_block_size_changes_nothing(sample, block_bytes, monkeypatch):
    data = (SAMPLES / sample).read_bytes()
    whole = read(data)
    monkeypatch.setattr(stream, "BLOCK_BYTES", block_bytes)
    split = read(data)
    assert (slices(split), notes(split)) == (slices(whole), {})


@pytest.mark.parametrize("sample", FORMATS)
def test_a_cut_file_gives_only_true_slices_and_owns_up_to_the_rest(sample):
    data = (SAMPLES / sample).read_bytes()
    whole = set(slices(read(data)))
    for length in random.Random(1).sample(range(100, len(data)), 60):
        try:
            labels = read(data[:length])
        except TraceError:
            continue
        assert set(slices(labels)) <= whole, length
        assert set(slices(labels)) == whole or "file_cut" in notes(labels), length


@pytest.mark.parametrize("sample", FORMATS)
def test_a_corrupt_file_gives_a_timeline_or_a_refusal(sample):
    original, chance = (SAMPLES / sample).read_bytes(), random.Random(2)
    for _ in range(80):
        data = bytearray(original)
        for _ in range(chance.choice([1, 3, 20])):
            at = chance.randrange(100, chance.choice([2000, len(data)]))
            data[at : at + chance.choice([1, 1, 4, 90])] = chance.choice([chance.randbytes(1), b"\xff" * 4, b"}", b"9"])
        try:
            read(bytes(data))
        except TraceError as error:
            assert "\n" not in str(error)
