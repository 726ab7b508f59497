"""Traces behind fsspec URLs, and names for them that hold no credentials."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from nntrace_cli.support.errors import NntraceError

_USER = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"\?([^\s'\"]*?)(?=::|[\s'\"]|$)")
# Parameters that change each time a link is signed, and so must not make it a new trace.
_SIGNING = re.compile(r"(?i)sig|token|key|secret|pass|auth|credential|expires|policy|^x-|^(s[eprstv]|spr|srt|sk\w+)$")
# What the file systems call the fields that change with a file's content.
_VALIDATORS = ("etag", "md5", "content-md5", "crc", "generation", "mtime", "modify", "updated")
_VALIDATORS_OF_TIME = ("lastmodified", "last-modified", "last_modified", "modificationtime")


class Remote(NamedTuple):
    filesystem: Any
    path: str

    def open(self) -> BinaryIO:
        # A block size of 0 streams, which a web server without range requests needs.
        streaming = {"block_size": 0} if "://" in self.path else {}
        file: BinaryIO = self.filesystem.open(self.path, "rb", **streaming)
        return file


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]


def public(text: str) -> str:
    """Without user names and passwords. A query may hold a secret, so only a digest of it stays."""

    def query(match: re.Match[str]) -> str:
        kept = [each for each in match[1].split("&") if not _SIGNING.search(each.partition("=")[0])]
        return f"?{digest(kept)}" if kept else ""

    return _QUERY.sub(query, _USER.sub("", text))


def failure(error: Exception) -> str:
    """The cause, for a table or a log."""
    return public(" ".join(f"{type(error).__name__}: {error}".split())).rstrip(".: ")


def list_url(url: str) -> Iterator[tuple[str, Remote, str]]:
    """Each file's public name, its place, and a stamp that changes with it (empty if the server gives none)."""
    from fsspec.core import url_to_fs

    try:
        filesystem, root = url_to_fs(url)
        is_web = "://" in root
        if "*" in root or ("?" in root and not is_web):
            files = filesystem.glob(root, detail=True)
        elif (info := filesystem.info(root))["type"] == "directory" or (is_web and root.endswith("/")):
            files = filesystem.find(root, detail=True)
        else:
            files = {root: info}
        fixed = root.partition("*")[0].rpartition("/")[0]
        files = {
            path: info if info.get("size") is not None else filesystem.info(path)
            for path, info in sorted(files.items())
            if info["type"] == "file" and (path == root or "/." not in "/" + path.removeprefix(fixed))
        }
    except ImportError as error:
        raise NntraceError(f"{public(url)}: {failure(error)}. Install fsspec's package for this protocol.") from None
    except Exception as error:  # each file system has errors of its own
        raise NntraceError(f"{public(url)}: cannot list it ({failure(error)}). Check the URL.") from None
    if not files:
        raise NntraceError(f"{public(url)}: no files are there. Check the URL.")
    for path, info in files.items():
        marks = sorted((key, str(info[key])) for key in info if key.lower() in _VALIDATORS + _VALIDATORS_OF_TIME)
        yield public(_url_of(path, url, root)), Remote(filesystem, path), digest((info["size"], marks)) if marks else ""


def _url_of(path: str, url: str, root: str) -> str:
    """`url` with `path` in place of `root`. fsspec's own way back loses the host, and the rest of a chain."""
    links = url.split("::") if "://" not in root else [url]
    position = next(position for position, link in enumerate(links) if "://" in link)
    link = links[position] if "?" in root else links[position].partition("?")[0]
    start = link.removesuffix(root) if link.endswith(root) else link.rstrip("/").removesuffix(root.rstrip("/"))
    links[position] = path if "://" in path else start + ("/" + path.lstrip("/") if start[-1] != "/" else path)
    return "::".join(links)
