"""What the kernel's events show, in sentences."""

from collections.abc import Callable
from functools import partial

from nntrace_cli.render.wording.amounts import offset_sentence
from nntrace_cli.support.text import counted, format_ns, format_share, listing

CAUSE_WORDS = {
    "preempted": "waiting for a core",
    "asleep": "sleep",
    "slower_core": "a slower core",
    "slower_clock": "a slower clock",
    "more_work": "more work",
}
_NOT_BLAMED = "What that could explain is not blamed on the build."
_MOST_RAILS = 3
_NOTABLE_SHARE = 0.01


def _slower(lead: str, index: int, median_index: int, latency_ns: int, extra_ns: int, offset_ns: int) -> str:
    return (
        f"Inference {index} {lead}. It took {format_ns(latency_ns)}, {format_ns(extra_ns)} more than the median "
        f"(inference {median_index}).{offset_sentence(offset_ns)}"
    )


def _preempted(ns: int, task: str | None, call: str | None, **about: int) -> str:
    who = f"was preempted by {task}, and waited" if task else "waited"
    return _slower(f"{who} {format_ns(ns)} more for a core" + (f" in {call}" if call else ""), **about)


def _asleep(ns: int, call: str | None, **about: int) -> str:
    return _slower(f"slept {format_ns(ns)} more" + (f" in {call}" if call else ""), **about)


def _slower_processor(
    is_another_core: bool,
    ns: int,
    mhz: list[float],
    cpus: list[int],
    limit_mhz: float | None,
    cooling_device: str | None,
    **about: int,
) -> str:
    own, usual = (
        f"cpu {cpu} at {each:,.0f} MHz" if is_another_core else f"{each:,.0f} MHz"
        for cpu, each in zip(cpus, mhz, strict=True)
    )
    lead = f"ran on a slower {'core' if is_another_core else 'clock'}, {own} against {usual}"
    lead += f", under a limit of {limit_mhz:,.0f} MHz" if limit_mhz else ""
    lead += f", while {cooling_device} throttled" if cooling_device else ""
    return _slower(f"{lead}, which explains {format_ns(ns)}", **about)


def _tail_causes(count: int, shares: dict[str, float], tasks: list[str], unknown: int) -> str:
    words = CAUSE_WORDS | ({"preempted": f"waiting for a core (held by {listing(tasks)})"} if tasks else {})
    notable = sorted((each for each in shares if shares[each] >= _NOTABLE_SHARE), key=lambda each: -shares[each])
    causes = listing([f"{format_share(shares[each])} {words[each]}" for each in notable], len(words))
    text = f"The extra time of {counted(count, 'slow inference')} is {causes}."
    return text + (f" The scheduler's events do not cover {unknown:,} more." if unknown else "")


def _falling_clock(mhz: list[float], latency_ns: list[float], cooling_devices: list[str]) -> str:
    heat = f", while {listing(cooling_devices)} throttled" if cooling_devices else ""
    return (
        f"Latency rises as the clock falls: {format_ns(latency_ns[0])} at {mhz[0]:,.0f} MHz in the first third, "
        f"and {format_ns(latency_ns[1])} at {mhz[1]:,.0f} MHz in the last{heat}."
    )


def _energy(microjoules: float, rails: dict[str, float]) -> str:
    largest = listing([f"{name} ({each / 1000:,.3g} mJ)" for name, each in rails.items()][:_MOST_RAILS])
    return (
        f"The device used {microjoules / 1000:,.2f} mJ for each inference on {counted(len(rails), 'power rail')}, "
        f"idle time and other work included. Most went to {largest}."
    )


def _other_cores(base: list[str], new: list[str]) -> str:
    before, after = (listing(each, 4) for each in (base, new))
    return f"The sides ran on different cores, cpu {before} against cpu {after}. {_NOT_BLAMED}"


SCHEDULER_SENTENCES: dict[str, Callable[..., str]] = {
    "preempted": _preempted,
    "asleep": _asleep,
    "slower_core": partial(_slower_processor, True),
    "slower_clock": partial(_slower_processor, False),
    "tail_causes": _tail_causes,
    "falling_clock": _falling_clock,
    "energy": _energy,
    "other_cores": _other_cores,
    "other_clocks": lambda base, new: (
        f"The sides ran at different clocks, {base:,.0f} MHz against {new:,.0f} MHz. {_NOT_BLAMED}"
    ),
    "partly_measured": lambda: (
        "Not every trace has the scheduler's switches and wake-ups, so interruptions are estimated in all."
    ),
    "faster_processor": lambda: "It holds only on the faster cores or clock that the new traces had.",
    "preempted_more": lambda side, ns, task: (
        f"The {side} side was preempted more{f', by {task}' if task else ''}: it waited {format_ns(ns)} longer for a "
        "core in each inference. That time is left out of the verdicts."
    ),
}
