"""Anonymous code in a binary's place is the binary's only where it has the same bytes."""

import os

import pytest

from support import require, run
from support.replay.capture import MILLISECOND, Capture, stack

from .staging import CODE, PID

PAGE, PAGES = 4096, 4
SIZE = PAGES * PAGE
NAMES = [f"page{number}" for number in range(PAGES)]


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    """Each page is one function. Gives the path and the code."""
    path = tmp_path_factory.mktemp("moved") / "paged"
    source = path.with_suffix(".s")
    source.write_text("".join(
        f".globl {name}; .type {name}, @function; {name}: .fill {PAGE}, 1, {0x50 + number}\n"
        f".size {name}, {PAGE}\n" for number, name in enumerate(NAMES)))
    link = f"-Wl,-e,page0,-Ttext={CODE:#x}"
    run(require("gcc"), "-nostdlib", "-static", link, source, "-o", path)
    return path, b"".join(bytes([0x50 + number]) * PAGE for number in range(PAGES))


@pytest.fixture
def mapped(binary):
    path, code = binary
    capture = Capture()
    capture.exec(PID, "service")
    capture.readable(PID, "service")
    capture.mapping(PID, CODE, CODE + SIZE, path, path.read_bytes().index(code))
    return capture


def replace(capture, code):
    capture.memory(PID, CODE, code)
    capture.mapping(PID, CODE, CODE + SIZE)


def sample_each_page(capture):
    for number in range(PAGES):
        capture.sample(PID, stack(walked=[CODE + number * PAGE + 8]))


def names(samples):
    return [sample.functions[0] for sample in samples]


def test_a_page_that_differs_is_generated_code(binary, mapped, replay):
    code = bytearray(binary[1])
    code[2 * PAGE + 100] ^= 1
    replace(mapped, bytes(code))
    sample_each_page(mapped)
    assert names(replay(mapped)) == ["page0", "page1", None, "page3"]


def test_other_code_that_shares_one_page_is_not_the_binary(binary, mapped, replay):
    replace(mapped, binary[1][:PAGE] + bytes(SIZE - PAGE))
    sample_each_page(mapped)
    assert names(replay(mapped)) == [None] * PAGES


def test_code_that_cannot_be_compared_is_not_the_binary(mapped, replay):
    mapped.mapping(PID, CODE, CODE + SIZE)
    sample_each_page(mapped)
    assert names(replay(mapped)) == [None] * PAGES


def test_a_copy_that_was_half_done_is_compared_again(binary, mapped, replay):
    replace(mapped, bytes(SIZE))
    mapped.sample(PID, stack(walked=[CODE]))
    mapped.memory(PID, CODE, binary[1])
    mapped.time += 20 * MILLISECOND
    sample_each_page(mapped)
    assert names(replay(mapped)) == [None, *NAMES]


@pytest.mark.parametrize("done", [0, 3])
def test_a_copy_that_was_half_done_at_the_attach(binary, replay, done):
    path, code = binary
    capture = Capture()
    capture.status(PID, "service")
    capture.readable(PID, "service")
    file = path.stat()
    device = f"{os.major(file.st_dev):x}:{os.minor(file.st_dev):x}"
    offset = path.read_bytes().index(code)
    capture.maps(PID, f"{CODE:x}-{CODE + PAGE:x} r-xp {offset:x} {device} {file.st_ino} {path}\n"
                      f"{CODE + PAGE:x}-{CODE + SIZE:x} rwxp 0 00:00 0\n")
    capture.memory(PID, CODE, code[:done * PAGE].ljust(SIZE, b"\0"))
    capture.attach(PID)
    capture.sample(PID, stack(walked=[CODE + 3 * PAGE]))
    capture.memory(PID, CODE, code)
    capture.time += 20 * MILLISECOND
    sample_each_page(capture)
    assert names(replay(capture)) == [None, *NAMES]


def test_a_copy_that_is_replaced_in_turn_loses_its_names(binary, mapped, replay):
    for code in (binary[1], bytes(SIZE), binary[1]):
        replace(mapped, code)
        sample_each_page(mapped)
        for _ in range(4):
            mapped.sweep()
    assert names(replay(mapped)) == [*NAMES, *[None] * PAGES, *NAMES]
