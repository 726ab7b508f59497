"""The corpus's small files, whose slices were worked out from each format's rules."""

import json
import re
from collections import Counter, defaultdict

import pytest

from support import timelines

# How the corpus words a warning, and our code for it.
CODES = {
    "cut short": "file_cut",
    "unfinished": "unfinished_slice",
    "overlap": "overlapping_slices",
    "repaired": "json_repaired",
    "unusable time": "bad_time",
    "overwritten": "events_overwritten",
    "without a begin": "unmatched_end",
    "events lost": "events_lost",
    "no incremental state": "events_overwritten",  # at the start of a sequence
}


def groups(pairs):
    """Which slices share a track, whatever it is called."""
    by_track = defaultdict(list)
    for track, each in pairs:
        by_track[track].append(each)
    return Counter(frozenset(Counter(each).items()) for each in by_track.values())


def slices_by_track(timeline):
    depths = []
    for row, parent in enumerate(timeline.parent):
        depths.append(depths[parent] + 1 if parent >= 0 else 0)
        start, end = int(timeline.start[row]), int(timeline.end[row])
        name, length = timeline.kinds[timeline.kind[row]].name, end - start if timeline.finished[row] else None
        yield timeline.tracks[timeline.track[row]], (name, start, length, depths[-1])


@pytest.mark.parametrize("family", ["j", "s", "p"])
def test_every_case(shared, family):
    folder = shared / "cases" / "formats"
    cases = json.loads((folder / "expected.json").read_text(encoding="utf-8"))["cases"]
    names = [name for name in cases if name.startswith(family)]
    assert names
    for name in names:
        case, timeline = cases[name], timelines.read((folder / name).read_bytes())
        expected = [(s["thread"], (s["name"], s["start_ns"], s["dur_ns"], s["depth"])) for s in case["slices"]]
        assert groups(slices_by_track(timeline)) == groups(expected), name
        threads = {thread for thread, _ in expected if not thread.startswith(("async ", "track "))}
        assert {f"{each.pid}/{each.tid}" for each in timeline.tracks if not each.lane} == threads, name
        assert sorted(timelines.samples(timeline)) == sorted(map(tuple, case.get("counters", []))), name
        thread_names = {f"{track.pid}/{track.tid}": each for track, each in timeline.thread_names.items()}
        assert case.get("thread_names", {}).items() <= thread_names.items(), name

        notes = timelines.notes(timeline)
        for warning in case.get("warn", []):
            count = notes.pop(next(code for words, code in CODES.items() if words in warning))
            assert not (stated := re.match(r"\d+", warning)) or count == int(stated[0]), name
        assert notes.keys() <= {"json_repaired", "unconverted_clock"}, name
