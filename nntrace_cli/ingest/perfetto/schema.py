"""The fields of Perfetto's protos that nntrace reads. A test holds them to the official definitions.

Text is declared as bytes, since traces hold invalid UTF-8, and every integer as int64.
"""

from collections.abc import Collection
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# "name=number" is an integer; ":type" gives another type; "*" repeats.
# Packets that are many are decoded as columns. Those inside them that are rare stay bytes, for `parse`.
_MESSAGES = {
    "Trace": "packet=1:TracePacket*",
    "TracePacket": """timestamp=8 timestamp_clock_id=58 trusted_packet_sequence_id=10 sequence_flags=13 machine_id=98
        incremental_state_cleared=41 previous_packet_dropped=42 ftrace_events=1:FtraceEventBundle
        track_event=11:TrackEvent clock_snapshot=6:bytes interned_data=12:bytes trace_packet_defaults=59:bytes
        process_tree=2:bytes track_descriptor=60:bytes process_descriptor=43:bytes thread_descriptor=44:bytes
        compressed_packets=50:bytes zstd_compressed_packets=133:bytes ftrace_stats=34:bytes trace_stats=35:bytes
        chrome_events=5:bytes trace_config=33:bytes service_event=69:bytes first_packet_on_sequence=87
        battery=38:bytes power_rails=40:bytes""",
    "FtraceEventBundle": """cpu=1 event=2:FtraceEvent* lost_events=3 compact_sched=4:CompactSched ftrace_clock=5
        ftrace_timestamp=6 boot_timestamp=7 last_read_event_timestamp=9 previous_bundle_end_timestamp=10
        error=8:FtraceError*""",
    "FtraceError": "timestamp=1 status=2",
    "FtraceEvent": """timestamp=1 pid=2 print=3:PrintFtraceEvent sched_switch=4:SchedSwitchFtraceEvent
        cpu_frequency=11:CpuFrequencyFtraceEvent task_newtask=235:TaskNewtaskFtraceEvent
        task_rename=236:TaskRenameFtraceEvent cpu_frequency_limits=12:CpuFrequencyLimitsFtraceEvent
        sched_wakeup=17:SchedWakingFtraceEvent sched_waking=20:SchedWakingFtraceEvent
        sched_wakeup_new=114:SchedWakingFtraceEvent thermal_temperature=341:ThermalTemperatureFtraceEvent
        cdev_update=342:CdevUpdateFtraceEvent""",
    "PrintFtraceEvent": "buf=2:bytes",
    "SchedSwitchFtraceEvent": "prev_pid=2 prev_state=4 next_comm=5:bytes next_pid=6",
    "SchedWakingFtraceEvent": "pid=2 target_cpu=5",
    "CpuFrequencyLimitsFtraceEvent": "min_freq=1 max_freq=2 cpu_id=3",
    "ThermalTemperatureFtraceEvent": "temp=2 thermal_zone=4:bytes",
    "CdevUpdateFtraceEvent": "target=1 type=2:bytes",
    "CpuFrequencyFtraceEvent": "state=1 cpu_id=2",
    "TaskNewtaskFtraceEvent": "pid=1 comm=2:bytes",
    "TaskRenameFtraceEvent": "pid=1 newcomm=3:bytes",
    "CompactSched": """switch_timestamp=1* switch_prev_state=2* switch_next_pid=3* intern_table=5:bytes*
        switch_next_comm_index=6* waking_timestamp=7* waking_pid=8* waking_target_cpu=9*""",
    "BatteryCounters": """charge_counter_uah=1 capacity_percent=2:float current_ua=3 current_avg_ua=4 name=5:bytes
        energy_counter_uwh=6 voltage_uv=7""",
    "PowerRails": "rail_descriptor=1:RailDescriptor* energy_data=2:EnergyData* session_uuid=3",
    "RailDescriptor": "index=1 rail_name=2:bytes subsys_name=3:bytes",
    "EnergyData": "index=1 timestamp_ms=2 energy=3",
    "TrackEvent": """timestamp_delta_us=1 category_iids=3* debug_annotations=4:DebugAnnotation*
        legacy_event=6:LegacyEvent type=9 name_iid=10 track_uuid=11 extra_counter_values=12* timestamp_absolute_us=16
        categories=22:bytes* name=23:bytes counter_value=30 extra_counter_track_uuids=31*
        double_counter_value=44:double extra_double_counter_track_uuids=45* extra_double_counter_values=46:double*""",
    "DebugAnnotation": """name_iid=1 uint_value=3 int_value=4 double_value=5:double string_value=6:bytes name=10:bytes
        string_value_iid=17""",
    "LegacyEvent": """name_iid=1 phase=2 duration_us=3 unscoped_id=6 id_scope=7:bytes local_id=10 global_id=11
        pid_override=18 tid_override=19""",
    "ClockSnapshot": "clocks=1:Clock* primary_trace_clock=2",
    "Clock": "clock_id=1 timestamp=2 is_incremental=3 unit_multiplier_ns=4",
    "InternedData": """event_categories=1:EventName* event_names=2:EventName* debug_annotation_names=3:EventName*
        debug_annotation_string_values=29:EventName*""",
    "EventName": "iid=1 name=2:bytes",
    "TracePacketDefaults": "track_event_defaults=11:TrackEventDefaults timestamp_clock_id=58",
    "TrackEventDefaults": "track_uuid=11 extra_counter_track_uuids=31* extra_double_counter_track_uuids=45*",
    "TrackDescriptor": """uuid=1 name=2:bytes process=3:ProcessDescriptor thread=4:ThreadDescriptor parent_uuid=5
        counter=8:CounterDescriptor disallow_merging_with_system_tracks=9 static_name=10:bytes atrace_name=13:bytes""",
    "ProcessDescriptor": "pid=1 cmdline=2:bytes* process_name=6:bytes",
    "ThreadDescriptor": "pid=1 tid=2 thread_name=5:bytes reference_timestamp_us=6",
    "CounterDescriptor": "type=1 categories=2:bytes* unit=3 unit_multiplier=4 is_incremental=5 unit_name=6:bytes",
    "ProcessTree": "processes=1:Process* threads=2:Thread*",
    "Process": "pid=1 cmdline=3:bytes*",
    "Thread": "tid=1 name=2:bytes tgid=3",
    "FtraceStats": "phase=1 cpu_stats=2:FtraceCpuStats* atrace_errors=5:bytes ftrace_parse_errors=9*",
    "FtraceCpuStats": "cpu=1 overrun=3 commit_overrun=4 dropped_events=8",
    "TraceStats": "buffer_stats=1:BufferStats* flushes_failed=14 final_flush_outcome=15 writer_stats=18:WriterStats*",
    "BufferStats": """chunks_overwritten=3 patches_failed=6 abi_violations=9 chunks_discarded=18
        trace_writer_packet_loss=19""",
    "WriterStats": "sequence_id=1 buffer=4",
    "TraceConfig": "data_sources=2:ConfiguredSource* write_into_file=8 file_write_period_ms=9",
    "ConfiguredSource": "config=1:DataSourceConfig",
    "DataSourceConfig": "name=1:bytes target_buffer=2 target_buffer_name=11:bytes",
    "TracingServiceEvent": "last_flush_slow_data_sources=8:DataSources",
    "DataSources": "data_source=1:DataSource*",
    "DataSource": "data_source_name=2:bytes",
    "ChromeEventBundle": "legacy_ftrace_output=4:bytes* legacy_json_trace=5:ChromeLegacyJsonTrace*",
    "ChromeLegacyJsonTrace": "data=2:bytes",
    "Empty": "",
}
_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {"": _Field.TYPE_INT64, "bytes": _Field.TYPE_BYTES, "double": _Field.TYPE_DOUBLE, "float": _Field.TYPE_FLOAT}


