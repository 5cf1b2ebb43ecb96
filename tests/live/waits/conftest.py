import os
import re
import signal
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from support import steal
from support.processes import status, wait_until
from support.stacks import LIBRARY, MAIN, THREAD, Stacks, call

FOR_A_CPU = ("preempted", "run_queue", "throttled", "stolen")
# The scheduler starts a thread's clock before the switch to it, by as long as an idle CPU takes to
# wake. The engines make up for that afterwards, and so not for a thread's last waits.
SWITCH, MAX_SKEW = 100e-6, 0.002
MICROSECOND = 1e-6  # reports round to it

AT_REST = (
    f"{THREAD};await_work;{call('pthread_cond_wait')}",
    f"{MAIN};workload_wait;{call('read')}",
)


class Worker(NamedTuple):
    """What a thread of workloads/waits.c measured itself, in seconds."""

    tid: int
    lived: float
    waited: float
    starting: float
    ending: float
    longest: float
    blocks: int

    def around(self, seconds, below=0, above=0):
        """Equals what that time can be between the thread's true birth and its true death."""
        return between(seconds - self.starting - below, seconds + self.ending + above)


def between(low, high):
    return pytest.approx((low + high) / 2, abs=(high - low) / 2 + 3 * MICROSECOND)


def workers_of(workload):
    """In the order in which they were started."""
    lines = re.findall(r"^thread .*", workload.outputs()[0], re.M)
    rows = [map(int, line.split()[1::2]) for line in lines]
    assert rows
    return [Worker(tid, *(time / 1e9 for time in times), blocks) for tid, *times, blocks in rows]


def chain_of(action):
    """Every stack of a worker that repeats the action."""
    clock = f"(?:now|(?:now;)?{call('clock_gettime')})"
    ending = call("shutdown", "close", "syscall", "getrusage")
    rounds = f"measured(?:;{action}(?:;spin|{LIBRARY})|;{clock})?"
    return f"{THREAD};work(?:;{rounds}|;{clock}|;{ending})?"


def states(recording, tid):
    """Seconds running, ready and blocked."""
    rows = recording.report("--view", "threads", "--thread", tid)["rows"]
    keys = ("running_seconds", "ready_seconds", "blocked_seconds")
    return [sum(row[key] for row in rows) for key in keys]


def kinds(recording, tid):
    return recording.report("--view", "waits", "--thread", tid)["kinds"]


def wait_stacks(recording, *filters):
    """Their weights are microseconds, and say nothing of how many waits there were."""
    return Stacks(recording.folded("--metric", "wait", *filters))


def expect_lifetimes(recording):
    __tracebackhide__ = True
    assert recording.summary["lost_samples"] == 0
    for worker in recording.workers:
        assert sum(states(recording, worker.tid)) == worker.around(worker.lived)


def off_cpu(recording, worker):
    """Equals the worker's time off the CPU, to within 2% of its running time. Stolen time is a part
    of it, which the perf engine finds only once the thread has left its CPU."""
    skew = min(SWITCH * worker.blocks, MAX_SKEW) + 0.02 * (worker.lived - worker.waited)
    stolen = recording.stolen if recording.summary["engine"] == "perf" else 0
    return worker.around(worker.waited, below=skew + stolen, above=skew)


def is_blocked(pid):
    return all(status(tid)[0] == "S" for tid in os.listdir(f"/proc/{pid}/task"))


def hold(recorder, engine, seconds):
    """Lets it record for that long. The ptrace engine polls rarely on a loaded machine, so there
    the time counts from its first waits."""
    recording = recorder.recording
    if engine == "ptrace":
        wait_until(lambda: recording.folded("--metric", "wait", check=False).total, "waits", 0.2)
    time.sleep(seconds)


@pytest.fixture
def disk():
    """A folder on a real disk, which /tmp may not be."""
    with tempfile.TemporaryDirectory(prefix="stackout-test-", dir="/var/tmp") as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@pytest.fixture
def record_waits(build, launch, attach):
    """Records the waits of one run of workloads/waits.c. The recording gets its `workers`, its
    `workload`, and the most that may have been `stolen` meanwhile."""

    def record_waits(*mode, bits=64, engine="bpf", wrap=(), rate=999, **options):
        workload = launch(*wrap, build("waits.c", bits=bits), *mode)
        flags = ["-a", "waits", "--engine", engine, "-F", rate]
        recorder = attach("-p", workload.pid, *flags, **options)
        before = steal.read().stolen
        workload.go()
        workload.expect("done")
        stolen = steal.read().stolen - before + 1 / os.sysconf("SC_CLK_TCK")
        recording = recorder.stop()
        recording.workers, recording.workload = workers_of(workload), workload
        recording.stolen = stolen
        return recording

    return record_waits


@pytest.fixture
def expect_rest(build, launch, attach):
    """Records waits.c before its line, when both of its threads are blocked throughout."""

    def expect_rest(*flags, engine, bits=64, wrap=(), **options):
        workload = launch(*wrap, build("waits.c", *flags, bits=bits), "sleep")
        wait_until(lambda: is_blocked(workload.pid), "its threads to block")
        recorder = attach("-p", workload.pid, "-a", "waits", "--engine", engine, **options)
        time.sleep(held := 0.3)
        recording = recorder.stop()
        stacks = wait_stacks(recording)
        stacks.expect("|".join(AT_REST), cut=0)
        duration = recording.summary["duration_seconds"]
        for chain in AT_REST:
            assert stacks.matching(chain).total / 1e6 == between(held, duration), stacks
        return stacks

    return expect_rest


@pytest.fixture
def expect_pipeline(attach):
    """Records a shell that waits for its children, of which one sleeps and one reads a pipe."""

    def expect_pipeline(engine, **options):
        command = ["sh", "-c", "sleep 600 | cat"]
        recorder = attach("-a", "waits", "--engine", engine, "--", *command, **options)

        def blocked():
            found = {Path(f"/proc/{pid}/comm").read_text().strip(): pid
                     for pid in recorder.descendants() if is_blocked(pid)}
            return found.keys() >= {"sh", "sleep", "cat"} and found

        sleeper = wait_until(blocked, "all three to block")["sleep"]
        time.sleep(held := 0.3)
        os.kill(sleeper, signal.SIGTERM)
        recording = recorder.finish()
        times = recording.report("--view", "waits")["kinds"]
        for kind in ("sleep", "child", "pipe"):
            assert held <= times[kind] <= recording.summary["duration_seconds"], times

    return expect_pipeline
