"""The stream's counter directory and counter captures."""

from collections.abc import Iterator

import numpy as np

from nntrace_cli.columns.arrays import ints, spread
from nntrace_cli.ingest.armnn.binary import Body, ByteOrder, DamagedPacketError
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.model.timeline import Series
from nntrace_cli.support.limits import MAX_TIME_NS

_HEADER_BYTES = 24
_COUNTER_BYTES = 32
_UID_COUNT = 1 << 16
_DELTA_CLASS = 0
_TIME_BYTES = 8
_SAMPLE_BYTES = 6

type Scaled = tuple[Series, float]  # a counter, and the multiplier of its samples


class CounterDirectory:
    """Up to release 20.02 offsets count from the end of a fixed part; later, from its start."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self.is_old = body.fields("I", 4) == (0,)
        self.counts = [body.halves(8 * table)[0] for table in range(3)]
        self.devices, self.sets = (dict(map(self._named, self._records(table))) for table in (0, 1))

    def counters(self, pid: str) -> dict[int, Scaled]:
        counters: dict[int, Scaled] = {}  # by uid
        for index, (record, category, defaults) in enumerate(self._counter_records()):
            last_uid, uid = self.body.halves(record)
            if index >= _UID_COUNT:
                raise DamagedPacketError
            if uid in counters:  # a counter with a value for each core is listed once for each
                continue
            series, multiplier = self._counter(record, defaults)
            for core in range(max(last_uid - uid, 0) + 1):
                if uid + core in counters:
                    raise DamagedPacketError
                name = f"{series.name} (core {core})" if last_uid > uid else series.name
                counters[uid + core] = series._replace(name=name, pid=pid, category=category), multiplier
        return counters

    def _origin(self, start: int, fixed_bytes: int) -> int:
        return start + fixed_bytes if self.is_old else start

    def _records(self, table: int) -> list[int]:
        (offset,) = self.body.fields("I", 8 * table + 4)
        at = self._origin(offset, _HEADER_BYTES)
        origin = _HEADER_BYTES + 4 * sum(self.counts) if self.is_old else at
        return [origin + pointer for pointer in self.body.fields(f"{self.counts[table]}I", at)]

    def _named(self, record: int) -> tuple[int, str]:
        (name,) = self.body.fields("I", record + 4)
        return self.body.halves(record)[0], self.body.counted_string(self._origin(record, 8) + name)

    def _counter_records(self) -> Iterator[tuple[int, str, tuple[int, int]]]:
        """Each counter's place, its category, and the device and set of that category."""
        for record in self._records(2):
            defaults = self.body.halves(record) if self.is_old else (0, 0)
            origin = self._origin(record, 16)
            count, table, name = self.body.fields("3I", record + 4 if self.is_old else record)
            category = self.body.counted_string(origin + name)
            for pointer in self.body.fields(f"{count >> 16}I", origin + table):
                yield origin + table + pointer, category, defaults

    def _counter(self, record: int, defaults: tuple[int, int]) -> Scaled:
        device, counter_set = (own or other for own, other in zip(self.body.halves(record + 4), defaults, strict=True))
        multiplier, name, description, unit = self.body.fields("d3I", record + 12)
        origin = self._origin(record, _COUNTER_BYTES)
        parts = [self.body.counted_string(origin + description)]
        parts += [f"device {self.devices[device]}"] if device and device in self.devices else []
        parts += [f"set {self.sets[counter_set]}"] if counter_set and counter_set in self.sets else []
        series = Series(
            self.body.counted_string(origin + name),
            unit=self.body.counted_string(origin + unit) if unit else "",
            description="; ".join(filter(None, parts)),
            increments=not self.is_old and self.body.halves(record + 8)[0] == _DELTA_CLASS,
        )
        return series, multiplier


def add_counters(builder: TimelineBuilder, counters: dict[int, Scaled], captures: list[bytes], order: ByteOrder) -> int:
    """Declare every counter, and add the samples of the captures. Returns how many there were."""
    series_of, multiplier_of = np.full(_UID_COUNT, -1), np.ones(_UID_COUNT)
    for uid, (series, multiplier) in counters.items():
        series_of[uid], multiplier_of[uid] = builder.series[series], multiplier

    body, length = Body(b"".join(captures), order), ints(map(len, captures))
    count, left_over = np.divmod(length - _TIME_BYTES, _SAMPLE_BYTES)
    whole = (count >= 0) & (left_over == 0)
    begin, count = (np.cumsum(length) - length)[whole], count[whole]
    capture, entry = spread(np.zeros_like(count), count)
    at = begin[capture] + _TIME_BYTES + entry * _SAMPLE_BYTES
    time, uid_of = body.gather(8, begin)[capture], body.gather(2, at)
    usable = (series_of[uid_of] >= 0) & (time >= 0) & (time <= MAX_TIME_NS)
    builder.diagnostics.add(ReadNote.BAD_EVENT, np.count_nonzero(~whole) + np.count_nonzero(~usable))
    with np.errstate(all="ignore"):  # the builder counts the results of a damaged multiplier
        value = body.gather(4, at + 2) * multiplier_of[uid_of]
    builder.add_counters(time[usable], series_of[uid_of[usable]], value[usable])
    return int(np.count_nonzero(usable))
