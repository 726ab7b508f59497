"""The one error family. The command line prints the message and exits 2."""

NO_INFERENCES = (
    "No inferences are marked. Name the slice that is one with --inference-marker PATTERN, "
    "or describe the runtime with --rules FILE."
)


class NntraceError(Exception):
    """Something that the user can put right. The message is one line: the file, the cause and the remedy."""


class TraceError(NntraceError):
    """A trace that cannot be read. Readers give the place and the cause; the loader adds the file's name."""


class UnmeasurableError(NntraceError):
    """A question that these traces cannot answer."""


class NoMatchError(TraceError):
    """A filter leaves nothing of a trace."""
