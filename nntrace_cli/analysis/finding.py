"""Something to tell the reader, as data."""

from typing import Any


class Finding:
    """`render/wording` has a sentence for each code, made of these figures."""

    def __init__(self, code: str, model: str | None = None, **figures: Any) -> None:
        self.code, self.model, self.figures = code, model, figures


def offset(whole_ns: float, part_ns: float) -> float:
    """What all else did against a part's change; 0 if it went the same way."""
    rest = whole_ns - part_ns
    return rest if rest * part_ns < 0 and abs(rest) >= 1 else 0
