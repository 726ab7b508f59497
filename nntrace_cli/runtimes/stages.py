"""Prefill and decode, from the names of inferences."""

import re
from collections.abc import Iterable
from functools import cache

import numpy as np

from nntrace_cli.model.annotation import Naming, Spans
from nntrace_cli.model.vocabulary import Workload

_PREFILL, _DECODE = r"prefill|first[ _-]token", r"decod(?:e|ing)|next[ _-]token"
_STAGE_WORD = re.compile(
    rf"(?<![a-z])(?:(?P<prefill>{_PREFILL})|{_DECODE})(?:[ _-]?(?:step|token|phase|stage))?"
    r"(?:[ _#:=-]*[\d*]+)?(?![a-z])",
    re.IGNORECASE,
)
_COUNTS = r"(\d{1,9})\((?:sq)?(\d{1,9})[^)]*\)"  # requests, and their new tokens
_VLLM = re.compile(rf"execute_(?:\d+_)?context_{_COUNTS}_generation_{_COUNTS}")
_SGLANG = re.compile(r"step\[(?P<mode>DECODE|EXTEND|MIXED) bs=(?P<batch>\d{1,9})(?: toks=(?P<tokens>\d{1,9}))?.*\]")


def serving_step(label: str) -> Workload | None:
    """From a label of vLLM or SGLang. Its shape is the prompts' tokens, and those of each request that decodes."""
    if step := _VLLM.match(label):
        requests, prompt, decoding, tokens = map(int, step.groups())
    elif step := _SGLANG.fullmatch(label):
        batch, prompt = int(step["batch"]), int(step["tokens"] or 0)
        if step["mode"] == "MIXED":
            return Workload("mixed", str(prompt or ""), requests=0, tokens=0)
        requests, decoding, tokens = (0, batch, batch) if step["mode"] == "DECODE" else (batch, 0, 0)
    else:
        return None
    if not requests and not decoding:
        return None
    shape = [str(prompt)] if requests and prompt else []
    shape += [f"{decoding}x{tokens // decoding}"] if decoding else []
    stage = "mixed" if requests and decoding else "prefill" if requests else "decode"
    return Workload(stage, ", ".join(shape), requests=requests, tokens=decoding)


def stages_of_labels(labels: Iterable[str]) -> dict[str, tuple[str, Workload]]:
    """The model and workload of each label that names a stage. Images are decoded too, so a decode needs its prefill.

    >>> [(model, each.stage) for model, each in stages_of_labels(["lm_prefill", "lm_decode_7", "decode"]).values()]
    [('lm', 'prefill'), ('lm', 'decode')]
    """
    served, worded = {}, {}
    for label in labels:
        if workload := serving_step(label):
            served[label] = "", workload
        elif word := _STAGE_WORD.search(label):
            model = (label[: word.start()] + label[word.end() :]).strip(" _-./:#")
            worded[label] = model, Workload("prefill" if word["prefill"] else "decode", label=label)
    prefilled = {model for model, workload in worded.values() if workload.stage == "prefill"}
    decoded = {model for model, workload in worded.values() if workload.stage == "decode"}
    if len(prefilled - decoded) == len(decoded - prefilled) == 1:  # as "run_prefill" and "decode_one_token"
        unpaired = prefilled ^ decoded
        worded = {label: ("" if model in unpaired else model, each) for label, (model, each) in worded.items()}
        prefilled.add("")
    return served | {label: each for label, each in worded.items() if each[0] in prefilled}


def with_stages(inferences: Spans) -> Spans:
    """Labels for the stages of one model become that model."""
    namings = set(inferences.naming)
    stages = stages_of_labels(each.name for each in namings if not each.workload.stage)
    if not stages:
        return inferences

    @cache
    def staged(naming: Naming) -> Naming:
        if naming.workload.stage or naming.name not in stages:
            return naming
        model, workload = stages[naming.name]
        return Naming(model or "model", naming.basis, bool(model), workload)

    return inferences._replace(naming=np.fromiter(map(staged, inferences.naming), object))
