"""What reading a summary can drop or guess, and what its figures hide."""

from nntrace_cli.model.diagnostics import NO_ACTION, Diagnostics, Note


class ProfilerNote(Note):
    ROWS_MISSING = (
        "error",
        "A profiler's table is cut short, or its rows do not add up to its own total.",
        "Give the whole output as the tool wrote it. logcat cuts long tables, so write them to a file.",
    )
    PROFILE_EVENTS_DROPPED = (
        "error",
        "The profiler's buffer was full, so later operators are missing.",
        "Raise --max_profiling_buffer_entries.",
    )
    MISCOUNTED_RUNS = (
        "error",
        "Operators' calls do not fit the number of runs, so times per inference are wrong.",
        "Profile one signature, with a current benchmark_model and a larger profiling buffer.",
    )
    BENCHMARK_WITHOUT_RESULTS = (
        "error",
        "Benchmarks in the log end before their results.",
        "Let every benchmark finish, or keep each in its own file.",
    )
    MIXED_GRAPHS = (
        "error",
        "The file mixes graphs that it does not tell apart, so figures per inference are unreliable.",
        "Use TFLite's benchmark_model for control flow, and profiling_level=detailed for QNN.",
    )
    UNKNOWN_DEVICE = (
        "warning",
        "The file does not say where some operators ran, so they are in the layer 'other'.",
        "Give the benchmark's whole log, or its summary report too.",
        "CPU work",
    )
    CPU_WORK_HIDDEN = (
        "warning",
        "The file covers only the graphs given to QNN; operators left on the CPU are in none of its figures.",
        "See those in the calling runtime's own profile.",
        "CPU work",
    )
    INFLATED_LATENCY = (
        "warning",
        "Profiling each operator slows this backend, so the latency is above the model's usual one.",
        "Take latency from a run without operator profiling.",
    )
    WARM_UP_IN_MEANS = (
        "warning",
        "The file has only means, so no inference can be left out as warm-up.",
        "Use the tool's own option for warm-up.",
    )
    ROUNDED_LATENCY = (
        "warning",
        "The tool rounds latency to 10 µs, which is over 2% of this one; figures that round to 0 are unknown.",
        "Allow for that in budgets, or run a larger batch.",
    )
    INNER_TABLES_LEFT_OUT = (
        "warning",
        "Tables of the work inside a delegate or another operator are left out; its own row has that time.",
        "Read them in the log.",
    )
    TYPES_ONLY = (
        "warning",
        "The file has only totals by type, so each operator stands for all the nodes of its type.",
        "Give the whole log, with its Run Order table.",
    )
    TOTALS_NOT_NESTED = (
        "warning",
        "Totals that exceed the one around them were cut down to it.",
        "The latency holds; trust its split less.",
    )
    ESTIMATED_FROM_CYCLES = (
        "info",
        "Operators' times are estimates: each has the share of the accelerator's time that it has of the cycles.",
        "Compare them as shares.",
    )
    OPERATORS_FROM_ANOTHER_RUN = (
        "info",
        "Operators and latency were timed in separate runs, so the operators need not add up to the latency.",
        "Do not subtract one from the other.",
        "shares",
    )
    WARM_UP_ASSUMED = (
        "info",
        "Inferences in the first 200 ms are taken as warm-up, which is trtexec's default.",
        "Leave --warmUp at its default.",
    )
    COLD_RUN_IN_MEANS = (
        "info",
        "Operators' means include the first, cold inference.",
        "Run enough inferences for it not to matter.",
    )
    RUNS_FROM_CALLS = (
        "info",
        "The file has no count of inferences, so the fewest calls of any operator stands for it.",
        "Profile one signature at a time.",
    )
    MERGED_OPERATORS = (
        "info",
        "The profiler gives one row to operators that have one type and position in different partitions.",
        NO_ACTION,
    )
    SUBGRAPHS_TAKEN_OUT = (
        "info",
        "Subgraphs' time is taken out of the control-flow operators, in proportion if there are several.",
        NO_ACTION,
    )
    LAYERS_NOT_RUN = (
        "info",
        "Inputs, outputs and fused layers do not run, and are not listed as operators.",
        "A fused layer's time is in the layer that absorbed it.",
    )


def noted(note: Note, count: int = 1) -> Diagnostics:
    diagnostics = Diagnostics()
    diagnostics.add(note, count)
    return diagnostics
