"""The report in headless Chromium, on a desktop and on a phone."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from nntrace_cli import report

from support.ort import short_ort
from support.paths import SAMPLES
from support.reports import KERNEL, deep_stacks, many_operators

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DRAWN = "body[aria-busy=false]"
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
PATIENCE_MS = 90_000
HOSTILE = [
    "</script><script>window.pwned=1</script>",
    '<img src="x.png" onerror="window.pwned=1">',
    '<a href="x.html">link</a><br><b>b</b>',
    "%{x} {{ 7*7 }} &amp; <!-- $x$",
    "var(--bad)",
]

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def opened(browser, tmp_path):
    """A trace's report, which must log nothing and request nothing while it is open."""

    @contextmanager
    def opened(trace, device=None, **options):
        output = tmp_path / "report.html"
        report(trace, output, **options)
        page, problems, requests = browser.new_page(offline=True, **device or {}), [], []
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(output.as_uri())
        page.wait_for_selector(DRAWN)
        yield page
        page.close()
        assert (problems, set(requests)) == ([], {output.as_uri()})

    return opened


def wait_until(page, test, argument):
    """Playwright's own wait uses eval, which the page forbids."""
    for _ in range(PATIENCE_MS // 50):
        if page.evaluate(test, argument):
            return
        page.wait_for_timeout(50)
    pytest.fail(f"never true: {test}")


def timeline_of(page):
    plot = page.locator("section", has=page.get_by_role("heading", name="Timeline", exact=True)).locator(".plot").first
    plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
    return plot


def x_range(plot):
    return plot.evaluate("plot => plot.layout.xaxis.range")


def boxes(page, selector):
    script = "all => all.map((each) => each.getBoundingClientRect().toJSON()).filter((box) => box.width)"
    return page.locator(selector).evaluate_all(script)


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def kernel_bar(plot):
    """The last bar of the lowest lane."""
    bars = plot.locator(".barlayer .point")
    places = bars.evaluate_all("all => all.map((each) => each.getBoundingClientRect()).map((box) => [box.y, box.x])")
    return bars.nth(places.index(max(places)))


def test_charts_draw_and_follow_the_theme(opened):
    with opened(SAMPLES / "nnapi_simulated.txt", baseline=SAMPLES / "nnapi_simulated.json") as page:
        assert page.locator(".js-plotly-plot").count() == page.locator(".plot").count() >= 6
        assert page.locator("a:not([href^='#'])").count() == 0
        assert "default-src 'none'" in page.locator("meta[http-equiv]").get_attribute("content")
        background = "element => getComputedStyle(element).backgroundColor"
        chart, card = page.locator(".main-svg").first, page.locator(".card").first
        light = chart.evaluate(background)
        page.click("#theme")
        page.wait_for_selector(DRAWN)
        assert chart.evaluate(background) == card.evaluate(background) != light


def test_sorting_and_filtering(opened, tmp_path):
    # As text, "900 µs" would sort above "1.50 ms" and "2.00 s".
    times = {"beta": 1500, "gamma": 900, "alpha": 2_000_000} | {f"small{each}": each for each in range(1, 12)}
    with opened(short_ort(tmp_path / "trace.json", times, count=1, overhead=10)) as page:
        table = page.locator(".table", has_text="14 operators")
        names = table.locator("tbody tr:visible td.name")
        table.get_by_role("button", name="max").click()
        assert names.all_inner_texts() == sorted(times, key=times.get, reverse=True)
        table.get_by_role("button", name="max").click()
        assert names.all_inner_texts() == sorted(times, key=times.get)
        table.get_by_role("button", name="operator").click()
        assert names.all_inner_texts() == ["alpha", "beta", "gamma", *(f"small{each}" for each in range(1, 12))]
        table.get_by_role("searchbox").fill("SMALL1")
        assert names.all_inner_texts() == ["small1", "small10", "small11"]
        assert table.locator("output").inner_text() == "3 of 14"


def test_sorting_and_filtering_see_the_rows_that_are_not_shown(opened, tmp_path):
    with opened(many_operators(tmp_path / "trace.json")) as page:
        table = page.locator(".table", has_text="521 operators")
        names = table.locator("td.name")
        assert names.count() == 500
        assert "rare" not in names.all_inner_texts()
        assert "Showing 500 of 521 rows." in table.inner_text()
        table.get_by_role("searchbox").fill("rare")
        assert (names.all_inner_texts(), table.locator("output").inner_text()) == (["rare"], "1 of 521")
        table.get_by_role("searchbox").fill("")
        table.get_by_role("button", name="max").click()
        assert names.first.inner_text() == "rare"
        table.get_by_role("button", name="Show more").click()
        assert names.count() == 521
        assert "Showing" not in table.inner_text()


def test_a_phone_shows_every_chart_and_column_whole(opened, tmp_path):
    names = {f"/encoder/layer.{each}/attention/output/dense/MatMul/MatMulScaleFusion": 1000 for each in range(30)}
    base = short_ort(tmp_path / "base.json", names, overhead=10)
    with opened(
        short_ort(tmp_path / "new.json", dict.fromkeys(names, 3000), overhead=10), PHONE, baseline=base
    ) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        parts = boxes(page, ".main-svg, .annotation, .legend, th, td")
        assert min(box["left"] for box in parts) >= 0
        assert max(box["right"] for box in parts) <= 390
        assert min(box["width"] for box in boxes(page, ".nsewdrag")) > 390 / 2
        assert page.locator("td:not(.chart):not(:empty)").evaluate_all("all => all.every((cell) => cell.offsetWidth)")
        assert page.locator(".scroll").evaluate_all("all => all.every((box) => box.scrollHeight <= box.clientHeight)")


def test_on_a_phone_a_swipe_scrolls_a_tap_reads_and_buttons_zoom(opened, tmp_path):
    with opened(deep_stacks(tmp_path / "trace.json"), PHONE) as page:
        plot = timeline_of(page)
        (x, y), scrolled, touch = centre(plot), page.evaluate("scrollY"), page.context.new_cdp_session(page)
        for step, kind in enumerate(["touchStart", *["touchMove"] * 5]):
            point = {"x": x + 8 * step, "y": y + 30 * step}
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        wait_until(page, "before => scrollY < before", scrolled)
        assert x_range(plot) == [0, 10]

        page.reload()  # which ends the swipe's fling
        page.wait_for_selector(DRAWN)
        buttons = plot.locator("..").get_by_role("button")
        buttons.get_by_text("+").tap()
        assert x_range(plot) == [2.5, 7.5]
        buttons.get_by_text("→").tap()
        assert x_range(plot) == [3.75, 8.75]
        buttons.get_by_text("←").tap()
        for _ in range(4):
            buttons.get_by_text("+").tap()
        page.touchscreen.tap(*centre(kernel_bar(timeline_of(page))))
        page.locator("#tooltip", has_text=KERNEL).wait_for()
        [box] = boxes(page, "#tooltip")
        assert 0 <= box["left"] < box["right"] <= 390
        assert 0 <= box["top"] < box["bottom"] <= 844
        buttons.get_by_text("Reset").evaluate("button => button.click()")  # the tooltip may cover it
        assert x_range(plot) == [0, 10]


def test_keys_read_zoom_and_pan_a_timeline(opened, tmp_path):
    with opened(deep_stacks(tmp_path / "trace.json")) as page:
        plot, tooltip = timeline_of(page), page.locator("#tooltip")
        plot.press("ArrowRight")
        assert "10.0 ms, from 0 ns" in tooltip.inner_text()
        assert page.locator("#keys").is_visible()
        plot.press("+")
        assert x_range(plot) == [2.5, 7.5]
        plot.press("Shift+ArrowRight")
        assert x_range(plot) == [3.75, 8.75]
        plot.press("0")
        for key in [*["ArrowDown"] * 12, "ArrowLeft", "ArrowRight", "Enter"]:
            plot.press(key)
        assert {KERNEL, "11.0 µs, from 5.08 ms"} <= set(tooltip.inner_text().splitlines())
        assert x_range(plot) == pytest.approx([5.08 - 0.0011, 5.091 + 0.0011])

        # The frames began far to the left, and keep their names in view, also in another theme.
        page.click("#theme")
        page.wait_for_selector(DRAWN)
        labels = plot.locator(".textpoint text")
        assert {"model.py(0): forward", "aten::mm#2", "aten::mm#2/gemm"} <= set(labels.all_text_contents())
        area = plot.bounding_box()
        assert all(
            area["x"] < box["left"] < box["right"] < area["x"] + area["width"] for box in boxes(page, ".textpoint")
        )
        plot.press("0")
        assert x_range(plot) == [0, 10]


def test_a_mouse_zooms_and_opens_a_long_name(opened, tmp_path):
    with opened(deep_stacks(tmp_path / "trace.json")) as page:
        plot = timeline_of(page)
        label = plot.locator(".textpoint", has_text="aten::mm")
        assert label.count() == 0
        x, y = centre(kernel_bar(plot))
        page.mouse.move(x - 30, y)
        page.mouse.down()
        page.mouse.move(x + 30, y, steps=3)
        page.mouse.up()
        label.wait_for()

        name = page.locator("td.name", has_text="void gemm").first
        assert KERNEL not in name.inner_text()
        name.locator("summary").click()
        assert KERNEL in name.inner_text()


@pytest.mark.parametrize("by_button", [False, True])
def test_a_dark_page_prints_light_and_fits_the_paper(opened, tmp_path, by_button):
    with opened(deep_stacks(tmp_path / "trace.json"), {"color_scheme": "light" if by_button else "dark"}) as page:
        if by_button:
            page.click("#theme")
            page.wait_for_selector(DRAWN)
        state = """() => [
            getComputedStyle(document.querySelector("td")).color,
            getComputedStyle(document.querySelector(".xtick text")).fill,
            Math.max(...[...document.querySelectorAll(".main-svg")].map((svg) => +svg.getAttribute("width"))),
        ]"""
        on_screen = page.evaluate(f"({state})()")
        page.evaluate(f"addEventListener('beforeprint', () => {{ window.printed = ({state})() }})")
        page.pdf(format="A4")
        *inks, width = page.evaluate("printed")
        assert all(max(map(int, re.findall(r"\d+", ink))) < 128 for ink in inks)
        assert width < 680  # A4 is 794 pixels wide
        page.wait_for_selector(DRAWN)
        assert page.evaluate(f"({state})()") == on_screen


def test_hostile_names_stay_text(opened, tmp_path):
    base = short_ort(tmp_path / "base.json", dict.fromkeys(HOSTILE, 100), count=3, overhead=10)
    with opened(
        short_ort(tmp_path / "new.json", dict.fromkeys(HOSTILE, 300), count=3, overhead=10), baseline=base
    ) as page:
        assert set(HOSTILE) <= set(page.locator("td.name").all_text_contents())
        assert set(HOSTILE) <= set(page.locator(".ytick text").all_text_contents())
        timeline = timeline_of(page)
        for key in ["ArrowDown", "ArrowDown", *["ArrowLeft"] * len(HOSTILE)]:
            timeline.press(key)
        for name in HOSTILE:
            assert page.locator("#tooltip").text_content().splitlines()[0] == name
            timeline.press("ArrowRight")
        assert page.locator(":is(main, #tooltip) :is(a, img, b)").count() == 0
        assert page.evaluate("window.pwned") is None


def test_on_a_phone_a_tap_zooms_the_icicle_and_its_names_stay_text(opened, tmp_path):
    times = {f"/{outer}/{inner}/{name}": 100 for outer in ("<i>a", "b") for inner in "xy" for name in ("Conv", "Add")}
    with opened(short_ort(tmp_path / "trace.json", times), PHONE) as page:
        plot = page.locator("figure", has_text="Modules and operators").locator(".plot")
        plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
        assert plot.locator(".slice", has_text="Conv").count() == 0
        page.touchscreen.tap(*centre(plot.locator(".slice", has_text="<i>a")))
        plot.locator(".slice", has_text="Conv").first.wait_for()
