"""What reading a file can drop, repair or guess."""

from nntrace_cli.model.diagnostics import NO_ACTION, WHOLE_RECORDING, Note


class ReadNote(Note):
    FILE_CUT = (
        "error",
        "The file is cut short; all before the cut was read.",
        "Let the recorder finish, and copy the whole file.",
    )
    LAST_LINE_IN_DOUBT = (
        "warning",
        "The last line has no line end, so it and the file may be cut short.",
        "If the file is whole, end it with a newline.",
    )
    TRAILING_DATA = ("warning", "Data after the end of the trace was ignored.", "Keep one trace in each file.")
    SECOND_TRACE = ("error", "The file holds another trace after the first.", "Keep one trace in each file.")
    JSON_REPAIRED = ("warning", "Invalid JSON was repaired.", "No action is needed; check odd names in the output.")
    BAD_EVENT = ("error", "Damaged events were dropped.", "Copy the file again in binary mode, or record again.")
    BAD_TIME = ("error", "Events with an unusable time were dropped.", "Fix the producer's clock, or record again.")
    BAD_COUNTER_VALUE = (
        "warning",
        "Counter samples that are not numbers were dropped.",
        "Write finite numbers.",
        "counters",
    )
    BAD_SCHEDULER_EVENT = (
        "warning",
        "Damaged scheduler events were dropped, so threads' states are unknown around them.",
        "Copy the file again in binary mode, or record again.",
    )
    UNPARSED_LINE = (
        "warning",
        "Lines that are not trace events, or are malformed marks, were skipped.",
        "Keep newlines out of marks, and give async marks a numeric cookie.",
    )
    UNKNOWN_PACKET = (
        "warning",
        "Events, packets or messages of an unknown type were skipped.",
        "They may come from a newer producer.",
    )
    EVENTS_OVERWRITTEN = (
        "warning",
        "The ring buffer overwrote the oldest events. Inferences count from where the trace is whole.",
        "To keep the start, enlarge the trace buffer (atrace -b, or size_kb in Perfetto's buffers).",
        "counters",
        "set-up",
    )
    EVENTS_LOST = (
        "error",
        "The kernel lost events.",
        "Enlarge the kernel's buffer (atrace -b, or buffer_size_kb in Perfetto's ftrace_config), or record less.",
    )
    UNPARSED_PAGE = (
        "error",
        "The recorder could not read or parse pages of the kernel's buffer, and lost their events.",
        "Record again with fewer kinds of kernel event. The fault is in the kernel or in Perfetto.",
    )
    END_NOT_FLUSHED = (
        "error",
        "The last flush failed, so the end of the trace may lack slices.",
        "Keep the application running until tracing stops, or raise flush_timeout_ms.",
    )
    FLUSH_FAILED = (
        "warning",
        "Flushes failed. They delayed data, or lost that of a source without slices.",
        "Raise flush_timeout_ms.",
    )
    COUNTERS_LOST = (
        "warning",
        "A source of counters or scheduler events lost data. It carries no slices.",
        "Enlarge its buffer, or record less.",
        "counters",
    )
    UNRELATED_LOSS = ("info", "A buffer or a data source that nntrace does not read lost data.", NO_ACTION)
    PACKETS_LOST = (
        "error",
        "The tracing service lost packets.",
        "Enlarge the trace buffer (size_kb) and the producer's shared memory.",
    )
    NO_INCREMENTAL_STATE = (
        "error",
        "Packets were skipped, as the names and defaults that they need were lost.",
        "Enlarge the trace buffer, or set incremental_state_config.clear_period_ms.",
    )
    UNKNOWN_NAME = (
        "error",
        "Events refer to an interned name that the trace does not hold.",
        "Set incremental_state_config.clear_period_ms.",
    )
    UNCONVERTED_CLOCK = (
        "warning",
        "Times on a clock with no route to the trace's own were kept as they are.",
        "Durations hold. To compare tracks, record a clock snapshot.",
    )
    ATRACE_ERROR = (
        "warning",
        "atrace reported an error, so marks may be missing.",
        "Check the categories and app names in the config.",
    )
    UNMATCHED_END = ("warning", "Ends with no begin were dropped.", WHOLE_RECORDING)
    UNFINISHED_SLICE = ("warning", "Slices that never end are left out of the statistics.", WHOLE_RECORDING)
    END_SUPPLIED = (
        "info",
        "This TFLite release never ends its 'invoke' sections, so each was ended with its last node or subgraph.",
        NO_ACTION,
    )
    MISMATCHED_END = (
        "warning",
        "Ends that name no open slice closed the innermost one.",
        "Give an end the name of its begin, or none.",
    )
    REPEATED_ASYNC_BEGIN = (
        "warning",
        "Async begins that repeat an open one were dropped.",
        "Give each its own cookie.",
    )
    RECONSTRUCTED_POSITIONS = (
        "info",
        "Events with a duration but no start time were laid end to end.",
        "Durations are as recorded; no action is needed.",
    )
    NANOSECONDS_ASSUMED = (
        "info",
        "The file gives no unit of time. Its ticks are taken as nanoseconds, as on Linux, Android and macOS.",
        "For a microcontroller, give its clock with --tick-rate.",
    )
    CLOCK_RESTARTED = (
        "warning",
        "The clock ran backwards, and is taken for a 32-bit counter that wrapped or was reset.",
        "Durations under 2^32 ticks hold; the time between inferences does not.",
    )
    DELEGATE_EVENTS_LEFT_OUT = (
        "info",
        "A delegate's own events were left out, as they may be cycles, counts or estimates.",
        "Each partition's whole time is kept. To split it, use the delegate's own profiler.",
    )
    KERNELS_OUTSIDE_PARTITION = (
        "warning",
        "The kernels inside partitions were left out, as the times of some do not fit their partition.",
        "Each partition's whole time is kept. Check the platform's tick ratio, or record again.",
    )
    UNPLACED_MEASUREMENT = (
        "warning",
        "Measurements that cannot be tied to one inference were dropped.",
        "Profile a network whose kernels are the same in every inference.",
    )
