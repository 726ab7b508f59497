"""The tests' only way into the inner parts of runtimes, analysis, render, inputs and batches.

Use the public API wherever it can say the same. Imports are local, so that a change inside the package fails only the
tests that depend on it.
"""

from concurrent.futures import ThreadPoolExecutor


def wanted_args():
    """The arguments of events that some runtime reads."""
    from nntrace_cli.runtimes.registry import WANTED_ARGS

    return WANTED_ARGS


def timeline_of(trace):
    return trace.parts[0].attribution.timeline


def register_runtime(monkeypatch, runtime):
    from nntrace_cli.runtimes import registry

    monkeypatch.setattr(registry, "RUNTIMES", (runtime, *registry.RUNTIMES))


def text_rows(result):
    """The cells of every row of a result's tables, uncut and without their charts."""
    from nntrace_cli.render.document import Table

    for table in result.document(top=0):
        if isinstance(table, Table):
            width = sum(column.kind != "chart" for column in table.columns)
            yield from (list(row.cells[:width]) for row in table.rows)


# Error rates take thousands of comparisons, which is too many to start from traces each time.


def figures_of(pattern):
    """What `diff` and `trend` compare, for each trace of one model."""
    from nntrace_cli.analysis.measuring import model_figures
    from nntrace_cli.inputs.sides import read_sides

    return [model_figures(each.by_model[0]) for each in read_sides(pattern, options={})[0].profiles]


def made_up_figures(operator_ns, error):
    """Those of a trace whose latency is the sum of its operators."""
    from nntrace_cli.analysis.figures import Figure

    parts = [("latency", "m", sum(operator_ns.values())), *(("operator", *each) for each in operator_ns.items())]
    return [Figure(*each, error, uninterrupted_ns=each[2], uninterrupted_error=error) for each in parts]


def compare(base, new):
    """Every verdict, and the (name, verdict) of the operator that is blamed first."""
    from nntrace_cli.analysis.compare.noise import Tolerance
    from nntrace_cli.analysis.compare.verdicts import compare_figures

    changes = compare_figures(base, new, Tolerance())
    first = changes.of("operator")[0]
    return {each.verdict for each in (changes.latency, *changes.parts)}, (first.figure.name, first.verdict)


def steps(builds, noise=None):
    """(build, "name verdict", ...) for each step. A build is a list of its traces' figures."""
    from nntrace_cli.analysis.compare.noise import Tolerance
    from nntrace_cli.analysis.trends.steps import causes_of, find_steps

    found = find_steps(builds, Tolerance(noise=noise))
    return [(step.build, *(f"{each.figure.name} {each.verdict}" for each in causes_of(step.changes))) for step in found]


def levels_of_a_slower_part(base_ns, new_ns, excess_ns):
    from nntrace_cli.analysis.compare.changes import BothSides, Change
    from nntrace_cli.analysis.trends.moves import move_of

    times, figure = BothSides(base_ns, new_ns), made_up_figures({"a": new_ns}, 0)[1]
    return move_of(Change(figure, times, times, times, "slower", "", excess_ns=excess_ns)).levels


# Batches


class _InProcess:
    def __init__(self, workers, environment):
        executor = ThreadPoolExecutor(1)
        self.submit, self.close = executor.submit, executor.shutdown
        self.workers, self.has_died = lambda: 1, lambda future: False


def batch_in_this_process(monkeypatch):
    """For where workers are not the subject, since each takes a second to start."""
    monkeypatch.setattr("nntrace_cli.batches.running.LocalPool", _InProcess)


def wait_for_schedulers(monkeypatch, seconds):
    monkeypatch.setattr("nntrace_cli.batches.pools._CONNECT_S", seconds)


def batch_under_way(table):
    """A context in which another run has the table."""
    from nntrace_cli.batches.journal import open_journal

    return open_journal(table)


def replace_journal_clearing(monkeypatch, action):
    monkeypatch.setattr("nntrace_cli.batches.journal.Journal.clear", lambda self: action())


def remote_name(url, root, path):
    """What a table calls the file `path`, found under a `url` whose own path is `root`."""
    from nntrace_cli.batches import urls

    return urls.public(urls._url_of(path, url, root))
