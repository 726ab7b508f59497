"""How long `nntrace batch` takes on many small traces, with every core and with one. Start-up is included.

    python benchmarks/batch.py [--traces 1000] [TRACE...]

The corpus is made of copies of the traces given, or of those in sample_traces/.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from nntrace_cli.support.parallel import core_count

SAMPLES = Path(__file__).parents[1] / "sample_traces"


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "nntrace_cli", "batch", *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("originals", nargs="*", type=Path, metavar="TRACE")
    parser.add_argument("--traces", type=int, default=1000)
    arguments = parser.parse_args()
    originals = arguments.originals or sorted([*SAMPLES.glob("armnn_*"), *SAMPLES.glob("nnapi_*")])
    count = arguments.traces
    with tempfile.TemporaryDirectory() as folder:
        farm, table = Path(folder, "farm"), Path(folder, "all.parquet")
        size = 0
        for number, original in zip(range(count), cycle(originals), strict=False):
            copy = farm / f"device={number % 10}" / f"build={number // 10}" / original.name
            copy.parent.mkdir(parents=True)
            size += shutil.copyfile(original, copy).stat().st_size
        print(f"{count:,} traces of {size / count / 1000:.0f} kB on average, {core_count()} cores")
        times = {
            "default jobs": seconds(farm, "-o", table),
            "--jobs 1": seconds(farm, "-o", Path(folder, "one.parquet"), "--jobs", "1"),
            "again, unchanged": seconds(farm, "-o", table),
        }
        for name, time_s in times.items():
            print(f"{name:18} {time_s:7.2f} s {time_s / count * 1000:7.2f} ms a trace")
        print(f"--jobs 1 takes {times['--jobs 1'] / times['default jobs']:.2f} times as long")
        print(f"the table takes {table.stat().st_size / count:,.0f} bytes a trace (copies compress well)")


if __name__ == "__main__":
    main()
