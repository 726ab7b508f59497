"""Arm NN's external profiling stream: recorded ones, and simulated ones for layouts of which there is no recording."""

import json
import struct
from itertools import count

import pytest

from nntrace_cli.model.timeline import Series
from nntrace_cli.support.errors import TraceError

from support import timelines
from support.armnn import Operator, cells, models, notes, operator_calls, read, recorded, slices
from support.paths import SAMPLES

SAMPLE = (SAMPLES / "armnn_stream.bin").read_bytes()
HASHES = {
    "name": 0x909D3EEBF6BFCD62,
    "type": 0xC5031B33CCAC0E68,
    "backendId": 0x96E857C526D091B7,
    "layer": 0xCCDAD13E4A72DA0D,
    "workload": 0xD9F0B6A9AF97C96E,
    "network": 0xEA0290C68091F947,
    "inference": 0xD0893523889C4742,
    "workload_execution": 0x8D2AC15CCAA455B3,
    "start_of_life": 0xEE499457A86532EF,
    "end_of_life": 0x960C28B8CCCDCD90,
}


class Writer:
    """Writes a stream as a release would."""

    def __init__(self, release, order="<", salt=0):
        self.release, self.order, self.salt = release, order, salt
        self.guids, self.messages = count(), []

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def string(self, text):
        return self.pack("I", len(text) + 1) + text.encode() + bytes(4 - len(text) % 4)

    def packet(self, word, body):
        return self.pack("II", word, len(body)) + body

    def metadata(self):
        return self.packet(0, self.pack("10I", 0x45495434, 1 << 22, 4096, 77, 0, 0, 0, 40, 0, 0) + b"app\0")

    def record(self, fixed, strings):
        """A fixed part, then offsets to its strings."""
        at, offsets = 0 if self.release <= 20.02 else len(fixed) + 4 * len(strings), []
        for text in strings:
            offsets.append(at if text else 0)
            at += len(self.string(text))
        return fixed + self.pack(f"{len(strings)}I", *offsets) + b"".join(map(self.string, strings))

    def counter_directory(self):
        old = self.release <= 20.02
        cycles = self.record(self.pack("3Id", 6 << 16 | 5, 1 << 16 | 2, 0, 0.5), ["cycles", "Busy", "k"])
        idle = self.record(self.pack("3Id", 7 << 16 | 7, 0, 1 << 16, 1.0), ["idle", "Unused", ""])
        name = self.string("Npu")
        pointers = self.pack("3I", 12 + len(name), 12 + len(name), 12 + len(name) + len(cycles))
        fixed = self.pack("4I", 0, 3 << 16, 0, 12) if old else self.pack("3I", 3 << 16, 12, 24)
        device = self.record(self.pack("I", 1 << 16 | 2), ["npu0"])
        counter_set = self.record(self.pack("I", 2 << 16 | 1), ["pmu"])
        starts = [0, len(device), len(device) + len(counter_set)]
        header = [word for table in range(3) for word in (1 << 16, 4 * table + (0 if old else 24))]
        tables = [start + (0 if old else 12 - 4 * table) for table, start in enumerate(starts)]
        records = device + counter_set + fixed + pointers + name + cycles + idle
        return self.packet(0x20000, self.pack("9I", *header, *tables) + records)

    def capture(self, time, *uids_and_values):
        body = self.pack("Q" + "HI" * (len(uids_and_values) // 2), time, *uids_and_values)
        return self.packet(0x04000000 if self.release == 19.11 else 0x0C000000, body)

    def label(self, text):
        guid = HASHES.get(text, 1 << 63 | sum(text.encode()) << 8) ^ self.salt
        if self.release > 20.02 or text not in HASHES:
            self.messages.append(self.pack("IQ", 0, guid) + self.string(text))
        return guid

    def link(self, kind, head, tail, attribute=0):
        guid = next(self.guids)
        last = self.pack("Q", attribute) if self.release > 20.05 else b""
        self.messages.append(self.pack("II3Q", 3, kind, guid, head, tail) + last)
        if attribute and not last:
            self.link(*((3, guid) if kind == 3 else (2, tail)), attribute)

    def entity(self, entity_type, *holders, life=(), **labels):
        guid = next(self.guids)
        self.messages.append(self.pack("IQ", 1, guid))
        for key, text in {"type": entity_type, **labels}.items():
            self.link(3, guid, self.label(text), self.label(key))
        for holder in holders:
            self.link(0, holder, guid)
        for time, name in zip(life, ("start_of_life", "end_of_life"), strict=False):
            event, event_class = next(self.guids), HASHES[name] ^ self.salt
            if self.release > 20.05:
                self.messages.append(self.pack("IQQ", 2, event_class, self.label(name)))
            self.messages.append(self.pack("IQIQ" if self.release > 20.05 else "IQQQ", 4, time, 9, event))
            self.link(1, guid, event, event_class)
        return guid

    def timeline(self, starts=(1000, 2000)):
        network = self.entity("network")
        layers = [self.entity("layer", network, name=name) for name in ("relu", "relu", "relu (2)")]
        workloads = [self.entity("workload", layer, backendId="CpuAcc") for layer in layers]
        for start in starts:
            inference = self.entity("inference", network, life=(start, start + 500))
            for index, workload in enumerate(workloads, 1):
                begin = start + 100 * index
                self.entity("workload_execution", inference, workload, life=(begin, begin + 10 * index))
        more = "p" * (self.release > 20.05)
        body = self.pack("3BI", 4, 8, 4 if more else 8, 5)
        for index, types in enumerate(["ps", "p", "p" + more, "Ippp" + more, "@tp"]):
            body += self.pack("I", index) + b"".join(map(self.string, ["declareLabel", "ui", types, "names"]))
        return self.packet(0x04000000, body[:-4]) + b"".join(self.packet(0x04010000, each) for each in self.messages)


def test_recorded_streams_hold_what_they_should(shared):
    paths = sorted((shared / "traces/recorded/armnn").glob("*.bin"))
    assert paths
    for path in paths:
        trace, expected = read(path.read_bytes()), json.loads(path.with_suffix(".expected.json").read_text())
        spans = [("inference", each) for each in expected["inferences"]]
        spans += [(each["layer"], each) for inference in expected["inferences"] for each in inference["workloads"]]
        assert sorted(slices(trace)) == sorted(
            (name, each["start_ns"], each["start_ns"] + each["duration_ns"]) for name, each in spans
        )
        keys = "backend", "count", "min_ns", "max_ns", "total_ns"
        by_layer = trace.stats().operators[list(keys)].itertuples(index=False, name=None) if spans else []
        assert sorted(by_layer) == sorted(tuple(map(each.get, keys)) for each in expected["per_layer"])
        number = {network["guid"]: index for index, network in enumerate(expected["networks"], 1)}
        assert models(trace) == [f"network {number[each['network_guid']]}" for each in expected["inferences"]]
        counters = timelines.read(path.read_bytes()).counters
        assert [(each.name, each.unit, each.description, each.increments) for each in counters.series] == [
            (each["name"], each["units"], each["description"], True)
            for each in expected["counter_directory"]["counters"]
        ]
        sums = {
            counters.series[code].name: counters.value[counters.of_series == code].sum() for code in counters.of_series
        }
        assert (sums, notes(trace)) == (expected["counter_sums"], {})


def test_inputs_outputs_and_copies_are_io_but_constants_are_not(shared):
    trace = read(recorded(shared, "v23.08_mixed_details.bin"))
    assert {operator.name: operator.op_type for operator in operator_calls(trace) if operator.op_type} == {
        "input": "Input",
        "[ fused-relu-into-depthwise (0) -> pool1 (0) ]": "Copy",
        "[ pool1 (0) -> fused-relu-into-conv2 (0) ]": "Copy",
        "output": "Output",
    }
    assert (cells(trace)["input"], cells(trace)["weights"]) == (("cpu", "io"), ("cpu", "computation"))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("release", [19.11, 20.02, 20.05, 20.08])
def test_every_layout_in_both_byte_orders(release, order):
    writer = Writer(release, order)
    captures = writer.capture(0x0804, 5, 10, 6, 30) + writer.capture(3000, 5, 14)
    data = writer.metadata() + writer.counter_directory() + writer.timeline() + captures
    trace, timeline = read(data), timelines.read(data)
    assert operator_calls(trace) == {
        Operator("relu", "", "CpuAcc"): [10, 10],
        Operator("relu (3)", "", "CpuAcc"): [20, 20],
        Operator("relu (2)", "", "CpuAcc"): [30, 30],
    }
    assert (models(trace), notes(trace), timeline.process_names) == (["network 1"] * 2, {}, {"77": "app"})
    counters = timeline.counters
    assert counters.series == [
        *(
            Series(f"cycles (core {n})", "77", "Npu", "k", "Busy; device npu0; set pmu", release > 20.02)
            for n in (0, 1)
        ),
        Series("idle", "77", "Npu", "", "Unused"),
    ]
    assert (counters.of_series.tolist(), counters.value.tolist()) == ([0, 1, 0], [5, 15, 7])


def test_event_classes_with_other_hashes_are_known_by_their_order():
    writer = Writer(20.05, salt=0xFF00)
    assert models(read(writer.metadata() + writer.timeline())) == ["network 1"] * 2


def test_undeclared_labels_with_other_hashes_are_refused():
    writer = Writer(20.02, salt=0xFF00)
    with pytest.raises(TraceError, match="does not declare"):
        read(writer.metadata() + writer.timeline())


def test_a_stream_with_no_inferences_is_refused():
    writer = Writer(20.08)
    with pytest.raises(TraceError, match="no inferences"):
        read(writer.metadata() + writer.counter_directory() + writer.timeline(starts=()))


def test_an_unreadable_message_costs_only_its_inference():
    writer = Writer(20.08)
    data = writer.metadata() + writer.timeline()
    at = data.index(writer.pack("IQ", 4, 1200))
    trace = read(data[:at] + b"\x63" + data[at + 1 :])
    assert slices(trace)[0] == ("inference", 2000, 2500)
    assert notes(trace) == {"bad_event": 1, "lost_inference": 1}


def test_unknown_packets_and_other_processes_are_skipped():
    writer = Writer(20.08)
    trace = read(SAMPLE + writer.packet(0x0C080000, bytes(21)) + writer.metadata() + writer.timeline())
    assert slices(trace) == slices(read(SAMPLE))
    assert notes(trace) == {"unknown_packet": 1, "second_trace": 1}
