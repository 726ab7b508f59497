"""The names in an ETDump, and how its slices tell runtimes/executorch.py what they ran."""

import re

EXECUTE = "Method::execute"
SET_UP = ("Program::load_method", "Method::init")
OPERATOR_CALL, DELEGATE_CALL = "OPERATOR_CALL", "DELEGATE_CALL"
CALLS = (OPERATOR_CALL, DELEGATE_CALL, "JF_CALL", "MOVE_CALL", "FREE_CALL")  # each is one instruction
KERNEL_PREFIX = "native_call_"
XNNPACK_KERNEL = re.compile(r".+ #[0-9]{1,9}")

CATEGORY, XNNPACK_CATEGORY = "executorch", "executorch.xnnpack"
INSTRUCTION_ARG = (
    "et_instruction"  # `chain:instruction`, and for XNNPACK `:n`, its count of that kernel in the partition
)
CALLEE_ARG = "et_callee"  # a kernel's name or `XNNPACK`, where the file shows it
XNNPACK = "xnnpack"
