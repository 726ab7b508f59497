"""Reading the TOML files that users write, strictly: a misspelt key must never be ignored."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.limits import MIB
from nntrace_cli.support.patterns import suggestion

_LARGEST_FILE = 16 * MIB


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


def checked_table(table: object, allowed: Collection[str], place: str) -> dict[str, Any]:
    """With keys in lower case, and `_` for `-`."""
    if not isinstance(table, dict):
        raise NntraceError(f"{place}: expected a table of keys.")
    checked = {key.lower().replace("-", "_"): value for key, value in table.items()}
    for key in checked.keys() - set(allowed):
        raise NntraceError(
            f"{place}: unknown key {key!r}.{suggestion(key, allowed) or ' Use ' + ', '.join(allowed) + '.'}"
        )
    if len(checked) < len(table):
        raise NntraceError(f"{place}: a key is given twice, in different spellings.")
    return checked


def check_version(document: dict[str, Any], supported: int, place: str) -> None:
    """A file that states no version has the first."""
    if str(version := document.get("version", 1)) != str(supported):
        raise NntraceError(f"{place}: its version is {version!r}, and this nntrace reads {supported}. Upgrade nntrace.")


def list_of_tables(document: dict[str, Any], key: str, place: str) -> list[object]:
    tables = document.get(key)
    if not tables or not isinstance(tables, list | dict):
        raise NntraceError(f"{place}: it holds no [[{key}]].")
    return tables if isinstance(tables, list) else [tables]


def text_value(table: dict[str, Any], key: str, place: str) -> str | None:
    value = table.get(key)
    if value is not None and not (isinstance(value, str) and value.strip()):
        raise NntraceError(f"{place}: {key} must be text in quotes, and not empty.")
    return value


def one_of(value: str, choices: Collection[str], what: str, place: str) -> str:
    if (plain := value.strip().lower()) not in choices:
        raise NntraceError(
            f"{place}: {value!r} is no {what}.{suggestion(plain, choices) or ' Use ' + ', '.join(choices) + '.'}"
        )
    return plain
