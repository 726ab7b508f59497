"""Fuzz one parser with atheris: `python fuzz/run.py TARGET SECONDS`, or all of them with `make fuzz`.

An input passes if every command gives a sound result or nntrace's own error. The first to fail at each place is
saved in fuzz/work/findings/, and the run goes on. Once it is fixed, move it to tests/data/fuzz/.
"""

import pkgutil
import sys
import traceback
import warnings
import zlib
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import atheris

WORK = Path(__file__).parent / "work"
# The commands cost far more than reading, so only a share of the inputs goes through them.
ANALYSED_ONE_IN = 16

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
with atheris.instrument_imports(include=["nntrace_cli"]):
    import seeds

    import nntrace_cli
    from nntrace_cli import NntraceError
    from nntrace_cli.ingest import stream

    from support import commands, summaries, timelines

    # The product imports much of itself late, which would escape coverage.
    for module in pkgutil.walk_packages(nntrace_cli.__path__, "nntrace_cli."):
        if not module.name.endswith("__main__"):
            import_module(module.name)

BLOCK_SIZES = (stream.BLOCK_BYTES,) * 6 + (1500, 400)


def read_trace(data):
    lot = zlib.crc32(data)
    stream.BLOCK_BYTES = BLOCK_SIZES[(lot >> 8) % len(BLOCK_SIZES)]
    if (lot >> 16) % ANALYSED_ONE_IN:  # the low bits choose the output formats
        with suppress(NntraceError):
            timelines.read(data)
    else:
        commands.analyse(data)


def read_summaries(data):
    """A form feed starts another file of the same folder."""
    with suppress(NntraceError):
        summaries.recordings({f"file.{'json.' * index}": part for index, part in enumerate(data.split(b"\f"))})


def read_settings(data):
    path = WORK / "settings.toml"
    path.write_bytes(data)
    commands.use_settings(path)


def main(target, seconds):
    corpus, findings = WORK / target, WORK / "findings"
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(getattr(seeds, target)()):
        (corpus / f"seed{index}").write_bytes(seed)
    suffix, attempt = (".toml", read_settings) if target == "settings" else ("", read_trace)
    if target in ("litert", "openvino", "tensorrt", "qnn"):
        attempt = read_summaries

    def try_one(data):
        try:
            attempt(data)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in a Rust library is no `Exception`
            frames = traceback.extract_tb(error.__traceback__)
            place = [each for each in frames if "site-packages" not in each.filename][-1]
            path = findings / f"{target}-{Path(place.filename).stem}-{place.lineno}-{type(error).__name__}{suffix}"
            if not path.exists():
                path.write_bytes(data)
                traceback.print_exception(error)

    warnings.simplefilter("error", RuntimeWarning)  # numpy's overflows
    flags = [
        f"-max_total_time={seconds}",
        "-timeout=120",
        "-report_slow_units=60",
        "-print_final_stats=1",
        f"-artifact_prefix={findings}/",
    ]
    atheris.Setup([sys.argv[0], *flags, str(corpus)], try_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
