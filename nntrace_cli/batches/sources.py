"""Finding the traces, and giving each one name, its labels and a stamp."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from nntrace_cli.batches.urls import Remote, digest, list_url
from nntrace_cli.inputs.sides import expand
from nntrace_cli.store.batch_table import FIXED_COLUMNS
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike

_LABEL_KEY = re.compile(r"[^\W\d][\w.-]*")


class Found(NamedTuple):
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
    return {key: _storable(str(value)) for key, value in labels.items()}


def find_traces(paths: Iterable[PathLike], output: Path, others: Iterable[Path]) -> list[Found]:
    """Each trace once, however it was named. The output and `others` are no traces."""
    resolved = cache(Path.resolve)
    home, skipped = output.resolve().parent, {each.resolve() for each in (output, *others)}
    found: dict[str, Found] = {}
    seen = set()

    @cache
    def about(folder: Path) -> tuple[Path, dict[str, str]]:
        """Inside the table's folder names are relative, so that the two can move together."""
        real = resolved(folder)
        labels = _folder_labels([*real.parts, *Path(os.path.normpath(folder.absolute())).parts], str(folder))
        return real.relative_to(home) if real.is_relative_to(home) else real, labels

    def local(path: str) -> Iterator[Found]:
        if not any(special in path for special in "*?[") and not (Path(path).is_file() or Path(path).is_dir()):
            raise NntraceError(f"{path}: no such file or folder. Check the path.")
        for file in expand(path):
            folder, labels = about(file.parent)
            real = file.resolve() if file.is_symlink() else resolved(file.parent) / file.name
            if real not in skipped and (key := (str(real), *labels.items())) not in seen:
                seen.add(key)
                status = real.stat()
                stamp = digest((status.st_size, status.st_mtime_ns))
                yield Found(_storable((folder / file.name).as_posix()), str(real), stamp, labels, status.st_size)

    for path in (os.fspath(each).removeprefix("file://") for each in paths):
        for each in _remote(path) if "://" in path else local(path):
            found.setdefault(each.trace, each)
    if not found:
        raise NntraceError("no traces were found. Name files, folders, globs or URLs that hold some.")
    return list(found.values())


def _remote(url: str) -> Iterator[Found]:
    for name, place, stamp in list_url(url):
        folders = [folder for link in reversed(name.split("::")) for folder in link.split("/")[:-1]]
        yield Found(name, place, stamp, _folder_labels(map(unquote, folders) if "://" in place.path else folders, name))


def _folder_labels(folders: Iterable[str], place: str) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in folders)
    return checked_labels({key: value for key, equals, value in pairs if equals and _LABEL_KEY.fullmatch(key)}, place)


def _storable(text: str) -> str:
    """A file's name need not be UTF-8."""
    return text.encode(errors="backslashreplace").decode()
