"""Reads folded stacks, and compares them with the chains of calls that a workload makes.

A chain is a regular expression over the user frames, root first, joined by ";". It leaves out
inlined frames, since the C library has them only where its debug file is installed.
"""

import collections
import re
from typing import NamedTuple

import pytest
import regex

from .bounds import max_count, min_count
from .workloads import FUNCTIONS

UNNAMED_LIBC = r"(?:libc\.so(?:\.6)?|ld-musl-x86_64\.so\.1)\+0x[0-9a-f]+"


def libc(names):
    """One frame of the C library, whose inner functions may or may not have names."""
    return rf"(?:{names}|{UNNAMED_LIBC})"


CLONE = libc("[A-Z_]*clone3?")
MAIN = rf"_start;(?:{libc('_start_c|_*libc_start_[a-z_0-9]+')};){{1,3}}main"
THREAD = rf"{CLONE};{libc('start_thread|start')}"
CUT = r"\[truncated\]"
# Any further frames, as long as none is a workload's own.
LIBRARY = rf"(?:;(?!(?:{'|'.join(sorted(FUNCTIONS))})(?:;|$))[^;]+)*"
# What a workload does besides its work: it is loaded, starts and ends its threads and itself, and
# talks to its test. In the last moments of an exit it has only kernel frames.
HOUSEKEEPING = (
    rf"{MAIN}(?:;workload_\w+{LIBRARY})?|(?:_start|_dl_start_user|ld-linux[^;]*|{CLONE}){LIBRARY}|"
)
SYSTEM = re.compile(r"libc\.so|libgcc_s\.so|ld-|\[vdso\]")
# The share of stacks that may be cut where a test expects whole ones.
RARE = 0.001


def call(*names):
    """A call into the C library: its stub, or the function by any alias and all that it calls."""
    return rf"(?:\w*(?:{'|'.join(names)})\w*(?:@plt)?|{UNNAMED_LIBC}){LIBRARY}"


def down(*frames):
    """The chain of these frames, or any start of it: the callers, too, run now and then."""
    return frames[0] + "".join(f"(?:;{frame}" for frame in frames[1:]) + ")?" * (len(frames) - 1)


class Stack(NamedTuple):
    thread: str
    frames: list
    weight: int

    @property
    def chain(self):
        # The thunks are real frames of 32-bit code, but of no function in the source.
        return ";".join(
            frame
            for frame in self.frames
            if not frame.endswith(("_[k]", "_[i]")) and not frame.startswith("__x86.get_pc_thunk")
        )

    @property
    def is_cut(self):
        return self.frames[:1] == ["[truncated]"]

    def is_end_of(self, chain):
        """Whether cutting the chain could leave this stack. A leaf without a name says nothing."""
        rest = self.chain.removeprefix("[truncated]")
        return self.is_cut and any(
            regex.fullmatch(rf"(?r);(?:{chain})", end, partial=True)
            for end in (rest, re.sub(r";[^;]*0x[0-9a-f]+$", "", rest))
        )

    def is_housekeeping(self, chain):
        """Whether it is one of HOUSEKEEPING, or was cut before any frame that could be checked."""
        if not self.is_cut:
            unnamed = (frame for frame in self.chain.split(";") if "0x" in frame)
            return re.fullmatch(HOUSEKEEPING, self.chain) and all(map(SYSTEM.match, unnamed))
        named = chain.replace("\\", "")
        return not any(
            frame in FUNCTIONS or re.search(rf"(?<![\w.:]){re.escape(frame)}(?![\w.:])", named)
            for frame in self.chain.split(";")[1:]
        )

    @property
    def kernel(self):
        return [frame for frame in self.frames if frame.endswith("_[k]")]


class Stacks:
    """A weight counts sampling periods. `draws` gives the samples that were taken for each period,
    which are fewer than one when an engine that stops threads has lowered its rate."""

    def __init__(self, stacks, draws=lambda: 1):
        self.stacks, self.draws = list(stacks), draws
        self.total = sum(stack.weight for stack in self.stacks)

    @classmethod
    def parse(cls, folded, *draws):
        """Unsampled time is no stack, and is left out."""
        rows = (line.rpartition(" ") for line in folded.splitlines() if ";[unsampled] " not in line)
        rows = ((path.split(";"), int(weight)) for path, _, weight in rows)
        return cls((Stack(path[0], path[1:], weight) for path, weight in rows), *draws)

    @property
    def samples(self):
        """How many were really taken, which is what a bound depends on."""
        return round(self.total * self.draws())

    def __iter__(self):
        return iter(self.stacks)

    def __repr__(self):
        counts = collections.Counter()
        for stack in self:
            chain = re.sub(r"([^;]+;)\1{3,}", lambda m: f"{m[0].count(';')} x {m[1]}", stack.chain)
            counts[" ".join([f"{stack.thread}:", chain, *stack.kernel[:2]])] += stack.weight
        return "".join(f"\n{weight:6} {line[:400]}" for line, weight in counts.most_common(10))

    def where(self, condition):
        return Stacks(filter(condition, self), self.draws)

    def matching(self, chain):
        return self.where(lambda stack: re.fullmatch(chain, stack.chain))

    def through(self, frame):
        """The stacks that have such a frame anywhere."""
        return self.where(lambda stack: any(re.fullmatch(frame, name) for name in stack.frames))

    def share(self, chain):
        return self.matching(chain).total / self.total

    def threads(self):
        return {stack.thread for stack in self}

    def cut(self):
        return self.where(lambda stack: stack.is_cut)

    def expect(self, chain, samples=50, cut=RARE):
        """Fails on any wrong stack, and unless that many samples have the chain. `cut` is the share
        that may be marked as cut short, and what is left of those must be right too."""
        __tracebackhide__ = True
        others = self.where(lambda stack: not re.fullmatch(chain, stack.chain))
        wrong = others.where(
            lambda stack: not (stack.is_end_of(chain) or stack.is_housekeeping(chain)))
        shown = chain.replace(LIBRARY, ";...").replace(MAIN, "MAIN").replace(THREAD, "THREAD")
        if wrong.total:
            pytest.fail(f"{wrong.total} of {self.total} samples are not {shown}:{wrong}")
        if (right := self.total - others.total) < samples:
            pytest.fail(f"only {right} samples are {shown}, where {samples} are needed:{self}")
        if samples and others.total - others.cut().total > right:
            pytest.fail(f"more samples are besides the work than are {shown}:{others}")
        self.limit_cut(others.cut(), cut)

    def expect_whole(self, samples=50, cut=RARE):
        """For a program whose chains are not known. It says nothing of wrong stacks."""
        __tracebackhide__ = True
        if self.total < samples:
            pytest.fail(f"only {self.total} samples, where {samples} are needed:{self}")
        self.limit_cut(self.cut(), cut)

    def limit_cut(self, found, share):
        __tracebackhide__ = True
        if found.total and found.samples > (limit := max_count(share, self.samples)):
            pytest.fail(f"{found.samples} of {self.samples} stacks are cut; {limit} may be:{found}")

    def expect_share(self, part, share):
        """Fails unless `part` of these stacks has that share or more, up to sampling error."""
        __tracebackhide__ = True
        needed = min_count(share, self.samples)
        assert needed > 0, f"{self.samples} samples are too few to show a share of {share}"
        if part.samples < needed:
            pytest.fail(f"{part.samples} of {self.samples} samples, but {needed} are due:{self}")
