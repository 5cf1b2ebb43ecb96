"""Samples against the scheduler's own count, on services that sleep or keep time."""

import math
import random
import sys
from pathlib import Path

import pytest

from support.bounds import DEVIATIONS, approx_share
from support.cgroups import Cgroup
from support.processes import wait_until
from support.selection import full

WAKERS = ("poll", "epoll_wait", "nanosleep", "timerfd", "futex", "socket")
RATES = (99, 999, 1000)
WAKEUP_MICROSECONDS = 20
SHORTEST_BURST = 20
CORNERS = [("nanosleep", 100, SHORTEST_BURST, 1, 50), ("futex", 30000, SHORTEST_BURST, 300, 50),
           ("poll", 2000000, 2000, 300, 50)]


def scheduler_times(pid):
    """Seconds by tid."""
    files = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return {int(path.parent.name): int(path.read_text().split()[0]) / 1e9 for path in files}


def parts_of(recording):
    """The share of first_part in the two parts, and the samples in both."""
    first, second = (recording.report("--function", f"{name}_part") for name in ("first", "second"))
    seconds = first["cpu_seconds"] + second["cpu_seconds"]
    return first["cpu_seconds"] / seconds, first["samples"] + second["samples"]


def expect_explained(summary, rate, tolerance=0.1):
    """Within the tolerance from 3,000 samples' worth on, and before that as far as chance goes."""
    worth = summary["system_cpu_seconds"] * rate
    tolerance += DEVIATIONS / math.sqrt(worth) if worth < 3000 else 0
    sampled = summary["cpu_seconds"] - summary["unsampled_seconds"]
    assert sampled == pytest.approx(summary["system_cpu_seconds"], rel=tolerance)


def expect_total(summary, rate):
    """Whatever the samples miss beyond chance is in the unsampled time."""
    counted = summary["system_cpu_seconds"]
    chance = DEVIATIONS * math.sqrt(counted / rate) + 0.02
    assert summary["cpu_seconds"] == pytest.approx(
        counted, abs=chance + (summary["stolen_seconds"] or 0))


def draw(seed):
    """The arguments of a workload that uses 15 to 60% of a CPU."""
    chance = random.Random(seed)

    def between(low, high):
        return round(math.exp(chance.uniform(math.log(low), math.log(high))))

    waker = WAKERS[seed % len(WAKERS)]
    while True:
        period, burst, threads = between(100, 2e6), between(SHORTEST_BURST, 20000), between(1, 300)
        if waker == "epoll_wait" or chance.random() < 0.5:
            period = int(float(f"{max(period, 1000 * (waker == 'epoll_wait')):.0e}"))
        if 0.15 < threads * (burst + WAKEUP_MICROSECONDS) / period < 0.6:
            return waker, period, burst, threads, chance.randrange(20, 81)


