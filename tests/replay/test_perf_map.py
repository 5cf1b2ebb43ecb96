"""A perf map that changes between samples. Its lines have no times, and never say what is freed."""

import pytest

from support.replay.capture import stack, words

from .staging import JIT, PID, STACK

PATH = f"/tmp/perf-{PID}.map"


def line(name, start=JIT):
    return f"{start:x} 10 {name}\n"


@pytest.fixture
def jit(running):
    """A capture in which PID has generated code."""
    running.readable(PID, "service")
    running.mapping(PID, JIT, JIT + 0x1000)
    return running


def sample_and_poll(capture, address=JIT + 4):
    capture.sample(PID, stack(walked=[address]))
    capture.poll()


def names(samples):
    return [sample.functions[0] for sample in samples]


def test_a_reused_address_has_the_name_of_the_time_of_the_sample(jit, replay):
    text = ""
    for name in ("even", "odd", "even", "odd"):
        text += line(name)
        jit.file(PID, PATH, text)
        for _ in range(3):
            sample_and_poll(jit)
    # The first sample after a new line may have come before it, or after.
    assert names(replay(jit)) == ["even"] * 3 + [None, "odd", "odd", None, "even", "even", None,
                                                 "odd", "odd"]


def test_a_line_that_comes_late_names_the_samples_before_it(jit, replay):
    jit.file(PID, PATH, line("first"))
    sample_and_poll(jit)
    sample_and_poll(jit, JIT + 0x24)
    jit.file(PID, PATH, line("first") + line("late", JIT + 0x20))
    sample_and_poll(jit)
    assert names(replay(jit)) == ["first", "late", "first"]


def test_half_a_line_names_nothing(jit, replay):
    text = line("first") + line("second", JIT + 0x20)
    for written in (text[:-4], text):
        jit.file(PID, PATH, written)
        sample_and_poll(jit)
        sample_and_poll(jit, JIT + 0x24)
    assert names(replay(jit)) == ["first", "second"] * 2


def test_samples_from_before_the_map_is_opened_get_no_later_name(jit, replay):
    """All of the first three are in the engine's buffer while the address is reused."""
    jit.file(PID, PATH, line("even") + line("odd"))
    opened = jit.time + 10**7
    for pid in (0, PID):
        jit.answer(f"now {pid}", opened)
    for _ in range(3):
        jit.sample(PID, stack(walked=[JIT + 4]))
    jit.poll()
    jit.sample(PID, stack(walked=[JIT + 4]), time=opened + 1)
    for pid in (0, PID):
        jit.answer(f"now {pid}", 2 * opened)
    jit.poll()
    assert names(replay(jit)) == [None, None, None, "odd"]


def test_a_large_map_gives_no_name_that_a_later_line_replaces(jit, replay):
    """It takes more than one poll to read."""
    jit.file(PID, PATH, line("old") + ("0 0" + " " * 4092 + "\n") * 2500 + line("new"))
    for _ in range(4):
        sample_and_poll(jit)
    *early, last = names(replay(jit))
    assert set(early) <= {None, "new"} and last == "new"


def test_a_map_as_people_save_it(jit, replay, stackout):
    lines = ["", "garbage", "0 ffffffffffffffff all", f"0x{JIT:x}\t0x40\tname; with \x1b[2J", ""]
    jit.file(PID, PATH, "\r\n".join(lines))
    sample_and_poll(jit)
    sample_and_poll(jit)
    assert names(replay(jit))[-1].startswith("name; with ")
    folded = stackout("export", replay.recording, "--format", "folded").stdout
    assert "\\x1b[2J" in folded and "\x1b" not in folded


def test_a_deferred_sample_gets_no_name_that_came_after_it(jit, programs, replay):
    jit.file(PID, PATH, line("first"))
    sample_and_poll(jit)
    jit.loader_is_idle(False)
    registers = {"ip": programs[0].symbols["inside"], "sp": STACK}
    jit.sample(PID, stack(registers, [(STACK, words(0, JIT + 4))]))
    jit.poll()
    jit.file(PID, PATH, line("first") + line("second"))
    sample_and_poll(jit)
    assert replay(jit)[-1].functions == ["old", "first"]
