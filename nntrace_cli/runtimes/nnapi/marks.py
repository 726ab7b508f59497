"""What each NNAPI and HAL mark says by its name alone."""

import re
from enum import IntFlag, auto
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Ints, firsts
from nntrace_cli.model.diagnostics import Note
from nntrace_cli.model.timeline import Kind, Timeline
from nntrace_cli.model.vocabulary import UNSET, Layer, Phase
from nntrace_cli.runtimes.draft import Label

_LAYERS = {
    "LA": Layer.APPLICATION,
    "LR": Layer.RUNTIME,
    "LI": Layer.IPC,
    "LD": Layer.DRIVER,
    "LC": Layer.CPU,
    "LO": Layer.OTHER,
    "LU": None,
}
_PHASES = {
    "PI": Phase.INITIALIZATION,
    "PP": Phase.PREPARATION,
    "PC": Phase.COMPILATION,
    "PE": Phase.EXECUTION,
    "PIO": Phase.IO,
    "PTR": Phase.TRANSFORMATION,
    "PCO": Phase.COMPUTATION,
    "PR": Phase.RESULTS,
    "PT": Phase.TERMINATION,
    "PO": Phase.OTHER,
    "PWU": Phase.OTHER,
    "PBM": Phase.OTHER,
    "PU": None,
}
_TAG = re.compile(rf"(\[SW\]|\[SUB\])?\[NN_({'|'.join(_LAYERS)})_({'|'.join(_PHASES)})\](.*)", re.DOTALL)
_HAL = re.compile(r"(?:HIDL|AIDL)::(?:[a-z]+::)?(I\w+::\w+)::(client|server|passthrough)")


class NnapiNote(Note):
    NO_WORKER_MARKS = (
        "info",
        "Asynchronous inferences show no worker, so their work counts as runtime until the wait ends.",
        "Record the nnapi and hal categories.",
    )
    DRIVER_INCLUDES_IPC = (
        "info",
        "The driver wrote no marks for some calls, so its figure includes their IPC.",
        "Record the hal category, with a driver that writes marks.",
    )
    COMPILATION_INCLUDES_DRIVER = (
        "info",
        "Compilation shows no driver marks, so its figure includes the driver's work.",
        "Record the hal category.",
    )


class Is(IntFlag):
    TAGGED = auto()
    APPLICATION = auto()
    RUNTIME = auto()
    IPC = auto()
    DRIVER = auto()
    CPU = auto()
    SWITCH = auto()
    RUN = auto()
    WARM_UP = auto()
    APPLICATION_EXECUTION = auto()

    API_CALL = auto()
    COMPUTE = auto()
    START_COMPUTE = auto()
    START_FENCED = auto()
    WAIT = auto()
    FREE_EVENT = auto()
    FINISH_COMPILATION = auto()
    DEVICE_STEP = auto()  # a runtime mark that holds the whole call to the driver
    FENCED_STEP = auto()
    BURST_SERVER = auto()

    CLIENT = auto()
    SERVER = auto()
    PASSTHROUGH = auto()
    DEVICE_METHOD = auto()  # of NNAPI's own HAL
    ONLY_NNAPI = auto()  # no other HAL has a method of this name
    SUPPORT_METHOD = auto()  # finding services, and shared memory
    BURST_CALLBACK = auto()
    CALLS_BACK = auto()
    CALLBACK = auto()


_NOTHING = Is(0)
_LAYER_ROLES = {"LA": Is.APPLICATION, "LR": Is.RUNTIME, "LI": Is.IPC, "LD": Is.DRIVER, "LC": Is.CPU}
_APPLICATION_ROLES = {"PO": Is.RUN, "PWU": Is.WARM_UP, "PE": Is.APPLICATION_EXECUTION}
_NAME_ROLES = [
    (re.compile(pattern), role)
    for pattern, role in (
        (r"ANeuralNetworks.*", Is.API_CALL),
        (r"ANeuralNetworksExecution_(compute|burstCompute)", Is.COMPUTE),
        (r"ANeuralNetworksExecution_startCompute", Is.START_COMPUTE),
        (r"ANeuralNetworksExecution_startCompute\w+", Is.START_FENCED),
        (r"ANeuralNetworksEvent_wait", Is.WAIT),
        (r"ANeuralNetworksEvent_free", Is.FREE_EVENT),
        (r"ANeuralNetworksCompilation_finish", Is.FINISH_COMPILATION),
        (r".*::execute::execute|DriverExecution::compute\w*", Is.DEVICE_STEP),
        (r".*(executeFenced|computeFenced(?!Internal)).*", Is.FENCED_STEP),  # the CPU runs in `…Internal` too
        (r"(ExecutionBurstServer|Burst) getting memory.*", Is.BURST_SERVER),
    )
]
_MISTAGGED = {
    "ANeuralNetworksExecution_free": Phase.EXECUTION,
    "ANeuralNetworksEvent_free": Phase.EXECUTION,
    "getSupportedExtensions": Phase.INITIALIZATION,
}
_NNAPI_METHOD = Is.DEVICE_METHOD | Is.ONLY_NNAPI
# The first that matches decides.
_HAL_METHODS = [
    (re.compile(pattern), role, phase)
    for pattern, role, phase in (
        (r"IDevice::prepareModel\w*", _NNAPI_METHOD | Is.CALLS_BACK, Phase.COMPILATION),
        (r"IDevice::getSupportedOperations\w*", _NNAPI_METHOD, Phase.COMPILATION),
        (r"IPreparedModel::execute(_1_\d)?", _NNAPI_METHOD | Is.CALLS_BACK, Phase.EXECUTION),
        (r"IPreparedModel::executeFenced\w*", _NNAPI_METHOD | Is.FENCED_STEP, Phase.EXECUTION),
        (r"IPreparedModel::execute\w*", _NNAPI_METHOD, Phase.EXECUTION),
        (
            r"IDevice::get(Capabilities\w*|VersionString|Type|Status|SupportedExtensions|NumberOfCacheFilesNeeded)",
            Is.DEVICE_METHOD,
            Phase.INITIALIZATION,
        ),
        (r"(IPreparedModel|IBurstContext)::\w+", _NNAPI_METHOD, None),
        (r"IBurstCallback::\w+", Is.BURST_CALLBACK, None),
        (r"(IServiceManager|IBase)::\w+", Is.SUPPORT_METHOD, Phase.INITIALIZATION),
        (r"(IAllocator|IMemory)::\w+", Is.SUPPORT_METHOD, None),
        (r"IPreparedModelCallback::notify\w*", Is.CALLBACK, Phase.COMPILATION),
        (r"IExecutionCallback::notify\w*", Is.CALLBACK, Phase.EXECUTION),
    )
]


