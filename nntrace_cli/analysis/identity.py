"""Which models of different traces are one model.

A model is known by its name, if its trace gives one, and by its graph: the names and types of its operators. Titles
such as "model 2" decide nothing.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from itertools import chain, product
from operator import attrgetter
from typing import Any

from nntrace_cli.analysis.figures import Figure
from nntrace_cli.model.profile import Model
from nntrace_cli.model.vocabulary import Operator, stage_title
from nntrace_cli.runtimes.registry import stable_name
from nntrace_cli.support.files import stem_of
from nntrace_cli.support.text import numbered_namesakes

type Node = tuple[str, str]
type NodeSet = frozenset[Node]

_UNNAMED = Model("model", "", "")  # and alone in its trace
_MOST = 0.5  # of the nodes
_LITTLE = 0.1  # of operator time


@dataclass(eq=False)
class Sighting:
    """One model in one trace."""

    source: str
    model: Model
    graph: NodeSet
    latency_ns: float
    _: KW_ONLY
    stage: str = ""
    only_shape: str = ""  # if all its inferences have one
    is_summary: bool = False  # its operators are all that there are, and nothing in it says what else ran
    shares: dict[Node, float] = field(default_factory=dict)  # of operator time, for the nodes that always run


@dataclass(eq=False)
class Subject[Seen: Sighting]:
    """One model, or one stage of it, in each trace that has it."""

    model_title: str
    repeats: list[Seen]

    @property
    def stage(self) -> str:
        return self.repeats[0].stage

    @property
    def title(self) -> str:
        return stage_title(self.model_title, self.stage)


def graph_of(operators: Iterable[Operator | Figure]) -> NodeSet:
    return frozenset((stable_name(each.name), each.op_type) for each in operators)


def shares_of(times: Iterable[tuple[Operator | Figure, float]]) -> dict[Node, float]:
    shares: defaultdict[Node, float] = defaultdict(float)
    for operator, time in times:
        shares[stable_name(operator.name), operator.op_type] += time
    whole = sum(shares.values()) or 1
    return {node: time / whole for node, time in shares.items()}


def subjects_of[Seen: Sighting](traces: Iterable[Sequence[Seen]]) -> list[Subject[Seen]]:
    """Sightings are repeats if they have one name and stage, and do the same work. Their order decides nothing."""
    listed = list(filter(None, traces))
    groups: list[list[Seen]] = []
    having: defaultdict[Hashable, list[int]] = defaultdict(list)
    for sightings in sorted(listed, key=lambda own: (-max(len(each.graph) for each in own), own[0].source)):
        near = sorted({at for each in sightings for sign in _signs(each) for at in having[sign]})
        group_of = {groups[at][0]: groups[at] for at in near}
        known = _paired(list(sightings), list(group_of), _WITHIN_A_BUILD)
        for each in sightings:
            if each in known:
                group_of[known[each]].append(each)
            else:
                for sign in _signs(each):
                    having[sign].append(len(groups))
                groups.append([each])
    place = {each: position for position, each in enumerate(chain(*listed))}
    groups = sorted((sorted(group, key=place.__getitem__) for group in groups), key=lambda group: place[group[0]])
    return list(map(Subject, distinct_titles([group[0] for group in groups]), groups, strict=True))


def _signs(each: Sighting) -> list[Hashable]:
    """Repeats share at least one, so a trace need not be compared with every other."""
    name = stable_name(each.model.name)
    return [(name, node) for node in each.graph] or [name]


def partners[Seen: Sighting](
    new: Sequence[Subject[Seen]], base: Sequence[Subject[Seen]], *, pairs_lone_models: bool = True
) -> dict[Subject[Seen], Subject[Seen]]:
    """The base's subject for each new one that it has. Between builds, either the name or the graph may change."""
    if pairs_lone_models and all(len({each.model_title for each in side}) == 1 for side in (new, base)):
        of_stage = {each.stage: each for each in base}
        return {each: of_stage[each.stage] for each in new if each.stage in of_stage}
    ours, theirs = ({each.repeats[0]: each for each in side} for side in (new, base))
    pairs = _paired(list(ours), list(theirs), _BETWEEN_BUILDS)
    if pairs_lone_models and len(base) == 1:  # some repeats may have run another graph, as after a fall-back
        pairs |= {
            own: other
            for own in ours
            for other in theirs
            if _are_akin(own, other) and own.stage == other.stage and own.model.name == other.model.name
        }
    return {subject: theirs[pairs[first]] for first, subject in ours.items() if first in pairs}


def are_strangers(one: Sighting, other: Sighting) -> bool:
    """Both are named, differently, and no graph shows that they are one."""
    names = {stable_name(each.model.name) for each in (one, other)}
    return "" not in names and len(names) > 1 and not (one.graph and _are_akin(one, other))


type _Pairs = Iterator[tuple[Sighting, Sighting]]
type _Rule = tuple[Callable[[Sighting], Hashable], Callable[[list[Sighting], list[Sighting]], _Pairs]]


