"""Whatever becomes of stackout, the service goes on as before."""

import json
import os
import random
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from support import require, run
from support.processes import status, wait_until
from support.recorder import STARTED

KILLS = int(os.environ.get("STACKOUT_KILLS", 15))


def kernel_objects(pid):
    """The BPF programs, maps and links that a process holds."""
    texts = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            texts.append(path.read_text())
        except (FileNotFoundError, ProcessLookupError):
            continue
    return set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", "".join(texts), re.M))


def loaded_objects():
    return {(kind, str(row["id"])) for kind in ("prog", "map", "link")
            for row in json.loads(run(require("bpftool"), "--json", kind, "show").stdout)}


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def is_gone(pid):
    return (status(pid) or "Z")[0] == "Z"


def test_being_killed_at_any_moment(steady, attach, engine):
    service, chance, held = steady(), random.Random(engine), set()
    for turn in range(KILLS):
        analysis = ["-a", "waits"] if turn % 3 == 2 else []
        recorder = attach("-p", service.pid, "--engine", engine, "-F", 2999, *analysis, wait=False)
        sampled = 0
        if turn % 5 == 0:
            recorder.expect(STARTED)
            sampled = chance.uniform(1, 1.6)
        time.sleep(sampled or chance.uniform(0, 0.3))
        held |= kernel_objects(recorder.pid)
        helpers = children(recorder.pid)
        os.killpg(recorder.pid, signal.SIGKILL)
        assert recorder.wait(check=False).returncode == -signal.SIGKILL
        wait_until(lambda: all(map(is_gone, helpers)), "the helper to leave")
        service.expect_unharmed()
        if sampled:
            assert recorder.recording.summary["duration_seconds"] >= sampled - 1
            assert recorder.recording.stacks.through("serve").total
    assert bool(held) == (engine == "bpf")
    wait_until(lambda: not held & loaded_objects(), "the kernel to unload everything")
    for thread in Path(f"/proc/{service.pid}/task").iterdir():
        assert "\nTracerPid:\t0\n" in (thread / "status").read_text()


def test_thousands_of_stops_interrupt_no_call(steady, attach, bits):
    service = steady(bits)
    recorder = attach("-p", service.pid, "--engine", "ptrace", "-F", 10000)
    recorder.wait_for_samples()
    wait_until(lambda: recorder.recording.report()["samples"] > 2000, "2,000 samples")
    recorder.stop()
    service.expect_unharmed()


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP], ids=["Ctrl-Z", "SIGSTOP"])
def test_being_suspended(steady, attach, engine, number):
    service = steady()
    # The kernel ignores Ctrl-Z in a process group that no shell could continue.
    job_control = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], process_group=0))"
    shell = [sys.executable, "-c", job_control]
    recorder = attach("-p", service.pid, "--engine", engine, "-F", 2999, wrap=shell)
    [job] = map(int, children(recorder.pid))
    for _ in range(3):
        service.process.work(0.1)
        os.killpg(job, number)
        wait_until(lambda: status(job)[0] == "T", "stackout to stop")
        service.process.work(0.2)
        service.expect_unharmed()
        os.killpg(job, signal.SIGCONT)
    recording = recorder.stop(pid=job)
    assert recording.stacks.through("serve").total
    assert bool(recording.summary["paused_seconds"]) == (number == signal.SIGTSTP)


def test_the_end_of_the_tracer_is_reported(steady, attach):
    service = steady()
    recorder = attach("-p", service.pid, "--engine", "ptrace", "-F", 2999)
    recorder.wait_for_samples()
    os.kill(int(*children(recorder.pid)), signal.SIGTERM)
    recording = recorder.finish(check=False)
    assert recording.result.returncode == 1 and "stackout-tracer" in recording.result.stderr
    assert recording.stacks.total and not recording.summary["damage"]
    service.expect_unharmed()


def test_a_service_manager_signals_the_tracer_too(steady, attach):
    recorder = attach("-p", steady().pid, "--engine", "ptrace", "-F", 2999)
    recorder.wait_for_samples()
    for pid in (recorder.pid, *children(recorder.pid)):
        os.kill(int(pid), signal.SIGTERM)
    assert recorder.finish().stacks.total


def test_two_at_once(steady, attach, engine):
    service = steady()
    recorders = [attach("-p", service.pid, "--engine", engine, "-F", 999) for _ in range(2)]
    service.process.work(1)
    first, second = (recorder.stop().stacks.through("serve").total for recorder in recorders)
    assert first > 100 and first == pytest.approx(second, rel=0.5)
    service.expect_unharmed()
