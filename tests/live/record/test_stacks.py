"""The engines copy stacks of any shape: deep, sparse, alternate, in the kernel, of many threads."""

import re
from pathlib import Path

import pytest

from support import full, require
from support.chains import TAKING_TURNS
from support.stacks import CUT, MAIN, THREAD, call, down, libc

TRAMPOLINE = libc(r"__restore(?:_rt)?|__kernel_(?:rt_)?sigreturn|\[vdso\]\+0x\w+")


def signal_chain(words):
    start = f"{THREAD if 'thread' in words else MAIN};provoke"
    if "timer" in words:
        return f"{start}(?:;spin)?(?:;{down(TRAMPOLINE, 'timer_handler', 'spin')})?"
    nested = f"nesting_handler;trap;{TRAMPOLINE};" if "nested" in words else ""
    return down(f"{start};fault;{TRAMPOLINE};{nested}busy_handler", "spin")


@pytest.mark.parametrize("words", ["alternate siginfo nested", "alternate thread timer"])
def test_the_bpf_engine_copies_an_alternate_stack_and_the_interrupted_one(
    build, launch, record, bits, words
):
    stacks = record(launch(build("signals.c", bits=bits), *words.split())).stacks
    stacks.expect(signal_chain(words))
    stacks.expect_share(stacks.matching(".*_handler;spin"), 0.1)


def test_signal_handlers_on_the_perf_engine(build, launch, record, bits):
    workload = launch(build("signals.c", bits=bits), "nested")
    record(workload, engine="perf").stacks.expect(signal_chain("nested"))


def deep_chain(frames, kind, root=MAIN):
    return down(f"{root};descend;(?:{kind};){{{frames}}}bottom", "spin")


@pytest.mark.parametrize(
    "frames, kind, place",
    [(8000, "small", ""), full(500, "filled", ""), (500, "filled", "thread"),
     (12, "hollow", ""), (1, "vast", "thread"), full(3, "vast", ""), full(2000, "filled", "thread"),
     full(30000, "small", "")],
)
def test_deep_stacks(build, launch, record, bits, frames, kind, place):
    workload = launch(build("deep.c", bits=bits), frames, kind, *place.split())
    stacks = record(workload, rate=299, seconds=0.5).stacks
    stacks.expect(deep_chain(frames, kind, THREAD if place else MAIN))


def test_the_ptrace_engine_copies_a_stack_of_over_1_mb(build, launch, record):
    workload = launch(build("deep.c"), 1, "vast", "thread")
    stacks = record(workload, engine="ptrace", rate=199, seconds=0.3).stacks
    stacks.expect(deep_chain(1, "vast", THREAD))


@pytest.mark.full
def test_pages_that_were_untouched_are_copied_once_they_are_used(build, launch, record):
    """The engine may skip them for one sample in four pages of the run, so 64 samples."""
    recording = record(launch(build("deep.c"), 40, "changing", "thread"), rate=999, seconds=1.2)
    assert sum(recording.summary["cut_stacks"].values()) <= 64
    recording.stacks.expect_share(recording.stacks.matching(deep_chain(40, "hollow", THREAD)), 0.5)


def test_pages_that_another_thread_touched_are_copied_in_the_end(build, launch, attach):
    """The engine may skip them for one sample in each page of the run, so 64 samples."""
    workload = launch(build("scale/borrowed_pages.c"))
    recorder = attach("-p", workload.pid, "--engine", "bpf", "-F", 999)
    workload.work(0.1)
    workload.go()
    workload.work(0.3)
    summary = recorder.stop().summary
    assert summary["samples"] > 200
    assert sum(summary["cut_stacks"].values()) <= 64


def test_max_stack_bounds_the_pages_tried_on_an_alternate_stack(build, launch, record):
    """The target chooses that stack's size, and each untouched page costs a fault to try."""
    workload = launch(build("deep.c"), 2, "alternate")
    recording = record(workload, "--max-stack", "64K", rate=199, seconds=0.3)
    assert recording.summary["cut_stacks"] == {"copy_limit": recording.summary["samples"]}


def test_the_perf_engine_copies_a_stack_of_50_kb(build, launch, record):
    workload = launch(build("deep.c"), 48, "filled")
    stacks = record(workload, engine="perf", rate=499, seconds=0.5).stacks
    stacks.expect(deep_chain(48, "filled"))


@pytest.mark.parametrize(
    "engine, limit, kept, cause, advice",
    [
        ("bpf", ["--max-frames", 50], "47,50", "frame_limit",
         "more than 50 frames; record with --max-frames 1048576"),
        ("bpf", ["--max-stack", "32K"], "26,36", "copy_limit",
         "deeper than --max-stack 32K allows; record with --max-stack 8M"),
        ("ptrace", ["--max-stack", "32K"], "26,36", "copy_limit", "record with --max-stack 8M"),
        ("perf", [], "55,64", "copy_limit",
         "deeper than the 63K that the kernel copies for the perf engine"),
    ],
)
def test_stacks_past_a_limit_are_marked_and_counted(
    build, launch, record, engine, limit, kept, cause, advice
):
    workload = launch(build("deep.c"), 200, "filled")
    recording = record(workload, *limit, engine=engine, rate=499)
    # The frames of an interrupt count against --max-frames too.
    recording.stacks.expect(down(f"{CUT};(?:filled;)*bottom", "spin"), cut=0)
    in_user_code = recording.stacks.where(lambda stack: not stack.kernel)
    in_user_code.expect(down(f"{CUT};(?:filled;){{{kept}}}bottom", "spin"), cut=0)
    assert recording.summary["cut_stacks"] == {cause: recording.summary["samples"]}
    assert advice in recording.text()