def _paired[Seen: Sighting](ours: list[Seen], theirs: list[Seen], rules: Sequence[_Rule]) -> dict[Seen, Seen]:
    """Each rule in turn pairs what is left, among the sightings that have the same key."""
    pairs: dict[Any, Any] = {}
    for key_of, pair in rules:
        taken = set(pairs.values())
        buckets: defaultdict[tuple[Hashable, str], tuple[list[Sighting], list[Sighting]]] = defaultdict(
            lambda: ([], [])
        )
        for side, sightings in enumerate((ours, theirs)):
            for each in sightings:
                if each not in pairs and each not in taken:
                    buckets[key_of(each), each.stage][side].append(each)
        for (key, _), (own, other) in buckets.items():
            pairs.update(pair(own, other) if key else ())
    return pairs


def _by_speed(ours: list[Sighting], theirs: list[Sighting]) -> _Pairs:
    """Nothing else tells them apart, and the order in which they started is chance."""
    if len(ours) == len(theirs):
        yield from zip(*(sorted(side, key=attrgetter("latency_ns")) for side in (ours, theirs)), strict=True)


def _by_graph(test: Callable[[Sighting, Sighting], bool], ours: list[Sighting], theirs: list[Sighting]) -> _Pairs:
    def distance(pair: tuple[Sighting, Sighting]) -> tuple[float, bool, bool, float]:
        one, other = pair
        ratio = max(one.latency_ns, 1) / max(other.latency_ns, 1)
        differences = one.only_shape != other.only_shape, one.model.process != other.model.process
        return -_shared(one.graph, other.graph), *differences, abs(math.log(ratio))

    taken: set[Sighting] = set()
    candidates = (pair for pair in product(ours, theirs) if test(*pair))
    for pair in sorted(candidates, key=distance):
        if taken.isdisjoint(pair):
            taken.update(pair)
            yield pair


def _if_alone(ours: list[Sighting], theirs: list[Sighting]) -> _Pairs:
    if len(ours) == len(theirs) == 1:
        yield ours[0], theirs[0]


def _shared(one: NodeSet, other: NodeSet) -> float:
    return len(one & other) / max(len(one), len(other)) if one or other else 1


def _are_akin(one: Sighting, other: Sighting) -> bool:
    return _shared(one.graph, other.graph) > _MOST


def _are_one_engine(one: Sighting, other: Sighting) -> bool:
    """Without a graph, only a like latency says that two summaries are repeats."""
    slower, faster = sorted((one.latency_ns, other.latency_ns), reverse=True)
    return one.graph == other.graph and bool(one.graph or slower < 2 * faster)


def _are_repeats(one: Sighting, other: Sighting) -> bool:
    """Sizes of one family share most of their nodes, and one graph may run at several sizes. Neither is a repeat."""
    if one.is_summary and other.is_summary and not _are_one_engine(one, other):
        return False
    lacking = (
        sum(share for node, share in own.shares.items() if node not in graph)
        for own, graph in ((one, other.graph), (other, one.graph))
    )
    return _are_akin(one, other) and max(lacking) < _LITTLE and len({one.only_shape, other.only_shape} - {""}) < 2


def _whole_identity(each: Sighting) -> Hashable:
    return (
        None
        if each.is_summary and not each.graph
        else (each.model.name, each.model.process, each.graph, each.only_shape)
    )


def _by_name(test: Callable[[Sighting, Sighting], bool]) -> list[_Rule]:
    return [
        (_whole_identity, _by_speed),
        (lambda each: (each.model.name,), partial(_by_graph, test)),
        (lambda each: (stable_name(each.model.name),), partial(_by_graph, test)),
    ]


_WITHIN_A_BUILD = _by_name(_are_repeats)
_BETWEEN_BUILDS: list[_Rule] = [
    *_by_name(_are_akin),
    (lambda each: stable_name(each.model.name), _if_alone),  # a new graph under the old name
    (lambda each: bool(each.graph), partial(_by_graph, _are_akin)),  # the old graph under a new name
    (lambda each: each.model == _UNNAMED and stem_of(each.source), _if_alone),  # a new graph in a file of the old name
]


def distinct_titles(firsts: list[Sighting]) -> list[str]:
    """The plainest that tell the models apart. The stages of one model share theirs."""
    stages = Counter((each.model, each.stage) for each in firsts)
    has_rivals = {model for (model, stage), count in stages.items() if count > 1 or not stage}
    keys = [(each.model, each.source if each.model in has_rivals else "") for each in firsts]
    owners = dict(zip(keys, firsts, strict=True))
    titles = [stable_name(each.model.title) for each in owners.values()]
    for finer in (lambda each: each.model.title, _title_by_file):
        uses = Counter(titles)
        titles = [
            finer(each) if uses[title] > 1 else title for each, title in zip(owners.values(), titles, strict=True)
        ]
    title_of = dict(zip(owners, numbered_namesakes(titles), strict=True))
    return [title_of[key] for key in keys]


def _title_by_file(sighting: Sighting) -> str:
    stem, title = stem_of(sighting.source), sighting.model.title
    return stem if sighting.model == _UNNAMED else f"{stem}: {title}"
