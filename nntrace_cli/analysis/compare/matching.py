"""Lining up the parts of a model in two sets of traces."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Any

from nntrace_cli.analysis.compare.alignment import aligned, are_reordered
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.operator_groups import prefix_of
from nntrace_cli.runtimes.registry import stable_name
from nntrace_cli.support.text import listing

type _Identity = tuple[str, str, str, int]
_POSITION = re.compile(r"#\d+")
_INSTANCE = re.compile(r"_\d+$")
_DIGITS = re.compile(r"\d{1,18}")
_NUMBERING = re.compile(r"(_token)?[_#]?\d+")
_LAST_NUMBER = re.compile(r"(_token)?_\d+$")


@dataclass(slots=True)
class PartTimes:
    """One part in every trace of one side."""

    figure: Figure  # as the first trace that has it names it
    by_trace: list[Figure | None]


@dataclass(slots=True)
class Match:
    base: PartTimes | None
    new: PartTimes | None
    matched_by: str = "identity"

    @property
    def figure(self) -> Figure:
        return (self.new or self.base).figure  # type: ignore[union-attr]


def match_parts(base: list[list[Figure]], new: list[list[Figure]]) -> list[Match]:
    """Each argument holds the figures of one model, for each trace."""
    stable = cache(stable_name)
    by_module = all(any(map(_is_placed, figures)) for figures in (*base, *new))
    old, current = _by_identity(base, stable, by_module), _by_identity(new, stable, by_module)
    renumbered = list(_renumbered(old, current, by_module))
    matches = [Match(old.pop(identity), current.pop(identity)) for identity in list(current) if identity in old]
    for each in matches:
        if each.base and _is_placed(each.figure) and stable(each.base.figure.name) != stable(each.figure.name):
            each.matched_by = "module"
    matches += renumbered
    old_groups, new_groups = _grouped(old, _prefix_and_type), _grouped(current, _prefix_and_type)
    for key in [key for key in new_groups if key in old_groups]:
        befores, afters = [old.pop(each) for each in old_groups[key]], [current.pop(each) for each in new_groups[key]]
        if len(befores) != len(afters):
            befores, afters = [_merged(befores)], [_merged(afters)]
        matches += [Match(before, after, "prefix and type") for before, after in zip(befores, afters, strict=True)]
    if min(len(old), len(current)) > len(matches) / 2:  # most names differ, as between two formats or versions
        old_groups, new_groups = _grouped(old, _type), _grouped(current, _type)
        for key in [key for key in new_groups if len(new_groups[key]) == len(old_groups.get(key, ()))]:
            pairs = zip(old_groups[key], new_groups[key], strict=True)
            matches += [Match(old.pop(before), current.pop(after), "order and type") for before, after in pairs]
    return matches + [Match(None, side) for side in current.values()] + [Match(side, None) for side in old.values()]


def _by_identity(
    traces: list[list[Figure]], stable: Callable[[str], str], by_module: bool
) -> dict[_Identity, PartTimes]:
    sides: dict[_Identity, PartTimes] = {}
    for trace, figures in enumerate(traces):
        seen: dict[tuple[str, str, str], int] = {}
        places = module_places({each.module for each in figures}) if by_module else {}
        for figure in sorted(figures, key=_position) if by_module else figures:
            key = (figure.part, "" if figure.part == "latency" else stable(figure.name), stable(figure.scope))
            if by_module and _is_placed(figure):
                key = (
                    figure.part,
                    places[figure.module],
                    _POSITION.sub("", key[1], 1) if figure.part == "operator" else "",
                )
            seen[key] = namesakes = seen.get(key, 0) + 1
            if (side := sides.get(identity := (*key, namesakes))) is None:
                side = sides[identity] = PartTimes(figure, [None] * len(traces))
            side.by_trace[trace] = figure
    return sides


def _position(figure: Figure) -> int:
    number = _POSITION.search(figure.name)
    return int(number[0][1:19]) if number else 0


def _is_placed(figure: Figure) -> bool:
    """Whether its module says more of where it is than its name, which only has a number."""
    return bool(_INSTANCE.search(figure.module)) and (figure.part == "module" or bool(_POSITION.search(figure.name)))


def module_places(paths: set[str]) -> dict[str, str]:
    """Instances are numbered through the whole model, so a new layer renumbers the rest. Among siblings, it does not.

    >>> module_places({"Net_0/Block_4/Conv_9", "Net_0/Block_10/Conv_11"})["Net_0/Block_10/Conv_11"]
    '/Net1/Block2/Conv1'
    """
    every = {prefix_of(path, depth + 1) for path in paths for depth in range(path.count("/") + 1)}
    places, siblings = {"": ""}, Counter[str]()
    for path in sorted(every - {""}, key=lambda path: (len(path), path)):
        parent, _, name = path.rpartition("/")
        siblings[kind := f"{places.get(parent, '')}/{_INSTANCE.sub('', name)}"] += 1
        places[path] = f"{kind}{siblings[kind]}"
    return places


def _prefix_and_type(figure: Figure) -> tuple[str, ...] | None:
    """Fusion renames a node after its last output, but keeps the path that leads to it."""
    prefix = figure.name.rpartition("/")[0]
    return (prefix, figure.scope, figure.op_type) if prefix else None


def _numbered_name(figure: Figure) -> tuple[str, ...] | None:
    """Unnamed nodes are numbered, and the numbers shift when the graph is edited. A number in a path is a place."""
    if not figure.op_type or figure.op_type not in figure.name:
        return None
    return (_LAST_NUMBER if figure.name.startswith("/") else _NUMBERING).sub("", figure.name), figure.op_type


def _renumbered(old: dict[_Identity, PartTimes], new: dict[_Identity, PartTimes], by_module: bool) -> Iterator[Match]:
    """Takes out the nodes that differ only in a number, where the sides have other numbers."""

    def family(figure: Figure) -> tuple[str, ...] | None:
        return None if by_module and _is_placed(figure) else _numbered_name(figure)

    def in_order(side: PartTimes) -> list[int]:
        return list(map(int, _DIGITS.findall(side.figure.title)))

    old_groups = _grouped(old, family)
    for key, identities in _grouped(new, family).items():
        if key not in old_groups:
            continue
        signatures = (
            [_signature(side[each]) for each in sorted(own)]
            for side, own in ((old, old_groups[key]), (new, identities))
        )
        if set(identities) == set(old_groups[key]) and (len(identities) == 1 or not are_reordered(*signatures)):
            continue
        befores, afters = (
            sorted(map(side.pop, own), key=in_order) for side, own in ((old, old_groups[key]), (new, identities))
        )
        for at_before, at_after in aligned(*([_signature(each) for each in side] for side in (befores, afters))):
            before, after = (
                None if at is None else side[at] for at, side in ((at_before, befores), (at_after, afters))
            )
            is_renamed = before and after and before.figure.title != after.figure.title
            yield Match(before, after, "position and type" if is_renamed else "identity")


def _signature(side: PartTimes) -> tuple[str, float]:
    return side.figure.title, min(each.uninterrupted_ns for each in side.by_trace if each)


def _type(figure: Figure) -> tuple[str, ...] | None:
    return (figure.op_type,) if figure.op_type else None


def _grouped(
    sides: dict[_Identity, PartTimes], key_of: Callable[[Figure], tuple[str, ...] | None]
) -> dict[tuple[str, ...], list[_Identity]]:
    groups = defaultdict(list)
    for identity, side in sides.items():
        if side.figure.part == "operator" and (key := key_of(side.figure)):
            groups[key].append(identity)
    return groups


def _merged(sides: list[PartTimes]) -> PartTimes:
    figure = sides[0].figure._replace(name=listing([side.figure.name for side in sides], 2))
    return PartTimes(
        figure, [_sum(list(filter(None, own))) for own in zip(*(each.by_trace for each in sides), strict=True)]
    )


def _sum(figures: list[Figure]) -> Figure | None:
    totals: dict[str, Any] = {
        key: sum(map(attrgetter(key), figures)) for key in ("typical_ns", "uninterrupted_ns", "calls", "delayed_count")
    }
    return max(figures, key=attrgetter("typical_ns"))._replace(**totals) if figures else None
