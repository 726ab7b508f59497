"""Operators rolled up by type, by the prefix of their names, or by module."""

from collections.abc import Callable
from functools import cache

import numpy as np

from nntrace_cli.columns.arrays import Codes, Ints, bools, stack_rows, sum_by, take_rows
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.model.profile import AmountTable, Profile
from nntrace_cli.model.vocabulary import Operator
from nntrace_cli.support.patterns import matcher

NO_MODULE = "(no module)"
_DEEPEST_BY_DEFAULT = 6


def prefix_of(name: str, depth: int) -> str:
    return "/".join(name.split("/")[: depth + name.startswith("/")])


def group_namer(by: str, depth: int) -> Callable[[Operator], str]:
    namers: dict[str, Callable[[Operator], str]] = {
        "op-type": lambda operator: operator.launched_by[0][1] if operator.launched_by else operator.op_type,
        "prefix": lambda operator: prefix_of(operator.name, depth),
        "module": lambda operator: prefix_of(operator.module, depth) or NO_MODULE,
    }
    return namers[by]


def time_by_group(
    profile: Profile, by: str, depth: int, *, with_kernels: bool = True
) -> tuple[list[str], Ints, Ints, Ints]:
    """The groups' names; and for each group in each counted inference that has it, the group, inference and time."""
    names, calls = Codes[str](), profile.counted_calls
    if not with_kernels:
        calls = take_rows(calls, bools(not each.launched_by for each in profile.operators)[calls.operator])
    rows = AmountTable(
        names.of(map(group_namer(by, depth), profile.operators))[calls.operator], calls.inference, calls.self_time
    )
    if by == "module":
        own = take_rows(profile.module_time, profile.counted[profile.module_time.inference])
        rows = stack_rows(
            rows, own._replace(part=names.of(prefix_of(each, depth) for each in profile.modules)[own.part])
        )
    visit, first = group_codes(rows.part, rows.inference)
    return list(names), rows.part[first], rows.inference[first], sum_by(visit, rows.amount, len(first))


def telling_depth(profile: Profile, by: str) -> int:
    """For modules, the least at which none holds most of the time. The root alone would say nothing."""
    if by != "module":
        return 1
    time = sum_by(profile.counted_calls.operator, profile.counted_calls.self_time, len(profile.operators))
    for depth in range(1, _DEEPEST_BY_DEFAULT):
        group = Codes[str]().of(prefix_of(each.module, depth) for each in profile.operators)
        if 2 * np.bincount(group, time).max(initial=0) <= time.sum():
            return depth
    return _DEEPEST_BY_DEFAULT


def module_test(pattern: str) -> Callable[[str], bool]:
    """A pattern names a module by its path or by the end of its path, and takes in the modules inside it."""
    matches = matcher(pattern.strip("/"))

    @cache
    def passes(path: str) -> bool:
        parts = path.split("/")
        return bool(path) and (
            any(matches("/".join(parts[at:])) for at in range(len(parts))) or passes("/".join(parts[:-1]))
        )

    return passes
