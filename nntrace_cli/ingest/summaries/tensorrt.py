"""trtexec's JSON exports: the profile of layers, the times of inferences, and the layer info that has their types."""

import re
from dataclasses import replace

import msgspec

from nntrace_cli.ingest.summaries.decoding import AS_WRITTEN, MS, Amount, from_json
from nntrace_cli.ingest.summaries.formats import FilePiece, NamedSummary, Piece, SummaryFormat
from nntrace_cli.ingest.summaries.naming import told_apart
from nntrace_cli.ingest.summaries.notes import ProfilerNote, noted
from nntrace_cli.ingest.summaries.pairing import of_kind, paired, recording_key
from nntrace_cli.model.summary_file import ListedInference, OperatorTime, SummaryFile
from nntrace_cli.model.vocabulary import Cell, Operator
from nntrace_cli.support.errors import TraceError

_EMPTY = SummaryFile("trtexec-json", "tensorrt")
_PROFILE, _TIMES, _LAYER_INFO, _METADATA = "profile", "times", "layer info", "metadata"
_KINDS = {
    _PROFILE: re.compile(rb'\s*+\[\s*+{(\s*+"count"\s*+:\s*+0\s*+}\s*+]|.*?"averageMs")', re.DOTALL),
    _TIMES: re.compile(rb'\s*+\[\s*+{[^}]*?"computeMs"'),
    _LAYER_INFO: re.compile(rb'\s*+{\s*+("Bindings"\s*+:[^{}]*?)?"Layers"\s*+:\s*+\['),
    # trtexec's console output, as NVIDIA's engine explorer saves it beside the exports
    _METADATA: re.compile(rb'\s*+{\s*+"(performance_summary|(model|build|inference)_options|device_information)"'),
}
_WARM_UP_MS = 200
_COPIES, _COMPUTE = Cell("driver", "io"), Cell("driver", "computation")


class _ProfileEntry(msgspec.Struct, rename="camel"):
    count: Amount | None = None  # the first entry has only this
    name: str | None = None
    average_ms: Amount | None = None
    percentage: Amount | None = None


class _TimesEntry(msgspec.Struct, rename="camel", gc=False):
    start_compute_ms: float
    compute_ms: Amount
    latency_ms: Amount


class _EngineLayer(msgspec.Struct, rename="pascal"):
    name: str
    layer_type: str = ""


class _Engine(msgspec.Struct, rename="pascal"):
    layers: list[_EngineLayer | str]  # only names, unless the engine was built with detailed verbosity


def _kind_of(head: bytes) -> str | None:
    return next((kind for kind, start in _KINDS.items() if start.match(head)), None)


def _parse(text: str) -> list[Piece]:
    kind = _kind_of(text.encode())
    if kind == _PROFILE:
        return [Piece(_profile(text), kind)]
    if kind == _TIMES:
        return [Piece(_times(text), kind)]
    if kind == _LAYER_INFO:
        layers = from_json(text, _Engine, "TensorRT's layer info").layers
        named = (_EngineLayer(each) if isinstance(each, str) else each for each in layers)
        return [Piece(_EMPTY, kind, {each.name: each.layer_type for each in named})]
    return [Piece(_EMPTY, _METADATA)]


def _profile(text: str) -> SummaryFile:
    first, *layers = from_json(text, list[_ProfileEntry], "TensorRT's profile, whose names trtexec does not escape,")
    if (first.count or 0) < 1 or not layers:
        raise TraceError("TensorRT's profile has no count of inferences, or no layers. Run trtexec to its end.")
    means = []
    for index, layer in enumerate(layers, 1):
        if layer.name is None or layer.average_ms is None or layer.percentage is None:
            raise TraceError(f"layer {index} of TensorRT's profile lacks name, averageMs or percentage. {AS_WRITTEN}")
        phase = "transformation" if layer.name.startswith("Reformatting CopyNode") else "computation"
        operator = Operator(layer.name, "", "tensorrt-engine", layer="driver", phase=phase)
        means.append(OperatorTime(operator, layer.average_ms * MS))
    is_whole = abs(sum(layer.percentage or 0 for layer in layers) - 100) < 0.01
    diagnostics = noted(ProfilerNote.ROWS_MISSING, not is_whole)
    return replace(_EMPTY, means=told_apart(means), averaged_over=int(first.count or 0), diagnostics=diagnostics)


def _times(text: str) -> SummaryFile:
    entries = from_json(text, list[_TimesEntry], "TensorRT's times")
    # Newer releases leave warm-up out, and start after it. A run that ends before it was told to have none.
    has_more = any(entry.start_compute_ms >= _WARM_UP_MS for entry in entries)
    inferences = []
    for index, entry in enumerate(entries, 1):
        latency, compute = round(entry.latency_ms * MS), round(entry.compute_ms * MS)
        if not 0 < compute <= latency:
            raise TraceError(f"entry {index} of TensorRT's times has a computeMs of 0, or above its latencyMs.")
        is_warm_up = has_more and entry.start_compute_ms < _WARM_UP_MS
        inferences.append(ListedInference({_COPIES: latency - compute, _COMPUTE: compute}, is_warm_up=is_warm_up))
    diagnostics = noted(ProfilerNote.WARM_UP_ASSUMED, sum(each.is_warm_up for each in inferences))
    basis = "trtexec's copies and GPU compute"
    return replace(_EMPTY, latency_basis=basis, inferences=inferences, diagnostics=diagnostics)


def _join(pieces: list[FilePiece]) -> list[NamedSummary]:
    profiles, times, infos = (of_kind(kind, pieces) for kind in (_PROFILE, _TIMES, _LAYER_INFO))
    for path, info in infos:
        if not any(_describes(info, profile) for _, profile in profiles):
            raise TraceError(
                f"{path}: TensorRT's layer info has no times, and no profile beside it has its layers. "
                "Give it with the file from trtexec --exportProfile."
            )
    if not profiles and not times:
        raise TraceError(f"{pieces[0][0]}: this only describes a run of trtexec. Give its --exportProfile or times.")
    recordings = []
    for profile, timed in paired(profiles, times):
        if profile:
            summary = _typed(profile, infos)
            recordings.append((profile[0], _with_times(summary, timed[1].summary) if timed else summary))
        elif timed:
            recordings.append((timed[0], timed[1].summary))
    return recordings


def _describes(info: Piece, profile: Piece) -> bool:
    return all(each.operator.name in info.facts for each in profile.summary.means)


def _typed(profile: FilePiece, infos: list[FilePiece]) -> SummaryFile:
    """Repeats of one engine can share its layer info, so the layers' names count for more than the file's."""
    path, piece = profile
    fitting = [(recording_key(name), info.facts) for name, info in infos if _describes(info, piece)]
    choices = [types for key, types in fitting if key == recording_key(path)] or [types for _, types in fitting]
    if not choices:
        return piece.summary
    if any(types != choices[0] for types in choices):
        raise TraceError(f"{path}: several files of TensorRT's layer info fit it, and they differ. Keep only its own.")
    means = [
        each._replace(operator=each.operator._replace(op_type=choices[0][each.operator.name]))
        for each in piece.summary.means
    ]
    return replace(piece.summary, means=means)


def _with_times(profile: SummaryFile, times: SummaryFile) -> SummaryFile:
    diagnostics = profile.diagnostics + times.diagnostics + noted(ProfilerNote.OPERATORS_FROM_ANOTHER_RUN)
    return replace(times, means=profile.means, averaged_over=profile.averaged_over, diagnostics=diagnostics)


FORMAT = SummaryFormat(_EMPTY.format, "TensorRT", _kind_of, _parse, _join)
