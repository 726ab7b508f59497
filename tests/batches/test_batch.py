import base64
import csv
import functools
import http.server
import multiprocessing
import shutil
import threading
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nntrace_cli import NntraceError, batch, load, trend

from support import internals
from support.cli import run_cli
from support.ort import short_ort
from support.paths import DATA, SAMPLES

both_kinds = pytest.mark.parametrize("table", ["t.parquet", "t.csv"])


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    internals.batch_in_this_process(monkeypatch)


def latencies(result):
    return result.rows[result.rows["part"] == "latency"]


def test_rows_hold_the_times_that_were_written(capsys):
    short_ort(Path("farm/device=pixel8/build=007/a.json"))
    rows = batch("farm", "t.parquet", labels={"lab": "x"}).rows
    assert rows.columns[:5].tolist() == ["trace", "device", "build", "lab", "model"]
    assert set(map(tuple, rows.iloc[:, :4].to_numpy())) == {
        ("farm/device=pixel8/build=007/a.json", "pixel8", "007", "x")
    }
    typical = rows.set_index(["part", "name"])["typical_ns"]
    assert typical["operator"].to_dict() == {"conv": 700_000, "pool": 200_000}
    assert typical["cell"].to_dict() == {"runtime/execution": 100_000, "cpu/computation": 900_000}
    assert typical["backend"].to_dict() == {"CPUExecutionProvider": 900_000}
    assert rows[rows["part"] == "latency"][["count", "p50_ns", "total_ns"]].to_numpy().tolist() == [[5, 1e6, 5e6]]
    assert capsys.readouterr() == ("", "")
    assert sorted(each.name for each in Path().iterdir()) == ["farm", "t.parquet"]


@pytest.mark.parametrize("name", ["armnn_before.json", "armnn_stream.bin", "nnapi_simulated.pftrace"])
def test_statistics_are_those_of_stats(name):
    rows, stats = batch(SAMPLES / name, "t.parquet", warmup=1).rows, load(SAMPLES / name, warmup=1).stats()
    for part, table in {"latency": stats.latency, "cell": stats.layer_phase, "operator": stats.operators}.items():
        for column in ("count", "total_ns", "p90_ns"):
            assert sorted(rows[rows["part"] == part][column].dropna()) == sorted(table[column])


@both_kinds
def test_only_new_and_changed_traces_are_read(table, monkeypatch):
    for name in "abc":
        short_ort(Path(f"farm/{name}.json"))
    assert batch(".", table).read == 3
    assert (batch(".", table).read, batch([".", table], table).total) == (0, 3)
    short_ort(Path("farm/b.json"), {"conv": 1900})
    short_ort(Path("farm/d.json"))
    Path("farm/c.json").unlink()
    monkeypatch.chdir("farm")
    result = batch(["../farm/a.json", "*.json", Path("b.json").absolute()], f"../{table}")
    assert (result.read, result.unchanged) == (2, 1)
    found = sorted(latencies(result)[["trace", "p50_ns"]].to_numpy().tolist())
    assert found == [["farm/a.json", 1e6], ["farm/b.json", 2e6], ["farm/c.json", 1e6], ["farm/d.json", 1e6]]


def test_new_filters_or_rules_mean_reading_again():
    trace, rules = short_ort(Path("a.json")), Path("rules.toml")
    batch(trace, "t.csv")
    assert latencies(batch(trace, "t.csv", warmup=2))["count"].tolist() == [3]
    for layer, expected in (("application", 1), ("application", 0), ("runtime", 1)):
        rules.write_text(f'[[rule]]\nname = "nothing"\nlayer = "{layer}"\nphase = "execution"\n')
        assert batch(".", "t.csv", rules=rules).read == expected


def test_labels_change_without_reading_and_go_with_the_file():
    trace = short_ort(Path("a.json"))
    batch(trace, "t.csv", labels={"build": 1, "lab": "x"})
    result = batch(trace, "t.csv", labels={"build": 2})
    assert (result.read, result.relabelled, set(result.rows["build"]), set(result.rows["lab"])) == (0, 1, {"2"}, {"x"})
    assert "lab" not in batch(trace, "t.csv", labels={"lab": ""}).rows
    assert "build" in batch(trace, "t.csv", warmup=1).rows
    short_ort(trace, count=6)
    assert "build" not in batch(trace, "t.csv").rows


