"""Summaries small enough to check by hand. The fuzzer starts from them too."""

import json


def litert_report(rows, runs=10):
    """A classic report, from each row's type, name, milliseconds in one call, and calls in one run."""
    total = sum(ms * calls for _, _, ms, calls in rows)
    lines = [
        f"{'=' * 30} Run Order {'=' * 30}",
        "\t[node type]\t[first]\t[avg ms]\t[%]\t[cdf%]\t[mem KB]\t[times called]\t[Name]",
    ]
    so_far = 0
    for op_type, name, ms, calls in rows:
        so_far += (share := 100 * ms * calls / total)
        lines.append(f"\t{op_type:>24}\t 9.000\t{ms:9.3f}\t{share:7.3f}%\t{so_far:7.3f}%\t 0.000\t{calls:9}\t{name}")
    top = [f"{'=' * 30} Top by Computation Time {'=' * 30}", *lines[1:3]]
    us = round(total * 1000)
    timings = f"Timings (microseconds): count={runs} first={us} curr={us} min={us} max={us} avg={us} std=0"
    ending = [f"Number of nodes executed: {len(rows)}", timings, "Memory (bytes): count=0"]
    return "\n".join([*lines, "", *top, "", *ending, f"{len(rows)} nodes observed", "", ""])


LITERT_HEADING = "INFO: Operator-wise Profiling Info for Regular Benchmark Runs:\n"
LITERT_START = """INFO: STARTING!
INFO: Graph: [/data/local/tmp/net.tflite]
INFO: Created TensorFlow Lite XNNPACK delegate for CPU.
INFO: count=3 first=9000 curr=4200 min=4200 max=9000 avg=5800 std=2262 p5=4200 median=4200 p95=9000
INFO: count=10 first=4300 curr=4000 min=3900 max=4500 avg=4100 std=80 p5=3900 median=4050 p95=4500
INFO: Inference timings in us: Init: 7000, First inference: 9000, Warmup (avg): 5800, Inference (avg): 4100
"""
LITERT_LOG = (
    LITERT_START
    + "INFO: Profiling Info for Benchmark Initialization:\n"
    + litert_report([("ModifyGraphWithDelegate", "ModifyGraphWithDelegate/0", 6, 1)], runs=1)
    + LITERT_HEADING
    + litert_report(
        [
            ("Convolution (NHWC, F32) IGEMM", "Delegate/Convolution (NHWC, F32) IGEMM:0", 1, 2),
            ("SPLIT", "[left, right]:7", 0.5, 1),
            ("Convolution (NHWC, F32) IGEMM", "Delegate/Convolution (NHWC, F32) IGEMM:1", 1.5, 1),
        ]
    )
)
LITERT_CSV = """Operator-wise Profiling Info for Regular Benchmark Runs:
============================== Run Order ==============================
node type, first, avg_ms, %, cdf%, mem KB, times called, name
Convolution (NHWC, F32) IGEMM, 1.1, 1, 50%, 50%, 0, 2, Delegate/Convolution (NHWC\t F32) IGEMM:0
SPLIT, 0.6, 0.5, 12.5%, 62.5%, 0, 1, [left\t right]:7
Convolution (NHWC, F32) IGEMM, 1.6, 1.5, 37.5%, 100%, 0, 1, Delegate/Convolution (NHWC\t F32) IGEMM:1

Number of nodes executed: 3
============================== Summary by node type ==============================
node type, count, avg_ms, avg %, cdf %, mem KB, times called
Convolution (NHWC, F32) IGEMM, 2, 3.5, 87.5%, 87.5%, 0, 3
SPLIT, 1, 0.5, 12.5%, 100%, 0, 1

Timings (microseconds): count=10 first=4100 curr=4000 min=3900 max=4100 avg=4e+03 std=40
Memory (bytes): count=0
3 nodes observed
"""
LITERT_LOOP = (
    LITERT_HEADING
    + "Primary graph (name: main) profile:\n"
    + litert_report([("WHILE", "[loop]:0", 7, 1), ("IF", "[choice]:1", 3, 1), ("ADD", "[sum]:2", 2, 1)])
    + "Subgraph (index: 1, name: body) profile:\n"
    + litert_report([("ADD", "[sum]:0", 2, 3)])
    + "Subgraph (index: 2, name: then) profile:\n"
    + litert_report([("MUL", "[product]:0", 4, 1)], runs=5).replace(
        "Timings", "Subgraph (index: 2, name: then) Timings"
    )
)
LITERT_RESULT = json.dumps(
    {"model": "net.tflite", "latency": {"init_ms": 7, "num_warmup_runs": 5, "avg_ms": 0.01, "min_ms": 0, "num_runs": 9}}
)

