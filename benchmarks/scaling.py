"""What ten times the models, shapes, files or budgets costs, in CPU time of the Python API on one core.

The traces are simulated. Imports are done beforehand, so that they hide nothing.

usage: scaling.py [SMALLER_COUNT]
"""

import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import nntrace_cli

OPERATORS, INFERENCES = 10, 8


def write_profile(path, seed, models=1, shapes=1):
    """As ONNX Runtime writes it. Each model has its own process and operators."""
    chance, events, now = random.Random(seed), [], 0
    for model in range(models):
        thread = {"ph": "X", "pid": 1 + model, "tid": 1 + model}
        for turn in range(shapes * INFERENCES):
            start, tensors = now, [{"float": [1, 1 + turn % shapes]}]
            args = {"op_name": "Conv", "provider": "CPUExecutionProvider", "input_type_shape": tensors}
            for index in range(OPERATORS):
                length, name = round(100 * chance.lognormvariate(0, 0.03)), f"/m{model}/op{index}_kernel_time"
                own = args | {"node_index": str(index), "output_type_shape": tensors}
                events.append(thread | {"cat": "Node", "name": name, "ts": now + 1, "dur": length, "args": own})
                now += length + 2
            events.append(thread | {"cat": "Session", "name": "model_run", "ts": start, "dur": now - start})
            now += 50
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(events))


def commands(folder, models=1, shapes=1, files=1, budgets=3):
    base, new, budget = folder / "base", folder / "new", folder / "budget.toml"
    for seed in range(2 * files):
        write_profile((base, new)[seed % 2] / f"{seed}.json", seed, models, shapes)
    limits = ['max = "1s"', 'max_increase = "50%"', 'max_increase = "50%"\nfigure = "uninterrupted"']
    budget.write_text(
        "".join(f'[[budget]]\noperator = "*op{at % OPERATORS}"\n{limits[at % 3]}\n' for at in range(budgets))
    )
    return {
        "stats": lambda: nntrace_cli.load(new).stats().to_text(),
        "diff": lambda: nntrace_cli.diff(base, new).to_text(),
        "check": lambda: nntrace_cli.assert_budget(new, budget, baseline=base).to_text(),
        "budget": lambda: nntrace_cli.suggest_budget(new),
        "baseline": lambda: nntrace_cli.save_baseline(new, folder / "baseline.json"),
    }


def seconds(command):
    times = []
    for _ in range(2):
        start = time.process_time()
        command()
        times.append(time.process_time() - start)
    return min(times)


def main():
    os.environ["NNTRACE_JOBS"] = "1"
    few = int(sys.argv[1]) if sys.argv[1:] else 10
    print(f"| From {few} to {10 * few} | stats | diff | check | budget | baseline |\n|---|---:|---:|---:|---:|---:|")
    for what in ("models", "shapes", "files", "budgets"):
        with tempfile.TemporaryDirectory() as folder:
            small, large = (commands(Path(folder, str(count)), **{what: count}) for count in (few, 10 * few))
            cells = []
            for name in small:
                if what == "budgets" and name != "check":
                    cells.append("")
                    continue
                before, after = seconds(small[name]), seconds(large[name])
                cells.append(f"{after / before:.1f}× ({after:.2f} s)")
        print(f"| {what} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
