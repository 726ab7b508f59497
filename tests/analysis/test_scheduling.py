"""Why an inference was slow, from simulated events of the kernel. Times are microseconds."""

from pathlib import Path

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

import nntrace_cli

from support.budgets import budget_file
from support.kernel import as_perfetto, as_text, event, mark, switch, wake

APP, DRIVER, OTHER = 10, 20, 30


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recording(plan, count=20):
    """`plan(index)` may give `conv` (its running time), `preempted` and `asleep` (in pool), `mhz` and `cpu`."""
    events, now, core = [switch(1, 0, 0, "R", APP), switch(1, 4, 0, "R", 0), wake(2, OTHER)], 100, 0
    for index in range(count):
        own = {"conv": 1000, "preempted": 0, "asleep": 0, "mhz": 2000, "cpu": 0} | plan(index)
        if own["cpu"] != core:
            events += [switch(now - 50, core, APP, "R", 0), switch(now - 40, core := own["cpu"], 0, "R", APP)]
        events.append(event(now - 10, "cpu_frequency", state=1000 * own["mhz"], cpu_id=core))
        scale = 2000 / own["mhz"]
        events += [mark(now, APP, f"B|{APP}|{name}", core) for name in ("Invoke@0/0", "CONV_2D@0/0")]
        now += round(own["conv"] * scale)
        events += [mark(now, APP, "E", core), mark(now, APP, f"B|{APP}|MAX_POOL_2D@1/0", core)]
        if own["preempted"]:
            events += [
                switch(now + 1, core, APP, "R+", OTHER),
                switch(now + 1 + own["preempted"], core, OTHER, "S", APP),
            ]
        if own["asleep"]:
            woken = now + 1 + own["asleep"]
            events += [switch(now + 1, core, APP, "S", 0), wake(woken, APP, core), switch(woken, core, 0, "R", APP)]
        now += round(500 * scale) + own["preempted"] + own["asleep"]
        events += [mark(now, APP, "E", core)] * 2
        now += 200
    return events


def trace(name, plan=lambda index: {}, encode=as_text):
    Path(name).write_bytes(encode(recording(plan)))
    return name


MIXED = {3: {"preempted": 6000}, 5: {"asleep": 3000}, 7: {"mhz": 1000}, 9: {"conv": 2500, "preempted": 1000}}


@pytest.mark.parametrize("encode", [as_text, as_perfetto, lambda events: as_perfetto(events, compact=True)])
def test_the_states_add_up_and_each_cause_is_named(encode):
    loaded = nntrace_cli.load(trace("t", lambda index: MIXED.get(index, {}), encode))
    rows = loaded.inferences().inferences.loc[[1, 3, 5, 7]]
    assert (rows[["running_ns", "runnable_ns", "sleeping_ns"]] // 1000).to_numpy().tolist() == [
        [1500, 0, 0],
        [1500, 6000, 0],
        [1500, 0, 3000],
        [3000, 0, 0],
    ]
    assert (rows["cpu_mhz"].tolist(), rows["preempted_by"].dropna().tolist()) == ([2000, 2000, 2000, 1000], ["task 30"])
    findings = [loaded.inference(index).finding for index in MIXED]
    assert findings[0].startswith(
        "Inference 3 was preempted by task 30, and waited 6.00 ms more for a core in MAX_POOL"
    )
    assert findings[1].startswith("Inference 5 slept 3.00 ms more in MAX_POOL")
    assert findings[2].startswith("Inference 7 ran on a slower clock, 1,000 MHz against 2,000 MHz")
    assert "led by CONV_2D@0/0 (+1.50 ms)" in findings[3]
    [tail] = [each.figures for each in loaded.stats().finding_details if each.code == "tail_causes"]
    excess = {"preempted": 7000, "asleep": 3000, "slower_core": 0, "slower_clock": 1500, "more_work": 1500}
    assert tail["shares"] == pytest.approx({cause: time / 13_000 for cause, time in excess.items()})


def test_an_inference_is_followed_into_its_driver():
    client, server = (f"HIDL::IPreparedModel::executeSynchronously::{side}" for side in ("client", "server"))
    events = [
        *(switch(1, 0, 0, "R", APP), switch(1, 1, 0, "R", DRIVER)),
        *(mark(10, APP, f"B|{APP}|{name}") for name in ("[NN_LR_PE]ANeuralNetworksExecution_compute", client)),
        *(mark(20, DRIVER, f"B|{DRIVER}|{server}", 1), switch(21, 0, APP, "S", 0)),
        *(switch(30, 1, DRIVER, "R", OTHER), switch(70, 1, OTHER, "S", DRIVER), mark(100, DRIVER, "E", 1)),
        *(wake(105, APP), switch(108, 0, 0, "R", APP), mark(110, APP, "E"), mark(110, APP, "E")),
    ]
    Path("t").write_bytes(as_text(events))
    row = nntrace_cli.load("t").inferences().inferences.iloc[0]
    assert row[["running_ns", "runnable_ns", "sleeping_ns", "preempted_by"]].tolist() == [
        52_000,
        43_000,
        5000,
        "task 30",
    ]


def test_what_the_events_do_not_cover_is_unknown():
    events = recording(lambda index: {"asleep": 100 * (index == 1)}, 3)
    Path("late").write_bytes(as_text(events[1:]))
    assert nntrace_cli.load("late").inferences().inferences["running_ns"].isna().tolist() == [True, True, False]
    Path("no wake-ups").write_bytes(as_text([each for each in events if each.name != "sched_waking"]))
    assert nntrace_cli.load("no wake-ups").inferences().inferences["sleeping_ns"].isna().tolist() == [
        False,
        True,
        False,
    ]


