"""The perf engine's waits, with and without root, against workloads that measure their own."""

import os
import re
import sys

import pytest

from support import full
from support.bounds import min_count
from support.processes import wait_until
from support.stacks import THREAD, call

from .conftest import chain_of, expect_lifetimes, kinds, off_cpu, states, wait_stacks, workers_of

both_accounts = pytest.mark.parametrize("account", ["root", "nobody"])
# The share of long waits that polling sees, or can add to a wait that it saw.
SEEN = 0.95


@pytest.fixture(params=["root", full("nobody")])
def account(request):
    return request.param


@pytest.fixture
def options(account, unprivileged):
    return {} if account == "root" else unprivileged


@pytest.fixture
def wrap(account):
    switch = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    return [] if account == "root" else switch


@pytest.fixture
def record_on_perf(record_waits, options, wrap):
    return lambda *mode, **more: record_waits(*mode, engine="perf", wrap=wrap, **options, **more)


def expect_exact_times(recording):
    __tracebackhide__ = True
    expect_lifetimes(recording)
    for worker in recording.workers:
        assert sum(states(recording, worker.tid)[1:]) == off_cpu(recording, worker), worker


def expect_waits(recording, kind, action, *functions):
    """The first worker blocks only in this way, and in those functions of the C library."""
    __tracebackhide__ = True
    expect_exact_times(recording)
    worker = recording.workers[0]
    stacks = wait_stacks(recording, "--thread", worker.tid)
    stacks.expect(chain_of(action), cut=1)
    times = kinds(recording, worker.tid)
    assert {name for name in times if times[name]} <= {kind, "preempted", "run_queue", "other"}
    needed = min_count(SEEN, worker.blocks) / worker.blocks * states(recording, worker.tid)[2]
    whole = stacks.matching(f"{THREAD};work;measured;{action};{call(*functions)}")
    assert min(times[kind], whole.total / 1e6) >= needed > 0, stacks


@both_accounts
def test_a_sleep(record_on_perf, bits, account):
    recording = record_on_perf("sleep", bits=bits)
    expect_waits(recording, "sleep", "nap", "usleep")
    warnings = [line for line in recording.result.stderr.splitlines() if "who held" in line]
    assert len(warnings) == 1 and "bpf engine" in warnings[0]
    assert any(stack.kernel for stack in wait_stacks(recording)) == (account == "root")


def test_a_lock_has_its_name_and_no_holder(record_on_perf):
    recording = record_on_perf("lock")
    expect_waits(recording, "lock", "read_cache", "lock")
    worker = recording.workers[0]
    [lock] = recording.report("--view", "locks", "--thread", worker.tid)["rows"]
    assert lock["lock"] == "cache_lock"
    assert lock["seconds"] / worker.blocks <= lock["longest_seconds"] <= worker.longest
    assert worker.blocks / 2 < lock["count"] < worker.blocks * 2
    assert [holder["stack"] for holder in lock["holders"] if holder["stack"]] == []


@pytest.mark.full
def test_fsync_names_its_file(record_on_perf, disk):
    recording = record_on_perf("checkpoint", disk / "journal")
    [row] = recording.report("--view", "io", "--function", "checkpoint")["rows"]
    assert (row["kind"], row["object"]) == ("disk", str(disk / "journal"))


@pytest.mark.parametrize("mode, function", [full("socket", "ask_peer"), ("poll", "poll_peer")])
def test_a_slow_peer(record_on_perf, mode, function):
    recording = record_on_perf(mode)
    expect_waits(recording, "network", function, "read", "write", "poll")
    port = re.search(r"port (\d+)", recording.workload.outputs()[0])[1]
    row = recording.report("--view", "io", "--function", function)["rows"][0]
    assert (row["kind"], row["object"]) == ("network", f"127.0.0.1:{port}")


@pytest.mark.full
def test_too_many_threads_for_a_cpu(record_on_perf, account):
    recording = record_on_perf("crowd")
    expect_exact_times(recording)
    worker = recording.workers[0]
    _, ready, blocked = states(recording, worker.tid)
    assert blocked <= worker.starting + worker.ending
    stacks = wait_stacks(recording, "--thread", worker.tid)
    stacks.expect(chain_of("compute"), samples=0, cut=1)
    seen = stacks.through("measured").total / 1e6
    if account == "root":
        assert seen > ready / 2
    else:
        assert seen == 0 and stacks.total > 0


