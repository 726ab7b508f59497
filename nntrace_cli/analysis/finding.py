"""Something to tell the reader, as data."""

from typing import Any


class Finding:
    """`render/wording` has a sentence for each code, made of these figures."""

    def __init__(self, code: str, model: str | None = None, **figures: Any) -> None:
        self.code, self.model, self.figures = code, model, figures
