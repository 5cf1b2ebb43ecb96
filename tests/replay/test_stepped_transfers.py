"""Programs that leave frames without a return are single-stepped: longjmp, exceptions, panics and
fibers. No frame may be wrong, and only the few steps between two stacks may be cut as `switched`.
"""

import signal

import pytest

from support import full
from support.fixtures import both_widths
from support.workloads import SOURCES

from .tracing import in_a_start_routine_of_musl, starts_of

FORTIFIED = ["-D_FORTIFY_SOURCE=2"]
TABLES = ["-DTABLES"]
# Every instruction is sampled as a leaf, and once more below a signal's handler.
SIGNALLED = {"interrupt": signal.SIGUSR1}


@both_widths
@pytest.mark.parametrize(
    "mode, flags",
    [("plain", []), full("plain", FORTIFIED), full("handler", []), full("handler", FORTIFIED),
     full("builtin", [])],
    ids=["longjmp", "longjmp_chk", "siglongjmp", "siglongjmp_chk", "builtin"],
)
def test_longjmp(build, trace, bits, mode, flags):
    traced = trace(build("transfers/jumps.c", *flags, bits=bits), mode)
    traced.expect_exact(switched=5)
    assert {"leave_frames", "spin"} <= traced.leaves()


@pytest.mark.full
@both_widths
def test_a_signal_at_every_instruction_of_longjmp(build, trace, bits):
    trace(build("transfers/jumps.c", bits=bits), "plain", **SIGNALLED).expect_exact(switched=30)


@pytest.mark.full
def test_the_longjmp_of_musl_which_has_no_table(build, trace):
    traced = trace(build("transfers/jumps.c", compiler="musl-gcc"), "plain")
    traced.expect_exact(in_a_start_routine_of_musl, switched=6)


def trace_warm(trace, program, **options):
    return trace(program, skip=starts_of(program, "warm_up"), repeats=3, **options)


def test_an_exception(build, trace, bits):
    """The true callers are found while libgcc overwrites them, up to its last instructions."""
    traced = trace_warm(trace, build("transfers/exceptions.cpp", bits=bits))
    traced.expect_exact(switched=30)
    assert {"_Unwind_RaiseException", "_Unwind_Resume", "catcher"} <= traced.leaves()


@pytest.mark.full
@both_widths
@pytest.mark.parametrize(
    "flags, switched",
    [(["-fno-omit-frame-pointer"], 250), (["-O0"], 30), (["-static"], 30), (["-DDYNAMIC"], 500)],
    ids=["frame-pointers", "unoptimised", "static", "dynamic-frame"],
)
def test_an_exception_in_other_builds(build, trace, bits, flags, switched):
    """libgcc also overwrites the saved frame pointer, without which the size of a frame is unknown
    if it is dynamic, or stands in a function's cold part."""
    traced = trace_warm(trace, build("transfers/exceptions.cpp", *flags, bits=bits))
    traced.expect_exact(switched=switched)


@pytest.mark.full
def test_a_signal_at_every_instruction_of_an_exception(build, trace):
    traced = trace_warm(trace, build("transfers/exceptions.cpp"), **SIGNALLED)
    traced.expect_exact(switched=300)


@pytest.mark.full
def test_an_exception_with_the_unwinder_of_llvm(build, trace):
    program = build("transfers/exceptions.cpp", "-Wl,--no-as-needed", "-l:libunwind.so.1")
    traced = trace_warm(trace, program)
    traced.expect_exact(switched=50)
    assert any(name.startswith("libunwind") for name in traced.modules_below("thrower"))


@pytest.mark.full
def test_a_panic_in_rust(build, trace):
    traced = trace_warm(trace, build("transfers/panics.rs"))
    traced.expect_exact(switched=30)
    assert {"_Unwind_RaiseException", "_Unwind_Resume"} <= traced.leaves()


@pytest.fixture
def trace_fibers(build, trace, bits):
    def trace_fibers(words, flags=(), **options):
        switches = SOURCES / "transfers" / "switches.S"
        return trace(build("transfers/fibers.c", switches, *flags, bits=bits), words, **options)

    return trace_fibers


def ends_below(traced, function):
    return {sample.end for _, sample in traced.pairs if function in sample.functions[:2]}


@both_widths
def test_swapcontext_and_setcontext(trace_fibers):
    """The address that a switch resumes at is in the context, and so not in the copy at first."""
    traced = trace_fibers("ucontext -")
    traced.expect_exact(switched=60)
    assert {"fiber_body", "swapcontext", "setcontext"} <= traced.leaves()


@pytest.mark.parametrize("flags", [[], full(TABLES)], ids=["no-table", "wrong-table"])
@pytest.mark.parametrize(
    "words, switched",
    [("returning zero", 8), ("jumping constant", 8), ("storing function", 40),
     full("returning trap", 8), ("jumping caller", 8), full("returning linked", 8),
     ("returning next", 8), ("returning adjacent", 8), ("returning endless", 8)],
)
def test_a_fiber_is_whole_however_its_stack_begins(trace_fibers, words, switched, flags):
    """A switch has no callers while it starts a fiber, or once it has lost the frame pointer."""
    traced = trace_fibers(words, flags)
    traced.expect_exact(switched=switched)
    assert ends_below(traced, "fiber_body") == {"whole"}


@pytest.mark.full
@both_widths
@pytest.mark.parametrize("words", ["ucontext -", "jumping zero", "storing trap"])
def test_a_signal_at_every_instruction_of_a_switch(trace_fibers, words):
    trace_fibers(words, **SIGNALLED).expect_exact(switched=200)


def test_a_fiber_that_is_launched_by_a_call_is_whole(trace_fibers):
    def on_the_way_back(trace, step, found):
        """One instruction is on the fiber's stack, in a run of code that says nothing of it."""
        return trace.symbol_at(step.places[0]) == "launch_on_stack" and len(step.places) == 1

    traced = trace_fibers("launching -")
    traced.expect_exact(on_the_way_back)
    assert ends_below(traced, "short_body") == {"whole"}


def test_a_call_on_a_borrowed_stack_is_not_whole(trace_fibers):
    traced = trace_fibers("borrowing -")
    traced.expect_exact(switched=20)
    assert ends_below(traced, "short_body") == {"switched"}


def test_an_overwritten_return_address_is_no_base_of_a_fiber(trace_fibers):
    def below_it(trace, step, found):
        return trace.symbol_at(step.places[found - 1]) == "overwriting_frame"

    traced = trace_fibers("- overwritten")
    traced.expect_exact(below_it)
    assert ends_below(traced, "short_body") == {"bad_unwind_info"}


@pytest.mark.full
def test_the_fibers_of_boost(build, trace):
    def in_its_trampoline(trace, step, found):
        """Two instructions without a table jump to the fiber's function."""
        return len(step.places) == 1 and "libboost_context" in step.places[0].module

    traced = trace(build("transfers/boost_fibers.cpp", "-lboost_context"), repeats=4)
    traced.expect_exact(in_its_trampoline, switched=50)
    assert ends_below(traced, "spin") == {"whole"}