def test_a_broken_trace_is_recorded_and_named_until_it_is_mended():
    short_ort(Path("build=1/good.json"))
    cut = short_ort(Path("build=1/cut.json"))
    cut.write_bytes(cut.read_bytes()[:-30])
    Path("build=1/bad.json").write_text("nonsense")
    for read in ("3 traces read", "0 traces read"):
        run = run_cli("batch", "build=1", "-o", "t.csv")
        assert (run.exit_code, run.stdout.startswith(read)) == (2, True)
        assert "build=1/bad.json: not a trace" in run.stderr
        assert "build=1/cut.json: data was lost" in run.stderr
    rows = pd.read_csv("t.csv")
    assert rows[rows["error"].notna()][["trace", "build"]].to_numpy().tolist() == [["build=1/bad.json", 1]]
    assert set(rows[rows["data_loss"].str.contains("file_cut", na=False)]["trace"]) == {"build=1/cut.json"}
    short_ort(Path("build=1/bad.json"))
    assert run_cli("batch", "build=1", "-o", "t.csv").exit_code == 0


def test_csv_holds_exactly_what_parquet_does():
    texts = ["007", "1.10", "=1+1", "'=x", "'", "NA", "null", 'a,"b"\nc', " é ", "-5", "@x"]
    labels = {f"k{position}": text for position, text in enumerate(texts)}
    paths = [short_ort(Path("a.json"), dict.fromkeys(texts, 100)), SAMPLES / "armnn_before.json"]
    for table in ("t.csv", "t.parquet"):
        batch(paths, table, labels=labels)
    with Path("t.csv").open(encoding="utf-8", newline="") as file:
        lines = list(csv.reader(file))
    assert not [cell for line in lines for cell in line if cell.startswith(("=", "@"))]
    with Path("t.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(lines)  # with CRLF and few quotes, as a spreadsheet saves it
    new = short_ort(Path("b.json"))
    from_csv, from_parquet = (batch([*paths, new], table) for table in ("t.csv", "t.parquet"))
    assert from_csv.read == 1
    pd.testing.assert_frame_equal(from_csv.rows, from_parquet.rows, check_exact=True)
    assert from_csv.rows[list(labels)].iloc[0].tolist() == texts


@both_kinds
@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b"\xff\xfe\x00PAR1", b"format_version\nx\n"])
def test_another_file_is_left_whole(table, content):
    Path(table).write_bytes(content)
    with pytest.raises(NntraceError, match="not a batch table"):
        batch(short_ort(Path("a.json")), table)
    assert Path(table).read_bytes() == content
    assert not list(Path().glob(".*"))


@both_kinds
def test_a_newer_table_is_refused(table):
    pq.write_table(pa.table({"format_version": [3]}), "t.parquet")
    Path("t.csv").write_text("format_version\n3\n")
    with pytest.raises(NntraceError, match="format version 3"):
        batch(short_ort(Path("a.json")), table)


@pytest.mark.parametrize("name", ["batch_v1.parquet", "batch_v1.csv", "batch_v2.parquet", "batch_v2.csv"])
def test_stored_tables_open(name):
    """They hold builds 9 to 14 of `short_ort`, with conv doubled from 12 on, and one broken trace."""
    shutil.copy(DATA / name, name)
    assert trend(name).steps[["build", "cause", "delta_ns"]].to_numpy().tolist() == [["12", "conv", 700_000]]
    assert batch(short_ort(Path("build=15/a.json")), name).total == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ok", "-o", "t.csv", "--label", "model=x"], "the label 'model' is also a column"),
        (["backend=gpu", "-o", "t.csv"], "the label 'backend' is also a column"),
        (["ok", "-o", "t.csv", "--label", "build"], "KEY=VALUE"),
        (["ok", "-o", "t.xlsx"], ".parquet or .csv"),
        (["ok", "-o", "nowhere/t.csv"], "cannot write"),
        (["absent", "-o", "t.csv"], "no such file"),
        (["nonesuch://x/y", "-o", "t.csv"], "Protocol not known"),
    ],
)
def test_mistakes_are_explained(arguments, message):
    short_ort(Path("ok/a.json"))
    short_ort(Path("backend=gpu/a.json"))
    run = run_cli("batch", *arguments)
    assert (run.exit_code, message in run.stderr) == (2, True), run.stderr


def test_two_runs_cannot_share_a_table():
    with internals.batch_under_way(Path("t.csv")), pytest.raises(NntraceError, match="another batch"):
        batch(short_ort(Path("a.json")), "t.csv")


def test_a_stop_between_writing_and_clearing_the_journal_doubles_nothing(monkeypatch):
    trace = short_ort(Path("a.json"))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        internals.replace_journal_clearing(patch, lambda: 1 / 0)
        batch(trace, "t.csv")
    result = batch(trace, "t.csv")
    assert (result.read, len(latencies(result))) == (0, 1)


