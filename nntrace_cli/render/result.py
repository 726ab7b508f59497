"""The ways to show any result."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from nntrace_cli.render import data, markup, terminal
from nntrace_cli.render.document import Document


class Result:
    """The keyword arguments of each method are the command's display options, such as `top=20`."""

    diagnostics: pd.DataFrame

    # Each module of render/views gives these.
    document: Callable[..., Document]
    payload: Callable[..., dict[str, Any]]
    table: Callable[..., pd.DataFrame]  # the one that CSV holds

    def shown_diagnostics(self, **_view: Any) -> pd.DataFrame:
        """Those that a person is shown. JSON has them all."""
        return self.diagnostics

    def to_text(self, width: int = 120, *, colour: bool = False, **view: Any) -> str:
        return terminal.render(self.document(**view), width, colour=colour)

    def to_markdown(self, **view: Any) -> str:
        return markup.markdown([*self.document(**view), *markup.diagnostic_lines(self.shown_diagnostics(**view))])

    def to_json(self, **view: Any) -> str:
        return data.json_text(self.payload(**view) | {"diagnostics": data.records(self.diagnostics)})

    def to_csv(self, **view: Any) -> str:
        return data.csv_text(self.table(**view))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return markup.html([*self.document(), *markup.diagnostic_lines(self.shown_diagnostics())])
