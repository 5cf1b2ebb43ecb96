"""Standard input, and files of the wrong kind."""

import gzip
import os
import pty
import sys

import pytest

from support import full
from support.synthetic import made_up


@pytest.fixture
def shop(tmp_path):
    return made_up.shop().save(tmp_path / "shop.stackout")


@pytest.mark.parametrize("words", [
    "report {} --view threads", "report {} --since 2023-01-01 --view threads", "view {} -o -",
    full("export {} --format folded"), full("diff {} {} --all --format csv")])
def test_a_dash_is_standard_input(stackout, shop, words):
    expected = stackout(*words.format(shop, shop).split(), text=False).stdout
    dashed = words.format("-", "-").split()
    assert stackout(*dashed, input=shop.read_bytes(), text=False).stdout == expected
    with shop.open("rb") as file:
        assert stackout(*dashed, stdin=file, text=False).stdout == expected


def test_a_page_from_standard_input_has_a_name(stackout, shop):
    stackout("view", "-", "--no-open", input=shop.read_bytes(), text=False, cwd=shop.parent)
    assert (shop.parent / "stackout.html").exists()


def test_standard_input_that_holds_no_recording(stackout):
    def refusal(stdin):
        with open(stdin, "rb") as file:
            return stackout("report", "-", stdin=file, check=False, timeout=20).stderr

    assert "cannot read standard input\n  it is empty" in refusal("/dev/null")
    assert "it is not a stackout recording" in refusal("/dev/zero")
    ours, theirs = pty.openpty()
    assert "it is a terminal" in refusal(theirs)
    os.close(ours)


KINDS = {
    "a perf.data file": b"PERFILE2" + bytes(100),
    "a gzip archive": gzip.compress(made_up.MAGIC),
    "a Java Flight Recorder file": b"FLR\0\0\2\0\1",
    "a .NET .nettrace file": b"Nettrace\x14\0\0\0!FastSerialization.1",
    "a Windows program": b"MZ\x90\0",
    "an HTML page": "\r\n<!DOCTYPE html><title>Sign in</title>".encode("utf-8-sig"),
    "a text file of folded stacks": "main;parse 12\r\n".encode("utf-16"),
    "a text file,": b"Dear team;\n",
    "a tar archive": b"shop.stackout".ljust(257, b"\0") + b"ustar\0",
}


def test_a_file_of_the_wrong_kind_is_named(stackout, shop):
    with open(sys.executable, "rb") as program:
        kinds = KINDS | {"an ELF program": program.read(100)}
    for name, form in [("a pprof profile", "pprof"), ("a JSON file", "chrome"),
                       ("a callgrind profile", "callgrind")]:
        kinds[name] = stackout("export", shop, "--format", form, text=False).stdout
    for name, content in kinds.items():
        (path := shop.with_name("file")).write_bytes(content)
        for command in ("report", "import"):
            result = stackout(command, path, check=False, cwd=path.parent)
            assert result.returncode == 1 and f"\n  it is {name}" in result.stderr, result.stderr
