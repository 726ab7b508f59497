"""Operators inside their modules, as a tree whose times add up."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from nntrace_cli.analysis.compare.changes import CERTAIN, ModelChanges
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.operator_groups import NO_MODULE
from nntrace_cli.columns.arrays import sum_by
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import Operator, operator_title

OUTSIDE_OPERATORS = "(outside operators)"
_DEEPEST = 16


class Leaf(NamedTuple):
    operator: Operator | Figure
    ns: float  # in an inference
    verdict: str = ""
    delta_ns: float = 0


@dataclass(eq=False, slots=True)
class Node:
    name: str
    ns: int = 0
    certain_ns: float = 0  # the change in those of its operators that changed beyond noise
    leaf: Leaf | None = None
    folded: int = 0  # how many small operators it stands for
    children: list[Node] = field(default_factory=list)

    def walk(self) -> Iterator[Node]:
        """Parents first."""
        yield self
        for child in self.children:
            yield from child.walk()


def mean_leaves(own: Profile) -> list[Leaf]:
    """Mean self times in a profile of one model; in one without inferences, the totals."""
    if own.averages:
        return [Leaf(each.operator, each.time_ns) for each in own.averages[0].operators]
    count, calls = max(int(own.counted.sum()), 1), own.counted_calls
    times = sum_by(calls.operator, calls.self_time, len(own.operators)) / count
    leaves = list(map(Leaf, own.operators, times.tolist(), strict=True))
    if own.models:
        rows = own.module_time
        between = sum_by(rows.part, rows.amount * own.counted[rows.inference], len(own.modules)) / count
        leaves += map(
            Leaf,
            (Operator(OUTSIDE_OPERATORS, "", "", module=each) for each in own.modules),
            between.tolist(),
            strict=True,
        )
    return leaves


def changed_leaves(changes: ModelChanges) -> list[Leaf]:
    """The new side's times. A removed operator has none, but its change counts in its module."""
    return [
        Leaf(each.figure, 0 if each.verdict == "removed" else each.shown.new_ns, each.verdict, each.delta_ns)
        for each in changes.of("operator")
    ]


def operator_tree(leaves: Sequence[Leaf], most: int) -> Node:
    """The `most` largest nodes. Each parent gets one child more for all that it holds beside those."""
    root, groups = Node("all"), dict[tuple[Node, str], Node]()
    has_modules = any(each.operator.module for each in leaves)
    for leaf in leaves:
        *path, name = _path(leaf.operator, has_modules=has_modules)
        holders = [root]
        for step in path:
            if (key := (holders[-1], step)) not in groups:
                groups[key] = Node(step)
                holders[-1].children.append(groups[key])
            holders.append(groups[key])
        holders[-1].children.append(own := Node(operator_title(name, leaf.operator.scope), leaf=leaf))
        for node in (*holders, own):
            node.ns += round(leaf.ns)
            node.certain_ns += leaf.delta_ns if leaf.verdict in CERTAIN else 0
    _join_only_children(root)
    _fold(root, most)
    return root


def _path(operator: Operator | Figure, *, has_modules: bool) -> list[str]:
    """Its module, else the path in its name, else its type; and then its own name."""
    if operator.module:
        return [*operator.module.split("/", _DEEPEST), operator.name.removeprefix(f"/{operator.module}/")]
    if has_modules:
        return [NO_MODULE, *filter(None, [operator.op_type]), operator.name]
    steps = operator.name.removeprefix("/").split("/", _DEEPEST)
    return steps if steps[1:] or not operator.op_type else [operator.op_type, operator.name]


def _join_only_children(root: Node) -> None:
    """A level with one box says nothing, and takes a third of a phone's screen."""
    for node in root.walk():
        while len(node.children) == 1:
            [only] = node.children
            is_repeated = node is root or only.name.startswith(node.name)
            node.name = only.name if is_repeated else f"{node.name}/{only.name}"
            node.leaf, node.children = only.leaf, only.children


def _fold(root: Node, most: int) -> None:
    # A parent is no smaller than its child and comes before it, so it is kept whenever the child is.
    kept = set(sorted(root.walk(), key=lambda each: -each.ns)[:most])
    for node in root.walk():
        children = sorted((each for each in node.children if each.ns > 0), key=lambda each: -each.ns)
        small = [each for each in children if each not in kept]
        node.children = [each for each in children if each in kept] + ([_sum_of(small)] if small else [])


def _sum_of(nodes: Iterable[Node]) -> Node:
    total = Node("")
    for node in nodes:
        total.ns += node.ns
        total.certain_ns += node.certain_ns
        total.folded += sum(not each.children for each in node.walk())
    return total
