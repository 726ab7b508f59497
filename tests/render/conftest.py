import pytest

from nntrace_cli import report

from support.page import Page


@pytest.fixture
def page_of(tmp_path):
    def page_of(trace, **options):
        report(trace, tmp_path / "report.html", **options)
        return Page(tmp_path / "report.html")

    return page_of
