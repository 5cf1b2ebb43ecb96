"""The bpf engine's waits, against workloads that measure their own."""

import re
import sys

import pytest

from support.cgroups import QuotaCgroup
from support.processes import status, wait_until
from support.stacks import MAIN, THREAD

pytestmark = pytest.mark.usefixtures("hooks")
FOR_A_CPU = ("preempted", "run_queue", "throttled")


@pytest.fixture(params=["as the kernel allows", "as before Linux 6.16"])
def hooks(request, monkeypatch):
    if "before" in request.param:
        monkeypatch.setenv("STACKOUT_BPF_OLD_KERNEL", "1")


def states(recording, tid):
    rows = [row for row in recording.threads() if row["tid"] == tid]
    keys = ("running_seconds", "ready_seconds", "blocked_seconds")
    return [sum(row[key] for row in rows) for key in keys]


def kinds(recording, tid):
    return recording.report("--view", "waits", "--thread", tid)["kinds"]


def measured_by(recording, worker, tolerance):
    """A worker's CPU clock stands still while the hypervisor steals, so to it that is a wait."""
    stolen = recording.summary["stolen_seconds"] or 0
    return pytest.approx(worker.waited, abs=tolerance * worker.waited + stolen)


def expect_waits(recording, kind, chain, tolerance=0.05):
    """The first worker waits only in this way, when it does not lack a CPU."""
    __tracebackhide__ = True
    worker = recording.workers[0]
    stacks = recording.folded("--metric", "wait", "--thread", worker.tid)
    assert stacks.total / 1e6 == measured_by(recording, worker, tolerance)
    stacks.expect(f"{THREAD};work;measured;{chain}", share=0.9)
    times = kinds(recording, worker.tid)
    blocked = sum(seconds for name, seconds in times.items() if name not in FOR_A_CPU)
    assert times[kind] > 0 and times[kind] >= 0.95 * blocked, times
    for worker in recording.workers:
        assert sum(states(recording, worker.tid)) == pytest.approx(worker.lived, rel=0.02)
    assert recording.summary["lost_samples"] == 0


def test_a_sleep(watch, bits):
    expect_waits(watch("sleep", bits=bits), "sleep", "nap;usleep.*")


@pytest.mark.parametrize(
    "mode, name, waiter, holder",
    [
        ("lock", "cache_lock", "read_cache", "refill_cache"),
        ("rwlock", "index_lock", "search_index", "rebuild_index"),
    ],
)
def test_a_lock_and_its_holder(watch, bits, mode, name, waiter, holder):
    recording = watch(mode, bits=bits)
    expect_waits(recording, "lock", f"{waiter}.*")
    lock = recording.report("--view", "locks")["rows"][0]
    assert lock["lock"] == name
    assert 0.019 < lock["longest_seconds"] < 0.5 and 10 < lock["count"] < 100
    assert waiter in lock["waiters"][0]["stack"]
    assert lock["holders"][0]["function"] == holder
    assert lock["holders"][0]["seconds"] > 0.9 * lock["seconds"]


def test_those_who_queue_are_not_blamed(watch):
    recording = watch("convoy")
    for filters in ((), ("--thread", recording.workers[0].tid)):
        lock = recording.report("--view", "locks", *filters)["rows"][0]
        hog = sum(row["seconds"] for row in lock["holders"] if row["function"] == "refill_cache")
        assert hog > 0.8 * lock["seconds"], lock["holders"]


def test_fsync_names_its_file(watch, bits, disk):
    path = disk / "a journal, with ; in its name"
    recording = watch("fsync", path, bits=bits)
    expect_waits(recording, "disk", "flush_journal.*")
    row = recording.report("--view", "io")["rows"][0]
    assert (row["kind"], row["object"]) == ("disk", str(path))
    assert row["device"]


def test_page_faults(watch, disk):
    recording = watch("faults", disk / "pages")
    times = kinds(recording, recording.workers[0].tid)
    assert max(set(times) - set(FOR_A_CPU), key=times.get) == "page_fault"
    assert recording.folded("--metric", "wait").matching(".*;measured;touch_pages").total > 0


