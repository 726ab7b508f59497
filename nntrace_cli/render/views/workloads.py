"""The parts of `stats` for inferences that differ."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from nntrace_cli.analysis.summary import Summary
from nntrace_cli.analysis.workload_tables import latency_by, latency_by_range
from nntrace_cli.model.vocabulary import stage_title
from nntrace_cli.render.data import records
from nntrace_cli.render.document import Column, Row, Table, Text
from nntrace_cli.support.text import counted, format_ns

_MOST_SHAPES = 8
_RANGES = 5
_MOST_TABLES = 4
_FIGURES = ("min", "p50", "p90", "max")


def generation_lines(summary: Summary) -> Iterator[Text]:
    for row in records(summary.generation):
        clauses = []
        if not pd.isna(row["first_token_p50_ns"]):
            clauses.append(
                f"{format_ns(row['first_token_p50_ns'])} to the first token ({counted(row['requests'], 'request')})"
            )
        if not pd.isna(row["per_token_p50_ns"]):
            clauses += [
                f"{format_ns(row['per_token_p50_ns'])} for each token",
                f"{row['tokens_per_second']:,.1f} tokens a second",
            ]
        if clauses:
            yield Text(f"{row['model']} generates: {', '.join(clauses)}.", "strong")
        yield from (Text(each, attached=True) for each in _left_out(summary, row))
        if isinstance(row["context_basis"], str):
            where = "a context of" if row["context_basis"] == "cache" else "token"
            short, long = (
                f"{format_ns(row[f'{each}_context_ns'])} at {where} {row[f'{each}_context']:,.0f}"
                for each in ("short", "long")
            )
            verdict = "slows as the context grows" if row["context_matters"] else "shows no clear cost of context"
            yield Text(f"Decoding {verdict}: {short}, {long}.", attached=True)


def _left_out(summary: Summary, row: dict[str, Any]) -> Iterator[str]:
    counts = summary.stages[summary.stages["model"] == row["model"]].set_index("stage")["count"]
    if "decode" in counts and pd.isna(row["per_token_p50_ns"]):
        yield "Each decode seems to hold several tokens, so a token's time is unknown. Label each step."
    if "mixed" in counts and len(counts) > 1:
        yield f"That leaves out {counted(counts['mixed'], 'mixed step')}."
    if len(summary.latency) > len(summary.generation) and "prefill" in counts:
        yield "The first token's time leaves out the other models, such as an encoder."


def shape_tables(summary: Summary) -> Iterator[Table | Text]:
    """For each model or stage whose input varies. A decode step's always does, and has its line above."""
    profile = summary.profile
    if len({each.shape for each in profile.workloads}) < 2:
        return
    varying = [
        own for own in profile.by_stage if len(set(own.shapes[own.counted])) > 1 and own.workloads[0].context < 0
    ]
    for own in varying[:_MOST_TABLES]:
        title = f"Latency of {stage_title(own.models[0].title, own.workloads[0].stage)} by input shape"
        if (count := len(set(own.shapes[own.counted]))) <= _MOST_SHAPES:
            rows = [_row(row["shape"], row) for row in records(latency_by(own, "shape").sort_values("p50_ns"))]
            yield Table(title, _columns("shape"), rows)
        else:
            ranges = records(latency_by_range(own, _RANGES))
            rows = [_row("…".join(dict.fromkeys(f"{row[end]:,.0f}" for end in ("low", "high"))), row) for row in ranges]
            note = f"--format json has each of the {count:,} shapes, and --shape picks one."
            yield Table(f"{title}: {ranges[0]['tensor']}", _columns("N"), rows, note)
    if varying[_MOST_TABLES:]:
        yield Text(
            f"The input of {counted(len(varying) - _MOST_TABLES, 'more model')} varies too: see --model.", "faint"
        )


def _columns(noun: str) -> list[Column]:
    return [Column(noun, "name"), *map(Column, ("count", *_FIGURES))]


def _row(name: str, row: dict[str, Any]) -> Row:
    return Row([name, f"{row['count']:,}", *(format_ns(row[f"{each}_ns"]) for each in _FIGURES)])
