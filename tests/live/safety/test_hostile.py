"""A target under another account lays traps for root, in a /tmp of its own."""

import os
import shutil
import socket
import struct
from pathlib import Path

import pytest

from support import full, require, run

SECRET = b"10000000 1000 the_secret\n"


@pytest.fixture
def secret(scratch):
    """It reads like a perf map, so its words would show in a recording."""
    path = scratch / "secret"
    path.write_bytes(SECRET)
    path.chmod(0o600)
    return path


@pytest.fixture
def fake_jit(build, launch, cleanup):
    """Gives the process, and the path of its perf map."""

    def fake_jit(*arguments):
        process = launch(build("fake_jit.c"), *arguments, user="daemon")
        path = Path(f"/tmp/perf-{process.pid}.map")
        path.unlink(missing_ok=True)
        cleanup.callback(path.unlink, missing_ok=True)
        return process, path

    return fake_jit


def own(path):
    os.lchown(path, 1, 1)


def bind(path, _):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))


def endless(path, _):
    with path.open("wb") as file:
        file.truncate(1 << 40)


TRAPS = {
    "link": lambda path, secret: path.symlink_to(secret),
    "loop": lambda path, _: path.symlink_to(path),
    "device": lambda path, _: path.symlink_to("/dev/zero"),
    "magic link": lambda path, secret: path.symlink_to(f"/proc/self/root{secret}"),
    "fifo": lambda path, _: os.mkfifo(path),
    "socket": bind,
    "endless": endless,
}


def traps(*quick):
    cases = [trap if trap in quick else full(trap) for trap in TRAPS]
    return pytest.mark.parametrize("trap", cases)


def expect_resisted(recording, secret):
    assert recording.stacks.total and not recording.stacks.through(".*the_secret.*").total
    assert "the_secret" not in recording.log()
    assert secret.read_bytes() == SECRET


def test_a_valid_map_is_read(fake_jit, record):
    process, path = fake_jit()
    path.write_bytes(SECRET)
    own(path)
    assert record(process).stacks.through("the_secret.*").total


@traps("link", "fifo")
def test_in_place_of_a_perf_map(fake_jit, record, secret, trap):
    process, path = fake_jit()
    TRAPS[trap](path, secret)
    own(path)
    expect_resisted(record(process), secret)


@traps("magic link")
@pytest.mark.parametrize("name", ["jit-1.dump", full("libjvm.so"), full("libcoreclr.so")])
def test_in_place_of_a_mapped_file(fake_jit, record, scratch, secret, name, trap):
    (path := scratch / name).write_bytes(bytes(4096))
    process, _ = fake_jit(path)
    path.unlink()
    TRAPS[trap](path, secret)
    own(path)
    expect_resisted(record(process), secret)


@traps("endless")
def test_in_place_of_the_program_and_its_debug_file(build, launch, record, scratch, secret, trap):
    program, debug = scratch / "service", scratch / "service.debug"
    shutil.copy(build("service.c", "-g"), debug)
    run(require("objcopy"), "--strip-all", f"--add-gnu-debuglink={debug}", debug, program)
    service = launch(program, user="daemon")
    for path in (program, debug):
        path.unlink()
        TRAPS[trap](path, secret)
        own(path)
    recording = record(service)
    expect_resisted(recording, secret)
    recording.stacks.expect_whole()


def test_a_program_whose_tables_are_huge(build, launch, record, scratch):
    """Every section claims a terabyte, and the file is that long."""
    data = bytearray(build("service.c", "-g").read_bytes())
    (table,), (count,) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<H", data, 60)
    for section in range(1, count - 1):
        struct.pack_into("<Q", data, table + 64 * section + 32, 24 << 35)
    (program := scratch / "service").write_bytes(data)
    os.truncate(program, 1 << 40)
    program.chmod(0o755)
    assert record(launch(program, user="daemon")).stacks.total


def test_a_jitdump_whose_records_never_end(fake_jit, record, scratch):
    path = scratch / "jit-1.dump"
    path.write_bytes(struct.pack("<III28xIIQ", 0x4A695444, 1, 40, 0, 0, 0).ljust(4096, b"\0"))
    own(path)
    assert "is damaged" in record(fake_jit(path)[0]).log()
