"""The owners of locks that are never released, against what the threads say of themselves."""

import os
import re
from pathlib import Path

import pytest

from support import full, require
from support.processes import children, wait_until
from support.replay.samples import WAIT, read_samples

from .conftest import is_blocked

TYPED = "recursive checking robust inheriting robust_inheriting forked_robust forked_inheriting"
MUTEXES = f"normal adaptive timed timed_inheriting self cycle forked {TYPED}"
WRITE_LOCKS = "rwlock rwlock_reading forked_rwlock"
FILES = ("forked_flock forked_flock_inherited forked_flock_cycle "
         "forked_posix second_forked_posix forked_ofd second_forked_ofd")
OWNERLESS = "rwlock_readers condition imitation imitation_bitset"
EVERY_CASE = f"{MUTEXES} {WRITE_LOCKS} {FILES} {OWNERLESS} exited"


def inner_ids(pid):
    """Our id of each thread of the process and its descendants, by its own id."""
    ids = {}
    for tid in os.listdir(f"/proc/{pid}/task"):
        numbers = re.search(r"NSpid:(.*)", Path(f"/proc/{tid}/status").read_text())[1].split()
        ids[int(numbers[-1])] = int(tid)
    for child in children(pid):
        ids |= inner_ids(child)
    return ids


@pytest.fixture
def start(build, launch, scratch):
    """Runs cases of locks/owned.c. The process gets the `waiters` and `owners` of each case."""

    def start(cases, *flags, wrap=(), **options):
        process = launch(*wrap, build("locks/owned.c", *flags, **options), scratch, *cases.split())
        wait_until(lambda: process.outputs()[0].count("waits ") == len(cases.split()), "waiters")
        lines = re.findall(r"^(\w+) (\w+) \d+ (\d+)$", process.outputs()[0], re.M)
        ids = inner_ids(process.pid) if wrap else {}
        process.waiters, process.owners = (
            {case: ids.get(int(tid), int(tid)) for role, case, tid in lines if role == wanted}
            for wanted in ("waits", "owns"))
        if "spinning" not in cases:
            wait_until(lambda: all(map(is_blocked, process.living())), "every thread to block")
        return process

    return start


def record_briefly(attach, *target, engine="bpf", **options):
    return attach(*target, "-a", "waits", "--engine", engine, "-d", 0.3, **options).finish()


def owners_of(recording):
    """The holders at the end, by the id of the thread that waited."""
    owners = {}
    for tid in {thread["tid"] for thread in recording.threads()}:
        for row in recording.report("--view", "locks", "--thread", tid)["rows"]:
            owners |= {tid: holder for holder in row["holders"] if holder["holds_at_end"]}
    return owners


@pytest.fixture
def expect_owners(tool):
    def expect_owners(recording, process, ownerless=OWNERLESS):
        __tracebackhide__ = True
        samples = read_samples(tool("list_samples"), recording.path)
        last = {sample.tid: sample.waker for sample in samples if sample.kind == WAIT}
        assert {case: last[tid] for case, tid in process.waiters.items()} == {
            case: 0 if case in ownerless.split() else tid for case, tid in process.owners.items()}

    return expect_owners


def test_every_kind_of_lock(start, attach, expect_owners, bits):
    process = start(EVERY_CASE, bits=bits)
    expect_owners(record_briefly(attach, "-p", process.pid), process)


@pytest.mark.parametrize("engine", ["perf", full("ptrace")])
def test_the_engines_that_poll(start, attach, expect_owners, engine):
    process = start("normal timed rwlock cycle forked_flock condition")
    recording = record_briefly(attach, "-p", process.pid, engine=engine)
    expect_owners(recording, process)
    assert recording.summary["findings"][0]["kind"] == "deadlock"


@pytest.mark.full
def test_a_static_program_without_symbols(start, attach, expect_owners, bits):
    process = start(f"{MUTEXES} {WRITE_LOCKS} {OWNERLESS}", "-static", "-s", bits=bits)
    expect_owners(record_briefly(attach, "-p", process.pid), process)


@pytest.mark.full
@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_musl_keeps_no_owner_in_a_plain_mutex(start, attach, expect_owners, flags):
    ownerless = "normal rwlock condition"
    process = start(f"{TYPED} {ownerless}", *flags, compiler="musl-gcc")
    expect_owners(record_briefly(attach, "-p", process.pid), process, ownerless)


@pytest.mark.full
def test_ids_in_a_pid_namespace_are_mapped_to_ours(start, attach, expect_owners):
    wrap = [require("unshare"), "--pid", "--fork", "--kill-child"]
    process = start(f"{MUTEXES} {WRITE_LOCKS} forked_flock forked_ofd exited", wrap=wrap)
    recording = record_briefly(attach, "-p", process.pid)
    expect_owners(recording, process, "exited")
    assert owners_of(recording)[process.waiters["exited"]]["state"] == "exited"


