"""ELF programs are single-stepped, and the walk from each instruction must give its true callers.

No frame may ever be wrong. A stack may be cut only where one of the functions below says why. Each
is given the step, and how many of its frames were found.
"""

import functools
import itertools
import os
import shutil
import signal

import pytest

from support import full, require, run
from support.fixtures import both_widths
from support.replay.stepper import Stepper
from support.workloads import FUNCTIONS

EVERYTHING = "shapes library clock fault"
SHAPES = {
    "large_frame", "dynamic_frame", "saving_frame", "aligned_dynamic_frame", "variadic_frame",
    "aligned_frame", "spin", "tail_caller", "recursive_frame", "unlikely_callee",
}
LAZY = ["-Wl,-z,lazy"]
FRAMED = ["-fno-omit-frame-pointer", "-DKEEP_FRAME_POINTER"]
UNOPTIMISED = ["-O0", *FRAMED]
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
DEBUG_FRAME = ["-g", *NO_TABLES]


def in_a_new_thread_before_its_first_call(trace, step, found):
    """The C library ends the table of clone at the system call, and there is no caller to find."""
    return step.tid != trace.pid and len(step.places) == 1


def in_a_subroutine_of_the_entry_point(trace, step, found):
    """On i386, _start calls a label of its own, where its table still says that it is the root."""
    return [trace.symbol_at(place) for place in step.places] == ["_start"] * 2


def in_a_pc_thunk_below_a_realigning_prologue(trace, step, found):
    """The caller's table finds its frame through ECX, which the ABI lets any callee change."""
    leaf, caller, *_ = *map(trace.symbol_at, step.places), None
    is_thunk = leaf.startswith("__x86.get_pc_thunk")
    return is_thunk and caller in ("main", "aligned_dynamic_frame") and found > 1


def in_a_start_routine_of_musl(trace, step, found):
    """Without a table, a frame is measured on the way to its return. The routines that call main
    and a thread's function never return."""
    return len(step.places) == 2 and found == 1


def in_the_epilogue_that_jumps_to_the_vdso(trace, step, found):
    """Likewise: a jump through a register may as well be that of a switch statement."""
    return found == 1 and step.places[0] in trace.before_jump_to_vdso


def at_a_realigned_frame(trace, step, found):
    """Without a table, its size is unknown. On i386 main is one, and a copy of its return address
    gives one more true frame."""
    *_, callee, last = "", *map(trace.symbol_at, step.places[:found])
    in_prologue = found == 1 and last in ("aligned_frame", "aligned_dynamic_frame")
    return in_prologue or (trace.bits == 32 and "main" in (callee, last))


EXPLAINED = (
    in_a_new_thread_before_its_first_call,
    in_a_subroutine_of_the_entry_point,
    in_a_pc_thunk_below_a_realigning_prologue,
)


def functions_of(program):
    rows = map(str.split, run(require("nm"), "--numeric-sort", program).stdout.splitlines())
    return [(int(row[0], 16), row[2]) for row in rows if row[1] in ("t", "T")]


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

    def expect_exact(self, *more_reasons):
        __tracebackhide__ = True

        def listed(places):
            return " ".join(f"{os.path.basename(p.module)}+{p.offset:x}" for p in places[:6])

        faults = {
            f"{fault} in {sample.functions[:3]}: {listed(sample.frames)}, not {listed(step.places)}"
            for step, sample in self.pairs
            if (fault := self.fault_in(step, sample, EXPLAINED + more_reasons))
        }
        assert not faults, "\n".join([f"of {len(self.pairs)} steps:", *sorted(faults)[:40]])


@pytest.fixture
def trace(replay):
    """The options are those of Stepper."""

    def trace(program, words="", unstripped=None, symbols=(), **options):
        stepper = Stepper(program, *words.split(), **options)
        samples = replay(stepper.capture, symbols=symbols)
        assert replay.warnings == []
        return Trace(stepper, samples, program, unstripped or program)

    return trace


def sections(program):
    return run(require("readelf"), "--sections", "--wide", program).stdout.split()


def expect_everything(traced):
    __tracebackhide__ = True
    traced.expect_exact()
    assert SHAPES | {"compare_bytes", "on_fault", "on_signal"} <= traced.leaves()
    assert "[vdso]" in traced.modules_below("call_vdso")
    assert traced.guessed_callers() == set()


@both_widths
def test_optimised_code_with_lazy_binding_the_vdso_and_nested_signals(build, trace, bits):
    traced = trace(build("steps.c", *LAZY, bits=bits), EVERYTHING)
    expect_everything(traced)
    assert "qsort@plt" in traced.leaves()
    assert any(name.startswith("ld-linux") for name in traced.modules_below("call_libc"))
    # The tail call has left no frame.
    assert not any({"tail_caller", "recursive_frame"} <= set(s.functions) for _, s in traced.pairs)


def test_the_epilogue_of_a_realigned_frame_below_frame_pointers(build, trace, bits):
    """A saved frame pointer that is read once too often there would skip a caller."""
    traced = trace(build("steps.c", *FRAMED, bits=bits), "shapes")
    traced.expect_exact()
    assert SHAPES <= traced.leaves()


@pytest.mark.full
@both_widths
@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", UNOPTIMISED),
        ("gcc", FRAMED),
        ("gcc", ["-Os", "-no-pie", "-fno-pie"]),
        ("gcc", ["-fuse-ld=lld", *LAZY]),
        ("gcc", ["-fno-plt", "-fcf-protection=full", "-fstack-clash-protection"]),
        ("gcc", ["-static-pie"]),
        ("clang", ["-fuse-ld=lld", "-no-pie"]),
        ("clang", UNOPTIMISED),
    ],
    ids=lambda value: value if isinstance(value, str) else "".join(value),
)
def test_other_compilers_and_layouts(build, trace, bits, compiler, flags):
    expect_everything(trace(build("steps.c", *flags, bits=bits, compiler=compiler), EVERYTHING))


