"""`stackout dump` on C programs whose threads' states are known."""

import os
import re
import time

import pytest

from support import full, require, run
from support.cgroups import Cgroup
from support.dumps import (
    Dump, functions_of, line_in, marked_line, settle, switches, task_fields)
from support.processes import Process, on_first_cpu, unique_name, wait_until
from support.workloads import SOURCES

SOURCE = SOURCES / "dump/hung.c"


def expect_deadlock(found, process):
    assert {thread["tid"] for thread in found["threads"]} == set(task_fields(process.pid))
    transfer, audit = found.only("transfer"), found.only("audit")
    for thread, lock, owner in ((transfer, "ledger", audit), (audit, "accounts", transfer)):
        wait = thread["waits_for"]
        assert (thread["state"], thread["cut"]) == ("deadlocked", None)
        assert (wait["kind"], wait["target"], wait["owner"]["tid"]) == ("lock", lock, owner["tid"])
    assert line_in(transfer, "transfer") == marked_line(SOURCE, "/* TRANSFER")
    assert line_in(audit, "audit") == marked_line(SOURCE, "/* AUDIT")
    [cycle] = found["deadlocks"]
    assert {(member["tid"], member["lock"]) for member in cycle["threads"]} == {
        (transfer["tid"], "ledger"), (audit["tid"], "accounts")}
    assert sorted(cycle["locks"]) == ["accounts", "ledger"]
    assert found["findings"][0]["kind"] == "deadlock"
    assert found.only("print_statement")["waits_for"]["owner"]["tid"] == audit["tid"]
    pool = found.through("take_jobs")
    assert len(pool) == 300 and {(t["state"], t["name"]) for t in pool} == {("idle", "pool")}


def await_spinners(process):
    wait_until(lambda: sum(f["Name"] == "compute" for f in task_fields(process.pid).values()) == 16,
               "the threads to start")


def test_a_deadlock_beside_a_busy_thread_and_a_pool(hung, dump, bits):
    process = hung("deadlock", bits)
    found = dump(process)
    expect_deadlock(found, process)
    busy = found.only("compute")
    assert (busy["state"], busy["waits_for"], busy["cut"]) == ("running", None, None)


def test_text_groups_the_pool_and_puts_the_cycle_first(hung, stackout, scratch):
    process = hung("deadlock")
    result = stackout("dump", "-p", process.pid, "-o", "out", cwd=scratch, env=os.environ | {
        "TMPDIR": str(scratch)})
    assert (result.stdout, os.listdir(scratch)) == ("", ["out"])
    text = (scratch / "out").read_text()
    assert re.search(
        r"305 threads: 2 deadlocked, .*\nDeadlock of 2 threads:\n"
        r"  transfer \(tid \d+\) in transfer waits for ledger, held by audit\\x1b\[2J .*"
        r": deadlocked, .*\ncompute \(tid \d+\): running\n.*\n300 threads: idle, .* and 296 more",
        text, re.S), text
    assert "\x1b" not in text and text.count("take_jobs") == 1 and text.count("\n") < 100


def test_it_neither_traces_nor_wakes_a_thread_and_uses_no_network(hung, optimised, scratch):
    process = hung("deadlock")
    before = switches(process.pid)
    calls = scratch / "calls"
    traced = "trace=ptrace,kill,tkill,tgkill,pidfd_send_signal,pidfd_getfd,connect,execve"
    result = run(require("strace"), "-f", "--seccomp-bpf", "-o", calls, "-e", traced, optimised,
                 "dump", "-p", process.pid, env=os.environ | {"DEBUGINFOD_URLS": "http://[::1]:9"})
    assert "2 deadlocked" in result.stdout and switches(process.pid) == before
    assert set(re.findall(r"^\d+ +(\w+)\(", calls.read_text(), re.M)) == {"execve"}


def test_without_root(hung, unprivileged):
    process = hung("deadlock", user="nobody")
    own = Process(unprivileged["program"], "dump", "-p", process.pid, "--format", "json",
                  user="nobody")
    found = Dump(own.wait())
    own.close()
    expect_deadlock(found, process)
    [busy] = [thread for thread in found["threads"] if thread["name"] == "compute"]
    assert busy["state"] == "running"
    assert "compute" in functions_of(busy) or "without a stack: 1" in found.result.stderr


