"""The slice table, as a file."""

import json

import pandas as pd
import pytest

from support.cli import run_cli


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_exported_tables_keep_every_nanosecond(suffix, tmp_path):
    trace = b"""[{"ph":"X","name":"run","pid":1,"tid":2,"ts":1750000000000000.001,"dur":9.998},
                 {"ph":"B","name":"open","pid":1,"tid":3,"ts":1750000000000001}]"""
    output = tmp_path / f"slices.{suffix}"
    assert run_cli("export", "-", "-o", output, stdin=trace).exit_code == 0
    if suffix == "jsonl":
        table = pd.DataFrame(map(json.loads, output.read_text().splitlines()))
    else:
        table = getattr(pd, f"read_{suffix}")(output)
    assert table["start_ns"].tolist() == [1750000000000000001, 1750000000000001000]
    assert table["tid"].tolist() == [2, 3]
    assert table["dur_ns"][0] == 9998
    assert table["dur_ns"].isna().tolist() == [False, True]
