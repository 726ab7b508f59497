from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"


@pytest.fixture(scope="session")
def shared():
    """The corpus of real traces and expected values, which is kept beside the project."""
    if not (SHARED / "traces").is_dir():
        pytest.skip("the trace corpus is not in ../shared")
    return SHARED
