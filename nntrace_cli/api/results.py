"""Results: the DataFrames of an analysis, with the ways to show them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from nntrace_cli.analysis.counters import CounterSummary
from nntrace_cli.analysis.inferences import InferenceList, InferenceTree
from nntrace_cli.analysis.summary import Summary
from nntrace_cli.render import data, markup, terminal
from nntrace_cli.render.document import Document
from nntrace_cli.render.views import counters, inferences, stats


class Result:
    """The keyword arguments of each method are the command's display options, such as `top=20`."""

    diagnostics: pd.DataFrame

    # Each result takes these from its module in render/views.
    document: ClassVar[Callable[..., Document]]
    payload: ClassVar[Callable[..., dict[str, Any]]]
    table: ClassVar[Callable[..., pd.DataFrame]]  # the one that CSV holds

    def to_text(self, width: int = 120, *, colour: bool = False, **view: Any) -> str:
        return terminal.render(self.document(**view), width, colour=colour)

    def to_markdown(self, **view: Any) -> str:
        return markup.markdown([*self.document(**view), *markup.diagnostic_lines(self.diagnostics)])

    def to_json(self, **view: Any) -> str:
        return data.json_text(self.payload(**view) | {"diagnostics": data.records(self.diagnostics)})

    def to_csv(self, **view: Any) -> str:
        return data.csv_text(self.table(**view))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return markup.html([*self.document(), *markup.diagnostic_lines(self.diagnostics)])


@dataclass(frozen=True, repr=False)
class Stats(Summary, Result):
    document, payload, table = stats.document, stats.payload, stats.table


@dataclass(frozen=True, repr=False)
class Inferences(InferenceList, Result):
    document, payload, table = inferences.list_document, inferences.list_payload, inferences.list_table


@dataclass(frozen=True, repr=False)
class Inference(InferenceTree, Result):
    document, payload, table = inferences.tree_document, inferences.tree_payload, inferences.tree_table


@dataclass(frozen=True, repr=False)
class Counters(CounterSummary, Result):
    document, payload, table = counters.document, counters.payload, counters.table
