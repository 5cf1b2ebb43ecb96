"""The whole path on the events that every kernel counts, against `perf stat`."""

import os
import re
from pathlib import Path

import pytest
from pytest import approx

from support import full
from support.bounds import approx_share, approx_total
from support.cgroups import Cgroup
from support.processes import on_first_cpu, status, wait_until

from .conftest import (
    FAULTS, both_engines, by_function, event_stacks, has_counters, perf_stat, samples_behind)

SOFTWARE = "page-faults,context-switches,cpu-migrations"
FAST = ["-F", 9999]
# At a period of 1 a ring holds a millisecond of page faults, so how many have a stack depends on
# when stackout gets a CPU. Tests of stacks let these faults lengthen the period first.
WARM_UP = 60_000
WARM = os.environ | {"WARM_UP": str(WARM_UP)}


def expect_exact(recording, known, *command):
    """Only the faults of starting, beyond the known ones, vary at all."""
    of_starting = perf_stat(SOFTWARE, *command)["page-faults"] - known
    assert known <= recording.summary["events"]["page-faults"] <= known + 1.5 * of_starting


def approx_sampled(recording, event, count):
    return approx_total(count, samples_behind(recording, event, count))


@both_engines
def test_totals_are_exact_while_the_period_stays(attach, launch, events, engine):
    workload = launch(events, "family", 20_000, "wait")
    recorder = attach("-a", "hardware", "--engine", engine, "-p", workload.pid)
    recorder.suspend()
    workload.go()
    workload.wait()
    recorder.resume()
    expect_exact(recorder.finish(), 60_000, events, "family", 20_000)


@pytest.mark.full
def test_totals_are_exact_when_the_period_changes(count, events, unprivileged):
    command = [events, "family", 50_000]
    expect_exact(count(*command, options=FAST, **unprivileged), 150_000, *command)


def test_events_between_two_periods_are_counted(count, events, preloading):
    command = [events, "family", 30_000]
    environment = preloading("fake_counters.c") | {"SLOW_DISABLE": "1"}
    recording = count(*command, options=["--events", "page-faults"], env=environment)
    assert "now sampling one in" in recording.log()
    expect_exact(recording, 90_000, *command)


@both_engines
def test_a_backlog_is_thinned_and_keeps_its_shares(attach, launch, events, engine):
    workload = launch(*on_first_cpu(), events, "faults", 20_000, "go")
    options = ["--engine", engine, "--events", "page-faults", "--max-stack", "4K"]
    recorder = attach("-a", "hardware", *options, "-p", workload.pid)
    recorder.suspend()
    workload.go()
    workload.wait()
    recorder.resume()
    recording = recorder.finish()
    expect_exact(recording, 20_000, events, "faults", 20_000)
    rows = by_function(recording)
    many, few = rows["touch_many"], rows["touch_few"]
    faults, samples = (many[key] + few[key] for key in ("page-faults", "page-faults_samples"))
    # All were taken at a period of 1. A quarter of the ring is unwound in full.
    assert samples == approx(faults * (1 / 4 + 3 / 4 / 11), rel=0.1)
    assert many["page-faults"] / faults == approx_share(0.75, samples)


@both_engines
def test_page_faults(count, build, engine, bits):
    program = build("events.c", bits=bits)
    recording = count(program, "faults", 150_000, options=["--engine", engine, *FAST], env=WARM)
    total = recording.summary["events"]["page-faults"]
    assert total - WARM_UP == approx_sampled(recording, "page-faults", 150_000)
    rows = by_function(recording)
    many, few = (rows[name]["page-faults"] for name in ("touch_many", "touch_few"))
    assert many + few == approx_sampled(recording, "page-faults", 150_000)
    samples = samples_behind(recording, "page-faults", many + few)
    assert many / (many + few) == approx_share(0.75, samples)
    stacks = event_stacks(recording, "page-faults")
    assert stacks.total == total
    stacks.expect(FAULTS, cut=1)
    assert not stacks.through("touch_.*").cut().total
    recording.stacks.expect(FAULTS)


def test_threads_forks_and_execs(count, events, engine):
    recording = count(events, "family", 60_000, options=["--engine", engine, *FAST], env=WARM)
    stacks = event_stacks(recording, "page-faults")
    stacks.expect(FAULTS, cut=1)
    expected = approx_sampled(recording, "page-faults", 60_000)
    for chain in ("in_thread;fault", "in_child;fault", "main;fault"):
        assert stacks.matching(f".*;{chain};touch_.*").total == expected, chain


@pytest.mark.full
def test_short_lived_children_add_up(count, engine):
    command = ["sh", "-c", "for n in $(seq 300); do /bin/true; done"]
    recording = count(*command, options=["--engine", engine])
    expected = perf_stat(SOFTWARE, *command)["page-faults"]
    assert recording.summary["events"]["page-faults"] == approx(expected, rel=0.06)
    stackless = recording.summary["events_without_stack"]["page-faults"]
    threads = recording.stackout("report", recording.path, "--view=threads", "--metric=page-faults")
    is_large = stackless > recording.summary["events"]["page-faults"] // 10
    assert ("have no stack" in threads.stderr) == is_large


