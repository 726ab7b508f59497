import codecs
import gzip
import io
import lzma
import tarfile
import zipfile
from compression import zstd

import pytest

from nntrace_cli.support.errors import TraceError

from support.cli import cli_json
from support.paths import SAMPLES
from support.timelines import everything, notes, read

TEXTS = ["tflite_simulated.txt", "vendor_simulated.json", "armnn_before.json", "armnn_report.txt"]
BINARIES = ["nnapi_simulated.pftrace", "armnn_stream.bin"]
TRACE = (SAMPLES / TEXTS[0]).read_bytes()


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("trace")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


WRAPPERS = {
    "gzip": gzip.compress,
    "gzip members": lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]) + bytes(100),
    "zstd": zstd.compress,
    "zstd frames": lambda data: b"".join(
        b"\x50\x2a\x4d\x18\x01\0\0\0?" + zstd.compress(part) for part in (data[:999], data[999:])
    ),
    "zip": lambda data: zipped(trace=data),
    "zip with company": lambda data: zipped(
        notes="Run 7", config='{"batch": 1}', weights=zipped(a="1", b="2"), empty="", trace=gzip.compress(data)
    ),
}
ENCODINGS = {
    "UTF-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16BE, gzipped": lambda text: gzip.compress(codecs.BOM_UTF16_BE + text.encode("utf-16-be")),
}


@pytest.mark.parametrize("sample", TEXTS + BINARIES)
def test_wrappers_and_encodings_change_nothing(sample):
    data = (SAMPLES / sample).read_bytes()
    plain = everything(read(data))
    for name, wrap in WRAPPERS.items():
        assert everything(read(wrap(data))) == plain, name
    for name, encode in ENCODINGS.items() if sample in TEXTS else ():
        assert everything(read(encode(data.decode()))) == plain, name


def test_standard_input():
    piped, named = cli_json("stats", "-", stdin=zipped(trace=TRACE)), cli_json("stats", SAMPLES / TEXTS[0])
    assert piped["latency"] == named["latency"] != []


def test_a_wrapper_that_stops_early_is_reported_even_between_lines():
    assert notes(read(gzip.compress(TRACE)[:-4])) == {"file_cut": 1}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped(a=TRACE, b=TRACE), "several traces"),
        (zipped(a="x", b="y"), "no trace"),
        (zipped(a=TRACE)[:-30], "zip cannot be read"),
        (gzip.compress(TRACE)[:-8] + bytes(8), "gzip data is damaged"),
        (gzip.compress(TRACE)[:12], "cut short"),
        (tarred(TRACE), "Unpack it"),
        (lzma.compress(TRACE), "Unpack it"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_refusals(data, cause):
    with pytest.raises(TraceError, match=cause):
        read(data)
