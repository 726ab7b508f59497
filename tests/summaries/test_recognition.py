"""Which files are summaries, and what the others are told."""

import gzip
import time

import pytest

from nntrace_cli.ingest.formats import HEAD_BYTES
from nntrace_cli.ingest.summaries.registry import summary_format_of
from nntrace_cli.support import limits
from nntrace_cli.support.errors import TraceError

from support import timelines
from support.paths import SAMPLE_TRACES, SAMPLES
from support.summaries import content_of, only
from support.summary_texts import LITERT_LOG, LITERT_START, QNN_ORT

TOOLS = ("litert", "openvino", "tensorrt", "qnn")


def format_of(data):
    return summary_format_of(content_of(data).peek(HEAD_BYTES))


def test_no_sample_timeline_is_taken_for_a_summary():
    assert [path.name for path in SAMPLE_TRACES if format_of(path.read_bytes())] == []


@pytest.mark.parametrize("name", ["tflite_simulated.txt", "nnapi_simulated.pftrace", "armnn_before.json"])
def test_a_timeline_that_carries_a_log_stays_a_timeline(name):
    assert format_of(LITERT_START.encode() + (SAMPLES / name).read_bytes()) is None


def test_nothing_else_in_the_corpus_is_taken_for_a_summary(shared):
    others = [path for path in (shared / "traces").rglob("*") if path.is_file() and not set(path.parts) & set(TOOLS)]
    claimed = []
    for path in others:
        if path.suffix != ".zip" and format_of(path.read_bytes()):
            claimed.append(path.name)
    assert (claimed, len(others) > 100) == ([], True)


@pytest.mark.parametrize(
    ("data", "tool"),
    [
        (b"\x12\x30\n\x2e\n\x04main\x1a\x20\n\x0fAllocateTensors", "protobuf output of TFLite's benchmark_model"),
        (LITERT_START + "runtime_profile {\n subgraph_profiles {\n  per_op_profiles {", "protobuf output"),
        (LITERT_LOG.replace("INFO:", "I stat_summarizer.cc:85]"), "TensorFlow's stat_summarizer"),
        ("[Step 1/11] Parsing and validating input arguments\n", "OpenVINO's benchmark_app"),
        ("&&&& RUNNING TensorRT.trtexec # trtexec --onnx=a.onnx\n", "--exportProfile"),
        ('{"header": {"artifact_type": "QHAS"}, "data": {}}', "QHAS"),
        ('{"execution_summary": {}, "execution_detail": []}', "AI Hub"),
        (b"\x18\0\0\0\x04QNN (execute) time\0", "qnn-profile-viewer"),
        (b"NVIDIA Tegra Profiler Report 2024\0", "Nsight Systems"),
        (b"SQLite format 3\0\x10CREATE TABLE StringIds", "Nsight Systems"),
        ('<?xml version="1.0"?>\n<trace-query-result>', "Xcode's Instruments"),
        ("nonsense", "LiteRT, OpenVINO, TensorRT, QNN"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "binary",
)
def test_a_known_tools_file_is_refused_by_name(data, tool):
    assert format_of(data) is None
    with pytest.raises(TraceError, match=tool):
        timelines.read(data if isinstance(data, bytes) else data.encode())


def test_a_cut_archive_is_refused():
    with pytest.raises(TraceError, match="compressed QNN profile is cut short"):
        only(gzip.compress(QNN_ORT.encode())[:-9])


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SUMMARY_BYTES", limits.MIB)
    with pytest.raises(TraceError, match="limit of 1 MiB"):
        only(LITERT_LOG + "\n" * limits.MIB)


@pytest.mark.parametrize("piece", ["=", "1", "a ", "Graph: [", "count=", "% ", "delegate", "Inference (avg): "])
def test_a_long_line_takes_linear_time(piece):
    start = time.process_time()
    assert len(only(LITERT_LOG + piece * 200_000).means) == 3
    assert time.process_time() - start < 10