@pytest.mark.full
@both_widths
def test_static_without_an_index_of_its_unwind_table(build, trace, bits):
    program = build("steps.c", "-static", "-Wl,--no-eh-frame-hdr", bits=bits)
    assert ".eh_frame_hdr" not in sections(program)
    expect_everything(trace(program, EVERYTHING))


@pytest.mark.full
def test_a_copy_that_includes_the_red_zone(build, trace):
    expect_everything(trace(build("steps.c"), EVERYTHING, red_zone=128))


@pytest.mark.parametrize(
    "words", [full(""), full("siginfo"), "alternate", full("alternate siginfo thread")]
)
def test_a_signal_at_every_instruction(build, trace, bits, words):
    traced = trace(build("steps.c", bits=bits), f"catch shapes {words}", interrupt=signal.SIGUSR1)
    traced.expect_exact()
    assert SHAPES <= {s.functions[2] for _, s in traced.pairs if s.functions[0] == "on_signal"}


@pytest.mark.full
@both_widths
@pytest.mark.parametrize("words", ["alternate", "alternate siginfo thread"])
def test_nested_signals_on_an_alternate_stack(build, trace, bits, words):
    expect_everything(trace(build("steps.c", bits=bits), f"{EVERYTHING} {words}"))


@pytest.mark.full
@both_widths
def test_debug_frame_only(build, trace, bits):
    program = build("steps.c", *DEBUG_FRAME, bits=bits)
    assert ".debug_frame" in sections(program)
    expect_everything(trace(program, EVERYTHING))


@pytest.mark.parametrize("found_by", ["debuglink", full("build-id")])
def test_debug_frame_in_a_compressed_debug_file(build, trace, scratch, bits, found_by):
    unstripped = build("steps.c", *DEBUG_FRAME, "-Wl,--build-id=0x0102030405060708", bits=bits)
    program, store = shutil.copy(unstripped, scratch), scratch / "symbols"
    in_store = store / ".build-id" / "01" / "02030405060708.debug"
    in_store.parent.mkdir(parents=True)
    debug = scratch / "steps.debug" if found_by == "debuglink" else in_store
    run(require("objcopy"), "--only-keep-debug", "--compress-debug-sections", program, debug)
    link = [f"--add-gnu-debuglink={debug}"] if found_by == "debuglink" else []
    run(require("objcopy"), "--strip-all", *link, program)
    assert not {".debug_frame", ".symtab"} & set(sections(program))
    traced = trace(program, "shapes", unstripped, [store])
    traced.expect_exact()
    assert SHAPES <= traced.leaves() and traced.guessed_callers() == set()


@pytest.mark.full
@both_widths
@pytest.mark.parametrize("flags", [[], UNOPTIMISED], ids=["optimised", "unoptimised"])
def test_without_tables_callers_are_true_and_marked_as_guessed(build, trace, bits, flags):
    traced = trace(build("steps.c", *NO_TABLES, *flags, bits=bits), "shapes")
    traced.expect_exact(at_a_realigned_frame)
    assert SHAPES <= traced.guessed_callers()


@pytest.mark.parametrize(
    "flags, words",
    [([], "thread"), full([], ""), full(["-static"], ""), full(["-static"], "thread")],
    ids=["thread", "main", "static", "static-thread"],
)
def test_musl_which_has_no_tables(build, trace, flags, words):
    traced = trace(build("steps.c", *flags, compiler="musl-gcc"), f"{EVERYTHING} {words}")
    traced.expect_exact(in_a_start_routine_of_musl, in_the_epilogue_that_jumps_to_the_vdso)
    in_callback = [sample for _, sample in traced.pairs if sample.functions[0] == "compare_bytes"]
    assert in_callback and all(sample.frames[2].guessed for sample in in_callback)
    assert "on_signal" in traced.leaves()


@pytest.mark.parametrize("flags", [[], full(["-O0"])], ids=["optimised", "unoptimised"])
def test_cpp_with_thunks_lambdas_and_destructors(build, trace, bits, flags):
    traced = trace(build("objects.cpp", *flags, bits=bits))
    traced.expect_exact()
    assert {"Item::price", "Item::~Item"} <= traced.leaves()


@pytest.mark.full
def test_the_dynamic_linker_from_its_first_instruction(build, trace):
    traced = trace(build("steps.c"), from_loader=True)
    traced.expect_exact()
    assert os.path.basename(traced.pairs[0][0].places[0].module).startswith("ld-linux")


@pytest.mark.full
def test_the_truth_holds_across_a_function_that_is_not_stepped(build, trace):
    program = build("steps.c")
    skip = {(str(program), start) for start, name in functions_of(program) if name == "large_frame"}
    traced = trace(program, "shapes", skip=skip)
    traced.expect_exact()
    assert "dynamic_frame" not in traced.leaves() and "recursive_frame" in traced.leaves()


@pytest.mark.full
@pytest.mark.xfail(raises=AssertionError, reason="longjmp's table names its target as its caller")
def test_longjmp(build, trace):
    trace(build("steps.c"), "jump").expect_exact()


@pytest.mark.full
@pytest.mark.xfail(raises=AssertionError, reason="libgcc overwrites its own return address to land")
def test_an_exception(build, trace):
    trace(build("objects.cpp"), "throw").expect_exact()
