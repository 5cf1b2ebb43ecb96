"""A program's code is replaced by a copy at the same address, as for huge pages."""

import os
import signal

import pytest

from support import full, require
from support.chains import CHAIN
from support.workloads import SOURCES

JOINED = "-Wl,-z,noseparate-code"  # the code's segment is the first, and starts with the headers


@pytest.fixture
def movable(build, launch):
    def movable(way, *flags, bits=64):
        mover = build("generated/move_text.c", "-shared", "-fPIC", bits=bits)
        environment = {"LD_PRELOAD": str(mover), "MOVE_TEXT": way}
        return launch(build("chain.c", *flags, bits=bits), env=environment)

    return movable


def move(workload):
    os.kill(workload.pid, signal.SIGUSR1)
    workload.expect("moved")


@pytest.mark.parametrize(
    "way, flags",
    [
        ("remap", []),
        full("memfd", []),
        full("memfd", [JOINED]),
        full("protect", [JOINED, "-no-pie"]),
        full("protect", ["-fuse-ld=lld"]),
    ],
    ids=str,
)
def test_before_the_recording(movable, record, bits, way, flags):
    workload = movable(way, *flags, bits=bits)
    move(workload)
    record(workload).stacks.expect(CHAIN, samples=300)


@pytest.mark.parametrize("way", [full("remap"), "protect", full("writable"), full("memfd")])
def test_during_the_recording(movable, attach, way):
    workload = movable(way, JOINED)
    recorder = attach("-p", workload.pid, "-F", 2999)
    move(workload)
    workload.work(0.3)
    stacks = recorder.stop().stacks
    stacks.where(lambda stack: "on_request" not in stack.frames).expect(CHAIN, samples=300)


@pytest.mark.full
def test_node_with_large_pages(launch, record):
    flags = ["--jitless", "--use-largepages=silent"]
    workload = launch(require("node"), *flags, SOURCES / "generated/builtins.js")
    with open(f"/proc/{workload.pid}/maps") as maps:
        if not any(row.split()[1::3] == ["r-xp", "0"] and len(row.split()) == 5 for row in maps):
            pytest.skip("this Node.js or this kernel does not move code to huge pages")
    recording = record(workload, "-a", "calls", "--functions", "Builtins_ArrayFrom")
    assert "copied out of its file" in recording.result.stderr
    assert recording.stacks.total > 300 and not recording.stacks.through(r"\[jit\].*").total
