"""Where the tests' inputs are."""

from pathlib import Path

TESTS = Path(__file__).parents[1]
ROOT = TESTS.parent
DATA = TESTS / "data"
SAMPLES = ROOT / "sample_traces"
SAMPLE_TRACES = sorted(path for path in SAMPLES.iterdir() if path.is_file() and path.suffix not in (".md", ".toml"))
SHARED = ROOT.parent / "shared"  # the corpus, which a clone lacks
