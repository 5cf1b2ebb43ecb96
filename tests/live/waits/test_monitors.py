"""Contended locks of Java and .NET, with the managed stacks of their waiters and holders."""

import re

import pytest

from support import full
from support.runtimes import DOTNET_SETTINGS, build_csharp, build_java, chain_of, dotnet, jdk


@pytest.fixture(scope="session")
def classes(public):
    return build_java(public / "monitors", "Monitors.java", "Inlined.java")


@pytest.fixture(scope="session")
def assembly(public):
    return build_csharp(public, "Monitors.cs")


@pytest.fixture
def contend(launch, attach):
    def contend(*command, **options):
        workload = launch(*command, **options)
        recorder = attach("-p", workload.pid, "-a", "waits", "--engine", "bpf")
        workload.go()
        workload.expect("done")
        return recorder.stop()

    return contend


def expect_lock(recording, noun, waiter, holder, holding_thread):
    locks = {row["lock"]: row for row in recording.report("--view", "locks")["rows"]}
    assert f"{noun} in {waiter}" in locks, list(locks)
    lock = locks[f"{noun} in {waiter}"]
    assert lock["seconds"] > 0.1 and lock["longest_seconds"] > 0.005
    for side, function in (("waiters", waiter), ("holders", holder)):
        stack = lock[side][0]["stack"]
        assert lock[side][0]["function"] == function and stack[0] != "[truncated]"
        assert "repeat" in " ".join(stack[: stack.index(function)]).lower(), stack
    seen = {(row["thread"], row["function"]) for row in lock["holders"] if row["stack"]}
    assert seen == {(holding_thread, holder)}
    assert lock["holders"][0]["seconds"] > 0.5 * lock["seconds"]


def expect_findings(recording, waiter, sleeper):
    """The holder slept, and no thread of the runtime's own is in the way."""
    waits = recording.report("--view", "waits")
    steps = [[(step["kind"], step["function"]) for step in chain["steps"]]
             for chain in waits["chains"]]
    assert [("lock", waiter), ("sleep", sleeper)] in steps
    sleeping = [row for row in waits["rows"] if row["kind"] in ("condition", "sleep")]
    noise = [row for row in sleeping if not row["idle"] and "Monitors" not in row["function"]]
    assert sum(row["seconds"] for row in noise) < 0.1, noise
    assert {"pool", "runtime"} <= {row["idle_cause"] for row in sleeping}


@pytest.mark.parametrize("version", [full(8), pytest.param(None, id="own"), full(25)])
def test_java(contend, classes, version):
    recording = contend(jdk(version) / "bin/java", "-cp", classes, "Monitors")
    expect_lock(recording, "monitor", "Monitors.checkout", "Monitors.restock", "supplier")
    expect_lock(recording, "ReentrantLock", "Monitors.book", "Monitors.audit", "auditor")
    expect_findings(recording, "Monitors.checkout", "Monitors.pause")


C1, C2 = "-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"


@pytest.mark.parametrize(
    "version, compiler",
    [(None, C1), full(None, C2)] + [full(jdk, flag) for jdk in (8, 21, 25) for flag in (C1, C2)],
)
def test_a_java_monitor_is_left_by_the_inlined_method_that_held_it(
    launch, attach, classes, version, compiler
):
    """The call that exits a monitor has no debug information, and lies among other slow paths."""
    workload = launch(jdk(version) / "bin/java", compiler, "-Xbatch", "-cp", classes, "Inlined")
    recorder = attach("-p", workload.pid, "-a", "waits", "--engine", "bpf", "-F", 4999)
    workload.work(1)
    recording = recorder.stop()
    exit = r"[^;]*(?:monitorexit|complete_monitor_unlocking_C).*"
    stacks = [*recording.stacks, *recording.folded("--metric", "wait")]
    found = (re.search(rf"Inlined\.work;((?:Inlined\.\w+;)*){exit}", chain_of(s)) for s in stacks)
    callers = {match[1].replace("Inlined.", "").rstrip(";") for match in found if match}
    holders = {"step;sometimes;holdFirst", "step;holdSecond", "step;holdInner", "step;holdClass"}
    assert holders <= callers <= holders | {"step;holdSecond;holdInner"}
    locks = recording.report("--view", "locks")["rows"]
    held_in = {row["function"] for lock in locks for row in lock["holders"] if row["stack"]
               if lock["lock"] == "monitor in Inlined.holdClass"}
    assert held_in == {"Inlined.holdClass"}


@pytest.mark.parametrize("version", [full(6), full(8), full(10)])
def test_dotnet(contend, assembly, version):
    recording = contend(dotnet(version), assembly, env=DOTNET_SETTINGS)
    expect_lock(recording, "monitor", "Monitors.Checkout", "Monitors.Restock", "supplier")
    expect_findings(recording, "Monitors.Checkout", "Monitors.Restock")