@pytest.mark.parametrize("mode, function", [("socket", "ask_peer"), ("poll", "poll_peer")])
def test_a_slow_peer(watch, bits, mode, function):
    recording = watch(mode, bits=bits)
    expect_waits(recording, "network", f"{function}.*")
    port = re.search(r"port (\d+)", recording.workload.outputs()[0])[1]
    row = recording.report("--view", "io")["rows"][0]
    assert (row["kind"], row["object"]) == ("network", f"127.0.0.1:{port}")


def test_a_select_on_one_peer(watch):
    expect_waits(watch("select"), "network", "select_peer.*")


def test_a_poll_that_began_before_the_attach(launch, attach):
    script = """if True:
        import socket
        server = socket.create_server(("127.0.0.1", 0))
        client = socket.create_connection(server.getsockname(), timeout=600)
        print("ready", server.getsockname()[1], flush=True)
        client.recv(1)"""
    client = launch(sys.executable, "-c", script)
    wait_until(lambda: status(client.pid)[0] == "S", "the poll")
    recording = attach("-p", client.pid, "-a", "waits", "--engine", "bpf", "-d", 0.3).finish()
    [row] = recording.report("--view", "io")["rows"]
    assert row["object"] == f"127.0.0.1:{client.outputs()[0].split()[1]}"


def test_states_are_exact_when_waits_are_thinned_out(watch):
    recording = watch("sleep", rate=2)
    [worker] = recording.workers
    assert sum(states(recording, worker.tid)) == pytest.approx(worker.lived, rel=0.02)


def test_too_many_threads_for_a_cpu(watch):
    recording = watch("crowd")
    for worker in recording.workers:
        running, ready, blocked = states(recording, worker.tid)
        assert ready == measured_by(recording, worker, 0.05)
        assert running + ready + blocked == pytest.approx(worker.lived, rel=0.02)
        assert kinds(recording, worker.tid)["preempted"] > 0.9 * ready
    stacks = recording.folded("--metric", "wait", "--thread", recording.workers[0].tid)
    stacks.expect(f"{THREAD};work;measured.*", share=0.9)


def test_a_cpu_quota(watch, cleanup):
    cgroup = cleanup.enter_context(QuotaCgroup(0.2))
    recording = watch("compute", wrap=cgroup.wrap())
    worker = recording.workers[0]
    times = kinds(recording, worker.tid)
    assert sum(times.values()) == measured_by(recording, worker, 0.05)
    assert times["throttled"] > 0.6 * worker.waited


def test_waits_of_microseconds_add_up(watch):
    recording = watch("pingpong")
    for worker in recording.workers:
        running, ready, blocked = states(recording, worker.tid)
        assert ready + blocked == measured_by(recording, worker, 0.1)
        assert running + ready + blocked == pytest.approx(worker.lived, rel=0.02)
    rows = recording.report("--view", "waits", "--function", "ping", "--function", "pong")["rows"]
    assert {"pipe", "run_queue"} <= {row["kind"] for row in rows}
    assert sum(row["count"] for row in rows) > 10000


def test_threads_that_are_blocked_throughout(build, launch, attach, bits):
    workload = launch(build("waits.c", bits=bits), "sleep")
    recording = attach("-p", workload.pid, "-a", "waits", "--engine", "bpf", "-d", 1).finish()
    duration = recording.summary["duration_seconds"]
    stacks = recording.folded("--metric", "wait")
    for chain in (f"{THREAD};await_work;.*pthread_cond_wait.*", f"{MAIN};.*read.*"):
        assert stacks.matching(chain).total / 1e6 == pytest.approx(duration, rel=0.05), stacks
    assert all(stack.kernel for stack in stacks)


def test_a_command_and_its_children(attach):
    command = ["sh", "-c", "sleep 0.3; sleep 0.2 | cat"]
    recording = attach("-a", "waits", "--engine", "bpf", "--", *command).finish()
    times = recording.report("--view", "waits")["kinds"]
    assert 0.49 < times["sleep"] < 0.6
    assert times["child"] > 0.49 and times["pipe"] > 0.1
