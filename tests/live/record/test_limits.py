"""Recording under tight resource limits, hard ones included."""

import os

from support import require
from support.chains import SERVICE, TAKING_TURNS, using_plugin


def limited(limit):
    """Without these capabilities, even root can neither raise a hard limit nor ignore it."""
    drop = [require("setpriv"), "--bounding-set=-sys_resource,-ipc_lock"]
    return [require("prlimit"), limit, *drop]


def test_little_locked_memory(build, launch, record, engine):
    """The kernel first charges the rings to the real user, whose allowance other tests may use."""
    wrap = [*limited("--memlock=65536"), f"--ruid={100_000 + os.getpid()}"]
    record(launch(build("service.c")), engine=engine, wrap=wrap).stacks.expect(SERVICE)


def test_few_open_files_and_many_threads(build, launch, record):
    recording = record(launch(build("threads.c"), 300), wrap=limited("--nofile=64"))
    recording.stacks.expect(TAKING_TURNS)


def test_the_perf_engine_raises_a_soft_limit_on_open_files(build, launch, record):
    workload = launch(build("threads.c"), 100)
    recording = record(workload, engine="perf", wrap=limited("--nofile=64:"))
    recording.stacks.expect(TAKING_TURNS)


def test_more_binaries_than_open_files(build, launch, record, scratch):
    """The one binary that matters is loaded last."""
    library = build("plugin.c", "-shared", "-fPIC")
    copies = [scratch / f"lib{number}.so" for number in range(100)]
    for copy in copies:
        copy.write_bytes(library.read_bytes())
    loader = launch(build("loader.c"), library, env={"LD_PRELOAD": ":".join(map(str, copies))})
    recording = record(loader, wrap=limited("--nofile=64"))
    recording.stacks.expect(using_plugin("first", "plugin_work"))