def test_rare_events_are_exact(attach, launch, events, engine):
    workload = launch(events, "naps", 100, "wait")
    recorder = attach("-a", "hardware", "--engine", engine, "-p", workload.pid)
    workload.go()
    napping = event_stacks(recorder.finish(), "context-switches").through("nap")
    counts = re.search(r"blocked (\d+) preempted (\d+)", workload.wait().stdout)
    blocked, preempted = map(int, counts.groups())
    # It may also be preempted between the readings and the naps.
    asleep = napping.through("do_nanosleep_.k.")
    assert 0 < blocked <= asleep.total <= napping.total <= blocked + preempted


@pytest.mark.full
def test_a_storm_of_switches_takes_few_samples(count, events):
    command = [events, "volley", 150_000]
    recording = count(*command)
    expected = perf_stat(SOFTWARE, *command)["context-switches"]
    assert recording.summary["events"]["context-switches"] == approx(expected, rel=0.1)
    rows = by_function(recording).values()
    budget = 250 * recording.summary["duration_seconds"]
    assert 300 < sum(row["context-switches_samples"] for row in rows) < 4000 + 2 * budget
    stacks = event_stacks(recording, "context-switches")
    asking, answering = (stacks.through(name).total for name in ("volley", "answer"))
    samples = samples_behind(recording, "context-switches", asking + answering)
    assert asking / (asking + answering) == approx_share(0.5, samples)


def test_migrations(count, events):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("a thread cannot migrate on one CPU")
    command = [events, "hops", 200]
    recording = count(*command)
    expected = perf_stat(SOFTWARE, *command)["cpu-migrations"]
    assert recording.summary["events"]["cpu-migrations"] == approx(expected, abs=8)
    # Its first hop may be to the CPU that it is on. Until then the scheduler may move it too.
    assert event_stacks(recording, "cpu-migrations").through("hop").total >= 199


@pytest.mark.full
def test_events_by_name(count, events):
    options = ["--events", "minor-faults,PERF_COUNT_SW_CONTEXT_SWITCHES", "--events", "cs"]
    recording = count(events, "faults", 20_000, options=options)
    counts = recording.summary["events"]
    assert list(counts) == ["context-switches", "minor-faults"]
    assert counts["minor-faults"] == approx_sampled(recording, "minor-faults", 20_000)


@pytest.mark.parametrize("options", [[], full(["--events", "cycles,instructions"])])
def test_without_counters(count, events, options):
    if has_counters():
        pytest.skip("this machine has hardware counters")
    recording = count(events, "faults", 20_000, options=[*options, *FAST])
    lines = [line for line in recording.result.stderr.splitlines() if "counter" in line]
    assert len(lines) == 1
    assert "no hardware counters" in lines[0]
    assert list(recording.summary["events"]) == SOFTWARE.split(",")
    assert recording.summary["samples"] > 0


def test_without_privilege(count, events, unprivileged):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    recording = count(events, "family", 50_000, options=FAST, env=WARM, **unprivileged)
    assert re.search("not counted.*context-switches, cpu-migrations.*sudo", recording.result.stderr)
    assert "context-switches: not available" in recording.result.stdout
    assert recording.summary["engine"] == "perf"
    assert recording.summary["events"]["context-switches"] is None
    total = recording.summary["events"]["page-faults"]
    assert total - WARM_UP == approx_sampled(recording, "page-faults", 150_000)
    row = by_function(recording)["touch_many"]
    assert row["page-faults"] == approx_sampled(recording, "page-faults", 112_500)
    assert row["context-switches"] is None


def test_an_idle_target_is_a_failure(stackout, attach, launch, events):
    workload = launch(events, "naps", 1, "wait")
    wait_until(lambda: status(workload.pid)[0] == "S", "the workload to block")
    recording = attach("-a", "hardware", "-p", workload.pid, "-d", 0.3).finish(check=False)
    assert (recording.result.returncode, "it was idle" in recording.result.stderr) == (1, True)
    result = stackout("report", recording.path, "--view", "events", check=False)
    assert (result.returncode, "it was idle" in result.stderr) == (1, True)


def test_joining_a_cgroup_counts_once(attach, launch, cleanup, scratch, events, engine):
    unit = cleanup.enter_context(Cgroup("cgroup2"))
    launch(*unit.wrap(), events, "naps", 1, "wait")
    recorder = attach("-a", "hardware", "--engine", engine, "--cgroup", unit.path, *FAST)
    # It naps until stackout has counted that, and only then does the work.
    script = 'echo ready; until [ -e "$1" ]; do sleep 0.01; done; exec "$0" family 40000'
    newcomer = launch(*unit.wrap(), "bash", "-c", script, events, scratch / "go", env=WARM)
    switches = ["--metric", "context-switches", "--process", newcomer.pid]
    wait_until(lambda: recorder.recording.folded(*switches, check=False).total, "its first switch",
               pause=0.2)
    (scratch / "go").touch()
    newcomer.wait()
    recording = recorder.stop()
    touches = event_stacks(recording, "page-faults").through("touch_.*")
    assert touches.total == approx_sampled(recording, "page-faults", 120_000)
