"""The report's charts of simulated traces with known times, which are in microseconds."""

import re

import pytest

from nntrace_cli.cli.commands.report import command

from support import kernel, kineto
from support.chrome import event, write_events
from support.ort import CPU, GPU, TIMES, ort
from support.paths import SAMPLES
from support.shaped import encoder, request, shaped

NESTED = {"/net/a/Conv": 600, "/net/a/Relu": 100, "/net/b/Conv": 500, "/net/b/Add": 50, "/head/Gemm": 750}


def bars(figure):
    """Each bar's length and label, by its name."""
    labels = [each["text"] for each in figure["layout"]["annotations"]]
    rows = zip(figure["layout"]["yaxis"]["ticktext"], figure["data"][0]["x"], labels, strict=True)
    return {name: (round(length, 6), label) for name, length, label in rows}


def boxes(page, title="Modules and operators"):
    """Each box's µs and colour by its path. Every parent must be the sum of its children."""
    [icicle] = page.chart(title)["data"]
    rows, paths = list(zip(*(icicle[key] for key in ("ids", "parents", "labels", "values")), strict=True)), {}
    for own, parent, label, value in rows:
        paths[own] = f"{paths[parent]}/{label}" if parent else ""
        assert sum([each[3] for each in rows if each[1] == own] or [value]) == value
    return {
        paths[row[0]]: (row[3] / 1000, colour) for row, colour in zip(rows, icicle["marker"]["colors"], strict=True)
    }


def test_operators_have_a_type_and_a_backend(page_of, tmp_path):
    trace = ort(tmp_path / "t.json", backends={"/b/Conv": GPU})
    page = page_of(trace, baseline=trace)
    assert [row[-2:] for row in page.rows if row[:1] == ["/b/Conv"]] == [["Conv", GPU]] * 2  # changed, and as it is
    assert [row[-2:] for row in page.rows if row[:1] == ["/c/Gemm"]] == [["Gemm", CPU]] * 2
    [convolutions] = [row for row in page.rows if row[:1] == ["Conv"]]
    assert {"40", "22.0 ms"} <= set(convolutions)


def test_headroom_ends_at_its_label(page_of, tmp_path):
    limits = ['op_type = "Conv"\nmax_increase = "10%"', 'max = "3ms"', 'op_type = "Conv"\nstat = "count"\nmax = 0']
    (tmp_path / "b.toml").write_text("version = 1\n" + "".join(f"[[budget]]\n{each}\n" for each in limits))
    new = ort(tmp_path / "new.json", TIMES | {"/a/Conv": 875})  # the convolutions' 1,100 rise by a quarter
    page = page_of(new, baseline=ort(tmp_path / "base.json"), budget=tmp_path / "b.toml", noise="1%")
    drawn = [list(bars(page.chart(f"Headroom of each {noun}")).values()) for noun in ("percentage", "time", "count")]
    assert drawn == [[(-15, "-15% fail")], [(725, "725 µs pass")], [(-40, "-40 fail")]]
    assert bars(page.chart("Change by operator type"))["Conv"] == (275, "+275 µs slower")


def test_no_hint_names_an_option_that_the_command_refuses(page_of, tmp_path):
    accepted = {option for parameter in command.params for option in parameter.opts}
    lengths = shaped(tmp_path / "lengths.json", [encoder(length) for length in range(1, 20)])
    models = [event(100 * at, 100 * at + 50, f"model {at % 12}") for at in range(24)]
    texts = [page_of(each).text for each in (lengths, SAMPLES / "nnapi_simulated.txt", SAMPLES / "pytorch.json.gz")]
    texts.append(page_of(write_events(tmp_path / "models.json", models), inference_marker="model *").text)
    assert "'nntrace stats --format json' has each of the 19 shapes" in texts[0]
    for text in texts:
        assert set(re.findall(r"--[a-z-]+", re.sub(r"'nntrace [^']*'", "", text))) <= accepted


def test_the_waterfall_leaves_interruptions_out_as_the_tables_do(page_of, tmp_path):
    def interrupted(index):
        return TIMES | {(name := list(TIMES)[index % 5]): TIMES[name] + 5000}

    base, new = ort(tmp_path / "base.json", interrupted), ort(tmp_path / "new.json", TIMES | {"/a/Conv": 1800})
    steps = bars(page_of(new, baseline=base).chart("From 2.00 ms to 3.20 ms"))
    assert steps["uninterrupted time"] == steps["/a/Conv"] == (1.2, "+1.20 ms slower")


def test_the_icicle_holds_each_modules_time(page_of, tmp_path):
    times = {path: time for path, (time, _) in boxes(page_of(ort(tmp_path / "t.json", NESTED))).items()}
    assert times == NESTED | {"": 2000, "/net": 1250, "/net/a": 700, "/net/b": 550}


def test_the_icicle_is_coloured_down_to_what_changed(page_of, tmp_path):
    new = ort(tmp_path / "new.json", NESTED | {"/net/a/Conv": 1500, "/net/b/Conv": 100})
    drawn = boxes(page_of(new, baseline=ort(tmp_path / "base.json", NESTED)))
    slower, faster, same = (drawn[path][1] for path in ("/net/a/Conv", "/net/b/Conv", "/head/Gemm"))
    assert len({slower, faster, same}) == 3
    assert [drawn[path] for path in ("", "/net", "/net/a", "/net/b", "/net/a/Relu")] == [
        (2500, slower),
        (1750, slower),
        (1600, slower),
        (150, faster),
        (100, same),
    ]


