"""The report in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from nntrace_cli import report

from support.ort import short_ort
from support.paths import SAMPLES

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DRAWN = "body[aria-busy=false]"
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
    def opened(trace, **options):
        output = tmp_path / "report.html"
        report(trace, output, **options)
        page, problems, requests = browser.new_page(color_scheme="light", offline=True), [], []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(output.as_uri())
        page.wait_for_selector(DRAWN)
        yield page
        page.close()
        assert (problems, requests) == ([], [output.as_uri()])

    return opened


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


def test_sorting_filtering_and_zooming(opened, tmp_path):
    # As text, "900 µs" would sort above "1.50 ms" and "2.00 s".
    times = {"beta": 1500, "gamma": 900, "alpha": 2_000_000} | {f"small{each}": each for each in range(1, 12)}
    with opened(short_ort(tmp_path / "trace.json", times, count=1, overhead=10)) as page:
        table = page.locator("section", has=page.get_by_role("heading", name="Operators", exact=True))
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

        label = page.locator(".bartext", has_text="beta")
        assert label.count() == 0
        page.locator(".plot").evaluate("plot => Plotly.relayout(plot, {'xaxis.range': [0, 0.003]}).then(() => {})")
        label.wait_for()


def test_hostile_names_stay_text(opened, tmp_path):
    base = short_ort(tmp_path / "base.json", dict.fromkeys(HOSTILE, 100), count=3, overhead=10)
    with opened(
        short_ort(tmp_path / "new.json", dict.fromkeys(HOSTILE, 300), count=3, overhead=10), baseline=base
    ) as page:
        assert set(HOSTILE) <= set(page.locator("td.name").all_text_contents())
        assert set(HOSTILE) <= set(page.locator(".ytick text").all_text_contents())
        timeline = page.locator("figure", has_text="Median: inference").locator(".plot")
        for point, name in enumerate(HOSTILE):
            timeline.evaluate("(plot, pointNumber) => Plotly.Fx.hover(plot, [{curveNumber: 1, pointNumber}])", point)
            timeline.locator(".hovertext", has_text=name).wait_for()
        assert page.locator("main :is(a, img, b)").count() == 0
        assert page.evaluate("window.pwned") is None
