"""From an ETDump's events to slices. Its times are ticks, which stay as they are here."""

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, firsts, last_true, lookup, mask_of, max_by, take_rows
from nntrace_cli.columns.sorting import group_codes, occurrence
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.etdump import kinds
from nntrace_cli.ingest.etdump.clock import on_one_clock
from nntrace_cli.ingest.etdump.events import DumpEvents, EventNames, read_events
from nntrace_cli.ingest.etdump.flatbuffer import require
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.model.diagnostics import TraceNote
from nntrace_cli.model.timeline import Kind, Track


def read(stream: Stream, builder: TimelineBuilder) -> None:
    names, notes = EventNames(), builder.diagnostics
    events, block_name = read_events(stream, names, builder)
    # An inference that fails leaves its block, but no event of its own.
    failed = (block_name == names["Execute"]) & ~mask_of(
        events.block[events.name == names[kinds.EXECUTE]], len(block_name)
    )
    notes.add(TraceNote.LOST_INFERENCE, np.count_nonzero(failed))
    events = take_rows(events, ~failed[events.block])

    own, inner = take_rows(events, ~events.is_delegates), take_rows(events, events.is_delegates)
    is_call, is_execute = names.where(kinds.CALLS.__contains__, own.name), own.name == names[kinds.EXECUTE]
    is_step = is_call | is_execute | names.where(kinds.SET_UP.__contains__, own.name)
    placed = on_one_clock(own, is_step, is_call, _next_in_stretch(is_execute, own.block), notes)

    is_partition = (events.name == names[kinds.DELEGATE_CALL]) & ~events.is_delegates
    partition = _next_in_stretch(is_partition, events.block, events.chain, events.instruction)[events.is_delegates]
    partition = lookup(np.cumsum(~events.is_delegates) - 1, partition)  # as a row of `own`
    is_foreign = ~names.where(kinds.XNNPACK_KERNEL.fullmatch, inner.name) | (partition < 0)
    is_kernel = ~np.isin(partition, partition[is_foreign])
    notes.add(ReadNote.DELEGATE_EVENTS_LEFT_OUT, np.count_nonzero(~is_kernel))

    callee = _kernel_names(own, names)
    callee[partition[is_kernel]] = names[kinds.XNNPACK]
    _add(builder, placed, names, kinds.CATEGORY, is_call, callee)
    kernels = _in_their_partitions(take_rows(inner, is_kernel), partition[is_kernel], own, placed)
    notes.add(ReadNote.KERNELS_OUTSIDE_PARTITION, np.count_nonzero(is_kernel) - len(kernels.at))
    no_callee = np.full(len(kernels.at), names[""])
    _add(builder, kernels, names, kinds.XNNPACK_CATEGORY, kernels.is_delegates, no_callee)
    builder.counts_ticks = True
    notes.add(ReadNote.NANOSECONDS_ASSUMED, not len(kernels.at))  # XNNPACK runs on no microcontroller


def _next_in_stretch(wanted: Bools, *keys: Ints) -> Ints:
    """For each row, the first wanted one from there on, as long as the keys stay the same; else -1."""
    following = len(wanted) - 1 - last_true(wanted[::-1])[::-1]
    stretch = np.cumsum(firsts(*keys))
    return np.where(np.append(stretch, [-1])[following] == stretch, following, -1)


def _kernel_names(own: DumpEvents, names: EventNames) -> Ints:
    """For each OPERATOR_CALL, the event of its kernel. Some kernels write none."""
    is_kernel = names.where(lambda name: name.startswith(kinds.KERNEL_PREFIX), own.name) & (own.chain >= 0)
    call = _next_in_stretch(own.name == names[kinds.OPERATOR_CALL], own.block, own.chain, own.instruction)[is_kernel]
    require(call >= 0, own.at[is_kernel], f"a kernel has no {kinds.OPERATOR_CALL}")
    callee = np.full(len(own.at), names[""])
    callee[call] = own.name[is_kernel]
    return callee


def _in_their_partitions(kernels: DumpEvents, partition: Ints, as_read: DumpEvents, placed: DumpEvents) -> DumpEvents:
    """All or none, so that every inference of a method has the same operators."""
    start, end = (times - as_read.start[partition] for times in (kernels.start, kernels.end))
    length = (placed.end - placed.start)[partition]
    earliest = np.where(firsts(partition), 0, np.roll(end, 1))
    if np.any((start < earliest) | (end < start) | (end > length)):
        return take_rows(kernels, slice(0))
    # XNNPACK lays them end to end, and many take no time. Moving them by a tick keeps such a kernel from nesting in
    # the next, or after its partition.
    gap = occurrence(partition)
    has_room = max_by(partition, end + gap, len(placed.at))[partition] < length
    origin = placed.start[partition] + gap * has_room - ((start == length) & (length > 0))
    return kernels._replace(start=origin + start, end=origin + end)


def _add(
    builder: TimelineBuilder, events: DumpEvents, names: EventNames, category: str, has_place: Bools, callee: Ints
) -> None:
    code, first = group_codes(events.name, callee, events.chain * has_place, events.instruction * has_place)
    texts = list(names)

    def kind_of(row: int) -> Kind:
        name, place = texts[events.name[row]], f"{events.chain[row]}:{events.instruction[row]}"
        if events.is_delegates[row]:  # its number restarts in each partition, and would pass for the operator's
            name, _, number = name.rpartition(" #")
            place += f":{number}"
        args = {
            kinds.INSTRUCTION_ARG: place if has_place[row] else "",
            kinds.CALLEE_ARG: texts[callee[row]].removeprefix(kinds.KERNEL_PREFIX),
        }
        return Kind(name, category, tuple(each for each in args.items() if each[1]))

    kind, track = builder.kinds.of(map(kind_of, first.tolist()))[code], builder.tracks[Track("", "")]
    # Backwards, since of two equal slices the first is the parent.
    builder.add_slices(events.start[::-1], events.end[::-1], np.full(len(kind), track), kind[::-1])
