"""Orders of events that are built by hand, and the exact frames that they must give."""

import errno
import shutil

import pytest

from support import require, run

from .capture import MILLISECOND, Capture, stack, words
from .samples import WAIT

PID, CHILD = 100, 200
CODE, STACK, JIT = 0x10000000, 0x7000000, 0x20000000
# `leaf` hides its return from the unwinder, and `start` is a root by its table alone. So only the
# table, which is in .debug_frame, gives a whole stack.
PROGRAM = """
    .cfi_sections .debug_frame
    .globl entry
entry: ud2
    .type start, @function
start: .cfi_startproc
    .cfi_undefined rip
    call LEAF
back: ud2
    .cfi_endproc
    .size start, . - start
    .type LEAF, @function
LEAF: .cfi_startproc
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
inside: jmp *%rax
    .cfi_endproc
    .size LEAF, . - LEAF
"""


class Program:
    """Its code starts at CODE. Its symbols and its table are in a debug file beside it."""

    def __init__(self, folder, leaf):
        self.path, source = folder / leaf, folder / f"{leaf}.s"
        source.write_text(PROGRAM.replace("LEAF", leaf))
        link = f"-Wl,-e,entry,-Ttext={CODE:#x},--build-id=none"
        run(require("gcc"), "-nostdlib", "-static", link, source, "-o", self.path)
        rows = map(str.split, run(require("nm"), self.path).stdout.splitlines())
        self.symbols = {name: int(address, 16) for address, _, name in rows}
        debug = f"{self.path}.debug"
        run(require("objcopy"), "--only-keep-debug", self.path, debug)
        run(require("objcopy"), "--strip-all", f"--add-gnu-debuglink={debug}", self.path)
        self.offset = self.path.read_bytes().index(b"\x0f\x0b\xe8")
        self.functions = [leaf, "start"]

    def map(self, capture, pid=PID, **options):
        capture.mapping(pid, CODE, CODE + 0x1000, self.path, self.offset, **options)

    def listing(self):
        return f"{CODE:x}-{CODE + 0x1000:x} r-xp {self.offset:08x} 00:01 1 {self.path}\n"

    def stack(self, padding=0, **options):
        memory = [(STACK, words(0, self.symbols["back"]) + bytes(padding))]
        return stack({"ip": self.symbols["inside"], "sp": STACK}, memory, **options)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("staged")
    return Program(folder, "old"), Program(folder, "new")


@pytest.fixture
def running(programs):
    """A capture in which PID has started the first program."""
    capture = Capture()
    capture.exec(PID, "service")
    programs[0].map(capture)
    return capture


def whole(samples):
    assert {sample.end for sample in samples} == {"whole"}
    assert not any(frame.guessed for sample in samples for frame in sample.frames)
    return [sample.functions for sample in samples]


@pytest.mark.parametrize("change", ["mapping", "exec", "detach"])
def test_a_deferred_sample_keeps_the_code_and_names_of_its_time(running, programs, replay, change):
    old, new = programs
    running.loader_is_idle(False)
    running.sample(PID, old.stack())
    running.poll()
    if change == "detach":
        running.detach(PID)
    (running.rename if change == "mapping" else running.exec)(PID, "other")
    new.map(running)
    for _ in range(4):
        running.sweep()
    running.sample(PID, new.stack())
    samples = replay(running)
    assert whole(samples) == [old.functions, new.functions]
    assert [(s.thread, s.process) for s in samples] == [("service",) * 2, ("other",) * 2]


def test_a_slow_debug_file_holds_up_only_its_own_samples(running, programs, replay):
    old, new = programs
    running.sample(PID, old.stack())
    running.poll()
    running.fork(PID, CHILD)
    new.map(running, CHILD)
    running.loader_is_idle(False)
    running.sample(CHILD, new.stack())
    running.poll()
    running.sample(PID, old.stack())
    running.loader_is_idle(True)
    running.poll()
    running.sample(PID, old.stack())
    samples = replay(running)
    assert whole(samples) == [old.functions, old.functions, new.functions, old.functions]


def test_more_samples_than_can_be_deferred_are_all_whole(running, programs, replay):
    running.loader_is_idle(False)
    for _ in range(12):
        running.sample(PID, programs[0].stack(padding=1 << 20))
    assert whole(replay(running)) == [programs[0].functions] * 12


def test_a_wait_keeps_a_waker_that_was_deferred(running, programs, replay):
    old = programs[0]
    running.loader_is_idle(False)
    running.wakeup(PID, old.stack(), 7, tid=PID + 1)
    running.wait(PID, stack(kernel=[0xFFFF0010]), MILLISECOND, wakeup=7)
    running.kernel_function(0xFFFF0010, "futex_wait")
    [wait] = replay(running)
    assert (wait.kind, wait.functions, wait.waker) == (WAIT, ["futex_wait"], PID + 1)
    assert [frame.function for frame in wait.waker_frames] == old.functions


