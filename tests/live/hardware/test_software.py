"""The whole path on the events that every kernel counts, against `perf stat`."""

import os
import re
from pathlib import Path

import pytest
from pytest import approx

from support.cgroups import Cgroup
from support.processes import status, wait_until

from .conftest import by_function, has_counters, perf_stat

SOFTWARE = "page-faults,context-switches,cpu-migrations"


def test_page_faults(count, build, engine, bits):
    command = [build("events.c", bits=bits), "faults", 150_000]
    recording = count(*command, options=["--engine", engine])
    expected = perf_stat(SOFTWARE, *command)["page-faults"]
    assert recording.summary["events"]["page-faults"] == approx(expected, rel=0.02)
    rows = by_function(recording)
    many, few = (rows[name]["page-faults"] for name in ("touch_many", "touch_few"))
    assert many + few > 0.7 * expected
    assert many / (many + few) == approx(0.75, abs=0.08)
    stacks = recording.folded("--metric", "page-faults")
    assert stacks.total == recording.summary["events"]["page-faults"]
    stacks.through("touch_.*").expect(r"_start;.*;main;fault;touch_(many|few)")
    assert recording.stacks.through("fault").total > 0


def test_threads_forks_and_execs(count, events, engine):
    command = [events, "family", 60_000]
    recording = count(*command, options=["--engine", engine])
    expected = perf_stat(SOFTWARE, *command)["page-faults"]
    assert recording.summary["events"]["page-faults"] == approx(expected, rel=0.03)
    stacks = recording.folded("--metric", "page-faults")
    for chain in ("in_thread;fault", "in_child;fault", "main;fault"):
        assert stacks.matching(f".*;{chain};touch_.*").total == approx(60_000, rel=0.3), chain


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
    stacks = recorder.finish().folded("--metric", "context-switches")
    asleep = stacks.through("nap").through("do_nanosleep_.k.")
    # A nap may be over before the thread gets to leave the CPU.
    assert 90 <= asleep.total <= 102


def test_a_storm_of_switches_takes_few_samples(count, events):
    command = [events, "volley", 150_000]
    recording = count(*command)
    expected = perf_stat(SOFTWARE, *command)["context-switches"]
    assert recording.summary["events"]["context-switches"] == approx(expected, rel=0.1)
    rows = by_function(recording).values()
    budget = 250 * recording.summary["duration_seconds"]
    assert 300 < sum(row["context-switches_samples"] for row in rows) < 4000 + 2 * budget
    stacks = recording.folded("--metric", "context-switches")
    assert stacks.through("volley").total / stacks.through("answer").total == approx(1, abs=0.4)


def test_migrations(count, events):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("a thread cannot migrate on one CPU")
    command = [events, "hops", 200]
    recording = count(*command)
    expected = perf_stat(SOFTWARE, *command)["cpu-migrations"]
    assert recording.summary["events"]["cpu-migrations"] == approx(expected, abs=8)
    assert recording.folded("--metric", "cpu-migrations").through("hop").total > 100


def test_events_by_name(count, events):
    options = ["--events", "minor-faults,PERF_COUNT_SW_CONTEXT_SWITCHES", "--events", "cs"]
    counts = count(events, "faults", 20_000, options=options).summary["events"]
    assert list(counts) == ["context-switches", "minor-faults"]
    assert counts["minor-faults"] == approx(20_000, rel=0.05)


@pytest.mark.parametrize("options", [[], ["--events", "cycles,instructions"]])
def test_without_counters(count, events, options):
    if has_counters():
        pytest.skip("this machine has hardware counters")
    recording = count(events, "faults", 20_000, options=options)
    lines = [line for line in recording.result.stderr.splitlines() if "counter" in line]
    assert len(lines) == 1
    assert "no hardware counters" in lines[0]
    assert list(recording.summary["events"]) == SOFTWARE.split(",")
    assert recording.summary["samples"] > 0


def test_without_privilege(count, events, unprivileged):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    recording = count(events, "family", 50_000, **unprivileged)
    assert re.search("not counted.*context-switches, cpu-migrations.*sudo", recording.result.stderr)
    assert "context-switches: not available" in recording.result.stdout
    assert recording.summary["engine"] == "perf"
    assert recording.summary["events"]["context-switches"] is None
    assert recording.summary["events"]["page-faults"] == approx(150_000, rel=0.03)
    row = by_function(recording)["touch_many"]
    assert row["page-faults"] > 50_000
    assert row["context-switches"] is None


@pytest.mark.parametrize(("words", "message"), [
    ("-a hardware --events page-fualts", "did you mean page-faults"),
    ("-a hardware --events nonsense", "--list-events"),
    ("-a hardware --events cycles,,cs", "one comma"),
    ("-a hardware --events cs:period=5", "stackout chooses the period"),
    ("--events cycles", "goes with --analysis hardware"),
])
def test_wrong_usage(stackout, words, message):
    result = stackout("record", *words.split(), "--", "true", check=False)
    assert result.returncode == 2
    assert message in result.stderr


def test_list(stackout):
    environment = os.environ | {"LIBPFM_FORCE_PMU": "skl"}
    lines = stackout("record", "--list-events", env=environment).stdout.splitlines()
    assert {"cycles", "topdown", "UOPS_ISSUED:ANY"} <= {line.split()[0] for line in lines}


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
    recorder = attach("-a", "hardware", "--engine", engine, "--cgroup", unit.path)
    # It naps until stackout has counted that, and only then does the work.
    script = 'echo ready; until [ -e "$1" ]; do sleep 0.01; done; exec "$0" family 40000'
    newcomer = launch(*unit.wrap(), "bash", "-c", script, events, scratch / "go")
    switches = ["--metric", "context-switches", "--process", newcomer.pid]
    wait_until(lambda: recorder.recording.folded(*switches, check=False).total, "its first switch")
    (scratch / "go").touch()
    newcomer.wait()
    recording = recorder.stop()
    stacks = recording.folded("--metric", "page-faults")
    assert stacks.through("touch_.*").total == approx(120_000, rel=0.3)
