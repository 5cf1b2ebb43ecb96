"""Races between a target and its profiler, each staged as one order of events."""

import errno

import pytest

from support.replay.capture import MILLISECOND, ORIGIN, Capture
from support.replay.samples import CPU, WAIT

from .staging import CHILD, CODE, PID, whole

KERNEL = 0xFFFF0010
THREAD = PID + 1


@pytest.fixture
def replay_by_time(replay):
    return lambda capture: sorted(replay(capture), key=lambda sample: sample.time)


def test_libraries_that_take_turns_at_one_address(running, programs, replay_by_time):
    """No event reports that one is unloaded. Sweeps close the one that is not mapped."""
    turns = programs * 3
    for turn, program in enumerate(turns):
        program.map(running)
        running.sample(PID, program.stack())
        running.poll()
        for _ in range(turn):
            running.sweep()
    assert whole(replay_by_time(running)) == [program.functions for program in turns]


def test_a_sweep_forgets_a_library_that_was_unloaded(running, programs, replay):
    running.status(PID, "service")
    running.maps(PID, "1000-2000 r-xp 00000000 00:00 0\n")
    running.sweep()
    running.sample(PID, programs[0].stack())
    assert [(sample.end, sample.frames) for sample in replay(running)] == [("no_mapping", ())]


def test_a_sample_within_an_exec_has_only_its_kernel_frames(running, programs, replay_by_time):
    """The kernel reports the exec before it gives the thread the new program's registers."""
    old, new = programs
    running.kernel_function(KERNEL, "load_elf_binary")
    running.sample(PID, old.stack(kernel=[KERNEL]))
    running.exec(PID, "other")
    running.sample(PID, old.stack(kernel=[KERNEL]))
    new.map(running)
    running.sample(PID, new.stack())
    samples = replay_by_time(running)
    in_kernel = ["load_elf_binary"]
    assert whole(samples) == [in_kernel + old.functions, in_kernel, new.functions]
    assert [sample.process for sample in samples] == ["service", "other", "other"]


def test_a_scan_that_an_exec_overtook_is_ignored(programs, replay):
    """The main stack has moved, which is the only sign until the exec's own event comes."""
    old, new = programs
    capture = Capture()
    capture.process(PID, "service")
    capture.status(PID, "other", stack_base=0x2000)
    capture.maps(PID, new.listing())
    capture.sample(PID, old.stack(base=0x1000))
    [sample] = replay(capture)
    assert (sample.process, sample.end, sample.frames) == ("service", "no_mapping", ())


def test_workers_that_are_gone_before_their_events_are_read(running, programs, replay_by_time):
    """The host knows none of them. They all have one id, and every other one runs a new program."""
    turns = programs * 3
    for program in turns:
        running.fork(PID, CHILD)
        if program is programs[1]:
            running.exec(CHILD, "worker")
            program.map(running, CHILD)
        running.sample(CHILD, program.stack())
        running.exit(CHILD)
    running.sample(PID, programs[0].stack())
    samples = replay_by_time(running)
    assert whole(samples) == [program.functions for program in (*turns, programs[0])]
    expected = [(CHILD, "service"), (CHILD, "worker")] * 3 + [(PID, "service")]
    assert [(sample.pid, sample.process) for sample in samples] == expected


def test_a_child_keeps_the_code_that_its_parent_replaces(running, programs, replay_by_time):
    old, new = programs
    running.fork(PID, CHILD)
    new.map(running)
    running.sample(PID, new.stack())
    running.exit(PID)
    running.detach(PID)
    for _ in range(4):
        running.sweep()
    running.sample(CHILD, old.stack())
    assert whole(replay_by_time(running)) == [new.functions, old.functions]


def test_a_fork_before_the_parent_is_scanned(programs, replay_by_time):
    """The child must not take its parent's empty list of mappings for a complete one."""
    old, new = programs
    capture = Capture()
    capture.process(PID, "service")
    capture.fork(PID, CHILD)
    for pid, program in ((PID, new), (CHILD, old)):
        capture.status(pid, "service")
        capture.maps(pid, program.listing())
    capture.attach(PID)
    capture.sample(CHILD, old.stack())
    capture.sample(PID, new.stack())
    assert whole(replay_by_time(capture)) == [old.functions, new.functions]


