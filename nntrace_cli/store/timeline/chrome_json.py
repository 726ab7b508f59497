"""The timeline as Chrome JSON. Every lane is a thread."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.json import encode

from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.columns.arrays import Column, Ints, take_rows
from nntrace_cli.ingest.manifest import CORRELATION, MARKER
from nntrace_cli.store.timeline.byte_rows import column_of, joined, only, write_rows
from nntrace_cli.store.timeline.layout import ExportedMarks, ExportLayout, lay_out

_LATEST_EXACT_NS = 1 << 51  # viewers read times as doubles
_PHASES = column_of(b',\n{"ph":"%c",' % phase for phase in b"EBX")


def write(attributed: Attribution, file: BinaryIO) -> None:
    layout = lay_out(attributed, _LATEST_EXACT_NS)
    file.write(b'{"displayTimeUnit":"ns","traceEvents":[\n' + b",\n".join(_metadata(layout)))
    places = column_of(b'"pid":%d,"tid":%d,"ts":' % (lane.pid, lane.tid) for lane in layout.lanes.listed)
    # Each is left open inside its arguments, for the numbers that differ from slice to slice.
    styles = column_of(
        b',"name":%b,"cat":%b,"args":%b' % (encode(each.name), encode(each.category), encode(each.args)[:-1])
        for each in layout.styles
    )
    has_args = np.array([bool(each.args) for each in layout.styles], np.bool_)
    for marks in layout.marks():
        write_rows(file, _events(marks, places, styles, has_args))

    counters = layout.manifest.counters
    heads = column_of(b',\n{"ph":"C","pid":%d,"name":%b,"ts":' % (each.pid, encode(each.label)) for each in counters)
    keys = column_of(b',"args":{%b:' % encode(each.series.unit or "value") for each in counters)
    for series, time, value in layout.samples():
        write_rows(file, joined(heads.take(series), _microseconds(time), keys.take(series), _digits(value), b"}}"))
    file.write(b"\n]}\n")


def _metadata(layout: ExportLayout) -> Iterator[bytes]:
    lanes = layout.lanes
    named = [(MARKER, 0, 0, piece) for piece in layout.manifest.pieces()]
    named += [("process_name", pid, 0, name) for pid, name in lanes.process_names.items()]
    named += [("thread_name", lane.pid, lane.tid, name) for lane, name in zip(lanes.listed, lanes.names, strict=True)]
    for what, pid, tid, name in named:
        if name:
            yield encode({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}})


def _events(marks: ExportedMarks, places: pa.Array, styles: pa.Array, has_args: Column) -> pa.Array:
    marks = take_rows(marks, marks.is_begin | (marks.duration < 0))
    is_begin, is_whole = marks.is_begin, marks.duration >= 0
    style = marks.style[is_begin]
    details, follows = [styles.take(style)], has_args[style]
    for key, values in (("inference", marks.inference[is_begin]), (CORRELATION, marks.correlation[is_begin])):
        known = values >= 0
        keys = column_of([encode(key) + b":", b"," + encode(key) + b":"]).take(follows[known].astype(np.int8))
        details.append(only(known, joined(keys, _digits(values[known]))))
        follows |= known
    return joined(
        _PHASES.take(is_begin.astype(np.int8) + is_whole),
        places.take(marks.lane),
        _microseconds(marks.time),
        only(is_whole, joined(b',"dur":', _microseconds(marks.duration[is_whole]))),
        only(is_begin, joined(*details, b"}")),
        b"}",
    )


def _digits(values: Column) -> pa.Array:
    return pa.array(values).cast(pa.large_string()).view(pa.large_binary())


def _microseconds(ns: Ints) -> pa.Array:
    whole, rest = np.divmod(ns, 1000)
    return joined(_digits(whole), pc.binary_replace_slice(_digits(rest + 1000), 0, 1, "."))
