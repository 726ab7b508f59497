"""Android's NNAPI: tagged marks in the application, the runtime and drivers, joined by HAL calls.

The rules are those of docs/attribution.md, under the same names.
"""

from nntrace_cli.runtimes.labels import Labels, Runtime
from nntrace_cli.runtimes.nnapi.drivers import link_drivers
from nntrace_cli.runtimes.nnapi.executions import (
    find_executions,
    link_other_workers,
    link_workers,
    mark_inferences,
    mark_runs,
)
from nntrace_cli.runtimes.nnapi.marks import Marks, is_tagged
from nntrace_cli.runtimes.nnapi.processes import classify


def _label(labels: Labels) -> None:
    marks = Marks(labels.timeline)
    places = classify(labels, marks)
    executions = find_executions(labels, marks)
    mark_runs(labels, marks)
    mark_inferences(labels, marks, link_workers(labels, marks, places, executions))
    link_other_workers(labels, marks, places)
    link_drivers(labels, marks, places)


RUNTIME = Runtime("nnapi", is_tagged, _label)
