"""`run`."""

from pathlib import Path
from typing import Any

import pandas as pd

from nntrace_cli.analysis.frames import frame_of
from nntrace_cli.analysis.repeats import merged_diagnostics
from nntrace_cli.model.profile import Profile
from nntrace_cli.render.document import Document, Text
from nntrace_cli.render.result import Result
from nntrace_cli.render.views.check import Check
from nntrace_cli.render.views.diff import Diff
from nntrace_cli.support.escaping import encodable
from nntrace_cli.support.text import counted


class Run(Result):
    """`diff` is None without another build, and `check` without a budget."""

    def __init__(
        self, folder: Path, profiles: list[Profile], count: int, diff: Diff | None, check: Check | None
    ) -> None:
        self.folder, self.count, self.diff, self.check = folder, count, diff, check
        self.diagnostics = merged_diagnostics(profiles)

    @property
    def regressed(self) -> bool:
        return bool(self.diff and self.diff.regressed)

    def document(self) -> Document:
        if self.diff:
            recorded = f"{counted(self.count, 'pair')} in {self.folder / 'base'} and {self.folder / 'new'}"
        else:
            recorded = f"{counted(self.count, 'repeat')} in {self.folder / 'new'}"
        results = (block for each in (self.diff, self.check) if each for block in each.document())
        return [*results, Text(f"Recorded {recorded}.", "faint")]

    def payload(self) -> dict[str, Any]:
        about = {
            "folder": encodable(str(self.folder)),
            "count": self.count,
            "check": self.check and self.check.payload(),
        }
        return (self.diff.payload() if self.diff else {}) | about

    def table(self) -> pd.DataFrame:
        result = self.diff or self.check
        return result.table() if result else frame_of([(encodable(str(self.folder)), self.count)], ["folder", "count"])
