"""PyTorch's profiler (Kineto): nested operators, labels, and device work joined to its launch."""

from nntrace_cli.columns.arrays import Codes
from nntrace_cli.model.timeline import Kind
from nntrace_cli.runtimes.draft import Draft, ProfilingCost, Runtime
from nntrace_cli.runtimes.linking import adopt_helpers
from nntrace_cli.runtimes.pytorch.devices import VENDORS, link_device_work
from nntrace_cli.runtimes.pytorch.events import (
    OPERATOR_CATEGORIES,
    UNSTABLE,
    is_step,
    label_of,
)
from nntrace_cli.runtimes.pytorch.inferences import mark_inferences
from nntrace_cli.runtimes.pytorch.inputs import model_inputs
from nntrace_cli.runtimes.pytorch.operators import find_modules, fold_redispatch, name_operators


def _annotate(draft: Draft) -> None:
    timeline = draft.timeline
    draft.classify_kinds(label_of)
    name = Codes[str]().of(kind.name for kind in timeline.kinds).take(timeline.kind)
    is_operator = timeline.where(lambda kind: kind.category in OPERATOR_CATEGORIES and not is_step(kind))
    fold_redispatch(draft, is_operator, name)
    draft.input_finder = model_inputs
    mark_inferences(draft)
    find_modules(draft)
    link_device_work(draft)
    adopt_helpers(draft, any_process=True)  # some traces give the step another pid than its operators
    name_operators(draft, is_operator, name)


def _wrote(kind: Kind) -> bool:
    is_old_operator = kind.category == "Operator" and "::" in kind.name
    is_own = kind.category in ("cpu_op", "user_annotation", "cuda_runtime", "gpu_memcpy")
    return is_own or is_old_operator or (kind.category == "Trace" and kind.name.startswith("PyTorch Profiler"))


RUNTIME = Runtime(
    "pytorch",
    _wrote,
    _annotate,
    backends=("cpu", *VENDORS),
    rival_backends=VENDORS,
    op_types=("aten::*",),
    unstable_names=UNSTABLE.pattern,
    profiling_costs=(
        ProfilingCost(lambda kind: kind.category in OPERATOR_CATEGORIES, 400),
        ProfilingCost(lambda kind: kind.category == "python_function", 400, "with_stack"),
    ),
)
