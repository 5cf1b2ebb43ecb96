"""The owners of Java's locks, against the workload's design and against jstack."""

import json
import re
import shutil

import pytest

from support import full, require, run
from support.java_locks import CYCLES, HOLDERS, IN_CYCLES, OWNERS
from support.java_locks import cycles_of, cycles_of_jstack, expect_locks, owners_of
from support.replay.samples import read_samples
from support.runtimes import build_java, jdk
from support.synthetic.made_up import HOLDS_LOCK, OWNER_EXITED, UNFINISHED

C1, C2 = "-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"
EXPERIMENTAL = "-XX:+UnlockExperimentalVMOptions"
WIDE = "-XX:-UseCompressedOops -XX:-UseCompressedClassPointers"
COMPACT = f"{EXPERIMENTAL} -XX:+UseCompactObjectHeaders"


@pytest.fixture(scope="session")
def classes(public):
    return build_java(public / "java-locks", "locks/Deadlocks.java", "locks/VirtualOwners.java",
                      "Inlined.java")


@pytest.fixture
def java(launch, classes):
    def java(version, flags, *words, wrap=(), home=None):
        command = [(home or jdk(version)) / "bin/java", "-Xbatch", "-Xmx64m", *flags.split()]
        return launch(*wrap, *command, "-cp", classes, *words)

    return java


@pytest.fixture
def dump(stackout):
    return lambda pid: json.loads(stackout("dump", "-p", pid, "--format", "json").stdout)


@pytest.fixture
def last_waits(stackout, tool, scratch):
    """By thread: what it was doing at the end of a recording."""

    def last_waits(pid, *flags, seconds=0.3):
        path = scratch / "last.stackout"
        stackout("record", "-p", pid, "-d", seconds, "-o", path, "--force", *flags)
        samples = read_samples(tool("list_samples"), path)
        return path, {sample.thread: sample for sample in samples if sample.flags & UNFINISHED}

    return last_waits


def with_flag(waits, flag):
    return {name for name, wait in waits.items() if wait.flags & flag}


@pytest.mark.parametrize("version, flags", [
    pytest.param(None, "", id="own"), full(None, "-Xint"), full(None, f"{C1} -XX:+UseSerialGC"),
    full(8, ""), full(8, "-Xint"), full(8, f"{C1} -XX:BiasedLockingStartupDelay=0 -XX:+UseG1GC"),
    full(11, ""), full(11, f"{C2} {WIDE}"),
    full("21.0.0", ""), full(21, f"{EXPERIMENTAL} -XX:LockingMode=2"), full(21, "-Xint"),
    full(22, "-Xint"), full(22, C2), full(23, ""), full(23, "-XX:LockingMode=1"),
    full(24, ""), full(24, "-XX:LockingMode=1"), full(24, f"{COMPACT} -XX:+UseParallelGC"),
    full(25, ""), full(25, f"-Xint {COMPACT}"), full(25, f"{C1} {WIDE}"),
])
def test_the_cycles_are_those_of_jstack(java, dump, last_waits, version, flags):
    process = java(version, flags, "Deadlocks")
    found = dump(process.pid)
    expect_locks(found)
    assert [thread["name"] for thread in found["threads"]
            if (thread["waits_for"] or {}).get("owner_exited")] == ["ended-1"]
    jstack = run(jdk(version) / "bin/jstack", process.pid).stdout
    assert cycles_of(found) == cycles_of_jstack(jstack)
    _, waits = last_waits(process.pid, "-a", "waits")
    assert with_flag(waits, HOLDS_LOCK) == HOLDERS
    assert with_flag(waits, OWNER_EXITED) == {"ended-1"}


@pytest.mark.full
@pytest.mark.parametrize("version, flags", [
    (8, "-XX:+UseParallelGC"), (11, "-XX:+UseG1GC"), (None, "-XX:+UseZGC"),
    (None, "-XX:+UseShenandoahGC -XX:ShenandoahGCHeuristics=compact"),
    (21, "-XX:+UseZGC"), (21, "-XX:+UseZGC -XX:+ZGenerational"), (23, "-XX:+UseSerialGC"),
    (23, "-XX:+UseZGC -XX:-ZGenerational"), (25, f"-XX:+UseZGC {COMPACT}"),
    (25, f"-XX:+UseShenandoahGC {COMPACT}"),
])
def test_while_the_collector_moves_objects(java, dump, version, flags):
    process = java(version, flags, "Deadlocks", "garbage")
    process.work(0.3)
    for _ in range(3):
        expect_locks(dump(process.pid))


