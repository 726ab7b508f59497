"""Which models of different traces are one model.

A model is known by its name, if its trace gives one, and by its graph: the names and types of its operators. Titles
such as "model 2" decide nothing.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from operator import attrgetter
from pathlib import PurePath
from typing import Any, Generic, TypeAlias, TypeVar

from nntrace_cli.analysis.figures import Figure
from nntrace_cli.model.profile import Model
from nntrace_cli.model.vocabulary import Operator
from nntrace_cli.runtimes.registry import stable_name
from nntrace_cli.support.text import numbered_namesakes

NodeSet: TypeAlias = frozenset[tuple[str, str]]

_UNNAMED = Model("model", "", "")  # and alone in its trace
_MOST = 0.5  # of the nodes


@dataclass(eq=False)
class Sighting:
    """One model in one trace."""

    source: str
    model: Model
    graph: NodeSet
    latency_ns: float


Seen = TypeVar("Seen", bound=Sighting)


@dataclass(eq=False)
class Subject(Generic[Seen]):
    """One model, in each trace that has it."""

    title: str
    repeats: list[Seen]


def graph_of(operators: Iterable[Operator | Figure]) -> NodeSet:
    return frozenset((stable_name(each.name), each.op_type) for each in operators)


def subjects_of(traces: Iterable[Sequence[Seen]]) -> list[Subject[Seen]]:
    """Sightings are repeats if they have one name and share most of their graphs."""
    groups: list[list[Seen]] = []
    for sightings in traces:
        group_of = {group[0]: group for group in groups}
        known = _paired(list(sightings), list(group_of), _WITHIN_A_BUILD)
        for each in sightings:
            if each in known:
                group_of[known[each]].append(each)
            else:
                groups.append([each])
    return list(map(Subject, distinct_titles([group[0] for group in groups]), groups))


def partners(
    new: Sequence[Subject[Seen]], base: Sequence[Subject[Seen]], *, pairs_lone_models: bool = True
) -> dict[Subject[Seen], Subject[Seen]]:
    """The base's subject for each new one that it has. Between builds, either the name or the graph may change."""
    if pairs_lone_models and len(new) == len(base) == 1:
        return {new[0]: base[0]}
    ours, theirs = ({each.repeats[0]: each for each in side} for side in (new, base))
    pairs = _paired(list(ours), list(theirs), _BETWEEN_BUILDS)
    return {subject: theirs[pairs[first]] for first, subject in ours.items() if first in pairs}


_Pairs: TypeAlias = Iterator[tuple[Sighting, Sighting]]
_Rule: TypeAlias = tuple[Callable[[Sighting], Hashable], Callable[[list[Sighting], list[Sighting]], _Pairs]]


def _paired(ours: list[Seen], theirs: list[Seen], rules: Sequence[_Rule]) -> dict[Seen, Seen]:
    """Each rule in turn pairs what is left, among the sightings that have the same key."""
    pairs: dict[Any, Any] = {}
    for key_of, pair in rules:
        taken = set(pairs.values())
        buckets: defaultdict[Hashable, tuple[list[Sighting], list[Sighting]]] = defaultdict(lambda: ([], []))
        for side, sightings in enumerate((ours, theirs)):
            for each in sightings:
                if each not in pairs and each not in taken:
                    buckets[key_of(each)][side].append(each)
        for key, (own, other) in buckets.items():
            pairs.update(pair(own, other) if key else ())
    return pairs


def _by_speed(ours: list[Sighting], theirs: list[Sighting]) -> _Pairs:
    """Nothing else tells them apart, and the order in which they started is chance."""
    if len(ours) == len(theirs):
        yield from zip(*(sorted(side, key=attrgetter("latency_ns")) for side in (ours, theirs)), strict=True)


def _by_graph(ours: list[Sighting], theirs: list[Sighting]) -> _Pairs:
    def distance(pair: tuple[Sighting, Sighting]) -> tuple[float, bool, float]:
        one, other = pair
        ratio = max(one.latency_ns, 1) / max(other.latency_ns, 1)
        return -_shared(one.graph, other.graph), one.model.process != other.model.process, abs(math.log(ratio))

    taken: set[Sighting] = set()
    candidates = (pair for pair in product(ours, theirs) if _shared(pair[0].graph, pair[1].graph) > _MOST)
    for pair in sorted(candidates, key=distance):
        if taken.isdisjoint(pair):
            taken.update(pair)
            yield pair


def _if_alone(ours: list[Sighting], theirs: list[Sighting]) -> _Pairs:
    if len(ours) == len(theirs) == 1:
        yield ours[0], theirs[0]


def _shared(one: NodeSet, other: NodeSet) -> float:
    return len(one & other) / max(len(one), len(other)) if one or other else 1


_WITHIN_A_BUILD: list[_Rule] = [
    (lambda each: (each.model.name, each.model.process, each.graph), _by_speed),
    (lambda each: (each.model.name,), _by_graph),
    (lambda each: (stable_name(each.model.name),), _by_graph),
]
_BETWEEN_BUILDS: list[_Rule] = [
    *_WITHIN_A_BUILD,
    (lambda each: stable_name(each.model.name), _if_alone),  # a new graph under the old name
    (lambda each: bool(each.graph), _by_graph),  # the old graph under a new name
    (lambda each: each.model == _UNNAMED and stem_of(each.source), _if_alone),  # a new graph in a file of the old name
]


def stem_of(source: str) -> str:
    return re.sub(r"(\.[A-Za-z][\w-]*)+$", "", PurePath(source).name)


def distinct_titles(firsts: list[Sighting]) -> list[str]:
    """The plainest that tell them apart."""
    titles = [stable_name(each.model.title) for each in firsts]
    for finer in (lambda each: each.model.title, _title_by_file):
        uses = Counter(titles)
        titles = [finer(each) if uses[title] > 1 else title for each, title in zip(firsts, titles, strict=True)]
    return numbered_namesakes(titles)


def _title_by_file(sighting: Sighting) -> str:
    stem, title = stem_of(sighting.source), sighting.model.title
    return stem if sighting.model == _UNNAMED else f"{stem}: {title}"
