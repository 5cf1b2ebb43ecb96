"""Checks the samples of tests/workloads/runtimes/Virtual.java, frame by frame."""

import collections
import re

import pytest

from .bounds import max_count

PADDING = 30
ROUTES = [
    [f"Virtual${name.title()}.run", f"Virtual.{name}1"]
    + [frame for stage in (2, 3, 4)
       for frame in (*[f"Virtual.{padding}"] * PADDING, f"Virtual.{name}{stage}")]
    for name, padding in (("north", "narrow"), ("south", "wide"))
]
CONTINUATION = r"jdk\.internal\.vm\.Continuation"
JDK = r"(?:(?:java|jdk|sun)\.[^;]+;)"
OTHER = rf"(?:(?!Virtual[.$]|{CONTINUATION}\.(?:enter|run))[^;]*;)"
CARRIER = (
    rf"{OTHER}+call_stub;java\.util\.concurrent\.ForkJoinWorkerThread\.run;{OTHER}+"
    rf"java\.lang\.VirtualThread\.runContinuation;{CONTINUATION}\.run;{CONTINUATION}\.enterSpecial;"
)
ENTRY = (
    rf"{CONTINUATION}\.enter;{CONTINUATION}\.enter0;{JDK}{{1,2}}java\.lang\.VirtualThread\.run;"
    rf"java\.lang\.(?:Virtual)?Thread\.runWith;"
)
WORK = (
    r"(?:Virtual\.step;(?:Virtual\.waste;|(?:Virtual\.contend;)?(?:Virtual\.spin;)?)"
    rf"|{OTHER}+Virtual\$Pin\.<clinit>;)?{OTHER}*"
)
STAGE = re.compile(r"Virtual(?:\$(?:North|South)\.run|\.(?:north\d|south\d|narrow|wide))")


def names_of(frames):
    """Root first. The calls that are inlined into the innermost method may be approximate."""
    names, is_innermost = [], True
    for frame in frames:
        is_method = frame.kind in ("compiled", "interpreted")
        locations = frame.locations[-1:] if is_innermost and is_method else frame.locations
        is_innermost &= not is_method
        names += [location[0] for location in locations] or [f"[{frame.kind}]"]
    return names[::-1]


def is_virtual(names):
    """Whether any of the frames can only be a virtual thread's."""
    own = rf"Virtual\.(?:step|contend)|{CONTINUATION}\.(?:enter|enter0|yield0?)"
    return any(STAGE.fullmatch(name) or re.fullmatch(own, name) for name in names)


def is_right(names, is_whole):
    stages = [index for index, name in enumerate(names) if STAGE.fullmatch(name)]
    chain = "".join(f"{name};" for name in names)
    if not stages:
        # A thread that is starting has not come to its route yet.
        start = rf"{CARRIER}{CONTINUATION}\.enter;(?:(?!Virtual\.|[^;]*yield)[^;]*;)*"
        return re.fullmatch(start, chain) if is_whole else chain.count(".yield0;") <= 1
    before, route, after = (
        "".join(f"{name};" for name in part)
        for part in (names[:stages[0]], names[stages[0]:stages[-1] + 1], names[stages[-1] + 1:])
    )
    known = ["".join(f"{name};" for name in frames) for frames in ROUTES]
    if not re.fullmatch(WORK, after) or chain.count(".yield0;") > 1:
        return False
    if after.startswith("Virtual.step") and not route[-2].isdigit():
        return False
    if is_whole:
        return re.fullmatch(CARRIER + ENTRY, before) and any(k.startswith(route) for k in known)
    return any(k.startswith(route) if before.startswith(("java.", "jdk.")) else route in k
               for k in known)


def shorten(names):
    return re.sub(r"([^;]+;)\1{2,}", lambda m: f"{m[0].count(';')} x {m[1]}", ";".join(names))


def expect_routes(samples, whole=100, cut=0.05):
    """Of the virtual threads' samples, none may be wrong. That share may be cut, as they are during
    a freeze, besides those whose code the JVM may have freed before it was read."""
    __tracebackhide__ = True
    wrong, ends = collections.Counter(), collections.Counter()
    stacks = collections.Counter((sample.frames, sample.end) for sample in samples)
    for (frames, end), count in stacks.items():
        names = names_of(frames)
        if not is_virtual(names):
            continue
        is_named = "[replaced]" not in names
        ends[end if is_named else "replaced"] += count
        if is_named and not is_right(names, end == "whole"):
            wrong[f"{end}: {shorten(names)}"] += count
    print(dict(ends))
    if wrong:
        listed = "\n".join(f"{count} {line}" for line, count in wrong.most_common(5))
        pytest.fail(f"{wrong.total()} of {ends.total()} stacks are wrong:\n{listed}")
    assert ends["whole"] >= whole, ends
    ends.pop("replaced", 0)
    assert ends.total() - ends["whole"] <= max_count(cut, ends.total()), ends