def family():
    """Each waker at each rate, and the family's corners."""
    cases = [(RATES[seed // len(WAKERS)], draw(seed)) for seed in range(len(WAKERS) * len(RATES))]
    for rate, arguments in cases + [(999, corner) for corner in CORNERS]:
        yield full(rate, arguments, id="-".join(map(str, (*arguments, f"{rate}Hz"))))


@pytest.mark.parametrize("rate, arguments", family())
def test_a_family_of_workloads(build, launch, record, request, kernel_engine, rate, arguments):
    if kernel_engine == "perf" and arguments in CORNERS:
        request.applymarker(pytest.mark.xfail(
            strict=False, raises=AssertionError,
            reason="a thread's timer cannot tick in its first half period, and the kernel moves a "
                   "tick that is late for one burst to the start of the next"))
    workload = launch(build("bursts.c"), *arguments)
    recording = record(workload, engine=kernel_engine, rate=rate, seconds=3.1)
    truth = arguments[-1] / 100
    share, samples = parts_of(recording)
    assert share == pytest.approx(truth, abs=4 * math.sqrt(truth * (1 - truth) / samples))
    expect_total(recording.summary, rate)
    if kernel_engine == "bpf":
        expect_explained(recording.summary, rate)


@pytest.mark.parametrize("waker", ["poll", full("epoll_wait")])
def test_threads_that_wake_from_a_long_timeout(build, launch, record, waker):
    workload = launch(build("bursts.c"), waker, 1000000, 600, 300, 50)
    recording = record(workload, rate=999)
    expect_explained(recording.summary, 999)
    share, samples = parts_of(recording)
    assert share == approx_share(0.5, samples)


@pytest.mark.parametrize("rate, period", [(1000, 1000), full(999, 1001), full(1000, 500)])
def test_work_in_step_with_the_rate(build, launch, record, kernel_engine, rate, period):
    workload = launch(build("bursts.c"), "clock", period, 0, 1, 50)
    share, samples = parts_of(record(workload, engine=kernel_engine, rate=rate, seconds=0.5))
    assert share == approx_share(0.5, samples)


@pytest.mark.full
def test_work_in_step_in_a_thread_that_starts_later(build, attach, kernel_engine):
    command = [build("bursts.c"), "clock", 1000, 0, 1, 50]
    recorder = attach("--engine", kernel_engine, "-F", 1000, "-d", 600, "--", *command)
    recording = recorder.gather(2000).stop()
    share, samples = parts_of(recording)
    assert share == approx_share(0.5, samples)
    assert samples / recording.summary["cpu_seconds"] == pytest.approx(1000, rel=0.2)


@pytest.mark.full
def test_a_thread_whose_timer_has_the_period_of_ours(build, launch, record, kernel_engine):
    workload = launch(build("bursts.c"), "timerfd", 1000, 300, 1, 50)
    expect_explained(record(workload, engine=kernel_engine, rate=1000, seconds=1).summary, 1000)


def test_ticks_that_take_longer_than_the_period(build, launch, record):
    workload = launch(build("deep.c"), 780, "filled")
    summary = record(workload, "--max-frames", 4, rate=20000, seconds=0.6).summary
    kept = summary["samples"] / (summary["samples"] + summary["lost_samples"])
    # The thread never leaves its CPU to chance, so few samples are enough.
    assert summary["explained_cpu_seconds"] > 0.8 * kept * summary["system_cpu_seconds"]
    expect_total(summary, 2000)


def test_each_threads_time_is_the_schedulers(build, launch, attach, engine):
    workload = launch(build("bursts.c"), "nanosleep", 4000, 1000, 3, 50)
    workload.suspend()
    recorder = attach("-p", workload.pid, "--engine", engine)
    before = scheduler_times(workload.pid)
    workload.resume()
    workload.work(0.3)
    workload.suspend()
    after = scheduler_times(workload.pid)
    recording = recorder.stop()
    used = {tid: after[tid] - before[tid] for tid in after}
    assert recording.summary["system_cpu_seconds"] == pytest.approx(sum(used.values()), abs=0.01)
    counted = {row["tid"]: row["system_cpu_seconds"] for row in recording.threads()}
    for tid in used.keys() - {workload.pid}:
        assert counted[tid] == pytest.approx(used[tid], abs=0.003)


SHORT_LIVES = {
    "threads": "thread = threading.Thread(target=sum, args=([1],)); thread.start(); thread.join()",
    "processes": "subprocess.run('true')",
}


@pytest.mark.parametrize("life", ["threads", full("processes")])
def test_lives_shorter_than_a_period(attach, kernel_engine, life):
    script = f"""import os, subprocess, threading
while sum(os.times()[:4]) < 1: {SHORT_LIVES[life]}
print(sum(os.times()[:4]))"""
    recorder = attach("--engine", kernel_engine, "-F", 499, "--", sys.executable, "-c", script)
    recording = recorder.finish(check=kernel_engine == "bpf")
    used = float(recording.result.stdout.split()[0])
    assert recording.summary["system_cpu_seconds"] == pytest.approx(used, abs=0.1)
    expect_total(recording.summary, 499)


SPINNER = [sys.executable, "-c", "import time\nwhile time.process_time() < 0.5: pass"]


@pytest.mark.full
@pytest.mark.parametrize("dies_first", [False, True])
def test_a_child_that_is_reaped_late_counts_once(launch, attach, dies_first):
    script = f"""import os, subprocess, time
print("ready", flush=True); input()
child = subprocess.Popen({SPINNER})
os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
print("exited", flush=True); input()
child.wait()
while time.process_time() < 0.3: pass"""
    parent = launch(sys.executable, "-c", script)
    if dies_first:
        parent.go()
        parent.expect("exited")
    recorder = attach("-p", parent.pid)
    if not dies_first:
        parent.go()
        parent.expect("exited")
    # The parent must not wait before some readings of the clocks have passed.
    if not dies_first:
        goal = recorder.gather(1).recording.report()["duration_seconds"] + 4
        wait_until(lambda: recorder.recording.report()["duration_seconds"] > goal,
                   "more of the recording", pause=0.5)
    parent.go()
    summary = recorder.finish().summary
    assert summary["unsampled_seconds"] == 0
    assert summary["system_cpu_seconds"] < (0.35 if dies_first else 0.85)


@pytest.mark.full
def test_children_that_no_parent_counts_raise_no_alarm(attach):
    script = """import os, signal, time
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
for _ in range(30):
    if not (child := os.fork()):
        while time.process_time() < 0.02: pass
        os._exit(0)
    while os.path.exists(f"/proc/{child}"): time.sleep(0.01)"""
    shell = '"$0" -c "$1" & while [ -d /proc/$! ]; do sleep 0.02; done'
    summary = attach("--", "bash", "-c", shell, sys.executable, script).finish().summary
    assert not any("samples show" in warning for warning in summary["distortions"])


@pytest.mark.full
def test_short_lives_in_a_cgroup(launch, attach, cleanup, kernel_engine):
    unit = cleanup.enter_context(Cgroup("cgroup2"))
    loop = launch(*unit.wrap(), "sh", "-c", "echo ready; read _; while :; do /bin/true; done")
    recorder = attach("--cgroup", unit.path, "--engine", kernel_engine, "-F", 499)
    before = loop.cpu_time()
    loop.go()
    loop.work(1)
    loop.suspend()
    # It is a failure, with all of the time unsampled, if the perf engine finds none of them.
    summary = recorder.stop(check=kernel_engine == "bpf").summary
    assert summary["system_cpu_seconds"] == pytest.approx(loop.cpu_time() - before, abs=0.1)
    expect_total(summary, 499)


def test_time_in_the_kernel_that_a_user_may_not_sample(launch, attach, unprivileged):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("only at perf_event_paranoid 2 may a user sample, but not the kernel")
    copier = launch("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", user="nobody", ready=None)
    recorder = attach("-p", copier.pid, **unprivileged)
    copier.work(0.5)
    recording = recorder.stop(check=False)
    assert recording.summary["functions"][0]["function"] == "[unsampled]"
    expect_total(recording.summary, 999)
