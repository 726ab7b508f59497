import pytest

from nntrace_cli.support import parallel

pytest.register_assert_rewrite("support")

from support.paths import SHARED  # noqa: E402 - only modules imported after that line explain their failures


@pytest.fixture(scope="session")
def shared():
    """The corpus of real traces and expected values, which is kept beside the project."""
    if not (SHARED / "traces").is_dir():
        pytest.skip("the trace corpus is not in ../shared")
    return SHARED


@pytest.fixture(params=[(1, 1), (7, 2), (None, 1)], ids=["parts of 1", "parts of 7 on threads", "one part"])
def any_parts(request, monkeypatch):
    """Splits short columns as those of millions of rows are split."""
    rows, jobs = request.param
    monkeypatch.setattr(parallel, "ROWS_PER_PART", rows or parallel.ROWS_PER_PART)
    monkeypatch.setenv(parallel.JOBS_VARIABLE, str(jobs))
