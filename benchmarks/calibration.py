"""How often a comparison raises a false alarm, and how often it finds a change. Prints Markdown tables.

python benchmarks/calibration.py FOLDER... [--without RULE]

Each folder holds the traces of one model, as calibration_runs.py records them: base_* in the order of recording, in
sets of six, and any other build just after a set. Changes of a known size are planted in the base's recorded times.
"""

import argparse
import random
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
from calibration_runs import SET_SIZE

from nntrace_cli.analysis.compare import noise, verdicts
from nntrace_cli.analysis.compare.noise import Tolerance, TracePairs
from nntrace_cli.analysis.compare.stopping import is_clear
from nntrace_cli.analysis.measuring import model_figures
from nntrace_cli.inputs.sides import read_sides

MOST_PAIRS, SHARE = 24, 0.05
PAIRED = Tolerance(threshold=0.03)


def with_added(profile, call_ns, cell_ns):
    """`call_ns` is added to the calls of operators, and so to their cells; `cell_ns` to the cells alone."""
    calls, own = profile.calls, profile.inferences
    cell_time = own.cell_time + np.round(cell_ns).astype(np.int64)
    call_ns = np.round(call_ns * np.ones(len(calls.operator))).astype(np.int64)
    column = np.array([profile.cells.index(each.cell) for each in profile.operators], int)[calls.operator]
    np.add.at(cell_time, (calls.inference, column), call_ns)
    own = own._replace(cell_time=cell_time, latency=cell_time.sum(axis=1))
    return replace(profile, calls=calls._replace(self_time=calls.self_time + call_ns), inferences=own)


def everything(profile, rise):
    own = profile.inferences
    cell_time = np.round(own.cell_time * (1 + rise)).astype(np.int64)
    calls = profile.calls._replace(self_time=np.round(profile.calls.self_time * (1 + rise)).astype(np.int64))
    return replace(profile, calls=calls, inferences=own._replace(cell_time=cell_time, latency=cell_time.sum(axis=1)))


def one_part(profile, part, extra):
    """`extra` gives the time to add in each inference, from the part's own times there."""
    count = len(profile.counted)
    if part.part == "cell":
        chosen = np.array([each == part.cell for each in profile.cells])
        return with_added(profile, 0, extra(profile.inferences.cell_time[:, chosen][:, 0])[:, None] * chosen)
    chosen = np.array([each.title == part.title for each in profile.operators])[profile.calls.operator]
    time = np.bincount(profile.calls.inference, profile.calls.self_time * chosen, count)
    return with_added(profile, extra(time)[profile.calls.inference] * chosen, 0)


def waiting(profile, latency_ns, chance):
    """As a lock does: six inferences in ten wait for twice their time, each at a moment that chance picks."""
    calls, own = profile.calls, profile.inferences
    call_ns, cell_ns = np.zeros(len(calls.operator)), np.zeros(own.cell_time.shape)
    for inference in (each for each in range(len(own.latency)) if chance.random() < 0.6):
        if len(rows := np.flatnonzero(calls.inference == inference)):
            usual = np.bincount(calls.operator, calls.self_time)[calls.operator[rows]]
            call_ns[chance.choices(rows, usual)[0]] = 2 * latency_ns
        else:
            cell_ns[inference, chance.choices(range(len(profile.cells)), own.cell_time.sum(axis=0))[0]] = 2 * latency_ns
    return with_added(profile, call_ns, cell_ns)


