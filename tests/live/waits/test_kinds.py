"""The bpf engine's waits, against workloads that measure their own."""

import re
import sys

import pytest

from support import full
from support.bounds import approx_total
from support.cgroups import QuotaCgroup
from support.processes import on_first_cpu, wait_until
from support.stacks import THREAD, call

from .conftest import (
    FOR_A_CPU, between, chain_of, expect_lifetimes, is_blocked, kinds, off_cpu, states, wait_stacks)

pytestmark = pytest.mark.usefixtures("hooks")
NEW, OLD = "as the kernel allows", "as before Linux 6.16"
# Short waits are sampled, so that a total can be wrong by a period for blocks and one for the rest.
THINNING = 2 / 999


@pytest.fixture(params=[NEW, full(OLD)])
def hooks(request, monkeypatch):
    if request.param == OLD:
        monkeypatch.setenv("STACKOUT_BPF_OLD_KERNEL", "1")


def expect_times(recording, worker):
    __tracebackhide__ = True
    _, ready, blocked = states(recording, worker.tid)
    assert ready + blocked == off_cpu(recording, worker), worker
    return ready, blocked


def approx_kept(seconds):
    """Equals the total of the waits that were kept, of a worker that waited that long."""
    return between(seconds - THINNING, seconds + THINNING)


def expect_waits(recording, kind, action, *functions):
    """The first worker blocks only in this way, and in those functions of the C library."""
    __tracebackhide__ = True
    expect_lifetimes(recording)
    worker = recording.workers[0]
    ready, blocked = expect_times(recording, worker)
    stacks = wait_stacks(recording, "--thread", worker.tid)
    stacks.expect(chain_of(action), cut=1)
    assert stacks.total / 1e6 == approx_kept(ready + blocked)
    times = kinds(recording, worker.tid)
    # A thread that exits may also wait for the lock on its address space.
    others = sum(times[name] for name in times if name not in (kind, *FOR_A_CPU))
    assert others <= worker.ending + THINNING and times[kind] > 0, times
    whole = stacks.matching(f"{THREAD};work;measured;{action};{call(*functions)}")
    assert whole.total / 1e6 >= times[kind] - THINNING, stacks


@pytest.mark.parametrize("hooks", [NEW, OLD], indirect=True)
def test_a_sleep(record_waits, bits):
    expect_waits(record_waits("sleep", bits=bits), "sleep", "nap", "usleep")


@pytest.mark.full
@pytest.mark.parametrize("mode", ["sleep", "fsync", "crowd"])
def test_every_switch_is_seen(record_waits, disk, mode):
    recording = record_waits(mode, disk / "journal")
    expect_lifetimes(recording)
    for worker in recording.workers:
        expect_times(recording, worker)


def test_missed_events_leave_no_wrong_time_stack_or_holder(record_waits, monkeypatch):
    monkeypatch.setenv("STACKOUT_BPF_DROP", "4")
    recording = record_waits("lock")
    expect_lifetimes(recording)
    for worker, action in zip(recording.workers, ("read_cache", "refill_cache")):
        ready, blocked = expect_times(recording, worker)
        stacks = wait_stacks(recording, "--thread", worker.tid)
        stacks.expect(chain_of(action), cut=1)
        assert stacks.total / 1e6 == approx_kept(ready + blocked)
    reader = recording.workers[0]
    times = kinds(recording, reader.tid)
    assert set(times) <= {"lock", "other", *FOR_A_CPU}
    assert times["lock"] > 0 and times.get("other", 0) <= recording.summary["reconstructed_seconds"]
    [lock] = recording.report("--view", "locks", "--thread", reader.tid)["rows"]
    assert {row["function"] for row in lock["holders"] if row["stack"]} == {"refill_cache"}


@pytest.mark.parametrize(
    "mode, name, waiter, holder",
    [
        ("lock", "cache_lock", "read_cache", "refill_cache"),
        full("rwlock", "index_lock", "search_index", "rebuild_index"),
    ],
)
def test_a_lock_and_its_holder(record_waits, bits, mode, name, waiter, holder):
    recording = record_waits(mode, bits=bits)
    expect_waits(recording, "lock", waiter, "lock")
    worker = recording.workers[0]
    [lock] = recording.report("--view", "locks", "--thread", worker.tid)["rows"]
    assert lock["lock"] == name
    assert lock["seconds"] / worker.blocks <= lock["longest_seconds"] <= worker.longest
    # The count of the few waits that are shorter than a period is an estimate.
    assert worker.blocks / 2 < lock["count"] < worker.blocks * 2
    assert {row["function"] for row in lock["waiters"]} == {waiter}
    assert {row["function"] for row in lock["holders"]} == {holder}
    assert sum(row["seconds"] for row in lock["holders"]) == pytest.approx(
        lock["seconds"], abs=THINNING)


def test_those_who_queue_are_not_blamed(record_waits):
    """A reader is in the others' way only from its wakeup until it gets a CPU."""
    recording = record_waits("convoy")
    readers = recording.workers[:3]
    delay = sum(kinds(recording, worker.tid).get("run_queue", 0) + THINNING for worker in readers)
    others = (len(readers) - 1) * delay
    for filters in ((), ("--thread", readers[0].tid)):
        [lock] = recording.report("--view", "locks", *filters)["rows"]
        hog = sum(row["seconds"] for row in lock["holders"] if row["function"] == "refill_cache")
        assert 0 < hog and lock["seconds"] - hog <= others, lock["holders"]