@pytest.mark.full
@pytest.mark.parametrize("engine", ["bpf", "ptrace"])
def test_the_advised_max_stack_makes_stacks_whole(build, launch, record, engine):
    workload = launch(build("deep.c"), 6, "vast", "thread")
    summary = record(workload, engine=engine, rate=199, seconds=0.3).text()
    advice = re.search(r"--max-stack 4M allows; record with (--max-stack \w+)", summary)[1]
    stacks = record(workload, *advice.split(), engine=engine, rate=199, seconds=0.3).stacks
    stacks.expect(deep_chain(6, "vast", THREAD))


def test_exceptions_have_no_impossible_caller(build, launch, record):
    stacks = record(launch(build("transfers/exceptions.cpp"), "repeat"), rate=4999).stacks
    library = r"(?:;(?!(?:main|catcher|cleaner|thrower)\b)[^;]+)*"
    unwinding = f";cleaner(?:;thrower)?{library}"
    catching = f";(?!_Unwind_R)[^;]+{library}"
    stacks.expect(f"{MAIN}(?:;catcher(?:{unwinding}|{catching})?)?", samples=500, cut=0.01)


@pytest.mark.full
def test_openssl(build, launch, record, engine):
    names = "aes-128-gcm aes-256-cbc chacha20-poly1305 sha256 sha512".split()
    workload = launch(build("transfers/ciphers.c", "-lcrypto"), "repeat", *names)
    record(workload, engine=engine).stacks.expect_whole()


@pytest.mark.full
def test_the_fibers_of_boost(build, launch, record):
    stacks = record(launch(build("transfers/boost_fibers.cpp", "-lboost_context"), "repeat")).stacks
    stacks.expect_whole()
    stacks.expect_share(stacks.matching(".*fiber_entry.*"), 0.2)


def test_coroutines(build, launch, record, bits):
    stacks = record(launch(build("coroutines.c", bits=bits))).stacks
    root = libc(r"__start_context|_*makecontext")
    stacks.expect(down(f"(?:{root};)?(?:producer|consumer)", f"(?:spin|{call('swapcontext')})"))
    for body in ("producer", "consumer"):
        stacks.expect_share(stacks.matching(f".*{body};spin"), 0.45)


def test_the_bpf_engine_finds_the_end_of_a_thread_stack_of_musl(build, launch, record):
    stacks = record(launch(build("calls.c", compiler="musl-gcc"), "sort-thread")).stacks
    stacks.expect(down(THREAD, "sort_numbers", f"{call('qsort')}(?:;compare)?"))
    assert stacks.through("compare").total > 0


def test_threads_that_live_a_millisecond(build, launch, record, bits):
    stacks = record(launch(build("threads.c", bits=bits), "brief"), seconds=0.6).stacks
    starter = f"{MAIN};{call('pthread_create', 'join')}"
    stacks.expect(f"{down(f'{THREAD};brief', 'spin')}|{starter}")
    stacks.through("spin").expect(f"{THREAD};brief;spin", samples=500)


@pytest.mark.full
def test_2000_threads(build, launch, record, bits):
    recording = record(launch(build("threads.c", bits=bits), 2000), seconds=2, rate=4999)
    recording.stacks.expect(TAKING_TURNS, samples=2000)
    assert len(recording.threads()) > 1500


@pytest.mark.full
def test_2000_threads_on_the_perf_engine(build, launch, record):
    recording = record(launch(build("threads.c"), 2000), engine="perf", seconds=1.2, rate=4999)
    recording.stacks.expect(TAKING_TURNS, samples=500)


READ_ZEROS = f"{MAIN};read_zeros;{libc(r'_*(?:GI___)?(?:libc_)?read')}(?:;__kernel_vsyscall)?"


def test_kernel_frames_sit_on_top_of_the_user_stack(build, launch, record, bits, kernel_engine):
    stacks = record(launch(build("calls.c", bits=bits), "kernel"), engine=kernel_engine).stacks
    reading = stacks.through(re.escape("vfs_read_[k]"))
    reading.expect(READ_ZEROS)
    stacks.expect_share(reading, 0.6)
    for stack in stacks.where(lambda stack: stack.kernel):
        assert stack.frames[-len(stack.kernel):] == stack.kernel
        if "vfs_read_[k]" in stack.kernel:
            assert re.search("syscall|sysenter|int80", stack.kernel[0], re.I)


def test_hidden_kernel_addresses_leave_only_kernel_frames_unnamed(build, launch, record, scratch):
    hidden = scratch / "kallsyms"
    hidden.write_text(re.sub(r"(?m)^[0-9a-f]+", "0" * 16, Path("/proc/kallsyms").read_text()))
    script = 'mount --bind "$0" /proc/kallsyms && exec "$@"'
    wrap = [require("unshare"), "--mount", "sh", "-c", script, hidden]
    recording = record(launch(build("calls.c"), "kernel"), wrap=wrap)
    in_kernel = recording.stacks.where(lambda stack: stack.kernel)
    # An interrupt may also come while it is in its own code.
    in_kernel.expect(down(f"{MAIN};read_zeros", call("read")))
    recording.stacks.expect_share(in_kernel.matching(READ_ZEROS), 0.6)
    assert all("0x" in frame for stack in in_kernel for frame in stack.kernel)
    assert recording.summary["unnamed_frames"]["kernel_hidden"] > 0
    assert re.search("kallsyms|kptr_restrict", recording.log())
