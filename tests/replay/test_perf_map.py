"""A perf map that changes between samples. Its lines have no times, and never say what is freed."""

import struct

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


FILLER = "".join(line("filler", JIT + 0x100) for _ in range(300))  # more than is compared


@pytest.mark.parametrize(
    "before, after",
    [
        (line("even"), line("odd_")),
        (line("even") + FILLER, line("odd_")),
        (line("even"), FILLER + line("odd_")),
        (FILLER + line("even"), FILLER + line("odd_") + FILLER),
        (FILLER + line("even") + FILLER, FILLER + line("odd_") + FILLER),
        (line("even"), "\0" * len(line("even")) + line("odd_")),
        (line("even") + line("half", JIT + 0x20)[:-3], line("odd_")),
    ],
    ids=["same-size", "shorter", "longer", "same-start", "same-ends", "hole", "half-a-line"],
)
def test_a_map_that_is_written_anew(jit, replay, before, after):
    for text in (before, after):
        jit.file(PID, PATH, text)
        for _ in range(3):
            sample_and_poll(jit)
    assert names(replay(jit)) == ["even"] * 3 + [None, "odd_", "odd_"]


def test_a_map_that_is_written_anew_before_the_first_sample_is_read(jit, replay):
    jit.file(PID, PATH, line("even"))
    jit.rescan(PID)
    jit.file(PID, PATH, line("odd"))
    for _ in range(2):
        sample_and_poll(jit)
    assert names(replay(jit)) == [None, "odd"]


def test_a_new_map_keeps_only_the_names_that_it_repeats(jit, replay):
    for text in (line("dropped", JIT + 0x20) + line("kept"), "", line("kept")):
        jit.file(PID, PATH, text)
        sample_and_poll(jit)
        sample_and_poll(jit, JIT + 0x24)
    assert names(replay(jit)) == ["kept", "dropped", "kept", None, "kept", None]


def test_a_name_that_is_repeated_after_a_stall_does_not_cover_it(jit, replay):
    """The map may have been written anew twice meanwhile."""
    jit.file(PID, PATH, line("even"))
    sample_and_poll(jit)
    jit.file(PID, PATH, line("even"))
    resumed = jit.time + 10**9
    jit.answer(f"now {PID}", resumed)
    sample_and_poll(jit)
    jit.time = resumed
    sample_and_poll(jit)
    assert names(replay(jit)) == ["even", None, "even"]


def test_a_name_that_returns_does_not_cover_the_time_of_another(jit, replay):
    for name in ("even", "odd", "even"):
        jit.file(PID, PATH, line(name))
        for _ in range(2):
            sample_and_poll(jit)
    assert names(replay(jit)) == ["even", "even", None, "odd", None, "even"]


@pytest.mark.parametrize("later_mark", ["", "\ufeff"], ids=["once", "each-line"])
def test_a_byte_order_mark(jit, replay, later_mark):
    text = ""
    for added in ("\ufeff" + line("even"), later_mark + line("odd")):
        text += added.replace("\n", "\r\n")
        jit.file(PID, PATH, text)
        for _ in range(2):
            sample_and_poll(jit)
    assert names(replay(jit)) == ["even", "even", None, "odd"]


DUMP = f"/srv/jit-{PID}.dump"
DUMP_HEADER = struct.pack("<III28x", 0x4A695444, 1, 40)


def dump_record(kind, time, body):
    return struct.pack("<IIQ16x", kind, 32 + len(body), time) + body


def load(name, time):
    return dump_record(0, time, words(JIT, 0x10, 0) + name + b"\0")


@pytest.fixture
def dumping(jit):
    jit.answer(f"library {PID} jit-*.dump", data=DUMP)
    jit.file(PID, DUMP, DUMP_HEADER + load(b"even", 1))
    sample_and_poll(jit)
    return jit


def test_a_jitdump_file_that_is_written_anew(dumping, replay):
    dumping.file(PID, DUMP, DUMP_HEADER + load(b"odd", dumping.time + 1))
    sample_and_poll(dumping)
    assert names(replay(dumping)) == ["even", "odd"]


def test_code_that_a_jitdump_file_moves(dumping, replay):
    move = dump_record(1, dumping.time + 1, words(JIT, JIT + 0x20, 0x10, 0))
    dumping.file(PID, DUMP, DUMP_HEADER + load(b"even", 1) + move)
    sample_and_poll(dumping, JIT + 0x24)
    sample_and_poll(dumping)
    assert names(replay(dumping)) == ["even", "even", None]