def test_fsync_names_its_file(record_waits, bits, disk):
    path = disk / "a journal, with ; in its name"
    recording = record_waits("fsync", path, bits=bits)
    expect_waits(recording, "disk", "flush_journal", "fsync", "pwrite")
    [row] = recording.report("--view", "io", "--function", "flush_journal")["rows"]
    assert (row["kind"], row["object"]) == ("disk", str(path))
    assert row["device"]


def test_page_faults(record_waits, disk):
    recording = record_waits("faults", disk / "pages")
    tid = recording.workers[0].tid
    times = kinds(recording, tid)
    assert max(set(times) - set(FOR_A_CPU), key=times.get) == "page_fault"
    stacks = wait_stacks(recording, "--thread", tid)
    stacks.expect(chain_of("touch_pages"), cut=1)
    assert stacks.matching(f"{THREAD};work;measured;touch_pages").total > 0


@pytest.mark.parametrize("mode, function", [("socket", "ask_peer"), full("poll", "poll_peer")])
def test_a_slow_peer(record_waits, bits, mode, function):
    recording = record_waits(mode, bits=bits)
    expect_waits(recording, "network", function, "read", "write", "poll")
    port = re.search(r"port (\d+)", recording.workload.outputs()[0])[1]
    [row] = recording.report("--view", "io", "--function", function)["rows"]
    assert (row["kind"], row["object"]) == ("network", f"127.0.0.1:{port}")


@pytest.mark.full
def test_a_select_on_one_peer(record_waits):
    expect_waits(record_waits("select"), "network", "select_peer", "read", "write", "select")


def test_a_poll_that_began_before_the_attach(launch, attach):
    script = """if True:
        import socket
        server = socket.create_server(("127.0.0.1", 0))
        client = socket.create_connection(server.getsockname(), timeout=600)
        print("ready", server.getsockname()[1], flush=True)
        client.recv(1)"""
    client = launch(sys.executable, "-c", script)
    wait_until(lambda: is_blocked(client.pid), "the poll")
    recording = attach("-p", client.pid, "-a", "waits", "--engine", "bpf", "-d", 0.3).finish()
    [row] = recording.report("--view", "io")["rows"]
    assert row["object"] == f"127.0.0.1:{client.outputs()[0].split()[1]}"


@pytest.mark.full
def test_states_are_exact_when_waits_are_thinned_out(record_waits):
    recording = record_waits("sleep", rate=2)
    expect_lifetimes(recording)
    expect_times(recording, *recording.workers)


def expect_preempted_stacks(recording, worker):
    stacks = wait_stacks(recording, "--thread", worker.tid)
    stacks.expect(chain_of("compute"), cut=1)
    edges = worker.starting + worker.ending + THINNING
    stolen = kinds(recording, worker.tid).get("stolen", 0)
    assert stacks.cut().total / 1e6 <= edges + stolen, stacks


def test_too_many_threads_for_a_cpu(record_waits):
    recording = record_waits("crowd")
    expect_lifetimes(recording)
    for worker in recording.workers:
        ready, blocked = expect_times(recording, worker)
        edges = worker.starting + worker.ending + THINNING
        times = kinds(recording, worker.tid)
        assert blocked <= edges and times["preempted"] + times.get("stolen", 0) >= ready - edges
    expect_preempted_stacks(recording, recording.workers[0])


def test_preemptions_in_quick_succession(record_waits, launch):
    """A neighbour takes the CPU, gives it back for some microseconds, and takes it for long."""
    script = """if True:
        import time
        print("ready", flush=True)
        while True:
            time.sleep(0.01)
            time.sleep(20e-6)
            end = time.monotonic() + 0.001
            while time.monotonic() < end:
                pass"""
    pinned = on_first_cpu()
    launch(*pinned, "chrt", "--fifo", 1, sys.executable, "-c", script)
    recording = record_waits("compute", wrap=pinned)
    [worker] = recording.workers
    assert kinds(recording, worker.tid)["preempted"] > 0.03
    expect_preempted_stacks(recording, worker)


def test_a_cpu_quota(record_waits, cleanup):
    cgroup = cleanup.enter_context(QuotaCgroup(0.05))
    recording = record_waits("compute", wrap=cgroup.wrap())
    [worker] = recording.workers
    ready, blocked = expect_times(recording, worker)
    times = kinds(recording, worker.tid)
    assert sum(times.values()) == approx_kept(ready + blocked)
    assert max(times, key=times.get) == "throttled"


def test_waits_of_microseconds_add_up(record_waits):
    recording = record_waits("pingpong")
    expect_lifetimes(recording)
    for worker, action in zip(recording.workers, ("ping", "pong")):
        expect_times(recording, worker)
        wait_stacks(recording, "--thread", worker.tid).expect(chain_of(action), cut=1)
    rows = recording.report("--view", "waits", "--function", "ping", "--function", "pong")["rows"]
    assert {"pipe", "run_queue"} <= {row["kind"] for row in rows}
    blocks = sum(worker.blocks for worker in recording.workers)
    on_pipes = [row for row in rows if row["kind"] == "pipe"]
    # One short wait is kept for each period of them, and they last while the other thread runs.
    running = sum(worker.lived - worker.waited for worker in recording.workers)
    samples = 999 * min(running, sum(row["seconds"] for row in on_pipes))
    assert sum(row["count"] for row in on_pipes) == approx_total(blocks, samples)


def test_threads_that_are_blocked_throughout(expect_rest, bits):
    assert all(stack.kernel for stack in expect_rest(engine="bpf", bits=bits))


def test_a_command_and_its_children(expect_pipeline):
    expect_pipeline("bpf")
