"""Cut, corrupt and split files of every format. The outcome is a true result or our own error."""

import gzip
import json
import random
import zlib
from collections import Counter
from compression import zstd
from contextlib import suppress

import pytest

from nntrace_cli.ingest import stream
from nntrace_cli.ingest.perfetto.framing import field_at, field_ends
from nntrace_cli.support import parallel
from nntrace_cli.support.errors import TraceError

from support.commands import ALL_WARM_UP, analyse, every_command, use_settings
from support.kernel import as_perfetto, as_text, busy
from support.paths import DATA, SAMPLES
from support.timelines import everything, notes, read, rows


def sample(name):
    return (SAMPLES / name).read_bytes()


def first_events(data, count):
    events = json.loads(data)
    return (events["traceEvents"] if isinstance(events, dict) else events)[:count]


def document(events, **layout):
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ns"}, **layout).encode()


TEXT = b"".join(sample("nnapi_simulated.txt").splitlines(keepends=True)[:150])
MARKS = first_events(sample("nnapi_simulated.json"), 150)
WHOLE_SLICES = first_events(gzip.decompress(sample("onnxruntime_before.json.gz")), 30)
FILES = {
    "text": TEXT,
    "text.gz": gzip.compress(TEXT, mtime=0),
    "text.zst": zstd.compress(TEXT[:7000]) + zstd.compress(TEXT[7000:]),
    "utf-16": TEXT.decode().encode("utf-16"),
    "ctrace": (b"TRACE:\n" + zlib.compress(TEXT)).replace(b"\n", b"\r\n"),
    "html": b'<html>\n<script class="trace-data" type="application/text">\n%b</script>' % TEXT,
    "text in json": json.dumps({"systemTraceEvents": TEXT.decode()}).encode(),
    "json marks": document(MARKS),
    "json slices": document(WHOLE_SLICES, indent=1),
    "json to repair": document(MARKS).replace(b'"pid"', b'"x": [nan, "C:\\users"], "pid"'),
    "perfetto": sample("nnapi_simulated.pftrace"),
    "scheduler text": as_text(busy(300)),
    "scheduler perfetto": as_perfetto(busy(300), compact=True),
    "armnn json": sample("armnn_before.json"),
    "armnn report": sample("armnn_report.txt"),
    "armnn stream": sample("armnn_stream.bin"),
}
every_file = pytest.mark.parametrize("name", FILES)


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    monkeypatch.setenv(parallel.JOBS_VARIABLE, "1")


def finished(timeline):
    """Without the process, which may be stated in the part that is lost."""
    return Counter((track.tid, start, end, kind.name) for track, start, end, kind, done, _ in rows(timeline) if done)


@every_file
def test_the_block_size_changes_nothing(name, monkeypatch):
    whole = everything(read(FILES[name]))
    assert whole[1]
    for size in [1, *random.Random(name).sample(range(2, 3000), 4)]:
        monkeypatch.setattr(stream, "BLOCK_BYTES", size)
        assert everything(read(FILES[name])) == whole, size


TRICKY = [
    b'[{"ph":"X","name":"\\\\","ts":1,"dur":9,"args":{"l":[{"name":1},{"ts":2}]}},'
    b'{"ph":"X","name":"a"b\xc3\xa9","ts":2,"dur":1,"args":{"x":-nan}},]',
    b'{"systemTraceEvents":"worker-1 [000] 1.000001: 0: B|1|\\\\n\\ud83d\\ude00\\nworker-1 [000] 1.000002: 0: E"}',
    b"worker-1 [000] 1.000001: 0: B|1|a\r\nCPU:0 [LOST 2 EVENTS]\r\nworker-1 [000] 1.000002: 0: E\r\n",
]


@pytest.mark.parametrize("data", TRICKY, ids=["repairs", "escapes", "loss"])
def test_a_block_may_end_at_any_byte(data, monkeypatch):
    whole = everything(read(data))
    for size in range(1, len(data)):
        monkeypatch.setattr(stream, "BLOCK_BYTES", size)
        assert everything(read(data)) == whole, size


@pytest.mark.parametrize("name", ["text", "json marks", "json to repair", "perfetto", "scheduler text"])
def test_worker_processes_change_nothing(name, monkeypatch):
    whole = everything(read(FILES[name]))
    monkeypatch.setattr(stream, "BLOCK_BYTES", 1000)
    monkeypatch.setenv(parallel.JOBS_VARIABLE, "2")
    assert everything(read(FILES[name])) == whole


