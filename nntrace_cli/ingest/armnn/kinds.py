"""The categories and arguments of Arm NN slices. They carry all that runtimes/armnn.py needs through an export."""

from nntrace_cli.model.timeline import Kind

EVENT = "armnn"
INFERENCE = "armnn.inference"
WORKLOAD = "armnn.workload"
LAYER = "armnn.layer"  # a workload of the stream, which is named after its layer
QUEUEING = "armnn.queueing"  # a workload whose real work is in its GPU kernels
GPU_KERNEL = "armnn.gpu_kernel"
CPU_KERNEL = "armnn.cpu_kernel"

INFERENCE_EVENT = "EnqueueWorkload"
EXECUTOR_EVENT = "Execute"
ALLOCATION_EVENT = "Working Memory Allocation"  # the executor's only child that is no workload


def with_args(kind: Kind, **args: str) -> Kind:
    """The kind with more arguments. Empty ones are left out."""
    added = {f"armnn_{key}": value for key, value in args.items() if value}
    return kind._replace(args=tuple(sorted((dict(kind.args) | added).items())))


def network_name(index: int) -> str:
    return f"network {index + 1}"
