"""A first budget file, which the traces that it comes from pass."""

import math
from collections import Counter
from collections.abc import Iterator

import msgspec
import numpy as np

from nntrace_cli.analysis.budgets.measuring import readings_by_subject
from nntrace_cli.analysis.budgets.spec import VERSION, Budget
from nntrace_cli.analysis.compare.diff import Repeats, by_model
from nntrace_cli.analysis.compare.figures import model_figures
from nntrace_cli.analysis.compare.samples import Sample
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.units import Quantity, counted, format_ns, format_quantity, format_share

# Between processes on a busy machine. One trace cannot show the noise, so this is assumed.
_ASSUMED_NOISE, _LEAST_HEADROOM, _SPREADS = 0.3, 0.1, 3
_TOP_PARTS = 3
_COSTLY = 0.05  # of operator time; a limit on less would trip on a few ticks of the clock


def propose_budgets(samples: list[Sample], settings: dict[str, int | str], chosen_model: str | None) -> str:
    """TOML text. `settings` are the top-level keys that the traces were read with."""
    readings_by_subject(Budget("", {}, "p50", "max", Quantity(0, "ns")), samples)  # refuses what cannot be checked
    lines = [
        f"# Limits for 'nntrace check', from {counted(len(samples), 'trace')}.",
        "# Each is the worst figure seen, plus headroom for noise. Tighten them to what your product needs.",
        f"version = {VERSION}",
        *(f"{key} = {_toml(value)}" for key, value in settings.items()),
    ]
    models = by_model(samples)
    for name, repeats in models.items():
        if len(repeats) < len(samples):
            raise NntraceError(
                f"only {len(repeats)} of the {len(samples)} traces have the model {name!r}. "
                "Write a budget file for each set of repeats."
            )
        for comment, keys in _limits(repeats, {"model": name} if len(models) > 1 or chosen_model else {}):
            lines += ["", f"# {comment}", "[[budget]]", *(f"{key} = {_toml(value)}" for key, value in keys.items())]
    lines += ["", "# With --baseline, a limit can be relative:", "# [[budget]]", '# max_increase = "10%"', ""]
    return "\n".join(lines)


def _limits(repeats: Repeats, of_model: dict[str, str]) -> Iterator[tuple[str, dict[str, object]]]:
    samples = [sample for sample, _ in repeats]

    def limit(
        subject: str, selectors: dict[str, str], stat: str, *, as_share: bool = False
    ) -> tuple[str, dict[str, object]]:
        budget = Budget("", of_model | selectors, stat, "max", Quantity(0, "percent" if as_share else "ns"))
        readings = [each for found in readings_by_subject(budget, samples).values() for each in found]
        values = np.array([each.value for each in readings])
        spread = _SPREADS * float(np.log(values.clip(1e-9)).std(ddof=1)) if len(values) > 1 else _ASSUMED_NOISE
        headroom = min(max(spread, _SPREADS * max(each.error for each in readings), _LEAST_HEADROOM), 1)
        ceiling = _rounded_up(max(values.max() * (1 + headroom), 0.1 if as_share else 10))
        text = f"{min(ceiling, 100):g}%" if as_share else format_ns(ceiling).replace(" ", "").replace("µ", "u")
        measured = format_quantity(float(np.median(values)), budget.limit.unit)
        return f"{subject}: {measured} measured; {format_share(headroom)} headroom.", budget.selectors | {
            "stat": stat,
            "max": text,
        }

    yield limit("Median latency", {}, "p50")
    yield limit("The slow tail", {}, "p90")
    figures = [model_figures(*each) for each in repeats]
    by_type: Counter[str] = Counter()
    for each in figures[0]:
        by_type[each.op_type] += round(each.typical_ns) * (each.part == "operator")
    in_all = set.intersection(*({each.op_type for each in trace if each.part == "operator"} for trace in figures))
    least = _COSTLY * by_type.total()
    for op_type, time in by_type.most_common(_TOP_PARTS):
        if op_type and op_type in in_all and time >= least:
            yield limit("A costly operator type", {"op_type": op_type}, "p50")
    layers = set.intersection(*({cell.layer for cell in model.cell_time.keys} for _, model in repeats))
    for layer in sorted(layers & {"runtime", "ipc"} if len(layers) > 1 else ()):
        yield limit("Overhead, as a share of each inference", {"layer": layer}, "p50", as_share=True)
    nodes = [node for _, model in repeats for node in model.operator_time.keys]
    on_cpu = any(node.is_cpu_work for node in nodes) or any(
        cell.layer == "cpu" and cell.phase != "io" and not nodes
        for _, model in repeats
        for cell in model.cell_time.keys
    )
    if "driver" in layers and not on_cpu:
        yield "Nothing falls back to the CPU today.", of_model | {"backend": "cpu", "stat": "count", "max": 0}


def _rounded_up(value: float) -> float:
    """To two significant digits."""
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.ceil(value / step) * step


def _toml(value: object) -> str:
    """JSON's numbers and strings are TOML's too, but for one character."""
    return msgspec.json.encode(value).decode().replace("\x7f", "\\u007f")
