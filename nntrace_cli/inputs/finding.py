"""The files that a path, a folder or a glob stands for."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike

_LITTER = ("thumbs.db", "desktop.ini", "__macosx")


def expand(path: PathLike) -> list[Path]:
    """In order. Folders are searched at any depth and through links, leaving out only hidden files."""
    text, visited = os.fspath(path), set[str]()
    if os.path.lexists(text) or not any(special in text for special in "*?["):
        matches = [text]
    else:
        # Names hold brackets more often than globs do, so only `*` and `?` are special unless that finds nothing.
        matches = glob.glob(text.replace("[", "[[]"), recursive=True) or glob.glob(text, recursive=True)  # noqa: PTH207
    try:
        files = {file for each in sorted(matches) for file in _files_in(Path(each), visited)}
    except OSError as error:
        raise NntraceError(f"{error.filename}: {error.strerror}. Mend it, or move it out of the way.") from error
    if not files:
        raise NntraceError(f"{text}: no files are there. Check the path.")
    return sorted(files)


def _files_in(path: Path, visited: set[str]) -> Iterator[Path]:
    """A broken link is listed too, so that reading it fails."""
    if not path.is_dir():
        yield path
    elif (real := os.path.realpath(path)) not in visited:
        visited.add(real)
        for each in sorted(path.iterdir()):
            if each.name.startswith(".") or each.name.lower() in _LITTER:
                continue
            if each.exists() and not (each.is_file() or each.is_dir()):  # opening a pipe could wait for ever
                raise OSError(0, "it is no file or folder", each)
            yield from _files_in(each, visited)


def distinct_files(given: Iterable[Any]) -> list[Any]:
    """Each path as its files. One file twice is not a repeat. Standard input and all else stay as they are."""
    distinct: dict[object, Any] = {}
    for each in given:
        if isinstance(each, str | os.PathLike) and each != "-":
            for path in expand(each):
                distinct.setdefault(os.path.realpath(path), each if path == Path(each) else path)
        else:
            distinct[each if each == "-" else id(each)] = each
    if not distinct:
        raise NntraceError("no traces were given.")
    return list(distinct.values())