@pytest.mark.full
def test_without_bpf_or_perf_it_says_what_is_missing(hung, build, optimised):
    process = hung("deadlock")
    confine = build("confine.c")
    found = Dump(run(confine, "refuse", "bpf,perf_event_open", optimised, "dump",
                     "-p", process.pid, "--format", "json"))
    expect_deadlock(found, process)
    [busy] = [thread for thread in found["threads"] if thread["state"] == "running"]
    assert (busy["name"], busy["stack"], busy["cut"]) == ("compute", [], "no_stack")
    assert re.search("running threads without a stack: 1.*sudo", found["warnings"][0])


def test_a_stopped_process_and_one_in_state_d(hung, dump):
    stopped, spawning = hung("runnable"), hung("vfork")
    await_spinners(stopped)
    stopped.suspend()
    settle(stopped)
    wait_until(lambda: task_fields(spawning.pid)[spawning.pid]["State"][0] == "D", "state D")
    found = dump(stopped, spawning)
    assert {t["state"] for t in found["threads"] if t["pid"] == stopped.pid} == {"stopped"}
    assert len(found.through("compute")) == 16
    assert {fields["State"][0] for fields in task_fields(stopped.pid).values()} == {"T"}
    [parent] = [thread for thread in found["threads"] if thread["pid"] == spawning.pid]
    assert (parent["waits_for"]["kind"], parent["waits_for"]["uninterruptible"]) == ("child", True)
    assert "spawn" in functions_of(parent) and parent["stack"][0]["module"] == "[kernel]"


@pytest.mark.full
def test_threads_that_get_no_cpu_have_stacks(build, launch, dump):
    process = launch(*on_first_cpu(), require("nice"), "-19", build("dump/hung.c"), "runnable")
    await_spinners(process)
    threads = [thread for thread in dump(process)["threads"] if thread["name"] == "compute"]
    assert [(t["state"], "compute" in functions_of(t)) for t in threads] == [("running", True)] * 16


@pytest.mark.full
def test_the_length_of_a_wait_is_a_close_lower_bound(hung, dump):
    started = time.monotonic()
    process = hung("idle")
    blocked = time.monotonic()
    wait_until(lambda: time.monotonic() > blocked + 2, "the waits to grow long")
    lengths = [thread["waits_for"]["seconds"] for thread in dump(process)["threads"]]
    # The scheduler's clock leaves out stolen time.
    assert 1 < min(lengths) and max(lengths) < time.monotonic() - started


@pytest.mark.full
def test_locks_that_change_hands_make_no_cycle(hung, dump):
    process = hung("churn")
    dumps = [dump(process) for _ in range(20)]
    assert [(found["deadlocks"], found["findings"]) for found in dumps] == [([], [])] * 20
    waits = [thread["waits_for"] for found in dumps for thread in found["threads"]]
    assert any(wait and wait["owner"] for wait in waits)


@pytest.mark.full
def test_a_deep_recursion_is_whole_and_folded(hung, dump, stackout):
    process = hung("deep")
    [thread] = dump(process)["threads"]
    assert (functions_of(thread).count("descend"), thread["cut"]) == (5001, None)
    text = stackout("dump", "-p", process.pid).stdout
    assert "[the frame above, 4,999 more times]" in text and text.count("\n") < 20


@pytest.mark.parametrize("kind", [full("process"), full("cgroup"), full("system")])
def test_other_ways_to_name_the_target(build, launch, stackout, optimised, cleanup, kind):
    name = unique_name()
    program = build("dump/hung.c", name=name)
    cgroup = cleanup.enter_context(Cgroup("cgroup2"))
    if kind == "system":
        # The namespace ends with its first process.
        script = f"({program} silent &) | (read line; {optimised} dump --system --format json)"
        result = run("unshare", "-pf", "--mount-proc", "sh", "-c", script)
    else:
        settle(launch(*cgroup.wrap(), program, "silent"))
        target = ("--process", name) if kind == "process" else ("--cgroup", cgroup.path)
        result = stackout("dump", *target, "--format", "json")
    found = Dump(result)
    assert len([thread for thread in found["threads"] if thread["process"] == name]) == 304


@pytest.mark.parametrize("arguments, code, message", [
    ((), 2, "no target"),
    (("--", "true"), 2, "already running"),
    (("-p", "1", "--format", "csv"), 2, "text or json"),
    (("--process", "no-such-process"), 1, "no-such-process"),
])
def test_refusals(stackout, arguments, code, message):
    result = stackout("dump", *arguments, check=False)
    assert (result.returncode, result.stdout) == (code, "") and message in result.stderr
