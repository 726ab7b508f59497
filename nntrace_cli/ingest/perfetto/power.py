"""The battery and the power rails, as counters."""

import numpy as np

from nntrace_cli.columns.arrays import Codes, ints
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.byte_columns import text
from nntrace_cli.ingest.perfetto.clocks import BOOTTIME, Clocks, checked
from nntrace_cli.ingest.perfetto.columns import Messages
from nntrace_cli.ingest.perfetto.sequences import Context
from nntrace_cli.ingest.scheduling import of_machine
from nntrace_cli.model.timeline import CUMULATIVE_ENERGY, Series

_BATTERY = {
    "charge_counter_uah": ("charge", "µAh"),
    "capacity_percent": ("capacity", "%"),
    "current_ua": ("current", "µA"),
    "current_avg_ua": ("average current", "µA"),
    "energy_counter_uwh": ("energy", "µWh"),
    "voltage_uv": ("voltage", "µV"),
}
_Rail = tuple[int, int, int]  # machine, session and index


class PowerReader:
    """Samples wait until every clock and every rail's name is known."""

    def __init__(self, builder: TimelineBuilder, clocks: Clocks) -> None:
        self._builder, self._clocks = builder, clocks
        self._sources = Codes[Series | _Rail]()
        self._rails: dict[_Rail, tuple[str, str]] = {}  # name and subsystem
        self._samples: list[tuple[int, int, int, float]] = []  # time, clock, source and value

    def add(self, packets: Messages, context: Context) -> None:
        notes, machines = self._builder.diagnostics, packets.numbers("machine_id")
        for row, battery in packets.parsed("battery", "BatteryCounters", notes).items():
            for field, (name, unit) in _BATTERY.items():
                if battery.HasField(field):
                    name = of_machine(f"{text(battery.name) or 'battery'} {name}", machines[row])
                    source = self._sources[Series(name, category="battery", unit=unit)]
                    self._samples.append((context.time[row], context.clock[row], source, getattr(battery, field)))
        for row, rails in packets.parsed("power_rails", "PowerRails", notes).items():
            machine = int(machines[row])
            for each in rails.rail_descriptor:
                self._rails[machine, rails.session_uuid, each.index] = text(each.rail_name), text(each.subsys_name)
            times = checked(ints(each.timestamp_ms for each in rails.energy_data), 10**6).tolist()
            for each, time in zip(rails.energy_data, times, strict=True):
                clock = self._clocks.code(BOOTTIME, machine) if time else context.clock[row]
                source = self._sources[machine, rails.session_uuid, each.index]
                self._samples.append((time or context.time[row], clock, source, each.energy))

    def finish(self) -> None:
        if self._samples:
            time, clock, source, value = zip(*self._samples, strict=True)
            series = self._builder.series.of(map(self._series, self._sources))
            times = self._clocks.convert(ints(time), ints(clock))
            self._builder.add_counters(times, series[ints(source)], np.array(value, np.float64))

    def _series(self, source: Series | _Rail) -> Series:
        if isinstance(source, Series):
            return source
        name, subsystem = self._rails.get(source, (f"rail {source[2]}", ""))
        return Series(of_machine(name, source[0]), category="power rail", unit=CUMULATIVE_ENERGY, description=subsystem)