class Model:
    def __init__(self, folder):
        profiles = read_sides(folder, options={})[0].profiles
        self.name, chance = Path(folder).name, random.Random(0)
        build_of = {each.source: Path(each.source).name.partition("_")[0] for each in profiles}
        base = [each for each in profiles if build_of[each.source] == "base"]
        self.base = list(map(model_figures, base))
        self.others = {
            build: [model_figures(each) for each in profiles if build_of[each.source] == build]
            for build in set(build_of.values()) - {"base"}
        }
        latency, *parts = self.base[0]
        whole = latency.uninterrupted_ns
        leaves = [each for each in parts if each.part == "operator"] or [each for each in parts if each.part == "cell"]
        self.part = part = min(leaves, key=lambda each: abs(np.log(max(each.uninterrupted_ns, 1) / whole / SHARE)))
        changes = {
            "+25%": lambda each: everything(each, 0.25),
            "+5%": lambda each: everything(each, 0.05),
            "doubled": lambda each: one_part(each, part, lambda time: np.minimum(time, np.median(time))),
            "mostly": lambda each: one_part(each, part, lambda time: np.median(time) * (np.arange(len(time)) % 5 > 0)),
            "+200%": lambda each: everything(each, 2),
            "tail": lambda each: one_part(each, part, lambda time: 2 * whole * (np.arange(len(time)) % 5 == 3)),
            "waiting": lambda each: waiting(each, whole, chance),
        }
        self.planted = {name: [model_figures(change(each)) for each in base] for name, change in changes.items()}
        self.planted["same"] = self.base

    def is_hit(self, change, changes):
        if change in ("doubled", "mostly", "tail"):
            return [each.figure.title for each in changes.causes()[:1]] == [self.part.title]
        return changes.regressed

    def apart(self, change, size):
        """Each ordered pair of sets, with as many traces of each as `size`."""
        chance = random.Random(0)
        for sets in permutations(range(len(self.base) // SET_SIZE), 2):
            before, after = (chance.sample(range(at * SET_SIZE, (at + 1) * SET_SIZE), size) for at in sets)
            new = self.planted[change]
            yield verdicts.compare_figures([self.base[at] for at in before], [new[at] for at in after], Tolerance())

    def alternated(self, change, draws):
        """As `run` does it. A pair is two neighbouring processes, and chance picks the one that is the new build."""
        chance = random.Random(0)
        for _ in range(draws):
            first, count = chance.randrange(len(self.base) // 2), min(MOST_PAIRS, len(self.base) // 2)
            base, new = [], []
            for pair in range(first, first + count):
                at, side = 2 * pair % (len(self.base) // 2 * 2), chance.randrange(2)
                base.append(self.base[at + side])
                new.append(self.planted[change][at + 1 - side])
                if len(new) >= noise.FEWEST_PAIRS:
                    changes = verdicts.compare_figures(base, new, PAIRED, TracePairs(*[np.arange(len(new))] * 2))
                    if is_clear(changes, PAIRED):
                        break
            yield changes

    def real(self, build):
        """One trace a side, of every set; and all of them, each paired with the trace before it."""
        new, lasts = self.others[build], self.base[SET_SIZE - 1 :: SET_SIZE]
        alone = [verdicts.compare_figures([base], [each], Tolerance()) for base in lasts for each in new]
        count = min(len(new), len(lasts))
        return alone, verdicts.compare_figures(lasts[:count], new[:count], PAIRED, TracePairs(*[np.arange(count)] * 2))


def share(hits):
    hits = list(hits)
    return f"{np.mean(hits):.1%}".replace(".0%", "%")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def leave_out(rule):
    for rules in (noise.RULES, noise.RULES_FOR_MEDIANS, noise.RULES_WITH_WAITING):
        rules[:] = [each for each in rules if each.__name__ != rule]
    if rule in ("medians", "its_parts", "tail"):
        setattr(verdicts, rule, lambda *_: [])


def print_rates(models, setting, compare, changes):
    for change in dict.fromkeys(("same", *changes, "waiting")):
        results = {model: list(compare(model, change)) for model in models}
        if change in ("same", *changes):
            hits = (share(model.is_hit(change, each) for each in own) for model, own in results.items())
            row(setting, "false alarms" if change == "same" else f"{change} caught", *hits)
        if setting == "Pairs":
            counts = (np.mean([len(each.conditions.pairs.new) for each in own]) for own in results.values())
            row(setting, "pairs used", *(f"{each:.0f}" for each in counts))
    unseen = (share(each.latency.verdict == "unchanged" for each in own) for own in results.values())
    row(setting, "waiting read as unchanged", *unseen)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--draws", type=int, default=100, help="of alternated pairs")
    parser.add_argument("--without", metavar="RULE", help="leave one rule out, to see what it earns")
    arguments = parser.parse_args()
    leave_out(arguments.without)
    models = list(map(Model, arguments.folders))
    settings = {
        "Six a side": (lambda model, change: model.apart(change, 6), ["+25%", "doubled", "tail"]),
        "Pairs": (lambda model, change: model.alternated(change, arguments.draws), ["+5%", "waiting"]),
        "One a side": (lambda model, change: model.apart(change, 1), ["doubled", "mostly", "+200%", "tail"]),
    }
    row("Setting", "Outcome", *(each.name for each in models))
    row("---", "---", *["---:"] * len(models))
    for setting, (compare, changes) in settings.items():
        if arguments.draws or setting != "Pairs":
            print_rates(models, setting, compare, changes)
    print("\n| Real build | Regressed, one a side | Unchanged | Graph changed | In pairs |\n|---|---:|---:|---:|---|")
    for model in models:
        for build in model.others:
            alone, paired = model.real(build)
            outcomes = [(each.regressed, each.latency.verdict == "unchanged", bool(each.graph)) for each in alone]
            row(f"{model.name}, {build}", *map(share, zip(*outcomes, strict=True)), paired.latency.verdict)


if __name__ == "__main__":
    main()
