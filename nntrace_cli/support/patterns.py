"""Name patterns, in which only `*` and `?` are special."""

import difflib
import fnmatch
import re
from collections.abc import Callable, Iterable


def matcher(pattern: str, *, ignore_case: bool = False) -> Callable[[str], object]:
    """A test of whether a whole name matches."""
    # Names hold brackets, so fnmatch's character classes are switched off.
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]")), re.IGNORECASE if ignore_case else 0).match


def suggestion(wanted: str, names: Iterable[str]) -> str:
    """A sentence to append to an error, naming the nearest of `names`; empty if none is near."""
    by_lower_case = {name.lower(): name for name in names}
    core = wanted.lower().strip("*")
    holding = sorted((name for name in by_lower_case if core and core in name), key=len)
    near = holding or difflib.get_close_matches(core, list(by_lower_case)[:5000], n=1, cutoff=0.5)
    return f" Did you mean {by_lower_case[near[0]]!r}?" if near else ""
