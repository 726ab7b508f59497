"""Finding the traces, and giving each one name, its labels and a stamp."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from nntrace_cli.batches.urls import Remote, digest, list_url
from nntrace_cli.inputs.finding import expand
from nntrace_cli.store.batch_table import FIXED_COLUMNS
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.escaping import encodable
from nntrace_cli.support.files import PathLike, real_path

_LABEL_KEY = re.compile(r"[^\W\d][\w.-]*")


class ListedTrace(NamedTuple):
    trace: str  # its name in the table
    place: str | Remote
    stamp: str  # it changes when the file does; empty if there is no telling
    labels: dict[str, str]
    size: int = 0


def checked_labels(labels: Mapping[str, object], place: str) -> dict[str, str]:
    for key in labels:
        if key in FIXED_COLUMNS:
            raise NntraceError(
                f"{place}: the label {key!r} is also a column of every batch table. Rename it, say to {key}_label."
            )
        if not _LABEL_KEY.fullmatch(key):
            raise NntraceError(f"{place}: {key!r} cannot name a label. Start with a letter, and leave out spaces.")
    return {key: encodable(str(value)) for key, value in labels.items()}


def find_traces(paths: Iterable[PathLike], output: Path, others: Iterable[Path]) -> list[ListedTrace]:
    """Each trace once, however it was named. The output and `others` are no traces."""
    resolved = cache(real_path)
    home, skipped = real_path(output).parent, {real_path(each) for each in (output, *others)}
    listed: dict[str, ListedTrace] = {}
    seen = set()

    @cache
    def about(folder: Path) -> tuple[Path, dict[str, str]]:
        """Inside the table's folder names are relative, so that the two can move together."""
        real = resolved(folder)
        labels = _folder_labels([*real.parts, *Path(os.path.normpath(folder.absolute())).parts], str(folder))
        return real.relative_to(home) if real.is_relative_to(home) else real, labels

    def local(path: str) -> Iterator[ListedTrace]:
        if not any(special in path for special in "*?[") and not (Path(path).is_file() or Path(path).is_dir()):
            raise NntraceError(f"{path}: no such file or folder. Check the path.")
        for file in expand(path):
            folder, labels = about(file.parent)
            real = real_path(file) if file.is_symlink() else resolved(file.parent) / file.name
            if real not in skipped and (key := (str(real), *labels.items())) not in seen:
                seen.add(key)
                status = real.stat() if real.exists() else None  # a broken link gets its error when it is read
                stamp, size = (digest((status.st_size, status.st_mtime_ns)), status.st_size) if status else ("", 0)
                yield ListedTrace(encodable((folder / file.name).as_posix()), str(real), stamp, labels, size)

    for path in (_without_file_scheme(os.fspath(each)) for each in paths):
        for each in _remote(path) if "://" in path else local(path):
            listed.setdefault(each.trace, each)
    if not listed:
        raise NntraceError("no traces were found. Name files, folders, globs or URLs that hold some.")
    return list(listed.values())


def _without_file_scheme(path: str) -> str:
    """A drive letter comes after the third slash of such a URL."""
    return re.sub(r"^file://(/(?=[A-Za-z]:))?", "", path)


def _remote(url: str) -> Iterator[ListedTrace]:
    for name, place, stamp in list_url(url):
        folders = [folder for link in reversed(name.split("::")) for folder in link.split("/")[:-1]]
        yield ListedTrace(
            name, place, stamp, _folder_labels(map(unquote, folders) if "://" in place.path else folders, name)
        )


def _folder_labels(folders: Iterable[str], place: str) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in folders)
    return checked_labels({key: value for key, equals, value in pairs if equals and _LABEL_KEY.fullmatch(key)}, place)
