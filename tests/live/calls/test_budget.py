"""Probes cost no more than their budget, whatever becomes of stackout, and what is too hot for that
is estimated."""

import os
import re
import signal
import time

import pytest

from support import full, run
from support.processes import JOB_CONTROL, children, status, wait_until
from support.servers import busy_redis, free_port

from .conftest import Graph, code_of, counting, wait_for_calls

ALLOWANCE = 0.08


def time_in_traps(recording):
    text = recording.stackout("report", recording.path, "--view", "calls").stdout
    return float(re.search(r"The probes took ([\d.]+) s", text)[1])


def test_a_hot_function_is_evicted_at_once_and_the_others_stay_exact(
    counted, launch, attach, bits, probes
):
    workload = launch(counted(bits), "busy")
    code = code_of(workload.pid)
    recorder = attach("-p", workload.pid, "-a", "calls", "--functions", "known::*")
    workload.go()
    recorder.expect("known::tiny: that cost more than --call-budget")
    workload.work(0.8)
    recording = recorder.stop()
    functions = Graph(recording).functions
    assert functions["known::tiny"]["lower_bound"] or functions["known::tiny"]["estimate"]
    assert (functions["known::never"]["calls"], functions["known::never"]["note"]) == (0, None)
    # A second allowance covers sampling error. A perf event's breakpoint also outlasts its
    # eviction and the first window, each by a grace period of the kernel's.
    bound = 2 * ALLOWANCE + 0.05 * recording.summary["duration_seconds"]
    assert time_in_traps(recording) < bound + (2 * 0.1 if probes == "events" else 0)
    assert code_of(workload.pid) == code


@pytest.mark.full
def test_children_that_inherit_breakpoints_are_charged_for(counted, launch, attach):
    """They end before they get probes of their own, so the BPF program sees none of their hits."""
    workload = launch(counted(), "forking")
    recorder = attach("-p", workload.pid, *counting("known::tiny", budget=5))
    workload.go()
    workload.work(2)
    recording = recorder.stop()
    # Their cost is itself sampled, and known only some milliseconds later.
    assert time_in_traps(recording) < 3 * ALLOWANCE + 0.1 * recording.summary["duration_seconds"]


def test_a_short_burst_stays_exact(counted, launch, attach):
    workload = launch(counted(), "burst")
    recorder = attach("-p", workload.pid, *counting("jumper", budget=5))
    workload.go()
    workload.expect("done")
    row = Graph(recorder.stop()).functions["jumper"]
    assert (row["calls"], row["estimate"], row["note"]) == (10000, False, None)


@pytest.mark.parametrize("patterns", [["known::tiny"], full(["known::tiny", "known::request"])],
                         ids=" ".join)
def test_the_estimate_of_a_function_that_saturates_its_windows(
    counted, launch, attach, stackout, patterns
):
    """Windows slow the service hundreds of times, so their plain rate would be that far out."""
    workload = launch(counted(), "requests")
    recorder = attach("-p", workload.pid, *counting(*patterns, budget=20))
    workload.go()

    def is_estimated():
        view = stackout("report", recorder.recording.path, "--view", "calls", check=False)
        return "known::tiny [estimate" in view.stdout

    wait_until(is_estimated, "an estimate", pause=0.25)
    workload.work(0.5)
    workload.go()
    served = int(re.search(r"served (\d+)", workload.expect("done").outputs()[0])[1])
    recording = recorder.stop()
    graph = Graph(recording)
    row = graph.functions["known::tiny"]
    assert (row["estimate"], row["lower_bound"], row["note"]) == (True, False, "estimate")
    assert served * 200 / 2 < row["calls"] < served * 200 * 2
    assert graph.edges["known::request", "known::tiny"] == row["calls"]
    assert "known::tiny: about " in recording.result.stdout
    export = stackout("export", recording.path, "--format", "folded", "--metric", "calls")
    assert "known::tiny (estimate)" in export.stderr


@pytest.mark.full
def test_redis_counts_about_as_many_commands(launch, attach, scratch):
    port = free_port()
    server = busy_redis(launch, scratch, "-P", 16, "-t", "set", port=port)

    def commands():
        statistics = run("redis-cli", "-p", port, "info", "commandstats").stdout
        return sum(map(int, re.findall(r"cmdstat_set:calls=(\d+)", statistics)))

    recorder = attach("-p", server.pid, *counting("setCommand", "processInputBuffer", budget=20))
    before = commands()
    server.work(3)
    made = commands() - before
    row = Graph(recorder.stop()).functions["setCommand"]
    assert row["estimate"] and made / 2 < row["calls"] < made * 2