def test_an_error_crosses_from_a_worker(monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_BYTES", 1000)
    monkeypatch.setenv(parallel.JOBS_VARIABLE, "2")
    with pytest.raises(TraceError, match="beyond the limit"):
        read(TEXT + b"worker-1 [000] 99999999999.000001: 0: E\n")


def can_tell(name, length):
    """A file that stops between two lines, packets or frames looks whole."""
    data = FILES[name]
    if name in ("text", "scheduler text", "utf-16"):
        last_line = data[:length].decode("utf-16" if name == "utf-16" else "utf-8", "replace").rpartition("\n")[2]
        return last_line.strip() and not last_line.startswith("#") and ": E" not in last_line
    if name == "text.zst":
        return not zstd.compress(TEXT[:7000]).startswith(data[: length - 4])
    return "perfetto" not in name or length not in field_ends(data)


@every_file
def test_a_cut_file_gives_what_it_holds_and_says_so(name):
    data = FILES[name]
    whole, earlier = finished(read(data)), None
    for length in sorted(random.Random(name).sample(range(len(data) - 40), 30)):
        try:
            cut = read(data[:length])
        except TraceError:
            assert not earlier, length
            continue
        # An Arm NN inference takes its final shape only once it is whole.
        assert finished(cut) <= whole and (name.startswith("armnn") or (earlier or Counter()) <= finished(cut)), length
        if can_tell(name, length) and finished(cut) != whole:
            assert notes(cut).keys() & {"file_cut", "last_line_in_doubt"}, length
        earlier = finished(cut)
    assert earlier


@pytest.mark.parametrize("name", ["text", "json slices", "perfetto", "armnn json", "armnn report", "armnn stream"])
def test_a_cut_file_goes_through_every_command(name):
    for share in (0.3, 0.9):
        analyse(FILES[name][: int(len(FILES[name]) * share)])


@every_file
def test_a_corrupt_file_gives_a_result_or_our_error(name):
    chance = random.Random(name)
    for attempt in range(24):
        data = bytearray(FILES[name])
        for _ in range(chance.choice([1, 3, 20])):
            at = chance.randrange(len(data))
            noise = [b"", chance.randbytes(1), b"\xff" * 9, b'"', b"}", b"\n", b"9" * 7, data[at // 2 : at // 2 + 90]]
            data[at : at + chance.choice([0, 1, 1, 4, 90])] = chance.choice(noise)
        if attempt % 8:
            with suppress(TraceError):
                read(bytes(data))
        else:
            analyse(bytes(data))


@pytest.mark.parametrize("damage", [b"@", b'"', b"\0\0", b"{", b"[", b"]", b"}}", b"\\"])
def test_one_bad_event_leaves_its_neighbours_unchanged(damage):
    events = [json.dumps(each).encode() for each in WHOLE_SLICES]
    for victim in (0, 7, len(events) - 1):
        others = finished(read(document(WHOLE_SLICES[:victim] + WHOLE_SLICES[victim + 1 :])))
        damaged = [*events[:victim], events[victim].replace(b', "ts"', damage + b', "ts"'), *events[victim + 1 :]]
        found = read(b'{"traceEvents": [%b], "displayTimeUnit": "ns"}' % b",\n".join(damaged))
        assert others <= finished(found) <= finished(read(document(WHOLE_SLICES))), victim
        assert notes(found).keys() & {"bad_event", "bad_time", "json_repaired"}, victim
        assert "file_cut" not in notes(found), victim


def spoilt(data, at):
    """With a tag of no wire type."""
    return data[:at] + b"\x0f" + data[at + 1 :]


def test_a_bad_track_event_costs_only_the_slices_open_across_it():
    data = FILES["perfetto"]
    expected, fields = finished(read(data)), []
    for start in list(field_ends(data))[30:-1:40]:
        _, at, end = field_at(data, start)
        while at < end:
            tag, inside, at = field_at(data, at)
            fields += [inside] if tag >> 3 == 11 else []
    assert fields
    for at in fields:
        found = finished(read(spoilt(data, at)))
        assert found <= expected and (expected - found).total() < 12  # no more are ever open at once


def test_a_bad_bundle_never_changes_a_time(shared):
    data = (shared / "traces" / "synthetic" / "nnapi_mixed.ftrace.pftrace").read_bytes()
    expected = finished(read(data))
    for start in list(field_ends(data))[1:-1][:25]:
        assert finished(read(spoilt(data, field_at(data, start)[1]))) <= expected, start


def test_a_bad_line_or_packet_never_changes_a_time():
    """Slices that were open across it are given up, since it may have been their end."""
    lines, packets, chance = TEXT.splitlines(keepends=True), FILES["perfetto"], random.Random(1)
    damaged = [
        (TEXT, b"".join([*lines[:at], lines[at].replace(b"]", b"?", 1), *lines[at + 1 :]]))
        for at in chance.sample([at for at, line in enumerate(lines) if b"tracing_mark_write" in line], 10)
    ]
    for start in chance.sample(list(field_ends(packets))[30:-1], 10):
        damaged.append((packets, spoilt(packets, field_at(packets, start)[1])))
    for whole, data in damaged:
        found, expected = read(data), finished(read(whole))
        assert finished(found) <= expected and notes(found)["bad_event"] == 1
        assert finished(found)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("path", sorted((DATA / "fuzz").iterdir()), ids=lambda path: path.name)
def test_what_the_fuzzer_found(path):
    if path.suffix == ".toml":
        use_settings(path)
    else:
        for warmup in (0, 1, ALL_WARM_UP):
            every_command(path.read_bytes(), warmup=warmup)