def test_a_falling_clock_is_found_with_its_limit_and_its_heat():
    events = recording(lambda index: {"mhz": 2000 if index < 12 else 1000})
    heat = [
        event(20_300, "cpu_frequency_limits", min_freq=300_000, max_freq=1_000_000, cpu_id=0),
        event(20_300, "cdev_update", type="cpufreq-0", target=2),
    ]
    Path("t").write_bytes(as_text(sorted(events + heat, key=lambda each: each.time)))
    loaded = nntrace_cli.load("t")
    assert any(each.startswith("Latency rises as the clock falls") for each in loaded.stats().findings)
    assert "under a limit of 1,000 MHz, while cpufreq-0 throttled" in loaded.inference(19).finding


@pytest.mark.parametrize(
    ("conditions", "remark"),
    [
        ({"preempted": 9000}, "The new side was preempted more, by task 30"),
        ({"mhz": 600}, "The sides ran at different clocks, 2,000 MHz against 600 MHz"),
        ({"mhz": 1000, "cpu": 4, "conv": 2000}, "The sides ran on different cores, cpu 0 against cpu 4"),
    ],
)
def test_the_machine_is_not_blamed_on_the_build(conditions, remark):
    nntrace_cli.save_baseline(trace("base"), "base.json")
    result = nntrace_cli.diff("base.json", trace("new", lambda index: conditions))
    assert result.to_json() == nntrace_cli.diff("base", "new").to_json()
    assert (result.regressed, result.remarks[0][: len(remark)]) == (False, remark)
    assert nntrace_cli.check("new", budget_file(Path(), 'max_increase = "10%"'), baseline="base").exit_code == 3


@pytest.mark.parametrize(
    "plan",
    [
        lambda index: {"preempted": 9000, "conv": 2500},
        lambda index: {"mhz": 1700, "conv": 2500},
        lambda index: {"asleep": 4000 * (index % 2)},
    ],
)
def test_the_machine_excuses_no_more_than_it_explains(plan):
    assert nntrace_cli.diff(trace("base"), trace("new", plan)).regressed


def test_energy_is_shared_among_the_inferences():
    packets = Trace.FromString(as_perfetto(recording(lambda index: {})))
    for milliseconds, energy in ((0, 1000), (40, 9000)):
        rails = packets.packet.add(trusted_packet_sequence_id=7).power_rails
        rails.rail_descriptor.add(index=0, rail_name="cpu")
        rails.energy_data.add(index=0, timestamp_ms=milliseconds, energy=energy)
    Path("t").write_bytes(packets.SerializeToString())
    [energy] = [each.figures for each in nntrace_cli.load("t").stats().finding_details if each.code == "energy"]
    assert energy == {"microjoules": 400, "rails": {"cpu": 400}}


def test_a_driver_that_waits_for_a_core_before_its_mark_is_preempted():
    client, server = (f"HIDL::IPreparedModel::executeSynchronously::{side}" for side in ("client", "server"))
    events = [switch(1, 0, 0, "R", APP), switch(1, 1, DRIVER, "S", OTHER)]
    for index, wait in enumerate([1, 1, 1, 900, 1]):
        start = 10_000 * (index + 1)
        begun = start + 10 + wait
        events += [
            *(mark(start, APP, f"B|{APP}|{name}") for name in ("[NN_LR_PE]ANeuralNetworksExecution_compute", client)),
            *(wake(start + 10, DRIVER, 1), switch(start + 10, 0, APP, "S", 0), switch(begun, 1, OTHER, "R", DRIVER)),
            *(mark(begun, DRIVER, f"B|{DRIVER}|{server}", 1), mark(begun + 50, DRIVER, "E", 1)),
            *(switch(begun + 50, 1, DRIVER, "S", OTHER), wake(begun + 50, APP), switch(begun + 50, 0, 0, "R", APP)),
            *[mark(begun + 60, APP, "E")] * 2,
        ]
    Path("t").write_bytes(as_text(events))
    assert nntrace_cli.load("t").inference(3).finding.startswith("Inference 3 was preempted by task 30, and waited 899")


def test_the_preemptor_is_on_the_core_that_was_left():
    events = [switch(1, 0, 0, "R", APP), switch(1, 1, 0, "R", DRIVER), mark(10, APP, f"B|{APP}|Invoke@0/0")]
    events += [switch(20, 0, APP, "R+", OTHER), switch(90, 1, DRIVER, "S", APP), mark(99, APP, "E", 1)]
    Path("t").write_bytes(as_text(events))
    assert nntrace_cli.load("t").inferences().inferences["preempted_by"].tolist() == ["task 30"]


def test_a_side_without_the_events_is_measured_like_the_other():
    events = recording(lambda index: {"preempted": 9000})
    Path("new").write_bytes(as_text([each for each in events if each.name == "print"]))
    assert not nntrace_cli.diff(trace("base", lambda index: {"preempted": 9000}), "new").regressed


@pytest.mark.parametrize("plan", [{"cpu": 4, "mhz": 2400, "conv": 3000}, {"mhz": 1000, "asleep": 9000}])
def test_neither_a_faster_core_nor_a_clock_in_sleep_is_an_excuse(plan):
    assert nntrace_cli.diff(trace("base"), trace("new", lambda index: plan)).regressed


def test_a_faster_clock_hides_no_regression():
    base, new = trace("base", lambda index: {"mhz": 1000}), trace("new", lambda index: {"conv": 2500})
    assert nntrace_cli.diff(base, new).latency["verdict"][0] != "unchanged"
    assert not nntrace_cli.check(new, budget_file(Path(), 'max_increase = "10%"'), baseline=base).passed
