"""The builds where a time stepped."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nntrace_cli.analysis.trends.histories import FIGURE_COLUMNS, Histories, find_histories
from nntrace_cli.api.gating import tolerance_of
from nntrace_cli.api.results import Result
from nntrace_cli.render.views import trend as view
from nntrace_cli.store.batch_table import StoredTable
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike, replacing
from nntrace_cli.support.patterns import matcher
from nntrace_cli.support.units import listing


@dataclass(frozen=True, repr=False)
class Trend(Histories, Result):
    source: Path

    document, payload, table = view.document, view.payload, view.table

    def write_html(self, output: PathLike) -> None:
        """One page with a plot of each history, which opens offline."""
        from nntrace_cli.render.html.trend import trend_page

        if Path(output).suffix.lower() not in (".html", ".htm"):
            raise NntraceError(f"{output}: the plots are a web page. End the name in .html, or use --format for data.")
        with replacing(output, [self.source]) as file:
            file.write(trend_page(self, self.source.name))


def trend(
    table: PathLike,
    over: str = "build",
    *,
    by: str | Sequence[str] = (),
    pool: str | Sequence[str] = (),
    model: str | None = None,
    noise: str | float | None = None,
    threshold: str | float | None = None,
) -> Trend:
    """Each model's history in a table from `batch`, along the label `over`.

    There is a history for each value of the labels `by`: by default, of every label that varies and is not in `pool`.
    """
    tolerance, stored = tolerance_of(noise, threshold), StoredTable(Path(table))
    columns = ["trace", *stored.labels, "model", *FIGURE_COLUMNS, "data_loss", "error", "fingerprint"]
    rows = stored.read(columns).to_pandas()
    rows = rows.fillna({name: "" for name in columns if name in stored.labels or not name.startswith("typical_")})
    if model is not None:
        names = [name for name in rows["model"].unique() if name]
        if not (chosen := list(filter(matcher(model), names))):
            raise NntraceError(f"{table}: no model matches {model!r}. It has {listing(names, 8) or 'none'}.")
        rows = rows[rows["model"].isin(["", *chosen])]
    by, pool = ([each] if isinstance(each, str) else each for each in (by, pool))
    try:
        return Trend(**vars(find_histories(rows, stored.labels, over, by, pool, tolerance)), source=Path(table))
    except NntraceError as error:
        raise NntraceError(f"{table}: {error}") from None
