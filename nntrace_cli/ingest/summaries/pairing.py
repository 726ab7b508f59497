"""Which file of latencies belongs to which file of operators, in one folder."""

import re
from collections import defaultdict
from pathlib import PurePath

from nntrace_cli.ingest.summaries.formats import FilePiece
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.text import listing

# The words of a file's name that say what it holds, and not which recording it is from.
_KIND_WORD = re.compile(
    r"(export)?(prof(ile)?|tim(es?|ings?)|graph|layers?|(layer)?info)|export"
    r"|benchmark|report|summary|detailed|average|sort(ed)?|counters|json|csv|log|txt|result|ops?|gz|zst|zip|"
)


def recording_key(path: str) -> tuple[str, ...]:
    """
    >>> recording_key("out/net_fp16.profile.json"), recording_key("out/net_fp16-times.json.gz")
    (('net', 'fp16'), ('net', 'fp16'))
    """
    return tuple(word for word in re.split(r"[-_. ]", PurePath(path).name.lower()) if not _KIND_WORD.fullmatch(word))


def paired(operators: list[FilePiece], latencies: list[FilePiece]) -> list[tuple[FilePiece | None, FilePiece | None]]:
    """Files of one kind are repeats. If some of each kind are left over, they might belong together."""
    if len(operators) == len(latencies) == 1 and not all(recording_key(each[0][0]) for each in (operators, latencies)):
        return [(operators[0], latencies[0])]
    groups: defaultdict[tuple[str, ...], tuple[list[FilePiece], list[FilePiece]]] = defaultdict(lambda: ([], []))
    for side, files in enumerate((operators, latencies)):
        for file in files:
            groups[recording_key(file[0])][side].append(file)
    pairs = [(ours[0], theirs[0]) for ours, theirs in groups.values() if len(ours) == len(theirs) == 1]
    rest = [group for group in groups.values() if not len(group[0]) == len(group[1]) == 1]
    operators, latencies = ([file for group in rest for file in group[side]] for side in (0, 1))
    if operators and latencies:
        raise TraceError(
            f"{listing([path for path, _ in operators + latencies])}: their names do not say which "
            f"{operators[0][1].kind} and which {latencies[0][1].kind} are from one recording. "
            "Keep each recording in its own folder, with names that start alike."
        )
    return [*pairs, *((file, None) for file in operators), *((None, file) for file in latencies)]


def of_kind(kind: str, pieces: list[FilePiece]) -> list[FilePiece]:
    return [(path, piece) for path, piece in pieces if piece.kind == kind]
