"""Single-steps an ELF program, replays it, and compares each walk with the true callers.

No frame may ever be wrong. A stack may be cut only where a reason says why. A reason is a function
that is given the trace, the step, and how many of its frames were found.
"""

import functools
import itertools
import os

import pytest

from support import require, run
from support.replay.stepper import Stepper
from support.workloads import FUNCTIONS


def in_a_new_thread_before_its_first_call(trace, step, found):
    """The C library ends the table of clone at the system call, and there is no caller to find."""
    return step.tid != trace.pid and len(step.places) == 1


def in_a_subroutine_of_the_entry_point(trace, step, found):
    """On i386, _start calls a label of its own, where its table still says that it is the root."""
    return [trace.symbol_at(place) for place in step.places] == ["_start"] * 2


def in_a_start_routine_of_musl(trace, step, found):
    """Without a table, a frame is measured on the way to its return. The routines that call main
    and a thread's function never return."""
    return len(step.places) == 2 and found == 1


EXPLAINED = (
    in_a_new_thread_before_its_first_call,
    in_a_subroutine_of_the_entry_point,
)


def functions_of(program):
    rows = map(str.split, run(require("nm"), "--numeric-sort", program).stdout.splitlines())
    return [(int(row[0], 16), row[2]) for row in rows if row[1] in ("t", "T")]


def starts_of(program, function):
    """For Stepper's `skip`."""
    return {(str(program), start) for start, name in functions_of(program) if name == function}


class Trace:
    """Each step of a program, with the sample that its replay gave."""

    def __init__(self, stepper, samples, program, unstripped):
        self.pid, self.bits, self.program = stepper.pid, stepper.bits, str(program)
        self.pairs = list(zip(stepper.steps, sorted(samples, key=lambda s: s.time), strict=True))
        self.symbols = functions_of(unstripped)

    @functools.cache
    def symbol_at(self, place):
        """By nm, for the program's own code. The cold part of a function counts as the function."""
        names = [name for start, name in self.symbols if start <= place.offset]
        return names[-1].removesuffix(".cold") if names and place.module == self.program else ""

    @functools.cached_property
    def before_jump_to_vdso(self):
        """The last five instructions."""
        steps = [step.places for step, _ in self.pairs]
        return {
            places[0]
            for index, (before, after) in enumerate(itertools.pairwise(steps))
            if before[0].module != after[0].module == "[vdso]" and before[1:] == after[1:]
            for places in steps[index - 4:index + 1]
        }

    def leaves(self):
        return {sample.functions[0] for _, sample in self.pairs}

    def modules_below(self, function):
        leaves = (sample.frames[0] for _, sample in self.pairs if function in sample.functions)
        return {os.path.basename(leaf.module) for leaf in leaves}

    def guessed_callers(self):
        """The program's own functions whose callers were found without a table."""
        return {
            callee.function
            for _, sample in self.pairs
            for callee, caller in zip(sample.frames, sample.frames[1:])
            if caller.guessed and callee.function in FUNCTIONS
        }

    def fault_in(self, step, sample, reasons):
        places = tuple((frame.module, frame.offset) for frame in sample.frames)
        if places != step.places[: len(places)] or not places or sample.tid != step.tid:
            return "wrong frames"
        for place, frame in zip(step.places, sample.frames):
            if self.symbol_at(place) in FUNCTIONS and self.symbol_at(place) != frame.function:
                return "a wrong name"
        is_exact = places == step.places and sample.end == "whole"
        if not is_exact and not any(reason(self, step, len(places)) for reason in reasons):
            return f"{len(places)} of {len(step.places)} frames, ending as {sample.end}"
        return None

    def expect_exact(self, *more_reasons, switched=0):
        """Up to `switched` steps may be cut for that cause, without a reason."""
        __tracebackhide__ = True
        reasons = EXPLAINED + more_reasons

        def listed(places):
            return " ".join(f"{os.path.basename(p.module)}+{p.offset:x}" for p in places[:6])

        faults = {
            f"{fault} in {sample.functions[:3]}: {listed(sample.frames)}, not {listed(step.places)}"
            for step, sample in self.pairs
            if (fault := self.fault_in(step, sample, reasons))
            and not (switched and fault.endswith("ending as switched"))
        }
        assert not faults, "\n".join([f"of {len(self.pairs)} steps:", *sorted(faults)[:20]])
        assert sum(sample.end == "switched" for _, sample in self.pairs) <= switched


@pytest.fixture
def trace(replay):
    """The options are those of Stepper."""

    def trace(program, words="", unstripped=None, symbols=(), **options):
        stepper = Stepper(program, *words.split(), **options)
        samples = replay(stepper.capture, symbols=symbols)
        assert replay.warnings == []
        return Trace(stepper, samples, program, unstripped or program)

    return trace
