"""The perf engine's waits, with and without root, against workloads that measure their own."""

import re
import sys

import pytest

from support.stacks import MAIN, THREAD

from .test_kinds import kinds, measured_by, states


@pytest.fixture(params=["root", "nobody"])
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
def observe(watch, options, wrap):
    return lambda *mode, **more: watch(*mode, engine="perf", wrap=wrap, **options, **more)


def expect_exact_times(recording, tolerance=0.05):
    __tracebackhide__ = True
    assert recording.summary["lost_samples"] == 0
    worker = recording.workers[0]
    assert sum(states(recording, worker.tid)[1:]) == measured_by(recording, worker, tolerance)
    for worker in recording.workers:
        assert sum(states(recording, worker.tid)) == pytest.approx(worker.lived, rel=0.02)


def expect_waits(recording, kind, chain):
    """The first worker blocks only in this way. A starved reader sees fewer of its stacks."""
    __tracebackhide__ = True
    expect_exact_times(recording)
    tid = recording.workers[0].tid
    blocked = states(recording, tid)[2]
    assert kinds(recording, tid)[kind] > 0.8 * blocked
    stacks = recording.folded("--metric", "wait", "--thread", tid)
    assert stacks.matching(f"{THREAD};work;measured;{chain}").total / 1e6 > 0.8 * blocked, stacks


def test_a_sleep(observe, bits, account):
    recording = observe("sleep", bits=bits)
    expect_waits(recording, "sleep", "nap;usleep.*")
    warnings = [line for line in recording.result.stderr.splitlines() if "who held" in line]
    assert len(warnings) == 1 and "bpf engine" in warnings[0]
    assert any(stack.kernel for stack in recording.folded("--metric", "wait")) == (
        account == "root"
    )


def test_a_lock_has_its_name_and_no_holder(observe):
    recording = observe("lock")
    expect_waits(recording, "lock", "read_cache.*")
    lock = recording.report("--view", "locks")["rows"][0]
    assert lock["lock"] == "cache_lock"
    assert 0.019 < lock["longest_seconds"] < 0.5 and 10 < lock["count"] < 100
    assert not any(holder["stack"] for holder in lock["holders"])


def test_fsync_names_its_file(observe, disk):
    recording = observe("checkpoint", disk / "journal")
    rows = recording.report("--view", "io", "--thread", recording.workers[0].tid)["rows"]
    assert (rows[0]["kind"], rows[0]["object"]) == ("disk", str(disk / "journal"))


@pytest.mark.parametrize("mode, function", [("socket", "ask_peer"), ("poll", "poll_peer")])
def test_a_slow_peer(observe, mode, function):
    recording = observe(mode)
    expect_waits(recording, "network", f"{function}.*")
    port = re.search(r"port (\d+)", recording.workload.outputs()[0])[1]
    row = recording.report("--view", "io")["rows"][0]
    assert (row["kind"], row["object"]) == ("network", f"127.0.0.1:{port}")


def test_too_many_threads_for_a_cpu(observe, account):
    recording = observe("crowd")
    expect_exact_times(recording)
    tid = recording.workers[0].tid
    _, ready, blocked = states(recording, tid)
    assert blocked < 0.02 * ready
    stacks = recording.folded("--metric", "wait", "--thread", tid)
    seen = stacks.matching(f"{THREAD};work;measured.*").total / 1e6
    assert seen > 0.5 * ready if account == "root" else seen < 0.02 * ready


def test_waits_of_microseconds_add_up(observe, account):
    recording = observe("pingpong")
    expect_exact_times(recording, tolerance=0.1)
    assert sum(row["count"] for row in recording.report("--view", "waits")["rows"]) > 5000
    assert ("switches very often" in recording.log()) == (account == "root")
    for worker, other in zip(recording.workers, ("pong", "ping")):
        stacks = recording.folded("--metric", "wait", "--thread", worker.tid)
        assert stacks.matching(f".*;{other};.*").total == 0


def test_threads_that_are_blocked_throughout(build, launch, attach, options, wrap):
    workload = launch(*wrap, build("waits.c"), "sleep")
    chosen = ("-a", "waits", "--engine", "perf", "-d", 1)
    recording = attach("-p", workload.pid, *chosen, **options).finish()
    duration = recording.summary["duration_seconds"]
    stacks = recording.folded("--metric", "wait")
    for chain in (f"{THREAD};await_work;.*pthread_cond_wait.*", f"{MAIN};.*read.*"):
        assert stacks.matching(chain).total / 1e6 == pytest.approx(duration, rel=0.05), stacks


def test_lost_records_leave_a_gap_and_no_false_wait(build, launch, attach):
    workload = launch(build("waits.c"), "pingpong")
    small = ["prlimit", "--memlock=0", "setpriv", "--bounding-set=-ipc_lock"]
    recorder = attach("-p", workload.pid, "-a", "waits", "--engine", "perf", wrap=small)
    workload.go()
    workload.work(0.05)
    recorder.suspend()
    workload.expect("done")
    recorder.resume()
    workload.go()
    recording = recorder.finish()
    assert recording.summary["lost_samples"] > 0 and "fall short" in recording.log()
    for tid, lived in re.findall(r"thread (\d+) lived (\d+)", workload.outputs()[0]):
        assert 0 < sum(states(recording, int(tid))) < 0.9 * int(lived) / 1e9


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_frame_pointers_that_proc_does_not_show(build, launch, attach, bits, level):
    workload = launch(build("waits.c", "-fno-omit-frame-pointer", level, bits=bits), "sleep")
    recording = attach("-p", workload.pid, "-a", "waits", "--engine", "perf", "-d", 0.2).finish()
    stacks = recording.folded("--metric", "wait")
    stacks.expect(f"{THREAD};await_work;.*pthread_cond_wait.*|{MAIN};.*read.*", share=0.95)


def test_threads_that_are_gone_get_no_more_time(attach):
    script = """import os, subprocess, threading, time
for _ in range(200):
    subprocess.run("true")
threading.Thread(target=os.execv, args=("/bin/sleep", ["sleep", "1"])).start()
time.sleep(9)"""
    command = [sys.executable, "-c", script]
    recording = attach("-a", "waits", "--engine", "perf", "-F", 9999, "--", *command).finish()
    rows = recording.report("--view", "threads", "--limit", 0)["rows"]
    first = max(rows, key=lambda row: row["blocked_seconds"])["tid"]
    assert len(rows) > 200
    assert max(row["running_seconds"] for row in rows if row["tid"] != first) < 0.5


def test_a_command_and_its_children(attach, options):
    command = ["sh", "-c", "sleep 0.3; sleep 0.2 | cat"]
    recording = attach("-a", "waits", "--engine", "perf", "--", *command, **options).finish()
    times = recording.report("--view", "waits")["kinds"]
    assert 0.49 < times["sleep"] < 0.7
    assert times["child"] > 0.45 and times["pipe"] > 0.1
