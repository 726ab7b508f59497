"""What the user says about how to read a trace."""

import msgspec

from nntrace_cli.support.settings import Count, Phrase


class Rule(msgspec.Struct, frozen=True, omit_defaults=True):
    """One table of a rules file."""

    name: Phrase = "*"
    category: Phrase = "*"
    layer: Phrase | None = None
    phase: Phrase | None = None
    operator: Phrase | bool | None = None  # `{1}` is what the first `*` matched, and `{0}` the whole name
    op_type: Phrase = ""
    backend: Phrase = ""
    inference: bool = False


class ReadOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    warmup: Count = 0
    model: str | None = None
    process: str | None = None
    stage: str | None = None
    shape: str | None = None
    inference_marker: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    tick_rate: str | None = None  # in one spelling for each rate
