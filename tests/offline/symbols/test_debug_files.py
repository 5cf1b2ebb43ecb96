"""Finding debug files, refusing the wrong ones, and surviving damaged ones."""

import http.server
import os
import random
import re
import shutil
import socket
import subprocess
import threading

import pytest

from support import require, run
from support.symbols.naming import (
    Name,
    address_of,
    addresses_in,
    as_input,
    build_id_of,
    compile_c,
    functions_of,
    symbolize,
)


class Target:
    """A stripped program at /app/calls inside `root`, and its debug file outside."""

    def __init__(self, tool, folder, *flags, link="calls.dbg"):
        self.program = tool("symbolize")
        self.whole = compile_c(folder / "build" / "whole", "-g", *flags)
        self.root, self.debug = folder / "root", folder / "build" / "calls.dbg"
        self.binary = self.place("root/app/calls")
        run(require("objcopy"), "--only-keep-debug", self.whole, self.debug)
        linking = [f"--add-gnu-debuglink={self.debug}"] if link else []
        run(require("objcopy"), "--strip-all", *linking, self.whole, self.binary)
        self.binary.write_bytes(self.binary.read_bytes().replace(b"calls.dbg", link.encode()))
        self.addresses = addresses_in(functions_of(self.whole))

    def place(self, path):
        if "{" in path:
            text = build_id_of(self.whole)
            path = path.format(id=text, split=f"{text[:2]}/{text[2:]}")
        path = self.root.parent / path
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def name(self, *options, **settings):
        options = ["-r", self.root, "-s", self.root.parent / "folder", *options]
        return symbolize(self.program, "/app/calls", self.addresses, *options, **settings)

    def expect_named(self, *options, **settings):
        names, log = self.name(*options, **settings)
        assert names == symbolize(self.program, self.whole, self.addresses)[0]
        return log

    def expect_unnamed(self, *options, **settings):
        names, log = self.name(*options, **settings)
        assert {name.cause for name in names} == {"no_symbol"}
        return log


@pytest.fixture
def target(tool, tmp_path):
    return Target(tool, tmp_path)


@pytest.mark.parametrize(
    "path",
    [
        "folder/calls.dbg",
        "folder/calls",
        "folder/{id}.debug",
        "folder/.build-id/{split}.debug",
        "folder/{id}/debuginfo",
        "root/app/calls.dbg",
        "root/app/.debug/calls.dbg",
        "root/usr/lib/debug/app/calls.dbg",
        "root/usr/lib/debug/.build-id/{split}.debug",
    ],
)
def test_places(target, path):
    found = shutil.copy(target.debug, target.place(path))
    log = target.expect_named()
    assert log.count("\n") == 1 and log.startswith("info: /app/calls: ") and found.name in log


def test_link_in_the_users_folder_is_followed(target):
    target.place("folder/calls.dbg").symlink_to(target.debug)
    target.expect_named()


def test_other_build_is_refused_and_the_search_goes_on(target, tmp_path):
    other = compile_c(target.place("folder/calls.dbg"), "-g", "-O1")
    assert f"{other}: its build id is {build_id_of(other)}" in target.expect_unnamed()
    shutil.copy(target.debug, target.place("root/app/calls.dbg"))
    target.expect_named()


def test_crc_stands_in_for_a_build_id(tool, tmp_path):
    target = Target(tool, tmp_path, "-Wl,--build-id=none")
    copy = shutil.copy(target.debug, target.place("root/app/calls.dbg"))
    target.expect_named()
    copy.write_bytes(copy.read_bytes() + b"\0")
    assert "/app/calls.dbg: its CRC" in target.expect_unnamed()


def test_link_with_a_slash_is_refused(tool, tmp_path):
    target = Target(tool, tmp_path, link="sub/c.dbg")
    shutil.copy(target.debug, target.place("root/app/sub/c.dbg"))
    assert "has a slash" in target.expect_unnamed()


@pytest.mark.parametrize("is_relative", [False, True])
def test_symlink_cannot_leave_the_root(target, is_relative):
    link = target.place("root/app/calls.dbg")
    link.symlink_to(os.path.relpath(target.debug, link.parent) if is_relative else target.debug)
    assert link.exists()
    target.expect_unnamed()


def test_fifo_is_not_opened(target):
    os.mkfifo(target.place("root/app/calls.dbg"))
    assert "not a regular file" in target.expect_unnamed(timeout=20)


