"""Refusals that several readers share."""

import re

from nntrace_cli.support.errors import TraceError

# Files that are taken for traces: a pattern for how each starts, and what to tell the user.
# It is framed as a Perfetto trace is, but each message starts with the name of a plane.
XPLANE = re.compile(
    rb"\n[\x80-\xff]{0,9}[\0-\x7f](\x08[\x80-\xff]{0,9}[\0-\x7f])?\x12.(/host:|/device:|Task Environment)", re.DOTALL
)
_LOOKALIKES = {
    rb"# (Session:|Graph) ": "this is onert's summary table. Use the .chrome.json file beside it.",
    rb'{.*"Execution_Data"': "this is onert's summary, which has no timeline. Use trace.chrome.json from the same run.",
    rb'{.{,181}"nntrace_baseline"': "this is a baseline, not a trace. Give it to 'diff', or to 'check --baseline'.",
    rb"PAR1": "this is a Parquet table, not a trace. For a table from 'batch', use 'nntrace trend'.",
    rb"(?!{).*\[\[(budget|rule)]]": "this is a settings file, not a trace. Give it with --budget or --rules.",
    rb"version https://git-lfs": "this is a Git LFS pointer. Run 'git lfs pull' to get the trace.",
    rb"[\x12\x1a][\x80-\xff]{0,4}[\0-\x7f]\n.*(AllocateTensors|ModifyGraphWithDelegate|]:\d)|.*per_op_profiles {": (
        "this is the protobuf output of TFLite's benchmark_model. Use --op_profiling_output_mode=csv, or its log."
    ),
    rb".*(stat_summarizer|= Top by Memory Use =)": (
        "this is from TensorFlow's stat_summarizer. Give the .trace.json.gz of TensorFlow's profiler, "
        "or the log of TFLite's benchmark_model."
    ),
    rb".*\[Step 1/11] Parsing|<\?xml.*execTimeMcs": (
        "this is the console log or executed graph of OpenVINO's benchmark_app. "
        "Run it with -report_type detailed_counters -report_folder DIR, and give that folder."
    ),
    rb".*&&&& [A-Z]{6,7} TensorRT\.trtexec": (
        "this is the console log of TensorRT's trtexec. Give the files from --exportProfile and --exportTimes."
    ),
    rb'{.*"artifact_type": ?"QHAS"': "this is QNN's QHAS summary. Give the profiling CSV of the same run.",
    rb"(?=[^\0]{0,64}\0).*\((execute|finalize)\) time|.*Execute Stats \(Overall\)": (
        "this is QNN's binary profiling log, or its viewer's console output. "
        "Give the CSV from qnn-profile-viewer --input_log LOG --output FILE.csv."
    ),
    rb'{.*"(execution_summary|execution_detail)"': (
        "this is a Qualcomm AI Hub profile. Run the model with qnn-net-run, and give qnn-profile-viewer's CSV."
    ),
    rb"NVIDIA Tegra Profiler Report|NVR\0|SQLite format 3\0.*(CUPTI_ACTIVITY_KIND|NVTX_EVENTS|TABLE StringIds)": (
        "this is a report of Nsight Systems or Compute. Give the trace of PyTorch's or ONNX Runtime's profiler, "
        "or trtexec's --exportProfile."
    ),
    rb"<\?xml.{,200}<trace-(toc|query-result)": (
        "this is an export of Xcode's Instruments. For Core ML, give the profile of the runtime that calls it, "
        "such as ONNX Runtime."
    ),
}


def explain_lookalike(head: bytes) -> str | None:
    """For a file that no reader could read."""
    return next((why for start, why in _LOOKALIKES.items() if re.match(start, head.strip(), re.DOTALL)), None)


def check_line_ends(head: bytes) -> None:
    if b"\n" not in head.rstrip() and b"\r" in head.rstrip():
        raise TraceError("its lines end with a carriage return alone. Save it with LF or CRLF line ends.")


def beyond_time_limit(culprit: str = "", remedy: str = "Check the producer's clock and unit.") -> TraceError:
    subject = f"the time {culprit} is" if culprit else "it holds times"
    return TraceError(f"{subject} beyond the limit of 2^62 ns. {remedy}")
