"""NNAPI attribution, one microsecond at a time, sharing no code with nntrace.

It takes `{(pid, tid): slices}` with one calling thread, `APP`, whose calls never overlap, so no link is a guess.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from support.nnapi import COMPUTE, FREE, START, WAIT
from support.threads import APP

LAYERS = {"LA": "application", "LR": "runtime", "LI": "ipc", "LD": "driver", "LC": "cpu", "LO": "other", "LU": None}
PHASES = {"PI": "initialization", "PP": "preparation", "PC": "compilation", "PE": "execution", "PIO": "io"}
PHASES |= {
    "PTR": "transformation",
    "PCO": "computation",
    "PR": "results",
    "PT": "termination",
    "PO": "other",
    "PU": None,
}


@dataclass(eq=False)
class Slice:
    start: int
    end: int
    name: str
    thread: tuple
    parent: Slice | None = None
    layer: str | None = None
    phase: str | None = None
    classified: bool = False
    until: int = 0  # when it stops claiming time
    call: Slice | None = None  # on another thread
    children: list = field(default_factory=list)

    def ancestors(self):
        return [self.parent, *self.parent.ancestors()] if self.parent else []

    def descendants(self):
        return [each for child in self.children for each in (child, *child.descendants())]

    def root(self):
        return [self, *self.ancestors()][-1]

    def hops(self):
        return self.root().call.hops() + 1 if self.root().call else 0

    def cell(self):
        return f"{self.settled('layer')}/{self.settled('phase')}"

    def settled(self, column):
        """Its own, else that of the nearest slice around it or calling it that was in force when it began."""
        if own := getattr(self, column):
            return own
        above = self
        while above := above.parent or above.call:
            is_switched_off = above.until <= self.start < above.end
            if above.classified and not is_switched_off and (value := above.settled(column)):
                return value
        return None


def nest(threads):
    slices = []
    for thread, rows in threads.items():
        stack = []
        for start, end, name in rows:
            stack = [each for each in stack if each.end > start]
            new = Slice(start, end, name, thread, stack[-1] if stack else None, until=end)
            if stack:
                stack[-1].children.append(new)
            stack.append(new)
            slices.append(new)
    return slices


def classify(each):
    in_driver = each.thread[0] != APP[0]
    if tag := re.search(r"\[NN_(\w+)_(\w+)\]", each.name):
        each.classified, each.layer = True, LAYERS[tag[1]]
        each.phase = "execution" if each.name == FREE else PHASES[tag[2]]
        if each.layer in ("cpu", "driver"):
            each.layer = "driver" if in_driver else "cpu"
    elif "IPreparedModel::execute" in each.name:
        each.classified, each.layer, each.phase = True, "driver" if in_driver else "ipc", "execution"
    if each.name.startswith("[SW]") and (ended := next((up for up in each.ancestors() if up.classified), None)):
        ended.until = min(ended.until, each.start)


def link(slices):
    """Give each root on another thread its call. Returns each inference's start, end, and end of outstanding work."""
    own = [each for each in slices if each.thread == APP]
    bounds = [(each.start, each.end, each.start) for each in own if each.name == COMPUTE]
    for call in (each for each in own if each.name == START):
        end = next(each.end for each in own if each.name in (WAIT, FREE) and each.start >= call.end)
        others = (each for each in slices if each.thread != APP and each.thread[0] == APP[0] and not each.parent)
        work = [each for each in others if call.start <= each.start < end]
        for each in work:
            each.call = call
        bounds.append((call.start, end, max((each.end for each in work), default=end)))

    for call in (each for each in slices if each.classified and each.name.endswith("::client")):
        served = [each for each in slices if each.name.endswith("::server") and call.start <= each.start < call.end]
        if not served:
            call.layer = "driver"
        for server in served:
            server.call = call
            if "execute_1_2" in call.name:
                server.until = min(
                    each.start for each in slices if "notify" in each.name and each.start >= server.start
                )
                for inner in server.descendants():
                    inner.until = min(inner.until, server.until)
    return sorted(bounds)


def winner(slices, now):
    """The most hops, then the innermost."""
    active = [each for each in slices if each.classified and each.start <= now < each.until]
    active = [each for each in active if "None" not in each.cell()]
    return max(active, key=lambda each: (each.hops(), len(each.ancestors())), default=None)


def attribute(threads):
    """The cells of each inference, and of all time on the calling thread."""
    slices = nest(threads)
    for each in slices:
        classify(each)
    inferences, total, inside = [], Counter(), set()
    for start, end, outstanding in link(slices):
        wrappers = [each for each in slices if each.name == "[NN_LA_PE]one" and each.start <= start and end <= each.end]
        low, high = (wrappers[-1].start, wrappers[-1].end) if wrappers else (start, end)
        held, cells = [each for each in slices if low <= each.start < high and "[NN_LA_PO]" not in each.name], Counter()
        for now in range(low, high):
            best = winner(held, now)
            is_callers_own = not best or (
                not best.hops()
                and all(each.settled("layer") == "application" for each in (best, *best.ancestors()) if each.classified)
            )
            if start <= now < outstanding and is_callers_own:
                cells["runtime/execution"] += 1
            else:
                cells[best.cell() if best else "application/execution"] += 1
        inferences.append(dict(cells))
        total += cells
        inside.update(range(low, high))
    own = [each for each in slices if each.thread == APP]
    for now in set(range(max(each.end for each in own))) - inside:
        if best := winner(own, now):
            total[best.cell()] += 1
    return inferences, dict(total)
