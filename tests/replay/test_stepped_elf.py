"""ELF programs are single-stepped, and the walk from each instruction must give its true callers.

No frame may ever be wrong. A stack may be cut only where one of the functions below says why. Each
is given the step, and how many of its frames were found.
"""

import os
import shutil
import signal

import pytest

from support import full, require, run
from support.fixtures import both_widths

from .tracing import in_a_start_routine_of_musl, starts_of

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


def in_the_epilogue_that_jumps_to_the_vdso(trace, step, found):
    """Likewise: a jump through a register may as well be that of a switch statement."""
    return found == 1 and step.places[0] in trace.before_jump_to_vdso


def at_a_realigned_frame(trace, step, found):
    """Without a table, its size is unknown. On i386 main is one, and a copy of its return address
    gives one more true frame."""
    *_, callee, last = "", *map(trace.symbol_at, step.places[:found])
    in_prologue = found == 1 and last in ("aligned_frame", "aligned_dynamic_frame")
    return in_prologue or (trace.bits == 32 and "main" in (callee, last))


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
    skip = starts_of(program, "large_frame")
    traced = trace(program, "shapes", skip=skip)
    traced.expect_exact()
    assert "dynamic_frame" not in traced.leaves() and "recursive_frame" in traced.leaves()


@both_widths
def test_hand_written_tables(build, trace, bits):
    def in_code_that_replaces_what_its_caller_needs(trace, step, found):
        leaf = trace.symbol_at(step.places[0])
        return leaf in ("borrowing_callee", "unlisted_save") and found == 2

    traced = trace(build("transfers/tables.S", bits=bits, compiler="gcc"))
    traced.expect_exact(in_code_that_replaces_what_its_caller_needs)
    assert {"sparing_callee", "borrowing_callee", "short_frame"} <= traced.leaves()
