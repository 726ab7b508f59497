"""Reading the not-quite-JSON that real producers write."""

import json
import re
from dataclasses import dataclass, field
from typing import NoReturn

from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.limits import MAX_JSON_DEPTH, MIB

LOST_MARK = "lost"  # the phase of an event that stands for a gap
EVENT_START = r'\{\s*+"(?:ph|name|cat|pid|tid|ts|dur|args|id|id2|tts|bp|s|sf|cname)"\s*+:'

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_CLEAN_STRING = r'"(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"'
# What follows the quote that really ends a value: the next key, the end of the object, or the end of the text.
_VALUE_ENDS = r'(?=\s*+(?:,[\s,]*+"[^"\n]{0,200}+(?:"\s*+(?::|\Z)|\Z)|,?\s*+\}\s*+(?:[,{}\]]|\Z)|,?\s*+\Z))'
# A stray quote turns the text after it inside out. This shows that it has, before the next event is harmed.
_STRING_ENDS = r"(?=\s*+(?:[:,\]}]|\Z))"
_NUMBER = r"-?(?:0|[1-9]\d*+)(?:\.\d++)?(?:[eE][-+]?\d++)?(?![\w./\#])"
# Each match is a stretch of sound JSON and then one fault, which its group names. `_repair` has an example.
_FAULT = re.compile(
    rf"""
    (?: [\s{{}}\[\]]++ | ,(?!\s*+[}}\],]) | :\s*+{_CLEAN_STRING}{_VALUE_ENDS} | :(?!\s*+")
      | {_CLEAN_STRING}{_STRING_ENDS} | {_NUMBER} | (?:true|false|null)\b )*+
    (?: :\s*+(?P<value>{_STRING}){_VALUE_ENDS}
      | :\s*+(?P<unescaped>"(?:(?!{EVENT_START}|",\s*"\w++"\s*:).){{0,4096}}?"){_VALUE_ENDS}
      | :\s*+"(?:(?!{EVENT_START}).)*+   # beyond repair: pass on to the next event
      | (?P<string>{_STRING}){_STRING_ENDS}
      | "(?:(?!{EVENT_START}).)*+
      | (?P<comma>,)
      | (?P<word>[\w.+\-/\#()]++)(?!\Z)
      | [\w.+\-/\#()]++ | . | \Z )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_BACKSLASH = re.compile(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?')
_SURROGATE = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)
_BETWEEN_EVENTS = re.compile(r"[\s,\0\x1a]*+")
_NEXT_EVENT = re.compile(rf'(?<!:)(?<!: )(?={EVENT_START})|(?=\{{\s*+"ph")')
_END_OF_ARRAY = re.compile(r"\}\s*+\](?=\s*+(?:\}\s*+)?\Z)")
_NEXT_KEY = re.compile(r'\}\s*+\](?=\s*+,\s*+"\w++"\s*+:)')
_IDENTITY = re.compile(r'"(ph|pid|tid)"\s*:\s*("[\w $#,.-]{0,100}"|-?[1-9][0-9]{0,30}|0)(?=\s*[,}])')
_TIME = re.compile(r'"ts"\s*+:\s*+"?(-?[0-9]{1,16}(?:\.[0-9]{1,9})?)"?\s*+[,}]')
# The decoder counts lines from the start of its text at every error, so endless errors would cost quadratic time.
_MOST_RESCANNED = 1 << 30


def _refuse(word: str) -> NoReturn:
    raise json.JSONDecodeError(word, "", 0)


_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=_refuse)


@dataclass
class Salvaged:
    events: list[bytes] = field(default_factory=list)  # each a valid JSON object
    rest: bytes = b""
    closed: bool = False  # the array's `]` was reached, and `rest` follows it
    cut: bool = False
    repairs: int = 0
    dropped: int = 0


def escape_stray_backslashes(content: str) -> str:
    return _BACKSLASH.sub(lambda escape: escape[0] if escape[1] else "\\\\", content)


def salvage(data: bytes, *, is_last: bool) -> Salvaged:
    """The whole events at the start of `data`. A damaged one is dropped without harm to its neighbours."""
    source, at = data.decode(errors="surrogateescape"), 0
    salvaged = Salvaged()
    repaired = after_damage = False
    rescanned = 0
    while (at := _BETWEEN_EVENTS.match(source, at).end()) < len(source):  # type: ignore[union-attr]
        if source[at] == "]" and not after_damage:
            salvaged.closed, at = True, at + 1
            break
        end, may_go_on = _object_end(source, at)
        if end:
            event = _valid_unicode(source[at:end])
            salvaged.repairs += event != source[at:end]
            salvaged.events.append(event.encode())
            at, after_damage = end, after_damage and '"ph"' not in event
        elif not repaired:
            source, at, repaired = _repair(source[at:], salvaged), 0, True
        elif may_go_on and not is_last:
            break
        else:
            if (rescanned := rescanned + at) > _MOST_RESCANNED:
                raise TraceError("megabytes of this JSON hold no whole event. Copy the file again, or record again.")
            following = _NEXT_EVENT.search(source, at + 1)
            end = following.start() if following else len(source)
            if not following and not is_last and end - at < MIB:
                break  # what follows will show where the damage ends
            if is_last and not following and not (end := _array_end(source, at)):
                salvaged.cut, end = True, len(source)
            else:
                salvaged.events += stand_in(source[at:end])
                salvaged.dropped += not after_damage
                salvaged.closed = is_last and not following
            at, after_damage = end, True
            if salvaged.closed:
                break
    salvaged.rest = source[at:].encode(errors="surrogateescape")
    return salvaged


def _array_end(source: str, start: int) -> int:
    """Where the array ends, after a damaged last event; 0 if the file is cut short instead."""
    closing = _END_OF_ARRAY.search(source, start)
    if source.rstrip().endswith("}"):
        closing = closing or _NEXT_KEY.search(source, start)
    return closing.end() if closing else 0


def _object_end(source: str, start: int) -> tuple[int, bool]:
    """Where the object at `start` ends, or 0; and if 0, whether more text could complete it."""
    if source[start] != "{":
        return 0, False
    try:
        return _DECODER.raw_decode(source, start)[1], False
    except json.JSONDecodeError as error:
        return 0, error.msg.startswith("Unterminated") or error.pos >= len(source) - len("\\u0000")
    except RecursionError:
        raise TraceError(f"an event is nested deeper than the limit of {MAX_JSON_DEPTH} levels.") from None


def _repair(source: str, salvaged: Salvaged) -> str:
    r"""Mend each match of `_FAULT`. These are of its groups `unescaped`, `word` and `comma`:

    >>> print(_repair('{"name": "a "b" c", "dur": nan,}', Salvaged()))
    {"name": "a \"b\" c", "dur": null}
    """

    def mend(match: re.Match[str]) -> str:
        if not match.lastgroup:
            return match[0]
        salvaged.repairs += 1
        fault = match[match.lastgroup]
        if match.lastgroup == "unescaped":  # the producer escapes nothing, so every character is meant as it stands
            mended = json.dumps(fault[1:-1], ensure_ascii=False)
        elif fault.startswith('"'):
            mended = json.dumps(json.loads(escape_stray_backslashes(fault), strict=False), ensure_ascii=False)
            mended = re.sub("[\ud800-\udc7f\udd00-\udfff]", "\ufffd", mended)
        else:
            mended = "" if fault == "," else "null"
        return match[0][: -len(fault)] + mended

    return _FAULT.sub(mend, source)


def _valid_unicode(event: str) -> str:
    event = event.encode(errors="surrogateescape").decode(errors="replace")
    return _SURROGATE.sub(lambda match: match[1] or "\ufffd", event) if "\\u" in event else event


def stand_in(damaged: str) -> list[bytes]:
    """A begin or end with no time, so that the marks around a damaged one still pair as they should.

    If its phase or thread cannot be read, all that can be said is when a mark may have been lost.
    """
    known = dict(reversed(_IDENTITY.findall(damaged)))
    if known.get("ph", '"B"') not in ('"B"', '"E"') or ("ph" not in known and '"dur"' in damaged):
        return []
    if known.keys() != {"ph", "pid", "tid"}:
        time = _TIME.search(damaged)
        return [f'{{"ph":"{LOST_MARK}","ts":"{time[1]}"}}'.encode()] if time else []
    return [("{" + ",".join(f'"{key}":{value}' for key, value in known.items()) + "}").encode()]
