"""How often `trend` finds a planted step, and how often it reports one that is not there.

    python benchmarks/trend_rates.py FOLDER --operator /block.2/dw/Clip_output_0_nchwc

FOLDER holds base_* (separate processes of one build) and slow_* (of a build in which that operator is slower).
No history uses a trace twice, but histories share traces, so they are not independent trials.
"""

import argparse
import random
from pathlib import Path

from nntrace_cli.analysis.compare.noise import Tolerance
from nntrace_cli.analysis.measuring import model_figures
from nntrace_cli.analysis.trends.steps import causes_of, find_steps
from nntrace_cli.inputs.sides import read_sides

# Builds before the step, builds after it, and traces in each.
SHAPES = [
    (3, 3, 1),
    (5, 5, 1),
    (14, 6, 1),
    (9, 1, 1),
    (19, 1, 1),
    (18, 2, 1),
    (7, 3, 2),
    (9, 1, 2),
    (4, 2, 3),
    (5, 1, 3),
    (2, 1, 6),
]


def figures(pattern):
    return [model_figures(each.by_model[0]) for each in read_sides(pattern, options={})[0].profiles]


def rates(base, slow, operator, shape, histories):
    """The shares of histories with a false step, with only the planted step and its operator, and with others."""
    before, after, repeats = shape
    draw = random.Random(0).sample

    def steps(traces):
        return find_steps([traces[start : start + repeats] for start in range(0, len(traces), repeats)], Tolerance())

    false = found = misplaced = 0
    for _ in range(histories):
        false += bool(steps(draw(base, (before + after) * repeats)))
        planted = steps(draw(base, before * repeats) + draw(slow, after * repeats))
        named = [(step.build, [each.figure.name for each in causes_of(step.changes)[:1]]) for step in planted]
        found += named == [(before, [operator])]
        misplaced += bool(named) and named != [(before, [operator])]
    return false / histories, found / histories, misplaced / histories


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--operator", default="/block.2/dw/Clip_output_0_nchwc")
    parser.add_argument("--histories", type=int, default=300)
    arguments = parser.parse_args()
    base, slow = (figures(arguments.folder / pattern) for pattern in ("base_*", "slow_*"))
    print("| Builds | Of them, after the step | Traces a build | False step | Found | Wrong build or operator |")
    print("|---:|---:|---:|---:|---:|---:|")
    for shape in SHAPES:
        shares = " | ".join(f"{each:.1%}" for each in rates(base, slow, arguments.operator, shape, arguments.histories))
        print(f"| {shape[0] + shape[1]} | {shape[1]} | {shape[2]} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
