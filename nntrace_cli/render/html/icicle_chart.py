"""Modules and their operators as an icicle: each box is as tall as its time."""

import math
from collections.abc import Iterator
from functools import partial

from nntrace_cli.analysis.compare.changes import ModelChanges
from nntrace_cli.analysis.operator_tree import Leaf, Node, changed_leaves, mean_leaves, operator_tree
from nntrace_cli.render.html.charted import Charted
from nntrace_cli.render.html.charting import hover, hovering
from nntrace_cli.render.html.page import Block, Chart, chart_text, shortened
from nntrace_cli.support.text import counted, format_ns, format_share

_MOST_BOXES = 400  # and at most as many again for what is folded
_LINE_LETTERS = 16  # a third of a phone's width
_DOMINANT = 0.8  # of its parent's time
_GREY = "var(--series-5)"
_KEY = (
    "Orange ▲ is slower or added, and green ▼ faster. A module shows the sum of its operators' changes beyond noise, "
    "removed ones too. Grey has none."
)


def icicle_blocks(charted: Charted, compared: dict[str, ModelChanges]) -> Iterator[Block]:
    """Of the models that are `compared` with a baseline, if any are."""
    draw = partial(_icicles, has_device=charted.profile.host_drives_device)
    if compared:
        for title, changes in compared.items():
            yield from draw(changed_leaves(changes), charted.stage_suffix(title), "The new times of the Change section")
    elif charted.profile.models:
        for title, own in charted.stages.items():
            yield from draw(mean_leaves(own), charted.stage_suffix(title), "Mean self time per inference")
    else:
        yield from draw(mean_leaves(charted.profile), "", "Self time in the trace")


def _icicles(leaves: list[Leaf], suffix: str, what: str, *, has_device: bool) -> Iterator[Chart]:
    """`what` says what the times are. A host and its device work at once, so their times are not added together."""
    sides = {"": leaves}
    if has_device:
        sides = {
            " on the host": [each for each in leaves if each.operator.layer != "driver"],
            " on the device": [each for each in leaves if each.operator.layer == "driver"],
        }
    for place, own in sides.items():
        root = operator_tree(own, _MOST_BOXES)
        if any(each.children for each in root.children):  # one level would only repeat the table
            yield _chart(root, f"Modules and operators{place}{suffix}", what, any(each.verdict for each in own))


def _chart(root: Node, title: str, what: str, is_compared: bool) -> Chart:
    nodes, first = list(root.walk()), _first_shown(root)
    ids = {node: str(number) for number, node in enumerate(nodes)}
    parents = {child: ids[node] for node in nodes for child in node.children}
    trace = {
        "type": "icicle",
        "ids": list(ids.values()),
        "parents": [parents.get(node, "") for node in nodes],
        "labels": [_label(node) for node in nodes],
        "values": [node.ns for node in nodes],
        "branchvalues": "total",
        "sort": False,
        "maxdepth": 3,
        "level": ids[first],
        "text": [format_ns(node.ns) + _arrow(node) for node in nodes],
        "textinfo": "label+text",
        "textfont": {"color": "var(--on-series)", "size": 12},
        "leaf": {"opacity": 1},
        "marker": {
            "colors": [_change_colour(node) if is_compared else _kind_colour(node) for node in nodes],
            "line": {"color": "var(--card)", "width": 1},
        },
        "pathbar": {"thickness": 24},
        **hovering([_reading(node, root) for node in nodes]),
    }
    notes = [f"{what}, {format_ns(root.ns)} in all. Click a box to zoom in, and the bar above to go back."]
    if first is not root:
        notes.append(f"It opens inside {first.name}, which holds {format_share(first.ns / root.ns)}.")
    notes.append(_KEY if is_compared else "Groups are blue, and operators yellow.")
    if folded := [node for node in nodes if node.folded]:
        operators, ns = sum(each.folded for each in folded), sum(each.ns for each in folded)
        notes.append(f'Summarised: boxes named "smaller" hold {counted(operators, "operator")}, {format_ns(ns)}.')
    layout = {
        "height": 460,
        "margin": {"l": 0, "r": 0, "t": 28, "b": 0},
        "uniformtext": {"minsize": 10, "mode": "hide"},
    }
    return Chart(title, {"data": [trace], "layout": layout}, " ".join(notes))


def _first_shown(node: Node) -> Node:
    """Three levels show at once, and the outermost modules often hold little but each other."""
    inner = node.children[0]
    holds_the_change = math.isclose(inner.certain_ns, node.certain_ns)
    is_dominant = inner.ns >= _DOMINANT * node.ns and any(each.children for each in inner.children)
    return _first_shown(inner) if is_dominant and holds_the_change else node


def _label(node: Node) -> str:
    name = shortened(_name(node), 2 * _LINE_LETTERS)
    return "<br>".join(chart_text(name[at : at + _LINE_LETTERS]) for at in range(0, len(name), _LINE_LETTERS))


def _name(node: Node) -> str:
    return f"{node.folded:,} smaller" if node.folded else node.name


def _arrow(node: Node) -> str:
    return f" {'▲' if node.certain_ns > 0 else '▼'}{format_ns(abs(node.certain_ns))}" if node.certain_ns else ""


def _change_colour(node: Node) -> str:
    return _GREY if not node.certain_ns else "var(--series-4)" if node.certain_ns > 0 else "var(--series-3)"


def _kind_colour(node: Node) -> str:
    return _GREY if node.folded else "var(--series-1)" if node.leaf else "var(--series-0)"


def _reading(node: Node, root: Node) -> str:
    time = f"{format_ns(node.ns)}, {format_share(node.ns / root.ns)}"
    if not (leaf := node.leaf):
        change = f"{format_ns(node.certain_ns, signed=True)} beyond noise" if node.certain_ns else ""
        return hover(_name(node), time, change)
    operator = leaf.operator
    change = f"{format_ns(leaf.delta_ns, signed=True)}, {leaf.verdict}" if leaf.verdict else ""
    return hover(operator.title, " on ".join(filter(None, (operator.op_type, operator.backend))), time, change)
