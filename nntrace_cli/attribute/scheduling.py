"""What the thread that each inference waited on was doing: running, waiting for a core, or asleep."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nntrace_cli.attribute.cells import Claimants, paint_inferences
from nntrace_cli.attribute.membership import Stretches
from nntrace_cli.attribute.painting import Claims, Painted
from nntrace_cli.columns.arrays import (
    Bools,
    Codes,
    Ints,
    firsts,
    ints,
    join,
    lookup,
    min_by,
    spread,
    stack_rows,
    sum_by,
    take_rows,
)
from nntrace_cli.columns.intervals import count_up_to, overlaps_another
from nntrace_cli.columns.sorting import group_codes, order_by, stable_order
from nntrace_cli.model.annotation import Annotation
from nntrace_cli.model.profile import NO_AMOUNTS, AmountTable, SchedulerFigure
from nntrace_cli.model.scheduler import IDLE, Frequencies, LostStretches, Scheduler, ThreadState, ThreadStates
from nntrace_cli.model.timeline import CUMULATIVE_ENERGY, Timeline
from nntrace_cli.model.vocabulary import CELLS
from nntrace_cli.support.limits import MAX_TIME_NS

_NO_THREAD = -1
_FIRST_FOUR, _THE_REST = "0,1,2,3", "4,5,6,7"  # a phone's usual kinds of core, where no frequency tells


class _Spells(NamedTuple):
    """Stretches of time, each in one inference."""

    inference: Ints
    key: Ints  # what they are looked up by: a thread or a core
    start: Ints
    end: Ints
    claim: Ints  # as `Claimants.with_slices` gives it

    @property
    def length(self) -> Ints:
        return self.end - self.start


class _Amounts:
    """Collects the rows of `Profile.scheduling`."""

    def __init__(self) -> None:
        self.figures, self._tables = Codes[SchedulerFigure](), [NO_AMOUNTS]

    def add(self, inference: Ints, code: Ints, amount: Ints, figure_of: Callable[[int], SchedulerFigure]) -> None:
        distinct, first = group_codes(code)
        figure = self.figures.of(map(figure_of, code[first].tolist()))[distinct]
        visit, first = group_codes(figure, inference)
        self._tables.append(AmountTable(figure[first], inference[first], sum_by(visit, amount, len(first))))

    def add_plain(self, kind: str, inference: Ints, amount: Ints, name: str = "") -> None:
        self.add(inference, 0 * inference, amount, lambda _: SchedulerFigure(kind, name))

    @property
    def table(self) -> AmountTable:
        return stack_rows(*self._tables)


def scheduling_of(
    claimants: Claimants, inferences: Stretches, place: Ints
) -> tuple[list[SchedulerFigure], AmountTable]:
    """`place` is the position of each inference in the profile."""
    timeline, amounts = claimants.annotation.timeline, _Amounts()
    _add_energy(amounts, timeline, inferences.start)
    if (scheduler := timeline.scheduler) and len(inferences.row) and len(scheduler.states.tid):
        running, runnable, asleep = _by_state(claimants, inferences, scheduler, amounts)
        late = _late_callees(claimants, inferences, scheduler, asleep)
        amounts.add_plain("callee runnable", late.inference, late.length)
        runnable = stack_rows(runnable, late)
        for kind, spells in (("runnable in", runnable), ("asleep in", asleep)):
            _add_calls(amounts, kind, spells, claimants.annotation, inferences)
        _add_holders(amounts, runnable, scheduler)
        _add_cores(amounts, running, scheduler, len(inferences.row))
    table = amounts.table
    return list(amounts.figures), table._replace(inference=place[table.inference])


def _cut(spells: _Spells, key: Ints, start: Ints, end: Ints) -> tuple[_Spells, Ints]:
    """The parts of the spells that lie in disjoint rows of the same key, and the row of each. Rows are sorted."""
    first = count_up_to(key, end, spells.key, spells.start)
    spell, row = spread(first, np.maximum(count_up_to(key, start, spells.key, spells.end - 1), first))
    parts = take_rows(spells, spell)
    return parts._replace(start=np.maximum(parts.start, start[row]), end=np.minimum(parts.end, end[row])), row


def _by_state(claimants: Claimants, inferences: Stretches, scheduler: Scheduler, amounts: _Amounts) -> list[_Spells]:
    """The spells of each `ThreadState`, by core, in the inferences that are known throughout."""
    timeline, states, count = claimants.annotation.timeline, scheduler.states, len(inferences.row)
    tid_of_track = _tids(timeline)

    def split(claims: Claims, painted: Painted, chosen: Stretches, first: int) -> tuple[_Spells, Ints]:
        inference, claim = claims.context[painted.claim], claims.cell[painted.claim].astype(np.int64)
        row, caller = claim // len(CELLS) - 1, tid_of_track[timeline.track[chosen.row]][inference]
        tid = np.where(row < 0, _NO_THREAD, tid_of_track[timeline.track[row]])
        tid = np.where(tid == _NO_THREAD, caller, tid)  # it waits for a device, or for nothing that is marked
        spells = _Spells(inference + first, tid, painted.start, painted.start + painted.length, claim)
        return _joined_while_running(*_cut(spells, states.tid, states.start, states.end), states.state)

    parts, rows = zip(*paint_inferences(claimants.with_slices(), inferences, split), strict=True)
    spells, row = stack_rows(*parts), join(rows)
    spells, state = spells._replace(key=_cores(states)[row]), states.state[row]
    times = [sum_by(spells.inference[state == each], spells.length[state == each], count) for each in ThreadState]
    is_whole: Bools = np.sum(times, axis=0) == inferences.end - inferences.start
    # Without wake-ups, the wait for a core after a sleep looks like more sleep.
    is_split = is_whole & (scheduler.has_wake_ups | (times[ThreadState.SLEEPING] == 0))
    known = is_whole, is_split, is_split
    for each, time, is_known in zip(ThreadState, times, known, strict=True):
        amounts.add_plain(each.name.lower(), np.flatnonzero(is_known), time[is_known])
    return [take_rows(spells, (state == each) & known[each][spells.inference]) for each in ThreadState]


def _tids(timeline: Timeline) -> Ints:
    return ints(int(each.tid) if each.tid.isdecimal() and not each.lane else _NO_THREAD for each in timeline.tracks)


def _cores(states: ThreadStates) -> Ints:
    """A preempted thread waits for the core that it was put off, wherever it runs next."""
    follows = ~firsts(states.tid) & (states.start == np.roll(states.end, 1))
    was_preempted = follows & (states.state == ThreadState.RUNNABLE) & (np.roll(states.state, 1) == ThreadState.RUNNING)
    return np.where(was_preempted, np.roll(states.cpu, 1), states.cpu)


def _late_callees(claimants: Claimants, inferences: Stretches, scheduler: Scheduler, asleep: _Spells) -> _Spells:
    """The sleep in which a thread that had been called, and had not yet begun its marks, waited for a core."""
    annotation, states = claimants.annotation, scheduler.states
    timeline, callees = annotation.timeline, annotation.callees
    if not len(callees) or not len(asleep.key):
        return take_rows(asleep, slice(0))
    inference = inferences.of_slices(claimants.remote)[callees]
    callees, inference = callees[inference >= 0], inference[inference >= 0]
    since = np.maximum(timeline.start[annotation.parent[callees]], inferences.start[inference])
    before = _Spells(inference, _tids(timeline)[timeline.track[callees]], since, timeline.start[callees], callees)
    waits, row = _cut(take_rows(before, before.length > 0), states.tid, states.start, states.end)
    waits = take_rows(waits._replace(key=_cores(states)[row]), states.state[row] == ThreadState.RUNNABLE)
    waits = take_rows(waits, order_by(waits.inference, waits.start))
    waits = take_rows(waits, firsts(waits.inference) | ~overlaps_another(waits.inference, waits.start, waits.end))
    late, row = _cut(asleep._replace(key=asleep.inference), waits.inference, waits.start, waits.end)
    return late._replace(key=waits.key[row])


def _joined_while_running(spells: _Spells, row: Ints, state: Ints) -> tuple[_Spells, Ints]:
    """Most spells are the next call on a thread that runs on, and which call that is matters to nothing here."""
    goes_on = (
        ~firsts(spells.inference, row) & (state[row] == ThreadState.RUNNING) & (spells.start == np.roll(spells.end, 1))
    )
    return take_rows(spells, ~goes_on)._replace(end=spells.end[np.roll(~goes_on, -1)]), row[~goes_on]


def _add_calls(amounts: _Amounts, kind: str, spells: _Spells, annotation: Annotation, inferences: Stretches) -> None:
    timeline, operators = annotation.timeline, list(annotation.operators)
    row, cell = np.divmod(spells.claim, len(CELLS))
    row = np.where(row > 0, row - 1, inferences.row[spells.inference])
    operator = annotation.operator[row] if operators else np.full(len(row), -1)
    code, first = group_codes(timeline.kind[row], operator, cell)

    def figure_of(group: int) -> SchedulerFigure:
        at = first[group]
        title = operators[operator[at]].title if operator[at] >= 0 else ""
        return SchedulerFigure(kind, timeline.kinds[timeline.kind[row[at]]].name, title, *CELLS[cell[at]])

    amounts.add(spells.inference, code, spells.length, figure_of)


def _add_holders(amounts: _Amounts, runnable: _Spells, scheduler: Scheduler) -> None:
    holders = scheduler.on_core
    held, row = _cut(runnable, holders.cpu, holders.start, holders.end)
    name = np.where(holders.tid[row] == IDLE, len(scheduler.task_names), holders.name[row])
    names = [*scheduler.task_names, ""]
    amounts.add(held.inference, name, held.length, lambda code: SchedulerFigure("held by", names[code]))


def _add_cores(amounts: _Amounts, running: _Spells, scheduler: Scheduler, count: int) -> None:
    clusters = _clusters(scheduler.frequency)
    amounts.add(running.inference, running.key, running.length, lambda cpu: SchedulerFigure("on core", str(cpu)))
    amounts.add(
        running.inference,
        running.key,
        running.length,
        lambda cpu: SchedulerFigure("on cluster", clusters.get(cpu, _FIRST_FOUR if cpu < 4 else _THE_REST)),
    )
    _add_mean(amounts, "kHz", running, scheduler.frequency, scheduler.lost, count)
    limits = scheduler.frequency_limit
    stated = np.unique(limits.cpu)  # for the first core of each cluster
    by_cluster = running._replace(key=lookup(stated, np.searchsorted(stated, running.key, "right") - 1))
    _add_mean(amounts, "kHz limit", by_cluster, limits, scheduler.lost, count)

    throttling = take_rows(scheduler.throttling, stable_order(scheduler.throttling.name))
    until = _until(throttling.name, throttling.time)
    for device in np.unique(throttling.name[throttling.level > 0]).tolist():
        own = (throttling.name == device) & (throttling.level > 0)
        cooled, _ = _cut(running._replace(key=0 * running.key), 0 * until[own], throttling.time[own], until[own])
        amounts.add_plain("throttled by", cooled.inference, cooled.length, scheduler.cooling_devices[device])


def _until(group: Ints, time: Ints) -> Ints:
    """Each setting holds until the next of its group."""
    return np.where(np.roll(firsts(group), -1), MAX_TIME_NS, np.roll(time, -1))


def _add_mean(
    amounts: _Amounts, kind: str, running: _Spells, settings: Frequencies, lost: LostStretches, count: int
) -> None:
    """Over the running time, where all of that has a setting."""
    next_loss = np.append(lost.start, [MAX_TIME_NS])[np.searchsorted(lost.start, settings.time, "right")]
    parts, row = _cut(running, settings.cpu, settings.time, np.minimum(_until(settings.cpu, settings.time), next_loss))
    covered, whole = (sum_by(each.inference, each.length, count) for each in (parts, running))
    known = np.flatnonzero((covered == whole) & (whole > 0))
    mean = np.bincount(parts.inference, parts.length * settings.khz[row].astype(float), count)[known] / whole[known]
    amounts.add_plain(kind, known, mean.round().astype(np.int64))
    amounts.add_plain(f"least {kind}", known, min_by(parts.inference, settings.khz[row], count)[known])


def _clusters(frequency: Frequencies) -> dict[int, str]:
    """Cores that go through the same frequencies share a clock, and are of one kind."""
    members: defaultdict[frozenset[int], list[int]] = defaultdict(list)
    for cpu in np.unique(frequency.cpu).tolist():
        members[frozenset(frequency.khz[frequency.cpu == cpu].tolist())].append(cpu)
    return {cpu: ",".join(map(str, own)) for own in members.values() for cpu in own}


def _add_energy(amounts: _Amounts, timeline: Timeline, start: Ints) -> None:
    """A rail is sampled too seldom to see one inference, so those that start while it is sampled share alike."""
    counters = timeline.counters
    # The rails may go back further than the marks do.
    since = start.min() if len(timeline.gaps.at_start.end) and len(start) else -MAX_TIME_NS
    for code, series in enumerate(counters.series):
        if series.unit == CUMULATIVE_ENERGY and len(rows := np.flatnonzero(counters.of_series == code)) > 1:
            rises = np.diff(counters.value[rows]).clip(0)
            time, used = counters.time[rows], np.append([0], rises.cumsum())
            inside = np.flatnonzero((start >= time[0]) & (start < time[-1]))
            each = round(1000 * (used[-1] - np.interp(since, time, used)) / max(len(inside), 1))
            amounts.add_plain("nJ", inside, np.full(len(inside), each), series.name)
