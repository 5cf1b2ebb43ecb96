"""Debian's own PostgreSQL and redis, flushing their logs under load."""

from pathlib import Path

import pytest

from support import require, run
from support.servers import postgres_folder

from .conftest import wait_stacks


def slowest_file(recording):
    rows = recording.report("--view", "io")["rows"]
    row = next(row for row in rows if row["kind"] == "disk")
    return Path(row["object"]), row["stacks"][0]["stack"]


def expect_whole(recording):
    """No flush is cut. Of the other waits, one that ends with the recording may have no stack."""
    stacks = wait_stacks(recording)
    stacks.through(r"\w*sys_f(?:data)?sync_\[k\]").expect_whole(cut=0)
    stacks.where(lambda stack: stack.chain != "[truncated]").expect_whole(cut=0)


@pytest.mark.full
def test_postgresql(launch, attach, disk):
    programs, data = postgres_folder(), disk / "data"
    launch(programs / "initdb", "-N", "-U", "tester", data, user="daemon", ready=None).wait()
    options = ["-D", data, "-k", disk, "-h", ""]
    server = launch(programs / "postgres", *options, user="daemon", ready="ready to accept")
    bench = [programs / "pgbench", "-h", disk, "-p", 5432, "-U", "tester"]
    run(*bench, "-i", "-q", "postgres")
    recorder = attach("-p", server.pid, "-a", "waits")
    run(*bench, "-n", "-N", "-c", 4, "-t", 500, "postgres")
    recording = recorder.stop()
    server.popen.terminate()  # unlike a kill, this frees its shared memory
    server.wait()
    path, stack = slowest_file(recording)
    assert path.parent == data / "pg_wal"
    assert "XLogFlush" in stack and "PostgresMain" in stack
    expect_whole(recording)


def test_redis(launch, attach, disk):
    options = ["--port", 0, "--unixsocket", disk / "socket", "--save", "", "--dir", disk]
    durable = ["--appendonly", "yes", "--appendfsync", "always"]
    server = launch(require("redis-server"), *options, *durable, user="daemon", ready="eady to")
    recorder = attach("-p", server.pid, "-a", "waits")
    load = ["-s", disk / "socket", "-q", "-c", 4, "-n", 1000, "-t", "set"]
    run(require("redis-benchmark"), *load)
    recording = recorder.stop()
    path, stack = slowest_file(recording)
    assert path.is_relative_to(disk) and path.suffix == ".aof"
    assert "flushAppendOnlyFile" in stack and "main" in stack
    expect_whole(recording)
