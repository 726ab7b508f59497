"""What holds for all three of Arm NN's formats."""

import random

import pytest

from nntrace_cli.ingest import stream
from nntrace_cli.support.errors import TraceError

from support.armnn import FORMATS, formats_of, models, notes, read, slices
from support.paths import SAMPLES


@pytest.mark.parametrize("sample", FORMATS)
def test_each_sample_has_one_format_and_shows_the_runtime(sample):
    data = (SAMPLES / sample).read_bytes()
    trace = read(data)
    assert formats_of(data) == [FORMATS[sample]]
    assert trace.runtimes == ["armnn"]
    assert (models(trace), notes(trace)) == (["network 1"] * 10, {})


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
            trace = read(data[:length])
        except TraceError:
            continue
        assert set(slices(trace)) <= whole, length
        assert set(slices(trace)) == whole or "file_cut" in notes(trace), length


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
