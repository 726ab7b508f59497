"""Everything that can be dropped, repaired or guessed, each declared once with its severity and remedy."""

from collections import Counter
from enum import Enum
from typing import Literal, NamedTuple, SupportsInt, TypeAlias

# An error is lost data that can bias the figures: `check` refuses to judge a trace that has one.
Severity: TypeAlias = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")

_LARGER_BUFFER = "Record with a larger buffer (atrace -b, or Perfetto's buffer_size_kb), or with fewer categories."
_WHOLE_RECORDING = "Start recording before the work, and stop after it."


class Note(Enum):
    """A kind of diagnostic: its severity, what happened, and what to do. Its code is its name in lower case."""

    # Reading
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
    JSON_REPAIRED = ("warning", "Invalid JSON was repaired.", "No action is needed; check odd names in the output.")
    BAD_EVENT = ("error", "Damaged events were dropped.", "Copy the file again in binary mode, or record again.")
    BAD_TIME = ("error", "Events with an unusable time were dropped.", "Fix the producer's clock, or record again.")
    BAD_COUNTER_VALUE = ("warning", "Counter samples that are not numbers were dropped.", "Write finite numbers.")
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
    EVENTS_OVERWRITTEN = ("error", "The ring buffer overwrote the oldest events.", _LARGER_BUFFER)
    EVENTS_LOST = ("error", "The kernel lost events.", _LARGER_BUFFER)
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
        "warning",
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
    EVENT_CAP = ("error", "The profiler reached its event limit and dropped the rest.", "Profile fewer inferences.")
    UNMATCHED_END = ("warning", "Ends with no begin were dropped.", _WHOLE_RECORDING)
    UNFINISHED_SLICE = ("warning", "Slices that never end are left out of the statistics.", _WHOLE_RECORDING)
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
    OVERLAPPING_SLICES = (
        "info",
        "Slices overlap on one track without nesting; each keeps its own times.",
        "No action is needed.",
    )
    RECONSTRUCTED_POSITIONS = (
        "info",
        "Events with a duration but no start time were laid end to end.",
        "Durations are as recorded; no action is needed.",
    )
    UNPLACED_MEASUREMENT = (
        "warning",
        "Measurements that cannot be tied to one inference were dropped.",
        "Profile a network whose kernels are the same in every inference.",
    )
    NO_KERNEL_TIMES = (
        "warning",
        "GPU workloads have no kernel times, so their figures are only the time to queue them.",
        "Use the JSON output, with GPU profiling switched on.",
    )

    # Attributing
    AMBIGUOUS_LINK = (
        "info",
        "Work on another thread had several possible callers; timing decided.",
        "For exact figures, run one caller at a time.",
    )
    UNLINKED_WORK = (
        "info",
        "Work with no caller in the trace belongs to no inference, so cells and operators leave it out.",
        _WHOLE_RECORDING,
    )
    OUTSIDE_RUNS = (
        "warning",
        "Work outside every run is left out of the layer × phase table.",
        "Widen the run marker to cover it.",
    )
    CUT_INFERENCE = (
        "warning",
        "Inferences that the trace does not hold to their end are not counted.",
        _WHOLE_RECORDING,
    )
    INFERENCE_IN_GAP = ("error", "Inferences that touch lost events are not counted.", _LARGER_BUFFER)
    INCOMPLETE_RUN = ("warning", "Runs that never end are reported up to their thread's last mark.", _WHOLE_RECORDING)
    NO_WORKER_MARKS = (
        "info",
        "Asynchronous inferences show no worker, so their work counts as runtime until the wait ends.",
        "Record the nnapi and hal categories.",
    )
    DRIVER_INCLUDES_IPC = (
        "info",
        "The driver wrote no marks for some calls, so its figure includes their IPC.",
        "Record the hal category, with a driver that writes marks.",
    )
    COMPILATION_INCLUDES_DRIVER = (
        "info",
        "Compilation shows no driver marks, so its figure includes the driver's work.",
        "Record the hal category.",
    )
    SET_UP_IN_EVERY_INFERENCE = (
        "warning",
        "Every inference of a model also initializes or compiles, and its latency includes that.",
        "Compile once and reuse the result, or mark only the execution.",
    )
    HIDDEN_TIME = (
        "info",
        "TFLite's XNNPACK and GPU delegates write no marks, so time between operators is in the layer 'other'.",
        "To split it, use TFLite's own operator profiler.",
    )
    SUMMARY_SLICES = (
        "info",
        "Slices that only repeat or sum up other work have no self time, and tables leave them out.",
        "No action is needed.",
    )
    UNUSED_RULE = ("warning", "Rules match no slice.", "Compare their patterns with 'nntrace stats --by name'.")

    @property
    def code(self) -> str:
        return self.name.lower()


class Diagnostic(NamedTuple):
    code: str
    severity: Severity
    count: int  # type: ignore[assignment]
    message: str
    remedy: str

    @property
    def is_loss(self) -> bool:
        return self.severity == "error"


class Diagnostics:
    """Counts notes. They travel with the trace, and appear in every output."""

    def __init__(self) -> None:
        self.counts: Counter[Note] = Counter()

    def add(self, note: Note, count: SupportsInt = 1) -> None:
        if int(count) > 0:
            self.counts[note] += int(count)

    def update(self, other: "Diagnostics") -> None:
        self.counts.update(other.counts)

    def listed(self) -> list[Diagnostic]:
        """Worst first."""
        notes = sorted(self.counts, key=lambda note: (SEVERITIES.index(note.value[0]), note.code))
        return [Diagnostic(note.code, note.value[0], self.counts[note], *note.value[1:]) for note in notes]