def test_the_icicle_shows_what_it_folds_away(page_of, tmp_path):
    times = {f"/layer{layer}/Op_{each}": 1 + each for layer in range(2) for each in range(500)}
    page = page_of(ort(tmp_path / "t.json", times, count=1))
    drawn = boxes(page)
    folded = [int(found[1]) for path in drawn if (found := re.search(r"/(\d+) smaller$", path))]
    assert drawn[""][0] == sum(times.values())
    assert len(drawn) < 500
    assert sum("/Op_" in path for path in drawn) + sum(folded) == 1000
    assert f"hold {sum(folded)} operators" in page.text


def test_the_icicle_keeps_names_as_text(page_of, tmp_path):
    page = page_of(ort(tmp_path / "t.json", {"/<b>$x$/A": 5, "/<b>$x$/%{y}": 5, "/c/A": 20}))
    assert "/&lt;b&gt;&#36;x&#36;/&#37;{y}" in boxes(page)


def test_latency_against_shape(page_of, tmp_path):
    page = page_of(shaped(tmp_path / "t.json", [encoder(length) for length in (40, 10, 20) * 3]))
    [points] = page.chart("Latency against input shape")["data"]
    assert (points["x"], points["y"]) == ([10, 20, 40], [1.01, 2.01, 4.01])


def test_many_shapes_are_thinned_and_say_so(page_of, tmp_path):
    page = page_of(shaped(tmp_path / "t.json", [encoder(length) for length in range(1, 1001)]))
    sizes = page.chart("Latency against input shape")["data"][0]["x"]
    assert (len(sizes) <= 600, max(sizes)) == (True, 1000)
    assert f"{len(sizes)} of 1,000 shapes" in page.text


def test_token_by_token(page_of, tmp_path):
    page = page_of(shaped(tmp_path / "t.json", request(50, 9)))
    steps, times = page.series("Prefill and decode"), [1 + context / 100 for context in range(50, 59)]
    assert (steps["prefill"]["y"], steps["decode"]["y"]) == ([5], pytest.approx(times))
    decodes, thirds = page.chart("Decoding as the context grows")["data"]
    assert (decodes["x"], thirds["x"], thirds["y"]) == (list(range(50, 59)), [51, 57], [1.51, 1.57])


def test_host_against_device(page_of, tmp_path):
    """In a step of 5 ms, a kernel of 1 ms starts as its operator ends, after 100 µs."""
    page = page_of(kineto.save(tmp_path / "t.json", kineto.loop(5000, 1000, 6000, 3)))
    lines = page.series("Host and device time")
    assert (lines["host"]["y"], lines["device"]["y"]) == ([5] * 3, [1] * 3)
    idle = page.chart("The device is idle")
    assert sum(idle["data"][0]["x"]) == pytest.approx(4)
    assert bars(idle)["the host is in Python"] == (3.9, "3.90 ms")


def test_a_slow_inference_names_the_operator(page_of, tmp_path):
    page = page_of(
        ort(tmp_path / "t.json", lambda index: TIMES | ({"/c/Gemm": 2400} if index % 4 == 3 else {}), count=18)
    )
    [(name, grown)] = bars(page.chart("Calls that grew in inference 7")).items()
    assert (name.startswith("/c/Gemm"), grown) == (True, (2, "+2.00 ms"))
    assert "3 of 4 outliers" in page.text


def test_a_preempted_inference_blames_no_operator(page_of, tmp_path):
    app, other = 10, 30
    events = [kernel.switch(1, 0, 0, "R", app), kernel.wake(2, other)]
    for index in range(12):
        start, wait = 10_000 * (index + 1), 4000 * (index == 7)
        events += [kernel.mark(start, app, f"B|{app}|{name}") for name in ("Invoke@0/0", "CONV_2D@0/0")]
        if wait:
            events.append(kernel.switch(start + 1, 0, app, "R+", other))
            events.append(kernel.switch(start + 1 + wait, 0, other, "S", app))
        events += [kernel.mark(start + wait + 1000, app, "E")] * 2
    (tmp_path / "t.txt").write_bytes(kernel.as_text(events))
    page = page_of(tmp_path / "t.txt")
    assert bars(page.chart("Causes, by the scheduler")) == {"waiting for a core": (1, "100%")}
    assert "Inference 7 was preempted by task 30" in page.text
    assert not any(title.startswith("Calls that grew") for title in page.charts)


def test_a_change_to_the_graph(page_of, tmp_path):
    edited = {name: time for name, time in TIMES.items() if name != "/d/Relu"} | {"/x/Cast": 300, "/y/Cast": 300}
    page = page_of(ort(tmp_path / "new.json", edited), baseline=ort(tmp_path / "base.json"))
    assert bars(page.chart("The graph, from 5 to 6 calls")) == {"Cast": (2, "+2 added"), "Relu": (-1, "-1 removed")}


def test_a_change_in_the_tail_alone(page_of, tmp_path):
    new = ort(tmp_path / "new.json", lambda index: TIMES | ({"/c/Gemm": 6400} if index % 4 == 3 else {}), count=60)
    drawn = bars(page_of(new, baseline=ort(tmp_path / "base.json", count=60)).chart("The tail"))
    assert (drawn["median"][0], drawn["p90"]) == (0, (6, "+6.00 ms slower"))


def test_a_plain_trace_has_none_of_these_views(page_of, tmp_path):
    page = page_of(ort(tmp_path / "t.json"))
    for title in ("Input shapes", "Tokens", "Host and device", "Slow inferences", "Modules", "Change"):
        assert title not in page.text
