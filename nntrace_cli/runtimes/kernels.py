"""GPU kernels as operators: a short name, and the operators that launched them."""

import re
import zlib

import numpy as np

from nntrace_cli.columns.arrays import lookup, mask_of
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.runtimes.draft import Draft

_LONGEST = 72
_MOST_LAUNCHERS = 12
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*+(?!::)")
_SAYS_WHAT = re.compile(r"Functor|Ops?$|Impl|_kernel|_cuda|cutlass_|Fwd|Bwd|Gemm|Attention|Norm|Epilogue")
_ONLY_WRAPS = re.compile(r"(A|B)?(Unary|Binary)Functor|gpu_kernel_impl\w*|ReduceOp|\w*[tT]raits")
_SAYS_NOTHING = re.compile(r"Kernel2?|(device_)?kernel|kentry")
_TILE = re.compile(r"(Cijk_\w+?_MT\d+x\d+x\d+)_\w+")  # after the tile come some forty tuning parameters


def short_kernel_name(name: str) -> str:
    """Without namespaces, parameters and types, but with the first template argument that says what it does.

    >>> short_kernel_name("void at::native::elementwise_kernel<4, at::AUnaryFunctor<int, at::MulFunctor<int> > >(int)")
    'elementwise_kernel<MulFunctor>'
    >>> short_kernel_name("void cutlass::Kernel2<cutlass_80_gemm_64x64>(cutlass_80_gemm_64x64::Params)")
    'cutlass_80_gemm_64x64'
    """
    plain = (
        _unmangled(name) if name.startswith("_Z") else name.removeprefix("void ").replace("(anonymous namespace)::", "")
    )
    function, template = re.match(r"([^<(]*)(<.*)?", plain, re.DOTALL).groups("")  # type: ignore[union-attr]
    function = _TILE.sub(r"\1", function.rpartition("::")[2].strip()) or name
    arguments = [
        each for each in _IDENTIFIER.findall(template) if _SAYS_WHAT.search(each) and not _ONLY_WRAPS.fullmatch(each)
    ]
    if _SAYS_NOTHING.fullmatch(function):
        function = next(iter(arguments or _IDENTIFIER.findall(template)), function)
    elif arguments:
        function = f"{function}<{arguments[0]}>"
    if len(function) <= _LONGEST:
        return function
    return f"{function[: _LONGEST - 7]}~{zlib.crc32(function.encode(errors='replace')) >> 8:06x}"


def _unmangled(name: str) -> str:
    """Enough of it: each identifier follows its length, and `I` opens the template arguments."""
    identifiers, at, function = [], 0, None
    while length := re.compile(r"L[a-z]\d+E|S\d*_|DF\d+|(\d{1,3})").search(name, at):
        at = length.end() + int(length[1] or 0)
        if length[1]:
            identifiers.append(name[length.end() : at])
            if function is None and not name[at : at + 1].isdigit():
                function, identifiers = identifiers[-1], []
    return f"{function}<{', '.join(identifiers)}>" if function else name


def note_launchers(draft: Draft) -> None:
    """Give each kernel's operator those of the host that launched it."""
    work, operators = draft.device_work, list(draft.operators)
    is_on_host = (draft.operator >= 0) & ~mask_of(work, len(draft.operator))
    rows, chain_of, chains = work, np.zeros(len(work), np.int32), [tuple[tuple[str, str], ...]()]
    for _ in range(_MOST_LAUNCHERS):
        rows = np.where(rows >= 0, nearest_above(draft.parent, is_on_host, rows.clip(0)), -1)
        if not (rows >= 0).any():
            break
        launcher, before = lookup(draft.operator, rows), chain_of
        chain_of, first = group_codes(before, launcher)
        pairs = zip(before[first].tolist(), launcher[first].tolist(), strict=True)
        chains = [(*chains[inner], operators[own][:2]) if own >= 0 else chains[inner] for inner, own in pairs]
    code, first = group_codes(draft.operator[work], chain_of)
    pairs = zip(draft.operator[work[first]].tolist(), chain_of[first].tolist(), strict=True)
    with_launchers = draft.operators.of(operators[own]._replace(launched_by=chains[each]) for own, each in pairs)
    draft.operator[work] = with_launchers[code]