@both_accounts
def test_waits_of_microseconds_add_up(record_on_perf, account):
    recording = record_on_perf("pingpong")
    expect_exact_times(recording)
    rows = recording.report("--view", "waits", "--limit", 0)["rows"]
    counted = sum(row["count"] for row in rows if row["kind"] in ("pipe", "other"))
    assert counted == pytest.approx(sum(worker.blocks for worker in recording.workers), rel=0.05)
    assert ("switches very often" in recording.log()) == (account == "root")
    for worker, action in zip(recording.workers, ("ping", "pong")):
        stacks = wait_stacks(recording, "--thread", worker.tid)
        # Without root it has only polling, which may see none of these waits.
        stacks.expect(chain_of(action), samples=account == "root", cut=1)
        assert stacks.total


@pytest.mark.full
def test_no_time_is_lost_when_root_gives_up_its_kernel_frames(record_waits):
    expect_exact_times(record_waits("pingpong", engine="perf"))


@both_accounts
def test_threads_that_are_blocked_throughout(expect_rest, options, wrap):
    expect_rest(engine="perf", wrap=wrap, **options)


@pytest.fixture
def overflowed(build, launch, attach, unprivileged):
    """A workload that is done, and its recorder, which is still stopped and has a full ring."""
    # With no locked memory of its own, it gets the small rings that the kernel allows each
    # account. No other test may have used those up.
    number = (1 << 24) + os.getpid()
    alone = ["prlimit", "--memlock=0", "setpriv", "--clear-groups", f"--reuid={number}",
             f"--regid={number}"]
    workload = launch(*alone, build("waits.c"), "pingpong")
    recorder = attach("-p", workload.pid, "-a", "waits", "--engine", "perf", wrap=alone,
                      program=unprivileged["program"])
    recorder.suspend()
    workload.go()
    return workload.expect("done"), recorder


@pytest.mark.full
def test_lost_records_leave_a_gap_and_no_false_wait(overflowed):
    workload, recorder = overflowed
    recorder.resume()
    # The kernel tells of a loss with the next record that fits, here that of the exit.
    wait_until(lambda: recorder.recording.folded("--metric", "wait", check=False).total,
               "stackout to read the ring", pause=0.1)
    workload.go()
    recording = recorder.finish()
    assert recording.summary["lost_samples"] > 0 and "fall short" in recording.log()
    for worker in workers_of(workload):
        assert 0 < sum(states(recording, worker.tid)) < worker.lived - worker.starting


@pytest.mark.full
def test_records_that_are_lost_at_the_end_are_counted(overflowed):
    workload, recorder = overflowed
    workload.go()
    workload.wait()
    recorder.resume()
    assert recorder.finish().summary["lost_samples"] > 0


@pytest.mark.parametrize("level", [full("-O0"), "-O2"])
def test_frame_pointers_that_proc_does_not_show(expect_rest, bits, level):
    expect_rest("-fno-omit-frame-pointer", level, engine="perf", bits=bits)


@pytest.mark.full
def test_threads_that_are_gone_get_no_more_time(attach):
    """They run one after another, and all before the last second."""
    script = """import os, subprocess, threading, time
for _ in range(200):
    subprocess.run("true")
threading.Thread(target=os.execv, args=("/bin/sleep", ["sleep", "1"])).start()
time.sleep(600)"""
    command = [sys.executable, "-c", script]
    recording = attach("-a", "waits", "--engine", "perf", "-F", 9999, "--", *command).finish()
    rows = recording.report("--view", "threads", "--limit", 0)["rows"]
    first = max(rows, key=lambda row: row["blocked_seconds"])["tid"]
    assert len(rows) > 200
    assert max(row["running_seconds"] for row in rows if row["tid"] != first) < 0.5


def test_a_command_and_its_children(expect_pipeline, options):
    expect_pipeline("perf", **options)