OPENVINO_COUNTERS = """layerName;execStatus;layerType;execType;realTime (ms);cpuTime (ms)
image;Status.NOT_RUN;Parameter;unknown_I8;0.000;0.000
a;b, c;Status.EXECUTED;Convolution;jit_f32;1.250;1.250
fused;Status.NOT_RUN;Relu;undef;0.000;0.000
quick;Status.NOT_RUN;Reorder;jit_f32;0.000;0.000
Total;Status.EXECUTED;Add;jit_f32;0.500;0.500
Total;;;;1.750;1.750

"""
OPENVINO_SUMMARY = """Command line parameters
-m;models/net.xml

Configuration setup
target device;CPU

Execution results
read model time (ms);5.00
compile model time (ms);60.00
first inference time (ms);9.00
total number of iterations;50
latency (ms);1.80
avg latency;2.00
min latency;1.70
max latency;4.00
throughput;500.00
"""
OPENVINO_CPP_CSV = (
    "layerName;execStatus;layerType;execType;realTime (ms);cpuTime (ms);\n"
    "conv;EXECUTED;Convolution;gemm__f16;1.500000;0.010000;\nTotal;;;;1.5;0.01;\n\n",
    "Command line parameters;\nm;net.xml;\n\nConfiguration setup;\ntarget device;GPU.1;\n\nExecution results;\n"
    "total number of iterations;50;\nlatency (90 percentile) (ms);3.000000;\nPercentile boundary;90;\n"
    "Average latency (ms);2.000000;\nthroughput;500.000000;\n",
)
_NODE = {"name": "conv", "status": "EXECUTED", "node_type": "Convolution", "exec_type": "gemm__f16", "real_time": 1.5}
_RESULTS = {"iterations_num": 50, "latency_avg": 2.0, "latency_median": 3.0, "percentile_boundary": 90, "throughput": 5}
OPENVINO_CPP_JSON = (
    json.dumps({"detailed_performance": [{"nodes": [_NODE], "total_real_time": 1.5}], "report_type": "detailed"}),
    json.dumps(
        {
            "cmd_options": {"m": "net.xml"},
            "configuration_setup": {"iterations_num": 0, "target_device": "GPU.1"},
            "execution_results": _RESULTS,
        }
    ),
)

TRT_PROFILE = """[
  { "count" : 4 }
, { "name" : "conv + relu", "timeMs" : 12, "averageMs" : 3, "medianMs" : 2.9, "percentage" : 75 }
, { "name" : "pool", "timeMs" : 4, "averageMs" : 1, "percentage" : 25 }
]
"""
TRT_TIMES = """[
  { "startComputeMs" : 190, "h2dMs" : 0.5, "computeMs" : 9, "d2hMs" : 0.25, "latencyMs" : 9.75 }
, { "startComputeMs" : 200, "h2dMs" : 0.5, "computeMs" : 3.5, "d2hMs" : 0.25, "latencyMs" : 4.25 }
]
"""
TRT_LAYERS = """{"Layers": [{"Name": "conv + relu", "LayerType": "CaskConvolution"},
{"Name": "pool", "LayerType": "TiledPooling"}], "Bindings": ["x"]}
"""

QNN_HEADER = "Msg Timestamp,Message,Time,Unit of Measurement,Timing Source,Event Level,Event Identifier\n"
QNN_FINALIZE = "0,FINALIZE,5000,US,BACKEND,ROOT,QNN (finalize) time\n0,UNKNOWN,451,US,BACKEND,SUB-EVENT,Completion\n"
QNN_INFERENCE = """0,BACKEND,4,COUNT,BACKEND,ROOT,Number of HVX threads used
0,BACKEND,900,US,BACKEND,ROOT,RPC (execute) time
0,BACKEND,600,US,BACKEND,ROOT,QNN accelerator (execute) time
0,BACKEND,8000,CYCLES,BACKEND,ROOT,Accelerator (execute) time (cycles)
0,NODE,1000,CYCLES,BACKEND,SUB-EVENT,Input OpId_2 (cycles)
0,NODE,5000,CYCLES,BACKEND,SUB-EVENT,a,b_token_7_2:OpId_16 (cycles)
0,NODE,2000,CYCLES,BACKEND,SUB-EVENT,a,b_token_9_2:OpId_18 (cycles)
0,BACKEND,400,US,BACKEND,ROOT,Accelerator (execute) time
0,UNKNOWN,UNKNOWN,OBJECT,BACKEND,ROOT,Unknown event type
0,EXECUTE,1000,US,BACKEND,ROOT,QNN (execute) time
"""
QNN_ORT = QNN_HEADER + QNN_FINALIZE + QNN_INFERENCE * 2
QNN_VIEWER = (
    "Input Log File Location, qnn-profiling-data_0.log\nqnn-net-run version, 2.47\n\n"
    + QNN_HEADER.replace(",", ", ")
    + "1,INIT,70,US,NETRUN,ROOT,null\n2,DE-INIT,30,US,NETRUN,ROOT,null\n"
    + "".join(
        f"3,EXECUTE,1050,US,NETRUN,ROOT,Graph 0: {graph}\n"
        + QNN_INFERENCE.replace("0,BACKEND,", "3,EXECUTE,").replace(",NODE,", ",EXECUTE,")
        for graph in ("prefill", "decode", "decode")
    )
    + "4,EXECUTE IPS,952.38,INF/SEC,NETRUN,ROOT,null\n"
)
