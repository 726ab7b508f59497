import pytest

pytest.register_assert_rewrite("support")

from support.paths import SHARED  # noqa: E402 - only modules imported after that line explain their failures


@pytest.fixture(scope="session")
def shared():
    """The corpus of real traces and expected values, which is kept beside the project."""
    if not (SHARED / "traces").is_dir():
        pytest.skip("the trace corpus is not in ../shared")
    return SHARED
