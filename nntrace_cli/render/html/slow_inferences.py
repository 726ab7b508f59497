"""Why the slow inferences were slow: by the scheduler's account, and by the calls that grew."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import pandas as pd

from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.recordings import Recordings
from nntrace_cli.render.data import records
from nntrace_cli.render.document import Text
from nntrace_cli.render.html.bar_rows import Bar, bar_rows, time_bars
from nntrace_cli.render.html.charted import Charted
from nntrace_cli.render.html.page import Block, Chart
from nntrace_cli.render.views.inferences import Inference
from nntrace_cli.render.wording.findings import sentence
from nntrace_cli.render.wording.scheduling import CAUSE_WORDS
from nntrace_cli.support.text import counted, format_share

_MOST_EXPLAINED = 3
_MOST_CALLS = 20_000  # in all of those, since a call tree is built in Python
_MOST_BARS = 6


def slow_blocks(charted: Charted, recordings: Recordings) -> Iterator[Block]:
    yield from (_scheduler_causes(each, charted.stage_suffix(each.model)) for each in charted.findings("tail_causes"))
    if charted.models and charted.profile.has_timeline:
        yield from _slowest_outliers(recordings, charted.inferences)


def _scheduler_causes(causes: Finding, suffix: str) -> Chart:
    shares = sorted(causes.figures["shares"].items(), key=lambda each: -each[1])
    bars = [Bar(CAUSE_WORDS[cause], share, format_share(share)) for cause, share in shares if share]
    figure = bar_rows(bars, {"title": {"text": "share of the extra time"}, "tickformat": ".0%"})
    return Chart(f"Causes, by the scheduler{suffix}", figure, sentence(causes), half=True)


def _slowest_outliers(recordings: Recordings, inferences: pd.DataFrame) -> Iterator[Block]:
    """The sentence of `inferences TRACE INDEX` for each, and then the calls that grew in each."""
    outliers = inferences[inferences["outlier"]]
    slowest = outliers.nlargest(_MOST_EXPLAINED, "dur_ns")["index"].tolist()
    calls = np.cumsum([_call_count(recordings, index) for index in slowest])
    explained = [Inference(recordings, index) for index in compress(slowest, calls <= _MOST_CALLS)]
    yield from (Text(each.finding, attached=at > 0) for at, each in enumerate(explained))
    if len(explained) < len(outliers):
        count = f"{len(explained)} of {counted(len(outliers), 'outlier')}"
        yield Text(f"Summarised: {count}, slowest first. 'nntrace inferences TRACE INDEX' explains any.", "faint", True)
    for each in explained:
        if each.cause.code == "unlike_the_median":  # otherwise the call that grew was only held up
            yield from _grown_calls(each)


def _call_count(recordings: Recordings, index: int) -> int:
    attributed, own_index = recordings.locate(index)
    return int(np.count_nonzero(attributed.inference == own_index))


def _grown_calls(inference: Inference) -> Iterator[Chart]:
    grown = inference.tree[inference.tree["self_delta_ns"] > 0]
    if rows := [
        (row["name"], row["self_delta_ns"], "") for row in records(grown.nlargest(_MOST_BARS, "self_delta_ns"))
    ]:
        figure = time_bars(rows, f"self time over inference {inference.median_index}", signed=True)
        note = f"Summarised: the {len(rows)} that grew most, of {len(grown):,}." if len(rows) < len(grown) else ""
        yield Chart(f"Calls that grew in inference {inference.index}", figure, note, half=True)