def describe(*, only: Collection[str] | None = None, merging: bool = False) -> Any:
    """The schema's file descriptor.

    With `only`, it has just the fields of those full names. With `merging`, no field repeats, so that a parse folds
    a whole block into one packet.
    """
    file = descriptor_pb2.FileDescriptorProto(name="nntrace.proto", syntax="proto2")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for declaration in fields.split():
            name, _, rest = declaration.rstrip("*").partition("=")
            number, _, type_name = rest.partition(":")
            if only is None or f"{message_name}.{name}" in only:
                # Repeated numbers may be packed, which only a repeated field accepts.
                repeats = declaration.endswith("*") and not (merging and type_name not in ("", "double"))
                field = message.field.add(name=name, number=int(number))
                field.label = _Field.LABEL_REPEATED if repeats else _Field.LABEL_OPTIONAL
                field.type = _SCALARS.get(type_name, _Field.TYPE_MESSAGE)
                if type_name not in _SCALARS:
                    field.type_name = f".{type_name}"
    return file


def pool_of(file: Any) -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


@cache
def _message_classes(merging: bool) -> Any:
    return message_factory.GetMessages([describe(merging=merging)])


def parse(name: str, data: bytes | memoryview, *, merging: bool = False) -> Any:
    """One message. Raises protobuf's DecodeError."""
    return _message_classes(merging)[name].FromString(data)