@pytest.mark.full
def test_few_functions_are_the_default_where_removing_them_is_slow(launch, attach, scratch, probes):
    server = busy_redis(launch, scratch, "-t", "set", port=free_port())
    recorder = attach("-p", server.pid, "-a", "calls")
    wait_for_calls(recorder)
    count = recorder.stop().summary["counted_functions"]
    assert count > 6 if probes == "links" else 4 <= count <= 6


@pytest.mark.full
def test_without_a_colder_function_the_estimate_is_a_lower_bound(counted, launch, attach):
    workload = launch(counted(), "tight")
    recorder = attach("-p", workload.pid, *counting("known::tiny", budget=20))
    workload.go()
    workload.work(1.5)
    workload.go()
    served = int(re.search(r"served (\d+)", workload.expect("done").outputs()[0])[1])
    row = Graph(recorder.stop()).functions["known::tiny"]
    assert (row["note"], row["lower_bound"]) == ("estimate, too low", True)
    assert row["calls"] < served * 1000000


@pytest.mark.full
@pytest.mark.parametrize(("mode", "overflows"), [("bursty", False), ("crowded", True)])
def test_the_budget_sees_bursts_and_a_full_table(counted, launch, attach, mode, overflows):
    workload = launch(counted(), mode)
    # The crowd's own calls must not be evicted before they fill the table.
    recorder = attach("-p", workload.pid, *counting("known::tiny", "jumper", budget=60))
    workload.go()
    recorder.expect("known::tiny")
    note = Graph(recorder.stop()).functions["known::tiny"]["note"]
    assert re.match("dropped|estimate", note) and ("overflowed" in note) == overflows


@pytest.mark.parametrize("mode, number, with_guard", [
    ("forking", signal.SIGSTOP, False), full("busy", signal.SIGSTOP, True),
    full("busy", signal.SIGTSTP, False),
], ids=["stopped", "both stopped", "Ctrl-Z"])
def test_a_stopped_stackout_leaves_no_probe(counted, launch, attach, mode, number, with_guard):
    workload = launch(counted(), mode)
    code = code_of(workload.pid)
    recorder = attach("-p", workload.pid, *counting("known::tiny", "known::leaf"), wrap=JOB_CONTROL)
    [job] = children(recorder.pid)
    workload.go()
    workload.work(0.05)
    assert code_of(workload.pid) != code
    for pid in [*(children(job) if with_guard else []), job]:
        os.kill(pid, number)
    wait_until(lambda: status(job)[0] == "T", "stackout to stop")
    wait_until(lambda: code_of(workload.pid) == code, "the probes to go")
    os.kill(job, signal.SIGCONT)
    recorder.expect("stackout was stopped")
    row = Graph(recorder.stop(pid=job)).functions["known::tiny"]
    assert row["lower_bound"] or row["estimate"]


@pytest.mark.full
def test_a_command_that_is_suspended_with_stackout_stays_exact(counted, attach):
    recorder = attach(*counting("known::leaf"), "--", counted(), wrap=JOB_CONTROL).expect("ready")
    [job] = children(recorder.pid)
    os.killpg(job, signal.SIGTSTP)
    wait_until(lambda: status(job)[0] == "T", "stackout to stop")
    time.sleep(0.2)  # many rounds of the guard
    os.killpg(job, signal.SIGCONT)
    wait_until(lambda: "paused for" in recorder.recording.log(), "stackout to go on", pause=0.2)
    recorder.go()
    recorder.expect("done").go()
    row = Graph(recorder.finish()).functions["known::leaf"]
    assert (row["calls"], row["note"]) == (4100, None)


@pytest.mark.full
def test_the_end_of_the_guard_is_reported(counted, launch, attach):
    workload = launch(counted(), "busy")
    code = code_of(workload.pid)
    recorder = attach("-p", workload.pid, *counting("known::leaf"))
    workload.go()
    workload.work(0.01)
    os.kill(*children(recorder.pid), signal.SIGKILL)
    recorder.expect("the process that holds the probes was killed")
    wait_until(lambda: code_of(workload.pid) == code, "the probes to go")
    assert Graph(recorder.stop()).functions["known::leaf"]["note"] == "dropped"
