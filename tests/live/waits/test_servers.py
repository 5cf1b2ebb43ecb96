"""Debian's own PostgreSQL and redis, flushing their logs under load."""

import glob
from pathlib import Path

from support.servers import free_port
from support import require, run, unavailable


def postgres_folder():
    found = glob.glob("/usr/lib/postgresql/*/bin/initdb")
    return Path(max(found)).parent if found else unavailable("PostgreSQL is not installed")


def slowest_file(recording):
    rows = recording.report("--view", "io")["rows"]
    row = next(row for row in rows if row["kind"] == "disk")
    return Path(row["object"]), row["stacks"][0]["stack"]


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
    recording.folded("--metric", "wait").expect_whole(0.98)


def test_redis(launch, attach, disk):
    address = ["127.0.0.1", free_port()]
    options = ["--bind", address[0], "--port", address[1], "--save", "", "--dir", disk]
    durable = ["--appendonly", "yes", "--appendfsync", "always"]
    server = launch(require("redis-server"), *options, *durable, user="daemon", ready="Ready to")
    recorder = attach("-p", server.pid, "-a", "waits")
    load = ["-h", address[0], "-p", address[1], "-q", "-c", 4, "-n", 4000, "-t", "set"]
    run(require("redis-benchmark"), *load)
    recording = recorder.stop()
    path, stack = slowest_file(recording)
    assert path.is_relative_to(disk) and path.suffix == ".aof"
    assert "flushAppendOnlyFile" in stack and "main" in stack
    recording.folded("--metric", "wait").expect_whole(0.98)