@pytest.mark.full
def test_in_a_container_and_without_symbols(java, dump, scratch):
    unneeded = shutil.ignore_patterns("jmods", "*.zip")
    home = shutil.copytree(jdk(21), scratch / "jdk", ignore=unneeded, ignore_dangling_symlinks=True)
    run(require("strip"), home / "lib/server/libjvm.so")
    wrap = [require("unshare"), "--pid", "--fork", "--mount-proc"]
    [pid] = java(21, "-XX:+DisableAttachMechanism", "Deadlocks", wrap=wrap, home=home).descendants()
    expect_locks(dump(pid))


@pytest.mark.parametrize("version, analysis", [
    (None, "waits"), full(None, "hotspots"), full(8, "waits"), full(25, "waits")])
def test_a_waiter_that_retries_has_one_long_wait(java, stackout, last_waits, version, analysis):
    """Up to JDK 23, a monitor's first waiter wakes at least once a second."""
    process = java(version, "", "Deadlocks")
    path, waits = last_waits(process.pid, "-a", analysis, seconds=1.2 if analysis == "waits" else 4)
    names = {wait.tid: name for name, wait in waits.items()}
    assert {name: names[wait.waker] for name, wait in waits.items() if wait.waker} == OWNERS
    summary = json.loads(stackout("report", path, "--format", "json").stdout)
    deadlocks = [finding for finding in summary["findings"] if finding["kind"] == "deadlock"]
    counts = [re.search(r"There are (\d+) such cycles", finding["text"]) for finding in deadlocks]
    assert sum(int(count[1]) if count else 1 for count in counts) == len(CYCLES)
    duration = summary["duration_seconds"]
    if analysis != "waits":
        assert min(waits[name].weight for name in IN_CYCLES) > 1e9 * duration / 2
        return
    rows = json.loads(stackout("report", path, "--view", "locks", "--limit", 0, "--format",
                               "json").stdout)["rows"]
    for name in IN_CYCLES:
        [row] = [row for row in rows if row["lock"].startswith(waits[name].target + " ")]
        assert row["longest_seconds"] > duration / 2 and row["count"] <= 2, row
        assert [holder["thread"] for holder in row["holders"]] == [IN_CYCLES[name]]


@pytest.mark.full
@pytest.mark.parametrize("engine", ["perf", "ptrace"])
def test_with_an_engine_that_polls(java, last_waits, engine):
    process = java(25, "", "Deadlocks")
    _, waits = last_waits(process.pid, "-a", "waits", "--engine", engine, seconds=1)
    names = {wait.tid: name for name, wait in waits.items()}
    assert {name: names[wait.waker] for name, wait in waits.items() if wait.waker} == OWNERS


@pytest.mark.full
@pytest.mark.parametrize("version", [21, 24, 25])
def test_a_virtual_thread_owns_a_lock_through_its_carrier(java, dump, version):
    found = dump(java(version, "-Djdk.virtualThreadScheduler.parallelism=4", "VirtualOwners").pid)
    stacks = {thread["name"]: [frame["function"] for frame in thread["stack"]]
              for thread in found["threads"]}
    owners = owners_of(found)
    assert "VirtualOwners.mountedWithMonitor" in stacks[owners.pop("mounted-monitor")]
    assert "VirtualOwners.mountedWithLock" in stacks[owners.pop("mounted-lock")]
    # Before JDK 24, a monitor pins its owner to the carrier.
    if version < 24:
        assert "Deadlocks.hang" in stacks[owners.pop("parked-monitor")]
    assert not owners


@pytest.mark.full
@pytest.mark.parametrize("version", [None, 25])
def test_monitors_that_change_hands_give_no_deadlock(java, dump, version):
    process = java(version, "", "Inlined")
    for _ in range(10):
        assert dump(process.pid)["deadlocks"] == []