class Mark(NamedTuple):
    roles: Is = _NOTHING
    label: Label | None = None  # of a tagged mark
    text: str = ""  # after the tag; or a HAL mark's interface and method
    hal_phase: Phase | None = None


def is_tagged(kind: Kind) -> object:
    return _TAG.match(kind.name)


def read_mark(kind: Kind) -> Mark:
    if tag := _TAG.match(kind.name):
        return _tagged_mark(*tag.groups(""))
    if hal := _HAL.fullmatch(kind.name):
        for pattern, roles, phase in _HAL_METHODS:
            if pattern.fullmatch(hal[1]):
                return Mark(roles | Is[hal[2].upper()], None, hal[1], phase)
    return _UNKNOWN


_UNKNOWN = Mark()


def _tagged_mark(prefix: str, layer: str, phase: str, text: str) -> Mark:
    function = text.rpartition("::")[2]
    if function == "logAtomToStatsd":
        return _UNKNOWN
    roles = Is.TAGGED | _LAYER_ROLES.get(layer, _NOTHING)
    if layer == "LA":
        roles |= _APPLICATION_ROLES.get(phase, _NOTHING)
    else:
        for pattern, role in _NAME_ROLES:
            if pattern.fullmatch(text):
                roles |= role
    if prefix == "[SW]" and (layer, phase, function) != ("LA", "PR", "executeWithCompilation"):
        roles |= Is.SWITCH
        if function == "executeFenced":
            roles |= Is.DEVICE_STEP
    return Mark(roles, Label(_LAYERS[layer], _MISTAGGED.get(function, _PHASES[phase])), text)


class Roles:
    """The roles of every slice."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self.of_kind = {kind: read_mark(kind) for kind in timeline.kinds}
        marks = self.of_kind.values()
        self._roles = np.array([mark.roles.value for mark in marks], np.int32).take(timeline.kind)
        self._texts = Codes[str]().of(mark.text for mark in marks)
        self._hal_phases = np.array([UNSET if m.hal_phase is None else m.hal_phase for m in marks], np.int8)
        self._on_track = np.bitwise_or.reduceat(self._roles, np.flatnonzero(firsts(timeline.track)))
        # The bulk of a trace is operators on the CPU. Most questions are about the few other marks.
        self._bulk = Is.TAGGED | Is.CPU | Is.SWITCH
        self._rare = np.flatnonzero(self._roles & ~self._bulk.value)
        self._rare_roles = self._roles[self._rare]

    def rows(self, any_of: Is, and_any_of: Is | None = None) -> Ints:
        rows = (
            np.flatnonzero(self.mask(any_of))
            if any_of & self._bulk
            else self._rare[self._rare_roles & any_of.value != 0]
        )
        return rows if and_any_of is None else rows[self.are(rows, and_any_of)]

    def mask(self, any_of: Is) -> Bools:
        chosen: Bools = self._roles & any_of.value != 0
        return chosen

    def are(self, rows: Ints, any_of: Is) -> Bools:
        chosen: Bools = self._roles[rows] & any_of.value != 0
        return chosen

    def tracks_with(self, any_of: Is) -> Bools:
        chosen: Bools = self._on_track & any_of.value != 0
        return chosen

    def processes_with(self, any_of: Is) -> Bools:
        process = self._timeline.process_of_track
        return np.bincount(process[self.tracks_with(any_of)], minlength=process.max() + 1) > 0

    def method(self, rows: Ints) -> Ints:
        return self._texts[self._timeline.kind[rows]]

    def hal_phase(self, rows: Ints) -> Ints:
        return self._hal_phases[self._timeline.kind[rows]]
