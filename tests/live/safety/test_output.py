"""Deadlines and the draining of buffers never wait for a terminal, a pipe or a disk."""

import os
import signal

import pytest

from support import full, run
from support.blocked_output import BlockedOutput
from support.processes import wait_until
from support.recorder import STARTED, Recording

from .conftest import kernel_objects


@pytest.fixture
def service(build, launch):
    return launch(build("service.c"))


@pytest.mark.parametrize("kind, flags", [
    ("terminal", ["-a", "calls", "--functions", "parse"]), full("terminal", []), full("pipe", []),
])
def test_a_recording_ends_on_time_behind_blocked_output(service, attach, cleanup, kind, flags):
    output = cleanup.enter_context(BlockedOutput(kind))
    recorder = attach("-p", service.pid, "-d", 0.6, *flags, stderr=output.fd, wait=False)
    wait_until(recorder.recording.is_finished, "the file to be finished", pause=0.2)
    wait_until(lambda: not kernel_objects(recorder.pid), "the engine and the probes to go")
    assert recorder.running()
    assert "recording service" in output.release(until=lambda: not recorder.running())
    assert recorder.finish().stacks.through("serve").total


@pytest.mark.full
def test_vtunes_collection_ends_behind_a_blocked_terminal(stackout, service, launch, cleanup,
                                                          scratch):
    output = cleanup.enter_context(BlockedOutput("terminal"))
    command = ["-collect", "hotspots", "-target-pid", service.pid, "-duration", 1]
    collector = launch(stackout.path, *command, "-r", scratch / "r", stderr=output.fd, ready=None)
    wait_until(Recording(stackout, scratch / "r").is_finished, "the result", pause=0.2)
    assert "Collection started" in output.release(until=lambda: not collector.running())


@pytest.mark.full
def test_the_agent_goes_on_behind_a_full_pipe(stackout, service, launch, cleanup, scratch):
    output = cleanup.enter_context(BlockedOutput("pipe"))
    launch(stackout.path, "agent", "-p", service.pid, "--dir", scratch / "agent", "--interval", 1,
           stderr=output.fd, ready=None)
    wait_until(lambda: len(list(scratch.glob("agent/*.stackout"))) >= 2, "two recordings")


@pytest.fixture
def disk(preloading, scratch):
    """The environment for stackout, and the file that stalls its disk while it exists."""
    return preloading("stalled_disk.c") | {"STALL_WHILE": str(scratch / "stall")}, scratch / "stall"


def test_a_stalled_disk_delays_no_end_and_loses_no_sample(service, attach, disk):
    environment, stall = disk
    # The perf engine's buffers hold a few hundred samples.
    recorder = attach("-p", service.pid, "--engine", "perf", "-F", 1999, env=environment)
    stall.touch()
    service.work(1)
    os.kill(recorder.pid, signal.SIGINT)

    def has_timers():
        return "perf_event" in run("ls", "-l", f"/proc/{recorder.pid}/fd", check=False).stdout

    wait_until(lambda: not has_timers(), "the engine to close")
    assert recorder.running()
    stall.unlink()
    summary = recorder.finish().summary
    assert not summary["damage"] and summary["samples"] > 1000


@pytest.mark.full
def test_the_agent_keeps_its_intervals_through_a_stalled_disk(stackout, service, launch, disk,
                                                              scratch):
    environment, stall = disk
    flags = ["--interval", 1, "--trigger-cpu", 1, "--trigger-after", 1, "--trigger-duration", 1]
    agent = launch(stackout.path, "agent", "-p", service.pid, "--dir", scratch / "agent", *flags,
                   "--engine", "perf", "-F", 499, ready=STARTED, env=environment)
    stall.touch()
    service.work(4)
    stall.unlink()
    os.kill(agent.pid, signal.SIGTERM)
    agent.wait()
    summary = Recording(stackout, scratch / "agent").summary
    assert summary["duration_seconds"] >= 4 and summary["paused_seconds"] == 0
    assert summary["lost_samples"] < summary["samples"] / 10
    assert len(list(scratch.glob("agent/*.stackout"))) >= 4
