"""Small inputs from which each target starts."""

import gzip
import io
import zipfile
import zlib
from compression import zstd

from support import etdump as dumps
from support import summary_texts
from support.kernel import EVERY_KIND, as_perfetto, as_text
from support.paths import SAMPLES, SHARED

CASES = SHARED / "cases" / "formats"  # used where it exists


def _heads(*names, size):
    return [(SAMPLES / name).read_bytes()[:size] for name in names]


def _cases(letter):
    return [path.read_bytes() for path in sorted(CASES.glob(f"{letter}[0-9]*"))]


def systrace():
    texts = _heads("nnapi_simulated.txt", "tflite_simulated.txt", size=3000)
    section = b'<html>\n<script class="trace-data" type="application/text">\n%b</script>\n' % texts[0]
    old = b'<html>\nvar linuxPerfData = "\\\n%b\\n";\n</script>' % texts[1].replace(b"\n", b"\\n\\\n")
    return [*texts, section, old, as_text(EVERY_KIND), *_cases("s")]


def chrome_json():
    texts = _heads("nnapi_simulated.json", "onert.json", "vendor_simulated.json", size=3200)
    texts += [gzip.decompress(path.read_bytes())[:5000] for path in sorted(SAMPLES.glob("*.json.gz"))]
    ftrace = b'{"systemTraceEvents": "# tracer: nop\\n  worker-41 [000] d..2 512.000100: 0: B|40|run\\n"}'
    return [*texts, ftrace, *_cases("j")]


def perfetto():
    return [
        *_heads("nnapi_simulated.pftrace", size=2500),
        as_perfetto(EVERY_KIND),
        as_perfetto(EVERY_KIND, compact=True),
        *_cases("p"),
    ]


def armnn_json():
    return _heads("armnn_before.json", size=4000) + _heads("armnn_before.json", size=None)


def armnn_report():
    return _heads("armnn_report.txt", size=3000) + _heads("armnn_report.txt", size=12000)


def armnn_stream():
    return _heads("armnn_stream.bin", size=4000) + _heads("armnn_stream.bin", size=16000)


def etdump():
    partition = dumps.partition(40, ("Add (ND) #1", 10), ("Add (ND) #2", 0))
    steps = [partition, dumps.kernel("mm.out", 20), dumps.JUMP, dumps.kernel("", 5)]
    blocks = dumps.blocks_of(steps, steps[:3], [dumps.partition(9, ("RPC (us)", 4))])
    wrapping = dumps.blocks_of(steps[1:], steps[1:], origin=2**32 - 150)
    return [
        dumps.encode(blocks),
        dumps.encode(blocks)[4:],
        dumps.encode(dumps.wrapped(wrapping)),
        *_heads("executorch.etdp", size=None),
    ]


def wrappers():
    text = _heads("tflite_simulated.txt", size=900)[0]
    archives = []
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
            archive.writestr("notes", "not a trace")
            archive.writestr("trace", text)
        archives.append(content.getvalue())
    packed = [gzip.compress(text), zstd.compress(text), b"TRACE:\n" + zlib.compress(text)]
    return [*archives, *packed, gzip.compress(packed[1]), text.decode().encode("utf-16")]


def _folders(*folders):
    return ["\f".join(files).encode() for files in folders]


def litert():
    texts = summary_texts.LITERT_LOG, summary_texts.LITERT_CSV, summary_texts.LITERT_LOOP, summary_texts.LITERT_RESULT
    return [*_heads("litert/summary.txt", size=None), *_folders(*zip(texts))]


def openvino():
    recorded = [path.read_text() for path in sorted(SAMPLES.glob("openvino/*"))]
    return _folders(recorded, summary_texts.OPENVINO_CPP_JSON, summary_texts.OPENVINO_CPP_CSV)


def tensorrt():
    return _folders([summary_texts.TRT_PROFILE, summary_texts.TRT_TIMES, summary_texts.TRT_LAYERS])


def qnn():
    return _folders([summary_texts.QNN_ORT], [summary_texts.QNN_VIEWER])


def settings():
    return [path.read_bytes() for path in sorted(SAMPLES.glob("*.toml"))]