def test_members_of_an_archive_by_url():
    with zipfile.ZipFile("farm.zip", "w") as archive:
        for name in ("build=1/a.json", "build=2/a.json", ".hidden/a.json"):
            archive.write(short_ort(Path(name)))
    result = batch("zip://::farm.zip", "t.csv")
    expected = [[f"zip://build={build}/a.json::farm.zip", build] for build in "12"]
    assert latencies(result)[["trace", "build"]].to_numpy().tolist() == expected
    assert batch("zip://*/*.json::farm.zip", "t.csv").unchanged == 2


def test_credentials_reach_the_server_and_not_the_table():
    pytest.importorskip("aiohttp")
    short_ort(Path("site/build=3/a.json"))

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            if self.headers["Authorization"] == "Basic " + base64.b64encode(b"ann:hunter2").decode():
                return super().send_head()
            return self.send_error(401)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory="site")) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        place = f"127.0.0.1:{server.server_port}/build=3/a.json"
        try:
            for token in ("hunter3", "hunter4"):
                result = batch(f"http://ann:hunter2@{place}?token={token}", "t.csv")
            with pytest.raises(NntraceError) as refusal:
                batch(f"http://ann:hunter5@{place}?token=hunter6", "t.csv")
        finally:
            server.shutdown()
    assert latencies(result)[["trace", "build"]].to_numpy().tolist() == [[f"http://{place}", "3"]]
    assert "hunter" not in Path("t.csv").read_text() + str(refusal.value)


@pytest.mark.parametrize(
    ("url", "root", "path", "expected"),
    [
        ("s3://bucket/farm/", "bucket/farm", "bucket/farm/a", "s3://bucket/farm/a"),
        ("s3://bucket/a?.gz", "bucket/a?.gz", "bucket/a1.gz", "s3://bucket/a1.gz"),
        ("sftp://ann:p@ss@host/farm/*", "/farm/*", "/farm/a", "sftp://host/farm/a"),
        ("ftp://host", "/", "/a", "ftp://host/a"),
        ("simplecache::s3://bucket/a", "bucket/a", "bucket/a", "simplecache::s3://bucket/a"),
    ],
)
def test_names_of_remote_files(url, root, path, expected):
    assert internals.remote_name(url, root, path) == expected


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_a_table_that_a_spreadsheet_saved_again(delimiter):
    """It writes labels as numbers, and with another delimiter, decimal commas."""
    for step, build in enumerate(["1.8", "1.9", "1.10", "1.11", "1.12", "1.13", "1.20"]):
        trace = short_ort(Path(f"{step}.json"), {"conv": 1400 if step >= 4 else 700, "pool": 200})
        batch(trace, "t.csv", labels={"build": build})
    table = pd.read_csv("t.csv")
    assert table["build"].nunique() == 7 and 1.1 in table["build"].tolist()
    table.to_csv("t.csv", index=False, sep=delimiter, decimal="." if delimiter == "," else ",", encoding="utf-8-sig")
    assert trend("t.csv").steps[["build", "cause"]].to_numpy().tolist() == [["1.12", "conv"]]


def test_a_label_that_a_spreadsheet_made_a_date_is_named():
    batch(short_ort(Path("a.json")), "t.csv", labels={"build": "1-2"})
    Path("t.csv").write_text(Path("t.csv").read_text().replace(',"1-2",', ",02-Jan,"))
    with pytest.raises(NntraceError, match="was written as '1-2', and is now '02-Jan'"):
        trend("t.csv")


def test_in_a_daemon_process():
    traces = [short_ort(Path(f"{index}.json")) for index in range(3)]
    context = multiprocessing.get_context("spawn")
    daemon = context.Process(target=batch, args=(traces, "t.parquet"), kwargs={"jobs": 2}, daemon=True)
    daemon.start()
    daemon.join()
    assert (daemon.exitcode, pd.read_parquet("t.parquet")["trace"].nunique()) == (0, 3)


def test_a_version_1_table_whose_labels_may_have_changed_is_refused():
    text = (DATA / "batch_v1.csv").read_text().replace("farm/build=", "farm/")
    Path("t.csv").write_text(text.replace(',"10",', ',"1.10",'))
    assert len(trend("t.csv").points) == 6
    Path("t.csv").write_text(text.replace(',"10",', ",1.1,"))
    with pytest.raises(NntraceError, match="may have lost a final zero"):
        trend("t.csv")