def test_a_reused_pid_keeps_nothing_of_its_last_process(running, programs, replay_by_time):
    old = programs[0]
    running.rename(PID, "worker", tid=THREAD)
    running.sample(PID, old.stack(), tid=THREAD)
    running.process(PID, "other")
    running.sample(PID, old.stack(), tid=THREAD)
    rows = [(s.process, s.thread, s.functions) for s in replay_by_time(running)]
    assert rows == [("service", "worker", old.functions), ("other", "other", [])]


@pytest.mark.parametrize("has_exit", [True, False], ids=["after its exit", "with its exit lost"])
def test_each_sample_has_the_name_of_its_thread_at_its_time(
    running, programs, replay_by_time, has_exit
):
    def sample():
        running.sample(PID, programs[0].stack(), tid=THREAD)

    running.start_thread(PID, THREAD)
    sample()
    for name in ("reader", "writer", "reader"):
        running.rename(PID, name, tid=THREAD)
        sample()
    if has_exit:
        running.exit(PID, tid=THREAD)
    running.start_thread(PID, THREAD)
    sample()
    samples = replay_by_time(running)
    assert [s.thread for s in samples] == ["service", "reader", "writer", "reader", "service"]
    assert {sample.process for sample in samples} == {"service"}


def test_lost_history_cuts_stacks_until_a_scan_or_an_exec(running, programs, replay_by_time):
    """The process cannot be scanned, so what lies at an address stays unknown."""
    old, new = programs
    running.sample(PID, old.stack())
    running.lose_history(running.time + 3 * MILLISECOND)
    running.fork(PID, CHILD)
    for pid in (PID, CHILD, PID):
        running.sample(pid, new.stack())
    running.exec(CHILD, "other")
    new.map(running, CHILD)
    running.sample(CHILD, new.stack())
    assert [(sample.end, sample.functions) for sample in replay_by_time(running)] == [
        ("whole", old.functions), *[("lost_mappings", [])] * 3, ("whole", new.functions)]


def test_two_builds_from_one_path_keep_their_own_names(programs, replay_by_time):
    """A deployment has replaced the file. A third process ran one that is no longer in reach."""
    capture = Capture()
    path = programs[0].path.with_name("service")
    for inode, program in enumerate((*programs, programs[0]), 1):
        answer = {"data": program.path.read_bytes()} if inode < 3 else {"status": errno.ESTALE}
        capture.answer(f"binary {inode} {path}", inode, **answer)
        capture.exec(PID + inode, "service")
        capture.mapping(PID + inode, CODE, CODE + 0x1000, path, program.offset, inode)
    for inode, program in enumerate((*programs, programs[0]), 1):
        capture.sample(PID + inode, program.stack())
    *readable, lost = replay_by_time(capture)
    assert whole(readable) == [program.functions for program in programs]
    assert (lost.end, lost.functions) == ("no_file", [None])


def test_each_wait_gets_its_own_waker(running, programs, replay_by_time):
    """The wakers have gone by the time of the waits, and the third wakeup was lost."""
    old, new = programs
    running.fork(PID, CHILD)
    new.map(running, CHILD)
    running.wakeup(PID, old.stack(), 1, tid=THREAD)
    running.wakeup(CHILD, new.stack(), 2)
    running.exit(PID, tid=THREAD)
    running.detach(CHILD)
    for wakeup in (2, 3, 1, 1):
        running.wait(PID, old.stack(), MILLISECOND, wakeup=wakeup)
    waits = replay_by_time(running)
    assert whole(waits) == [old.functions] * 4
    wakers = [(wait.waker, [frame.function for frame in wait.waker_frames]) for wait in waits]
    assert wakers == [(CHILD, new.functions), (0, []), (THREAD, old.functions), (0, [])]


def test_a_pause_drops_its_samples_and_its_time_but_no_change_of_state(
    running, programs, replay_by_time
):
    old, new = programs
    running.sample(PID, old.stack())
    since = running.time
    running.pause()
    running.sample(PID, old.stack())
    new.map(running)
    running.wait(PID, new.stack(), MILLISECOND)
    running.resume()
    running.wait(PID, new.stack(), running.time + MILLISECOND - since, tid=THREAD)
    running.sample(PID, new.stack())
    before, wait, after = sorted(replay_by_time(running), key=lambda s: (s.time, s.kind))
    assert [sample.kind for sample in (before, wait, after)] == [CPU, WAIT, CPU]
    assert whole([before, wait, after]) == [old.functions, new.functions, new.functions]
    assert (before.time, after.time) == (since - ORIGIN, since - ORIGIN + 3 * MILLISECOND)
    assert wait.weight == 2 * MILLISECOND
