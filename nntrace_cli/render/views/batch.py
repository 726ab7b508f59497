"""`batch`."""

from typing import Any

import pandas as pd

from nntrace_cli.batches.running import BatchRun
from nntrace_cli.render.data import records
from nntrace_cli.render.document import Document, Text
from nntrace_cli.render.result import Result
from nntrace_cli.support.escaping import encodable
from nntrace_cli.support.text import counted


class Batch(BatchRun, Result):
    def document(self) -> Document:
        extras = {"relabelled": self.relabelled, "with errors": len(self.errors), "with data loss": len(self.data_loss)}
        notes = "".join(f", {count:,} {words}" for words, count in extras.items() if count)
        summary = f"{counted(self.read, 'trace')} read, {self.unchanged:,} unchanged{notes}."
        return [Text(f"{summary} {self.output} holds {counted(self.total, 'trace')}.", wraps=False)]

    def payload(self) -> dict[str, Any]:
        counts = {key: getattr(self, key) for key in ("read", "unchanged", "relabelled", "total")}
        problems = {"errors": records(self.errors), "data_loss": records(self.data_loss)}
        return {"output": encodable(str(self.output))} | counts | problems

    def table(self) -> pd.DataFrame:
        return self.rows
