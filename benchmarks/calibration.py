"""How often `diff` raises a false alarm, and how often it names the real change first. Prints a Markdown table.

python benchmarks/calibration.py FOLDER...

Each folder holds one model's traces, named BUILD_NN. Every build is compared with "base"; calibration_runs.py records
such folders.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

from calibration_runs import CULPRITS

import nntrace_cli
from nntrace_cli.analysis.compare.noise import Tolerance
from nntrace_cli.analysis.compare.verdicts import compare_figures
from nntrace_cli.analysis.figures import model_figures
from nntrace_cli.inputs.finding import expand

SIZES = ((1, 1), (2, 2), (3, 3), (6, 1), (6, 6))


def read_builds(folder):
    builds = defaultdict(list)
    for path in expand(folder):
        profile = nntrace_cli.load(path).profile
        builds[path.name.split("_")[0]].append(model_figures(profile.by_model[0]))
    return builds


def is_hit(changes, build, culprits):
    """For the base against itself, whether any row of any table is slower."""
    if build == "base":
        return any(change.verdict == "slower" for change in (changes.latency, *changes.parts))
    if culprits is None:
        return changes.latency.verdict == "slower"
    first = changes.of("operator")[0]
    return first.verdict == "slower" and any(culprit in first.figure.name for culprit in culprits)


def rate(builds, build, culprits, sizes, draws):
    chance, hits = random.Random(0), 0
    for _ in range(draws):
        drawn = chance.sample(builds["base"], sum(sizes))
        new = drawn[sizes[0] :] if build == "base" else chance.sample(builds[build], sizes[1])
        hits += is_hit(compare_figures(drawn[: sizes[0]], new, Tolerance()), build, culprits)
    return hits / draws


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--culprit", help="part of the changed operator's name, for builds of your own")
    arguments = parser.parse_args()
    print("| model | build |", " | ".join(f"{base} v {new}" for base, new in SIZES), "|")
    print("|---|---|" + "---:|" * len(SIZES))
    for folder in arguments.folders:
        builds = read_builds(folder)
        for build in sorted(builds, key=lambda build: build != "base"):
            culprits = CULPRITS.get(build, arguments.culprit and [arguments.culprit])
            rates = (f"{rate(builds, build, culprits, sizes, arguments.draws):.1%}" for sizes in SIZES)
            print(f"| {folder.name} | {'false alarms' if build == 'base' else build} |", " | ".join(rates), "|")


if __name__ == "__main__":
    main()
