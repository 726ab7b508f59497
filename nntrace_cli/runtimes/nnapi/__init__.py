"""Android's NNAPI: tagged marks in the application, the runtime and drivers, joined by HAL calls.

The rules are those of docs/attribution.md, under the same names.
"""

from nntrace_cli.runtimes.draft import Draft, Runtime
from nntrace_cli.runtimes.nnapi.drivers import link_drivers
from nntrace_cli.runtimes.nnapi.executions import (
    find_executions,
    link_other_workers,
    link_workers,
    mark_runs,
    widen_inferences,
)
from nntrace_cli.runtimes.nnapi.marks import Roles, is_tagged
from nntrace_cli.runtimes.nnapi.processes import classify


def _annotate(draft: Draft) -> None:
    marks = Roles(draft.timeline)
    places = classify(draft, marks)
    executions = find_executions(draft, marks)
    mark_runs(draft, marks)
    draft.inferences = link_workers(draft, marks, places, executions)
    link_other_workers(draft, marks, places, widen_inferences(draft, marks))
    link_drivers(draft, marks, places)


RUNTIME = Runtime("nnapi", is_tagged, _annotate)
