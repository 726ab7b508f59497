"""Everything that can be dropped, repaired or guessed, with a severity and a remedy."""

from collections import Counter
from enum import Enum
from typing import Literal, NamedTuple, SupportsInt

# An error is lost data that can bias the figures: `check` refuses to judge a trace that has one.
type Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")

type Understated = Literal["device time", "counters", "set-up", "CPU work", "shares"]

NO_ACTION = "No action is needed."
_OMISSIONS = ("empty_step", "unrelated_loss")  # harmless, but never passed over in silence
WHOLE_RECORDING = "Start recording before the work, and stop after it."


class Note(Enum):
    """A kind of diagnostic: its severity, what happened, and what to do. Its code is its name in lower case.

    Readers and runtimes declare theirs in subclasses. Any further items name the figures that it spoils.
    """

    @property
    def code(self) -> str:
        return self.name.lower()


def all_notes() -> dict[str, Note]:
    return {note.code: note for family in Note.__subclasses__() for note in family}


class TraceNote(Note):
    """Those that any format or runtime can give."""

    EVENT_CAP = ("error", "The profiler reached its event limit and dropped the rest.", "Profile fewer inferences.")
    OVERLAPPING_SLICES = (
        "info",
        "Slices overlap on one track without nesting; each keeps its own times.",
        NO_ACTION,
    )
    AMBIGUOUS_LINK = (
        "info",
        "Work on another thread had several possible callers; timing decided.",
        "For exact figures, run one caller at a time.",
    )
    UNLINKED_WORK = (
        "info",
        "Work with no caller in the trace belongs to no inference, so cells and operators leave it out.",
        WHOLE_RECORDING,
    )
    OUTSIDE_RUNS = (
        "warning",
        "Work outside every run is left out of the layer × phase table.",
        "Widen the run marker to cover it.",
    )
    CUT_INFERENCE = (
        "warning",
        "Inferences that the start or end of the recording cut are not counted.",
        WHOLE_RECORDING,
    )
    LOST_INFERENCE = (
        "error",
        "Inferences that failed, took no time, or lack their end or their bounds are not counted.",
        "Check that every inference runs to its end, and record again.",
    )
    OUTSIDE_INFERENCES = (
        "info",
        "Operators outside every inference are in no figure of inferences or operators.",
        "See them with 'nntrace stats --by name', or take them in with --inference-marker.",
    )
    LOST_DEVICE_WORK = (
        "error",
        "Kernels or their launches are missing, or kernels have no times or impossible ones.",
        "Profile fewer inferences, and let the device finish before the profiler stops.",
    )
    LOST_OPERATOR = (
        "error",
        "Operators inside whole inferences have no end, so their time is unknown.",
        "Record again.",
    )
    INFERENCE_IN_GAP = (
        "error",
        "Inferences that touch lost events are not counted.",
        "Record with a larger buffer, or with fewer categories.",
    )
    INCOMPLETE_RUN = ("warning", "Runs that never end are reported up to their thread's last mark.", WHOLE_RECORDING)
    SET_UP_IN_EVERY_INFERENCE = (
        "warning",
        "Every inference of a model also initializes or compiles, and its latency includes that.",
        "Compile once and reuse the result, or mark only the execution.",
    )
    SUMMARY_SLICES = (
        "info",
        "Slices that only repeat or sum up other work have no self time, and tables leave them out.",
        NO_ACTION,
    )
    NESTED_INFERENCE = (
        "warning",
        "Inferences inside another of the same kind count as part of it.",
        "Mark only one level, and give concurrent inferences a track each.",
    )
    UNUSED_RULE = ("warning", "Rules match no slice.", "Compare their patterns with 'nntrace stats --by name'.")


class Diagnostic(NamedTuple):
    code: str
    severity: Severity
    count: int  # type: ignore[assignment]
    message: str
    remedy: str

    @property
    def is_loss(self) -> bool:
        return self.severity == "error"

    @property
    def is_routine(self) -> bool:
        """Whether it asks nothing of the reader, and tells of no inference or data that is missing."""
        return self.severity == "info" and NO_ACTION.lower() in self.remedy.lower() and self.code not in _OMISSIONS

    def understates(self, figures: Understated) -> bool:
        note = all_notes().get(self.code)
        return note is not None and figures in note.value[3:]


class Diagnostics:
    """Counts notes. They travel with the trace, and appear in every output."""

    def __init__(self) -> None:
        self.counts: Counter[Note] = Counter()

    def add(self, note: Note, count: SupportsInt = 1) -> None:
        if int(count) > 0:
            self.counts[note] += int(count)

    def __add__(self, other: Diagnostics) -> Diagnostics:
        both = Diagnostics()
        both.counts = self.counts + other.counts
        return both

    def copy(self) -> Diagnostics:
        return self + Diagnostics()

    def update(self, other: Diagnostics) -> None:
        self.counts.update(other.counts)

    def listed(self) -> list[Diagnostic]:
        """Worst first."""
        notes = sorted(self.counts, key=lambda note: (SEVERITIES.index(note.value[0]), note.code))
        return [Diagnostic(note.code, note.value[0], self.counts[note], *note.value[1:3]) for note in notes]
