"""The benchmark's inputs. All are simulated, or small recordings repeated later in time."""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import busy_phone

SAMPLES = Path(__file__).parents[1] / "sample_traces"
MB = 10**6
INFERENCES_PER_MILLION_SLICES = 36_700


def simulate(folder, name, millions, formats, *options):
    inferences = str(round(millions * INFERENCES_PER_MILLION_SLICES))
    script = Path(__file__).with_name("simulate.py")
    command = [sys.executable, script, folder / name, "--inferences", inferences, "--formats", formats, *options]
    subprocess.run(command, check=True)


def sample_events(name):
    data = (SAMPLES / name).read_bytes()
    document = json.loads(gzip.decompress(data) if name.endswith(".gz") else data)
    events = document if isinstance(document, list) else document["traceEvents"]
    return [event for event in events if event.get("ph") in ("X", "B", "E")]


def repeat(sample, path, size, indent=None, separator=",\n", new_shapes=False):
    """A recording, again and again, up to `size` bytes. With `new_shapes`, each turn has another batch size."""
    events = sample_events(sample)
    times = [float(event["ts"]) for event in events]
    span = round(max(time + event.get("dur", 0) for time, event in zip(times, events, strict=True)) - min(times)) + 1000
    halves = [json.dumps(event | {"ts": "@"}, indent=indent).split('"@"') for event in events]
    with path.open("w") as out:
        out.write('{"traceEvents": [\n')
        turn = 0
        while out.tell() < size:
            rows = (
                f"{head}{round(time + turn * span, 3):.15g}{tail}"
                for time, (head, tail) in zip(times, halves, strict=True)
            )
            text = separator.join(rows)
            out.write(separator * (turn > 0) + (text.replace("[1, ", f"[{turn + 1}, ") if new_shapes else text))
            turn += 1
        out.write("\n]}\n")


def write_marks(path, slices, thread_of, name_of):
    """atrace text with a begin and an end for each slice."""
    with path.open("w") as out:
        for index in range(slices):
            tid, micros = thread_of(index), 10 * index
            head = f"{'worker':>16}-{tid:<5} (  100) [00{index % 4}] ...1 {1000 + micros // MB}.{micros % MB // 10:05}"
            out.write(f"{head}0: tracing_mark_write: B|100|{name_of(index)}\n")
            out.write(f"{head}{2 + index % 7}: tracing_mark_write: E|100\n")


def compress(source, path):
    with source.open("rb") as plain, gzip.open(path, "wb", compresslevel=3) as packed:
        shutil.copyfileobj(plain, packed)


def damage(source, path, change):
    data = source.read_bytes()
    path.write_bytes(change(data))


def one_bad_event(data):
    at = data.index(b'"name":"', len(data) // 2) + len(b'"name":"')
    return data[:at] + b'a "quoted" \\name' + data[at:]


class Inputs:
    """Each file is made when it is first asked for, and kept."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def __getitem__(self, name):
        path = self.folder / name
        if not path.exists():
            print(f"making {name}", file=sys.stderr)
            try:
                self._make(name, path)
            except BaseException:
                path.unlink(missing_ok=True)
                raise
        return path

    def _make(self, name, path):
        ort, torch = "onnxruntime_before.json.gz", "pytorch.json.gz"
        match name.partition(".")[0]:
            case "nnapi_3m":
                simulate(self.folder, "nnapi_3m", 3, "txt,json,ftrace,trackevent")
            case "nnapi_300k":
                simulate(self.folder, "nnapi_300k", 0.3, "txt,json,ftrace,trackevent")
            case "nnapi_5gb":
                simulate(self.folder, "nnapi_5gb", 15.5, "txt")
            case "callers_24":
                simulate(self.folder, "callers_24", 3 / 24, "json", "--clients", "24")
            case "ort_500mb" | "ort_50mb" | "ort_5gb":
                repeat(ort, path, {"500mb": 500, "50mb": 50, "5gb": 5000}[path.stem.partition("_")[2]] * MB)
            case "ort_shapes":
                repeat("distilgpt2.json.gz", path, 500 * MB, new_shapes=True)
            case "pytorch_500mb":
                repeat(torch, path, 500 * MB)
            case "pretty":
                repeat(torch, path, 200 * MB, indent=2)
            case "one_line":
                repeat(torch, path, 200 * MB, separator=",")
            case "onert":
                repeat("onert.json", path, 200 * MB)
            case "gzipped":
                compress(self["nnapi_3m.json"], path)
            case "cut":
                damage(self["nnapi_3m.json"], path, lambda data: data[:-1000])
            case "one_bad_event":
                damage(self["nnapi_3m.json"], path, one_bad_event)
            case "scheduler":
                (busy_phone.write_text if path.suffix == ".txt" else busy_phone.write_compact)(path, 3_000_000)
            case "threads_100k":
                write_marks(path, MB, lambda index: 100 + index % 100_000, lambda index: f"step {index % 20}")
            case "names_500k":
                write_marks(path, MB, lambda index: 100, lambda index: f"request {index % 500_000}")
            case "armnn":
                path.write_text(longer_armnn_profile(100_000))
            case _:
                raise KeyError(name)


def longer_armnn_profile(inferences):
    """The sample's ten inferences, again and again."""

    def grow(node, name=""):
        if "raw" in node:
            shift = 10**6 * ("(Start)" in name or "(Stop)" in name)
            turns = range(inferences // len(node["raw"]))
            return node | {"raw": [round(value + turn * shift, 3) for turn in turns for value in node["raw"]]}
        return {key: grow(value, key) if isinstance(value, dict) else value for key, value in node.items()}

    return json.dumps(grow(json.loads((SAMPLES / "armnn_before.json").read_text())), indent="\t")
