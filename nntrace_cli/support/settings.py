"""Reading the TOML files that users write, strictly: a misspelt key must never be ignored."""

import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import msgspec

from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.limits import MIB
from nntrace_cli.support.patterns import suggestion

Phrase = Annotated[str, msgspec.Meta(pattern=r"\S")]
Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]
type Tables = list[Any] | dict[str, Any]  # people write [key] for a single [[key]]

_LARGEST_FILE = 16 * MIB
_TYPE_ERROR = re.compile(r"Expected `(\w+).* - at `\$\.(\w+)")
_TYPES = {"str": "text in quotes, and not empty", "int": "a whole number", "bool": "true or false, without quotes"}


def read_toml(path: PathLike) -> dict[str, Any]:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
        if len(text) > _LARGEST_FILE:
            raise NntraceError(f"{path}: larger than the limit of {_LARGEST_FILE // MIB} MiB. Is it the right file?")
        return tomllib.loads(text)
    except OSError as error:
        raise NntraceError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise NntraceError(f"{path}: the encoding is not UTF-8, which TOML requires. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise NntraceError(f'{path}: not valid TOML: {error}. Text needs plain quotes, as in max = "12ms".') from error


def validated[Settings: msgspec.Struct](table: object, shape: type[Settings], place: str) -> Settings:
    """Keys may be in any case, with `-` for `_`."""
    if not isinstance(table, dict):
        raise NntraceError(f"{place}: expected a table of keys.")
    keys = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(keys) < len(table):
        raise NntraceError(f"{place}: a key is given twice, in different spellings.")
    for key in keys:
        one_of(key, shape.__struct_fields__, "key", place)
    try:
        return msgspec.convert(keys, shape, strict=False)
    except msgspec.ValidationError as error:
        wrong = _TYPE_ERROR.match(str(error))
        cause = f"{wrong[2]} must be {_TYPES.get(wrong[1], 'a list')}" if wrong else error
        raise NntraceError(f"{place}: {cause}.") from None


def check_version(version: object, supported: int, place: str) -> None:
    if str(version) != str(supported):
        raise NntraceError(f"{place}: its version is {version!r}, and this nntrace reads {supported}. Upgrade nntrace.")


def numbered(tables: Tables, key: str, place: str) -> list[tuple[object, str]]:
    """Each `[[key]]`, with its place."""
    if not tables:
        raise NntraceError(f"{place}: it holds no [[{key}]].")
    listed = tables if isinstance(tables, list) else [tables]
    return [(table, f"{place}: {key} {number}") for number, table in enumerate(listed, 1)]


def one_of(value: str, choices: Collection[str], what: str, place: str) -> str:
    if (plain := value.strip().lower()) not in choices:
        advice = suggestion(plain, choices) or f" Use {', '.join(choices)}."
        raise NntraceError(f"{place}: {value!r} is no {what}.{advice}")
    return plain