def test_a_frame_of_a_bpf_program_keeps_its_kind(running, replay):
    running.sample(PID, stack(kernel=[0xFFFF0010]))
    running.kernel_function(0xFFFF0010, "bpf_prog_filter", "compiled")
    [frame] = replay(running)[0].frames
    assert (frame.function, frame.kind) == ("bpf_prog_filter", "compiled")


def test_a_debug_file_is_found_in_a_folder_of_symbols(programs, replay, scratch):
    old = programs[0]
    capture = Capture()
    capture.exec(PID, "service")
    capture.mapping(PID, CODE, CODE + 0x1000, shutil.copy(old.path, scratch), old.offset)
    capture.sample(PID, old.stack())
    assert replay(capture)[0].end != "whole"
    assert whole(replay(capture, symbols=[old.path.parent])) == [old.functions]


def test_a_scan_says_nothing_of_the_time_before_it(programs, replay):
    old, new = programs
    capture = Capture()
    capture.status(PID, "service")
    capture.maps(PID, old.listing())
    capture.process(PID, "")
    capture.attach(PID)
    capture.sample(PID, old.stack(), time=capture.time - 1)
    capture.sample(PID, old.stack())
    # The record of the new mapping is lost, and the next scan comes just after the next sample.
    capture.lose_history(capture.time + MILLISECOND)
    capture.maps(PID, new.listing())
    capture.sample(PID, new.stack())
    capture.poll()
    capture.sample(PID, new.stack())
    samples = sorted(replay(capture), key=lambda sample: sample.time)
    assert [(sample.end, sample.functions) for sample in samples] == [
        ("whole", old.functions),
        ("lost_mappings", []),
        ("whole", new.functions),
    ]


def test_a_scan_ignores_another_process_with_the_same_id(programs, replay):
    old, new = programs
    capture = Capture()
    capture.process(PID, "service")
    capture.event("start_time", PID, 1)
    capture.status(PID, "other", start_time=2)
    capture.maps(PID, new.listing())
    capture.sample(PID, old.stack())
    [sample] = replay(capture)
    assert (sample.process, sample.end, sample.frames) == ("service", "no_mapping", ())


def test_a_binary_that_cannot_be_opened_is_warned_of(programs, replay):
    old = programs[0]
    capture = Capture()
    capture.exec(PID, "service")
    capture.answer(f"binary 1 {old.path}", status=errno.EACCES)
    old.map(capture)
    capture.sample(PID, old.stack())
    assert [sample.end for sample in replay(capture)] == ["no_file"]
    assert "Permission denied" in replay.warnings[0]


def test_a_perf_map_names_code_by_the_time_of_the_sample(running, replay):
    path, first = f"/tmp/perf-{PID}.map", f"{JIT:x} 10 first\n"
    running.readable(PID, "service")
    running.mapping(PID, JIT, JIT + 0x1000)
    running.file(PID, path, first)
    for names in (first, first, first + f"{JIT:x} 10 second\n"):
        running.file(PID, path, names)
        running.poll()
        running.sample(PID, stack(walked=[JIT + 4]))
        running.poll()
    assert [sample.functions for sample in replay(running)][1:] == [["first"], ["second"]]


def test_a_deferred_sample_gets_no_name_that_came_after_it(running, programs, replay):
    path, first = f"/tmp/perf-{PID}.map", f"{JIT:x} 10 first\n"
    running.readable(PID, "service")
    running.mapping(PID, JIT, JIT + 0x1000)
    running.file(PID, path, first)
    running.sample(PID, stack(walked=[JIT + 4]))
    running.poll()
    running.loader_is_idle(False)
    registers = {"ip": programs[0].symbols["inside"], "sp": STACK}
    running.sample(PID, stack(registers, [(STACK, words(0, JIT + 4))]))
    running.poll()
    running.file(PID, path, first + f"{JIT:x} 10 second\n")
    running.sample(PID, stack(walked=[JIT + 4]))
    running.poll()
    assert replay(running)[-1].functions == ["old", "first"]


@pytest.mark.parametrize("size", [4, 60, -8])
def test_a_capture_that_is_cut_short_is_refused(running, tool, scratch, size):
    (scratch / "cut").write_bytes(bytes(running)[:size])
    result = run(tool("replay_capture"), scratch / "cut", scratch / "out", check=False)
    assert result.returncode == 1 and "cut short" in result.stderr


def test_a_strict_replay_refuses_a_question_that_was_not_asked_live(running, tool, scratch):
    (scratch / "staged").write_bytes(bytes(running))
    command = [tool("replay_capture"), "--strict", scratch / "staged", scratch / "out"]
    result = run(*command, check=False)
    assert result.returncode == 1 and "did not ask: binary 1 /" in result.stderr
