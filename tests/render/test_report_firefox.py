"""The report in headless Firefox."""

import pytest

from nntrace_cli import report

from support.firefox import FIREFOX, running_firefox
from support.reports import KERNEL, deep_stacks, many_operators

DRAWN = "body[aria-busy=false]"
BACKGROUND = "getComputedStyle(document.querySelector('.main-svg')).backgroundColor"
WHITE = "rgb(255, 255, 255)"

pytestmark = pytest.mark.skipif(FIREFOX is None, reason="firefox is not on PATH")


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with running_firefox(tmp_path_factory.mktemp("profile")) as firefox:
        yield firefox


def show(firefox, trace, width):
    output = trace.with_suffix(".html")
    report(trace, output)
    firefox.send("SetWindowRect", width=width, height=900)
    firefox.send("Navigate", url=output.as_uri())
    firefox.wait_for(DRAWN)


def test_a_narrow_page_fits_sorts_and_filters(firefox, tmp_path):
    show(firefox, many_operators(tmp_path / "trace.json"), 500)  # Firefox has no narrower window
    assert firefox.evaluate("[...document.querySelectorAll('.plot')].every((plot) => plot.querySelector('.point'))")
    parts = "[...document.querySelectorAll('.main-svg, td')]"
    assert firefox.evaluate(f"Math.max(...{parts}.map((each) => each.getBoundingClientRect().right))") <= 500
    table = ".table:has(input)"
    firefox.click(f"{table} th:nth-child({firefox.texts(f'{table} th').index('max') + 1}) button")
    assert firefox.texts(f"{table} td.name")[0] == "rare"
    firefox.type(f"{table} input", "layer.519/")
    assert firefox.texts(f"{table} output") == ["1 of 521"]


def test_keys_read_a_kernel_and_paper_is_light(firefox, tmp_path):
    show(firefox, deep_stacks(tmp_path / "trace.json"), 1200)
    firefox.type("figure:has(.for-mouse) .plot", *["ArrowDown"] * 14, "Enter")
    assert KERNEL in firefox.texts("#tooltip")[0].splitlines()
    assert any(label.endswith("/gemm") for label in firefox.texts(".textpoint"))

    assert firefox.evaluate(BACKGROUND) != WHITE
    assert firefox.evaluate(f"dispatchEvent(new Event('beforeprint')) && {BACKGROUND}") == WHITE