@pytest.mark.parametrize("kind", ["dwo", "dwz"])
def test_companion_is_sought_only_inside_the_root(tool, tmp_path, kind):
    binary = compile_c(tmp_path / "calls", "-g", *(["-gsplit-dwarf"] if kind == "dwo" else []))
    addresses = addresses_in(functions_of(binary))
    if kind == "dwz":
        run(require("dwz"), "-m", tmp_path / "a.dwz", binary, shutil.copy(binary, tmp_path / "b"))
    companions = list(tmp_path.glob(f"*.{kind}"))
    root = tmp_path / "root"
    inside = root / tmp_path.relative_to("/")
    inside.mkdir(parents=True)
    shutil.copy(binary, root)

    def has_inlined_calls():
        names, log = symbolize(tool("symbolize"), "/calls", addresses, "-r", root, timeout=20)
        assert all(name.function for name in names)
        found = any("mix_twice" in name.functions for name in names)
        assert log.count("some inlined calls will be missing") == (0 if found else 1)
        return found

    assert not has_inlined_calls()
    for companion in companions:
        companion.rename(inside / companion.name)
        os.mkfifo(companion)
    assert has_inlined_calls()
    for companion in companions:
        companion.rename(inside / companion.name)
    assert not has_inlined_calls()


@pytest.mark.parametrize("has_debug_file", [False, True])
@pytest.mark.parametrize("replacement", [b"", b"\xff" * 30000], ids=["cut", "rewritten"])
def test_binary_overwritten_in_place(target, has_debug_file, replacement):
    if has_debug_file:
        shutil.copy(target.debug, target.place("folder/{id}.debug"))
    command = [target.program, "-s", target.root.parent / "folder", target.whole]
    request = as_input([address_of(target.whole, "main")])
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        print(request, end="", file=process.stdin, flush=True)
        before = Name.parse(process.stdout.readline())
        target.whole.write_bytes(replacement)
        output, log = process.communicate(request * 2, timeout=60)
    assert process.returncode == 0 and before.function == "main"
    expected = before if has_debug_file else Name(before.start, "no_file", [])
    assert [Name.parse(line) for line in output.splitlines()] == [expected] * 2
    assert log.count("warning") == 1 and "overwritten" in log


@pytest.fixture
def server(tmp_path):
    """A stand-in for debuginfod, which serves the folder `served`."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path / "served")

        def log_message(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.02]).start()
        running.requests = requests
        yield running
        running.shutdown()


def client_settings(folder, port):
    urls = f"http://127.0.0.1:{port}" if port else ""
    settings = {"DEBUGINFOD_URLS": urls, "DEBUGINFOD_CACHE_PATH": str(folder / "cache")}
    return {"env": os.environ | settings | {"no_proxy": "127.0.0.1"}}


def test_debuginfod_only_on_request(target, server, tmp_path):
    shutil.copy(target.debug, target.place("served/buildid/{id}/debuginfo"))
    settings = client_settings(tmp_path, server.server_port)
    target.expect_unnamed(**settings)
    assert not server.requests
    assert str(tmp_path / "cache") in target.expect_named("-n", **settings)


def test_debuginfod_answer_is_checked(target, server, tmp_path):
    compile_c(target.place("served/buildid/{id}/debuginfo"), "-g", "-O1")
    settings = client_settings(tmp_path, server.server_port)
    assert "its build id is" in target.expect_unnamed("-n", **settings)


def test_debuginfod_failures_are_explained(target, server, tmp_path):
    def log_with(name, port):
        (tmp_path / name).mkdir()
        return target.expect_unnamed("-n", **client_settings(tmp_path / name, port))

    assert "DEBUGINFOD_URLS is not set" in log_with("unset", None)
    assert "no server has it" in log_with("missing", server.server_port)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "Connection refused" in log_with("refused", deaf.getsockname()[1])


def section_extents(binary):
    listing = run(require("readelf"), "-SW", binary).stdout
    rows = re.findall(r"\] (\S+) +(?!NOBITS)\w+ +\w{8,} (\w+) (\w+)", listing)
    pairs = [(int(start, 16), int(size, 16)) for _, start, size in rows]
    return [range(start, start + size) for start, size in pairs if size]


@pytest.mark.parametrize("flags", ["-g", "-gdwarf-4 -m32", "-g -gz", "-s", "-g -gsplit-dwarf"])
def test_damaged_files(tool, tmp_path, flags):
    """$DAMAGE_ROUNDS makes it a longer search."""
    binary = compile_c(tmp_path / "calls", *flags.split(), "-rdynamic")
    addresses = range(0x1000, 0x1400, 3)
    victim = next(tmp_path.glob("*.dwo"), binary)
    image = victim.read_bytes()
    extents = section_extents(victim) + [range(700), range(len(image) - 2000, len(image))]
    generator, outputs = random.Random(flags), set()
    for _ in range(int(os.environ.get("DAMAGE_ROUNDS", 40))):
        damaged = bytearray(image)
        for extent in generator.sample(extents, 4):
            for _ in range(generator.choice([1, 3, 10])):
                byte = generator.choice([0, 0x7F, 0x80, 0xFF, generator.randrange(256)])
                damaged[generator.choice(extent)] = byte
        victim.write_bytes(damaged)
        result = run(tool("symbolize"), binary, input=as_input(addresses), check=False, timeout=20)
        is_refused = result.returncode == 3
        assert is_refused or result.returncode == 0, result.stderr
        assert is_refused or result.stdout.count("\n") == len(addresses)
        outputs.add(result.stdout)
    assert len(outputs) > 2