@pytest.mark.full
def test_a_dump_says_that_an_owner_has_exited(start, stackout):
    process = start("normal exited")
    wait_until(lambda: all(Path(f"/proc/{tid}/syscall").read_text()[0] != "r"
                           for tid in process.waiters.values()), "the waiters to block")
    text = " ".join(stackout("dump", "-p", process.pid).stdout.split())
    assert f"(tid {process.owners['exited']}), which has exited" in text
    assert f"(tid {process.owners['normal']}), which has exited" not in text


def test_the_view_tells_where_each_owner_is(start, attach):
    process = start("normal spinning exited forked_exited self flock")
    wait_until(lambda: all(Path(f"/proc/{tid}/syscall").read_text()[0] != "r"
                           for tid in process.waiters.values()), "the waiters to block")
    recording = record_briefly(attach, "-p", process.pid)
    rows = recording.report("--view", "locks")["rows"]
    holders = {holder["tid"]: holder for row in rows for holder in row["holders"]}
    found = {case: holders.get(tid) for case, tid in process.owners.items()}
    assert (found["normal"]["state"], found["normal"]["function"]) == ("sleep", "doze")
    assert found["spinning"]["function"] in ("spin", "hold")
    assert (found["self"]["state"], found["self"]["function"]) == ("lock", "take")
    assert found["exited"]["state"] == "exited"
    # A process of several threads holds a file lock as a whole.
    assert holders[0]["pid"] == process.pid
    # The owner of shared memory might be in a PID namespace that we cannot see.
    sees_all = Path("/proc/2/comm").exists() and Path("/proc/2/comm").read_text() == "kthreadd\n"
    assert (found["forked_exited"] or {}).get("state") == ("exited" if sees_all else None)


@pytest.mark.full
@pytest.mark.parametrize("case", ["forked_flock", "forked_posix"])
def test_a_holder_outside_the_target_agrees_with_proc_locks(start, attach, scratch, case):
    process = start(case)
    inode = (scratch / case).stat().st_ino
    listed = re.search(rf"^\d+: \w+ +ADVISORY +WRITE (\d+) \w+:\w+:{inode} ",
                       Path("/proc/locks").read_text(), re.M)
    (holder,) = owners_of(record_briefly(attach, "-p", process.waiters[case])).values()
    assert (holder["pid"], holder["tid"], holder["thread"]) == (int(listed[1]),) * 2 + ("owned",)


@pytest.mark.full
def test_a_cycle_of_a_file_lock_and_a_mutex(start, attach):
    recording = record_briefly(attach, "-p", start("forked_flock_cycle").pid)
    assert recording.summary["findings"][0]["kind"] == "deadlock"
    chains = recording.report("--view", "waits")["chains"]
    assert [len(chain["steps"]) for chain in chains if chain.get("end") == "deadlock"] == [2, 2]


@pytest.mark.full
def test_a_file_lock_counts_as_held_only_while_another_waits(start, attach, launch, scratch):
    process = start("forked_flock")
    alone = launch(require("flock"), "-F", scratch / "pid", "sh", "-c", "echo ready; read line")
    for pid, is_stuck in (process.owners["forked_flock"], True), (alone.pid, False):
        recording = attach("-p", pid, "-a", "waits", "-d", 1).finish()
        kinds = [finding["kind"] for finding in recording.summary["findings"]]
        assert ("stuck" in kinds) == is_stuck, recording.text()


@pytest.mark.full
def test_a_rust_mutex_is_never_read_as_one_of_glibc(build, launch, attach):
    process = launch(build("locks/imitation.rs"))
    wait_until(lambda: len(inner_ids(process.pid)) == 2 and is_blocked(process.pid), "both threads")
    recording = record_briefly(attach, "-p", process.pid)
    assert recording.report("--view", "waits")["kinds"].keys() & {"lock", "condition"}
    assert not owners_of(recording)


def test_a_thread_that_takes_the_lock_without_queueing(build, launch, attach):
    process = launch(build("locks/barging.c"))
    recorder = attach("-p", process.pid, "-a", "waits", "--engine", "bpf")
    process.go()
    process.expect("done")
    view = recorder.stop().report("--view", "waits")
    blamed = {}
    for chain in view["chains"]:
        first, second = chain["steps"][:2]
        if first["lock"] == "ledger" and second["kind"] == "sleep":
            blamed[second["function"]] = blamed.get(second["function"], 0) + chain["seconds"]
    slept = {row["function"]: row["seconds"] for row in view["rows"] if row["kind"] == "sleep"}
    assert "receive" in slept and "receive" not in blamed
    # Both threads are queued for all of write_out.
    assert blamed["write_out"] == pytest.approx(2 * slept["write_out"], abs=0.001)
    assert blamed["think"] > 0
