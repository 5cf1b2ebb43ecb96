"""-command from a second shell, and what pauses do to a recording."""

import os
import pwd
import re
import signal
import time

import pytest
from pytest import approx

from support import full
from support.processes import wait_until

from .conftest import work

COLLECTIONS = [
    full("linux", "bpf", "hotspots"),
    ("linux", "bpf", "threading"),
    ("linux", "perf", "hotspots"),
    full("linux", "perf", "threading"),
    full("windows", "suspend", "hotspots"),
    full("windows", "suspend", "threading"),
]


def status(shell):
    words = r"(\w+): ([\d.]+) s elapsed, ([\d.]+) s paused, \d+ samples"
    state, elapsed, paused = re.match(words, shell("-command status").stdout).groups()
    return state, float(elapsed), float(paused)


@pytest.mark.parametrize("system, engine, analysis", COLLECTIONS)
def test_a_pause_leaves_out_its_work_and_its_time(request, system, engine, analysis):
    shell = request.getfixturevalue(system)
    workload = shell.workload()
    collector = shell.collect(
        f"-collect {analysis} -engine {engine} -target-pid {workload.own_pid} -r out")
    work(workload, "first")
    assert "is paused" in shell("-command pause -r out").stderr
    work(workload, "second")
    time.sleep(0.5)  # a wait that spans the end of the pause
    assert "is running" in shell("-r out -command resume").stderr
    shell("-command mark -r out")
    work(workload, "third")
    shell("-command stop -r out")

    summary = shell.ours("out")
    assert summary["damage"] is None and summary["paused_seconds"] > 0.5
    functions = shell.functions("-r out")
    assert functions["first"] > 0 and functions["third"] > 0 and "second" not in functions
    assert "Paused Time: %.3fs" % summary["paused_seconds"] in collector.wait().stdout
    log = shell.ours("out --view log")["rows"]
    assert max(row["seconds"] for row in log if row["message"].startswith(("mark 1", "paused"))) \
        < summary["duration_seconds"]
    assert "no sample lies in that time range" in shell.fails(
        f"report out --view bottom-up --time {summary['duration_seconds'] + 0.1:.3f}:")
    if analysis == "threading":
        thread = max(shell.ours("out --view threads")["rows"], key=lambda row: row["samples"])
        lived = sum(thread[f"{state}_seconds"] for state in ("running", "ready", "blocked"))
        assert lived == approx(summary["duration_seconds"], abs=summary["paused_seconds"] / 2)


def test_starting_paused(shell):
    workload = shell.workload()
    collector = shell.collect(f"-collect hotspots -start-paused -target-pid {workload.own_pid}")
    work(workload, "first")
    state, elapsed, paused = status(shell)
    assert (state, elapsed) == ("paused", paused)
    shell("-command pause")
    shell("-command resume")
    shell("-command resume")
    work(workload, "second")
    shell("-command pause")
    work(workload, "third")
    shell("-command stop")
    collector.wait()
    assert {"first", "second", "third"} & set(shell.functions()) == {"second"}
    assert "it has already ended" in shell.fails("-command stop")


def test_resuming_by_itself(shell):
    workload = shell.workload()
    collector = shell.collect(f"-collect hotspots -resume-after 0.3 -target-pid {workload.own_pid}")
    wait_until(lambda: status(shell)[0] == "running", "the collection to resume")
    assert status(shell)[2] >= 0.3
    work(workload, "first")
    shell("-command stop")
    assert "first" in collector.wait().stdout


def test_a_collection_that_never_resumes_says_so(linux):
    result = linux(f"-collect hotspots -start-paused -- {linux.phases} alone", check=False)
    assert result.returncode == 1 and "paused throughout" in result.stderr


TOUCH_PAGES = """
import mmap
print("ready", flush=True)
for phase, size in [("before", 64 << 20), ("during", 32 << 20), ("after", 16 << 20)]:
    input()
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    pages.madvise(mmap.MADV_NOHUGEPAGE)
    pages[::4096] = bytes(size // 4096)
    sum(range(3000000))
    print(phase, "is done", flush=True)
input()
"""


def test_events_in_a_pause_are_left_out(linux):
    """A stopped collector keeps its period, so the total is exact. Its buffer overflows, so most
    events have no sample to place them in time."""
    workload = linux.start("/usr/bin/python3", "-c", TOUCH_PAGES).expect("ready")
    collector = linux.collect("-collect-with runsa -knob event-config=page-faults:sa=10 "
                              f"-start-paused -target-pid {workload.pid}")
    faults = lambda: int(workload.members()[workload.pid][7])  # noqa: E731

    def work_unwatched(phase):
        collector.suspend()
        work(workload, phase)
        collector.resume()

    work_unwatched("before")
    linux("-command resume")
    before = faults()
    work_unwatched("during")
    counted = faults() - before
    linux("-command pause")
    work_unwatched("after")
    linux("-command stop")
    collector.wait()
    assert linux.ours("r000runsa")["events"]["page-faults"] == approx(counted, abs=20)


def test_callers_take_turns(shell):
    workload = shell.workload()
    collector = shell.collect(f"-collect hotspots -target-pid {workload.own_pid}")
    work(workload, "first")
    for caller in [shell.start(shell.program, "-command", "mark") for _ in range(4)]:
        caller.wait()
    shell("-command stop")
    collector.wait()
    assert len(re.findall(r"mark \d", shell("report r000hs --view log").stdout)) == 4


def test_a_dead_collector(shell):
    workload = shell.workload()
    collector = shell.collect(f"-collect hotspots -target-pid {workload.own_pid}")
    work(workload, "first")
    wait_until(lambda: "first" in shell("-R hotspots", check=False).stdout, "a flush")
    os.killpg(collector.pid, signal.SIGKILL)
    wait_until(lambda: shell("-command status", check=False).returncode, "the collector to die")
    assert "its collector has died" in shell.fails("-command stop")
    assert "is incomplete" in shell("-report hotspots").stderr


def test_another_account_cannot_steer_but_the_user_of_sudo_can(linux, unprivileged):
    workload = linux.workload()
    sudo = {"SUDO_UID": str(pwd.getpwnam("nobody").pw_uid)}
    deep = "x" * 200  # too long for a socket's address
    for result, env in [("by_root", {}), (deep, sudo)]:
        linux.collect(f"-collect hotspots -r {result} -target-pid {workload.pid}", env=env)
    refusal = linux.fails("-command pause -r by_root", **unprivileged)
    assert "only the account that started it" in refusal
    # The collector checks its callers itself, whatever the socket's mode.
    (linux.folder / "by_root" / "control").chmod(0o666)
    linux.fails("-command pause -r by_root", **unprivileged)
    assert linux("-command status -r by_root").stdout.startswith("running")
    work(workload, "first")
    linux(f"-command stop -r {deep}", **unprivileged)
    assert "first" in linux(f"-report hotspots -r {deep}", **unprivileged).stdout
