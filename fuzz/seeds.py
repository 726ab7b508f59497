"""Small inputs from which each target starts."""

import gzip
import io
import zipfile
import zlib

import zstandard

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


def wrappers():
    text = _heads("tflite_simulated.txt", size=900)[0]
    archives = []
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
            archive.writestr("notes", "not a trace")
            archive.writestr("trace", text)
        archives.append(content.getvalue())
    packed = [gzip.compress(text), zstandard.compress(text), b"TRACE:\n" + zlib.compress(text)]
    return [*archives, *packed, gzip.compress(packed[1]), text.decode().encode("utf-16")]


def settings():
    return [path.read_bytes() for path in sorted(SAMPLES.glob("*.toml"))]
