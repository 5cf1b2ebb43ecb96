"""Captures that are built by hand: deferred samples, scans, and the replay tool's own checks."""

import errno
import shutil

import pytest

from support import run
from support.replay.capture import MILLISECOND, Capture, stack, words
from support.replay.samples import WAIT

from .staging import CHILD, CODE, PID, STACK, whole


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


@pytest.mark.parametrize("place", ["own", "main", "fiber", "fiber below the main control block"])
def test_a_constant_under_a_large_frame_ends_only_a_fiber(running, programs, replay, place):
    """No return address lies in the 20 KB above the constant."""
    program, size = programs[0], 20 << 10
    memory = [(STACK, bytes(program.frame_size) + words(2**64 - 1) + bytes(size))]
    copy = stack({"ip": program.symbols["inside"], "sp": STACK}, memory,
                 base=STACK + (size if place == "main" else 1 << 40),
                 cut_at=STACK + size if place in ("main", "fiber") else 0)
    running.sample(PID, copy, tid=PID if "main" in place else PID + 1)
    assert [sample.end == "whole" for sample in replay(running)] == ["fiber" in place]
