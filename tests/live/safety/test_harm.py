"""Whatever becomes of stackout, the service goes on as before."""

import os
import random
import signal
import time
from pathlib import Path

import pytest

from support import full, require, run, steal
from support.bounds import DEVIATIONS
from support.fixtures import every_engine
from support.processes import JOB_CONTROL, children, status, wait_until
from support.recorder import STARTED

from .conftest import STEADY, kernel_objects


@pytest.fixture
def kills(request):
    return int(os.environ.get("STACKOUT_KILLS", 50 if request.config.getoption("full") else 4))


def is_loaded(kind, number):
    """bpftool cannot list all links while any process on the machine is creating one."""
    result = run(require("bpftool"), kind, "show", "id", number, check=False)
    assert not result.returncode or "No such file or directory" in result.stderr, result.stderr
    return not result.returncode


def is_gone(pid):
    return (status(pid) or "Z")[0] == "Z"


@every_engine
def test_being_killed_at_any_moment(steady, attach, engine, kills):
    """Every other kill comes while it starts, and the rest while it samples."""
    service, chance, held = steady(), random.Random(engine), set()
    for turn in range(kills):
        analysis = ["-a", "waits"] if turn % 3 == 2 else []
        recorder = attach("-p", service.pid, "--engine", engine, "-F", 2999, *analysis, wait=False)
        if turn % 2 == 0:
            recorder.expect(STARTED)
        start = time.monotonic()
        if has_samples := turn % 10 == 0:
            recorder.wait_for_samples("--function", "serve")
        time.sleep(chance.uniform(0, 1 if has_samples else 0.3))
        held |= kernel_objects(recorder.pid)
        helpers = children(recorder.pid)
        sampled = time.monotonic() - start
        os.killpg(recorder.pid, signal.SIGKILL)
        assert recorder.wait(check=False).returncode == -signal.SIGKILL
        wait_until(lambda: all(map(is_gone, helpers)), "the helper to leave")
        service.expect_unharmed()
        if has_samples:
            assert recorder.recording.summary["duration_seconds"] >= sampled - 1
            assert recorder.recording.stacks.through("serve").total
    assert bool(held) == (engine == "bpf")
    for kind, number in held:
        wait_until(lambda: not is_loaded(kind, number), f"the kernel to unload {kind} {number}")
    for thread in Path(f"/proc/{service.pid}/task").iterdir():
        assert "\nTracerPid:\t0\n" in (thread / "status").read_text()


@pytest.mark.full
def test_thousands_of_stops_interrupt_no_call(steady, attach, bits):
    service = steady(bits)
    recorder = attach("-p", service.pid, "--engine", "ptrace", "-F", 10000)
    recorder.gather(2000).stop()
    service.expect_unharmed()


@pytest.mark.parametrize("engine, number", [
    ("bpf", signal.SIGTSTP), full("perf", signal.SIGTSTP), full("ptrace", signal.SIGTSTP),
    full("bpf", signal.SIGSTOP), full("perf", signal.SIGSTOP), ("ptrace", signal.SIGSTOP),
], ids=lambda value: getattr(value, "name", value))
def test_being_suspended(steady, attach, engine, number):
    service = steady()
    recorder = attach("-p", service.pid, "--engine", engine, "-F", 2999, wrap=JOB_CONTROL)
    [job] = children(recorder.pid)
    for _ in range(3):
        service.process.work(0.1)
        os.killpg(job, number)
        wait_until(lambda: status(job)[0] == "T", "stackout to stop")
        service.process.work(0.1)
        service.expect_unharmed()
        os.killpg(job, signal.SIGCONT)
    recording = recorder.stop(pid=job)
    assert recording.stacks.through("serve").total
    assert bool(recording.summary["paused_seconds"]) == (number == signal.SIGTSTP)


def test_the_end_of_the_tracer_is_reported(steady, attach):
    service = steady()
    recorder = attach("-p", service.pid, "--engine", "ptrace", "-F", 2999)
    recorder.wait_for_samples()
    os.kill(*children(recorder.pid), signal.SIGTERM)
    recording = recorder.finish(check=False)
    assert recording.result.returncode == 1 and "stackout-tracer" in recording.result.stderr
    assert recording.stacks.total and not recording.summary["damage"]
    service.expect_unharmed()


@pytest.mark.full
def test_a_service_manager_signals_the_tracer_too(steady, attach):
    recorder = attach("-p", steady().pid, "--engine", "ptrace", "-F", 2999)
    recorder.wait_for_samples()
    for pid in (recorder.pid, *children(recorder.pid)):
        os.kill(pid, signal.SIGTERM)
    assert recorder.finish().stacks.total


@pytest.fixture
def two_at_once(steady, attach, engine):
    """The service, two recordings of it, and its CPU time while both ran and while either did."""
    service, stolen = steady(), steal.read().stolen
    used = service.process.cpu_time
    before = used()
    recorders = [attach("-p", service.pid, "--engine", engine, "-F", 999) for _ in range(2)]
    start = used()
    service.process.work(0.7)
    both = used() - start
    recordings = [recorder.stop() for recorder in recorders]
    return service, recordings, both, used() - before + steal.read().stolen - stolen


def error_of(recording):
    return DEVIATIONS / recording.summary["samples"] ** 0.5


@pytest.mark.parametrize("engine", [full("bpf"), full("perf"), "ptrace"])
def test_two_at_once(two_at_once):
    service, recordings, _, either = two_at_once
    for recording in recordings:
        recording.stacks.expect(STEADY, samples=100)
        assert recording.stacks.through("serve").total
        assert recording.summary["cpu_seconds"] < either * (1 + error_of(recording))
    service.expect_unharmed()


@pytest.mark.full
@every_engine
def test_each_of_two_finds_all_of_the_time(two_at_once):
    _, recordings, both, _ = two_at_once
    for recording in recordings:
        assert recording.summary["cpu_seconds"] > both * (1 - error_of(recording)) > 0
