"""The layer × phase tables."""

from collections import Counter, defaultdict
from typing import Any

from nntrace_cli.analysis.summary import Summary
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES, SUBPHASES
from nntrace_cli.render.data import records, with_cells
from nntrace_cli.render.document import NOT_RECORDED, Column, Row, Table, bar, time_cell
from nntrace_cli.support.units import counted, format_ns, format_share, listing

_SUBPHASES = [PHASE_NAMES[phase] for phase in SUBPHASES]
_MOST_RUN_NAMES = 6

Cells = Counter[tuple[str, str]]


def run_records(summary: Summary) -> list[dict[str, Any]]:
    runs = with_cells(summary.runs, summary.run_cells, "run")
    totals = with_cells(summary.runs, summary.run_total_cells, "run")
    return [run | {"total_times": total["layer_phase"]} for run, total in zip(runs, totals, strict=True)]


def run_tables(summary: Summary, *, per_run: bool, total_times: bool) -> list[Table]:
    """Runs of one name are added together, unless `per_run`."""
    groups = defaultdict(list)
    for number, run in enumerate(run_records(summary), 1):
        groups[f"{run['name']} (run {number})" if per_run and len(summary.runs) > 1 else run["name"]].append(run)
    names = list(groups) if per_run else list(groups)[:_MOST_RUN_NAMES]
    tables = [_run_table(name, groups[name], total_times) for name in names]
    if len(names) < len(groups):
        tables[-1] = tables[-1]._replace(
            note=f"{tables[-1].note} {counted(len(groups) - len(names), 'more run name')}: see --per-run or --model."
        )
    return tables


def _run_table(name: str, runs: list[dict[str, Any]], total_times: bool) -> Table:
    own, totals = Cells(), Cells()
    for run in runs:
        own.update({(cell["layer"], cell["phase"]): cell["self_ns"] for cell in run["layer_phase"]})
        totals.update({(cell["layer"], cell["phase"]): cell["total_ns"] for cell in run["total_times"]})
    cells, everything = totals if total_times else own, own.total()
    layers = [layer for layer in LAYER_NAMES if any(each == layer for each, _ in own)]

    def row(title: str, phases: list[str]) -> Row:
        total = sum(own[layer, phase] for layer in layers for phase in phases)
        times = [time_cell(sum(cells[layer, phase] for phase in phases) or None) for layer in layers]
        return Row(
            [
                title,
                *times,
                time_cell(total or None),
                format_share(total / max(everything, 1)),
                bar(total / max(everything, 1)),
            ]
        )

    rows = []
    for phase in PHASE_NAMES:
        phases = [phase, *_SUBPHASES] if phase == "execution" else [phase]
        if any(each in phases for _, each in own):
            rows.append(row(f"  {phase}", phases)._replace(tone="faint") if phase in _SUBPHASES else row(phase, phases))
    rows.append(Row([*row("total", PHASE_NAMES).cells[:-2], "", ""], "strong"))
    shares = [format_share(sum(cells[layer, phase] for phase in PHASE_NAMES) / everything) for layer in layers]
    rows.append(Row(["share", *shares, "", "", ""]))

    wall, incomplete = sum(run["wall_ns"] for run in runs), sum(not run["complete"] for run in runs)
    extent = f"{counted(len(runs), 'run')} of " * (len(runs) > 1) + name
    notes = [f"{NOT_RECORDED} means not recorded"]
    if missing := [layer for layer in LAYER_NAMES[:-1] if layer not in layers]:
        notes.append(f"{'Layers' if len(missing) > 1 else 'Layer'} not recorded: {listing(missing, 5)}")
    if everything > wall:
        notes.append("Concurrent callers each add their own time")
    if incomplete:
        notes.append(f"{counted(incomplete, 'run')} cut short")
    columns = [
        Column("phase", "text"),
        *(Column(layer if len(layers) < 4 else layer.replace("application", "app")) for layer in layers),
    ]
    columns += [Column("total", spare=1), Column("share", spare=2), Column("", "chart", spare=3)]
    return Table(
        f"{'Total' if total_times else 'Self'} time by layer × phase: {extent}, {format_ns(wall)}",
        columns,
        rows,
        ". ".join(notes) + ".",
    )


def per_execution_tables(summary: Summary, *, total_times: bool) -> list[Table]:
    tables = []
    cells = records(summary.total_layer_phase() if total_times else summary.layer_phase)
    for model in records(summary.latency):
        rows = [
            Row(
                [
                    f"{cell['layer']} {cell['phase']}",
                    *_figures(cell),
                    format_share(share := cell["total_ns"] / model["total_ns"]),
                    bar(share),
                ]
            )
            for cell in cells
            if cell["model"] == model["model"]
        ]
        rows.append(Row(["latency", *_figures(model), "", ""], "strong"))
        columns = [
            Column("cell", "name"),
            *map(Column, ("min", "avg", "max", "total", "share")),
            Column("", "chart", spare=2),
        ]
        extent = f"{model['model']}, {counted(model['count'], 'inference')}"
        title = f"{'Total' if total_times else 'Self'} time per inference: {extent}"
        tables.append(Table(title, columns, rows))
    return tables


def _figures(row: dict[str, Any]) -> list[str]:
    return [time_cell(row[key]) for key in ("min_ns", "avg_ns", "max_ns", "total_ns")]
