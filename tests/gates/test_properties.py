"""For every runtime: no regression passes, and no verdict depends on how the evidence is laid out."""

import random
from pathlib import Path

import pytest

import nntrace_cli

from support.budgets import budget_file
from support.runtimes import RUNTIMES, recording

USUAL = {"Conv": 600, "Pad": 250, "Softmax": 150}  # with the gaps, 1.01 ms
RARE = "Gather"  # 100 µs, in every fourth inference
LIMITS = {
    "one repeat": ['stat = "max"; max = "2ms"', 'stat = "max"; max_increase = "50%"'],
    "one stage": ['name = "*Softmax*"; max = "300us"', 'name = "*Softmax*"; max_increase = "50%"'],
    "a rare operator": [f'name = "*{RARE}*"; max = "200us"', f'name = "*{RARE}*"; max_increase = "50%"'],
    "the tail": ['stat = "p90"; max = "2ms"', 'stat = "p90"; max_increase = "50%"'],
    "one more call": ['name = "*Pad*"; figure = "calls"; stat = "max"; max = 1'],
    "a cut end": ['stat = "max"; max = "2ms"', 'max = "2ms"', 'max_increase = "50%"'],
}
SUMS = ['name = "*Conv*"; stat = "count"; max_increase = 0', 'stat = "total"; max_increase = "20%"']


def workload(chance, count):
    return [
        [
            (op_type, round(time * chance.uniform(0.98, 1.02)))
            for op_type, time in [*USUAL.items(), (RARE, 100)][: 4 if index % 4 == 3 else 3]
        ]
        for index in range(count)
    ]


def slowed(inference, factor, only=None):
    return [(op_type, time * factor if only in (None, op_type) else time) for op_type, time in inference]


def inject(fault, repeats, chance):
    factor, victim = chance.randint(4, 60), chance.choice(repeats)
    at = chance.randrange(len(victim))
    if fault == "one repeat":
        victim[at] = slowed(victim[at], factor)
    elif fault == "one more call":
        victim[at].append(("Pad", 1))
    elif fault == "a cut end":
        victim.append(slowed(victim[0], factor))
    for repeat in repeats:
        if fault in ("one stage", "a rare operator"):
            repeat[:] = [slowed(each, factor, RARE if "rare" in fault else "Softmax") for each in repeat]
        for at in chance.sample(range(len(repeat)), len(repeat) // 4) if fault == "the tail" else ():
            repeat[at] = slowed(repeat[at], factor)
    return victim if fault == "a cut end" else None


def saved(runtime, folder, repeats, cut=None):
    return [
        recording(runtime, Path(folder, f"{index}.trace"), each, is_cut=each is cut)
        for index, each in enumerate(repeats)
    ]


def statuses(traces, limits, baseline):
    budget = budget_file(Path(), *(each.replace("; ", "\n") for each in limits))
    return nntrace_cli.check(traces, budget, baseline=baseline).budgets["status"].tolist()


@pytest.mark.parametrize("fault", LIMITS)
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_regression_never_passes(runtime, fault):
    chance = random.Random(f"{runtime} {fault}")
    base, new = ([workload(chance, chance.randint(12, 30)) for _ in range(chance.randint(1, 4))] for _ in range(2))
    baseline = saved(runtime, "base", base)
    assert set(statuses(saved(runtime, "good", new), LIMITS[fault], baseline)) == {"pass"}
    cut = inject(fault, new, chance)
    assert "pass" not in statuses(saved(runtime, "bad", new, cut), LIMITS[fault], baseline)


@pytest.mark.parametrize("fault", [None, "one stage", "a rare operator", "one more call"])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_order_splitting_and_length_change_no_verdict(runtime, fault):
    chance = random.Random(f"{runtime} {fault}")
    limits = [*LIMITS["one stage"], *LIMITS["a rare operator"], *LIMITS["one more call"], SUMS[0]]
    limits += [] if fault else SUMS[1:]
    baseline = saved(runtime, "base", [workload(chance, 24) for _ in range(3)])
    new = [workload(chance, 24) for _ in range(3)]
    inject(fault, new, chance)
    expected = statuses(saved(runtime, "new", new), limits, baseline)
    assert (set(expected) == {"pass"}) == (fault is None)
    layouts = {
        "reordered": chance.sample(new, len(new)),
        "split": [half for each in new for half in (each[:12], each[12:])],
        "longer": [each * 3 for each in new],
    }
    for name, repeats in layouts.items():
        assert statuses(saved(runtime, name, repeats), limits, baseline[::-1]) == expected, name
