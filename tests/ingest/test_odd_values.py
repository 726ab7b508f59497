"""Well-formed files with any values in any fields, which corrupting bytes seldom gives."""

import json
import random
from contextlib import suppress

import pytest

from nntrace_cli.ingest.perfetto import schema
from nntrace_cli.ingest.perfetto.framing import framed
from nntrace_cli.support.errors import TraceError

from support.commands import analyse
from support.timelines import read

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")  # numpy's overflows

SMALL = [0, 1, 1, 1, 2, 2, 3, 4, 6, 64]
EXTREME = [-1, 2**31, 2**53, 2**62 - 1, 2**62, 2**63 - 1, -(2**63)]
MARKS = [b"B|1|a", b"B|2|b", b"E", b"C|1|c|1e999", b"S|1|a|1", b"F|1|a|1", b"", b"\xff"]
# Fields that the schema declares as bytes, to parse them later.
LATE = {"trace_packet_defaults", "clock_snapshot", "interned_data", "process_tree", "ftrace_stats", "trace_stats"}
LATE |= {"track_descriptor", "process_descriptor", "thread_descriptor"}
USUAL = {"timestamp", "track_event", "type", "event", "print", "buf", "clocks", "clock_id"}


def message(chance, name):
    built = schema.parse(name, b"")
    for field in built.DESCRIPTOR.fields:
        if chance.random() < (0.85 if field.name in USUAL else 0.2) and "compressed" not in field.name:
            values = [value(chance, field) for _ in range(chance.randrange(4))]
            if field.is_repeated:
                getattr(built, field.name).extend(values)
            elif field.message_type:
                getattr(built, field.name).CopyFrom(value(chance, field))
            else:
                setattr(built, field.name, value(chance, field))
    return built


def value(chance, field):
    if field.message_type:
        return message(chance, field.message_type.name)
    if field.name in LATE:
        return message(chance, field.name.title().replace("_", "")).SerializeToString()
    if field.type == field.TYPE_BYTES:
        return chance.choice(MARKS)
    if field.type == field.TYPE_DOUBLE:
        return chance.choice([0.5, 1e308, float("nan"), float("inf")])
    return chance.choice(EXTREME if chance.random() < 0.03 else b"BEXbeSFC" if field.name == "phase" else SMALL)


def packets(chance):
    return b"".join(framed(message(chance, "TracePacket").SerializeToString()) for _ in range(10))


ANYTHING = [
    None,
    True,
    "",
    "x",
    "²",
    "1e400",
    "-0",
    [],
    [{}],
    {},
    {"local": []},
    {"name": {}},
    1e308,
    10**400,
    -4e15,
    4e15,
]


def events(chance):
    usual = {"ph": "BBEEXXCbeSFM", "ts": SMALL, "dur": SMALL, "name": ["a", "b", "thread_name"], "pid": [1], "tid": [1]}
    usual |= {"id": [1, "1"], "id2": [{}], "cat": ["c"], "scope": [""]}
    usual["args"] = [{key: each} for key in ("name", "correlation", "op_name") for each in ANYTHING]
    return json.dumps(
        [
            {key: chance.choice(ANYTHING if chance.random() < 0.03 else values) for key, values in usual.items()}
            for _ in range(14)
        ]
    ).encode()


@pytest.mark.parametrize("make", [packets, events])
def test_the_outcome_is_a_result_or_our_error(make):
    for seed in range(60):
        data = make(random.Random(seed))
        with suppress(TraceError):
            read(data)
        if seed % 10 == 0:
            analyse(data)
