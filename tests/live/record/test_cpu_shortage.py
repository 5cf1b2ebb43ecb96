"""Planted shortages of CPU. Other work on the machine must not become the cause, so all that a test
starts is in a cgroup that outweighs it."""

import json
import os
import re

import pytest

from support import full
from support.cgroups import QuotaCgroup
from support.processes import on_first_cpu, unique_name, wait_until

WAITS = ("--analysis", "waits")
ALL_WAYS = [full(("--engine", engine, *analysis))
            for engine in ("bpf", "perf", "ptrace") for analysis in ((), WAITS)]


@pytest.fixture
def group(cleanup):
    def group(cpus=os.cpu_count()):
        made = cleanup.enter_context(QuotaCgroup(cpus))
        made.outweigh_others()
        return made

    return group


@pytest.fixture
def workers(build):
    return build("shortage/workers.c")


def record_for(attach, service, seconds, *options):
    """Until the recording is that long."""
    recorder = attach("-p", service.pid, "-F", 199, *options)

    def is_long_enough():
        path = recorder.recording.path
        report = recorder.recording.stackout("report", path, "--format", "json", check=False)
        return not report.returncode and json.loads(report.stdout)["duration_seconds"] >= seconds

    wait_until(is_long_enough, "the recording", pause=0.25)
    return recorder.stop()


def shortage_in(recording):
    findings = recording.summary["findings"]
    assert [finding["kind"] for finding in findings] == ["cpu_shortage", "hot"], findings
    return findings[0]


@pytest.mark.parametrize("options", [WAITS, *ALL_WAYS], ids=" ".join)
def test_a_quota_comes_before_the_lock_that_it_holds_up(group, launch, attach, workers, options):
    service = launch(*group(0.2).wrap(), workers, 4, "locked")
    finding = shortage_in(record_for(attach, service, 0.9, *options))
    assert "throttled by a quota of 0.2 CPUs" in finding["text"]
    if "ptrace" in options and finding["functions"] == ["work"]:
        pytest.xfail("the ptrace engine charges a thread's CPU time to where it lost its CPU")
    assert finding["functions"] == ["price_order"]


@pytest.mark.parametrize("options", [(), *ALL_WAYS], ids=" ".join)
def test_a_neighbour_on_the_services_cpu(group, build, launch, attach, workers, options):
    confined = [*group().wrap(), *on_first_cpu()]
    name = unique_name()[-12:]
    neighbour = launch(*confined, build("shortage/workers.c", name=name), 2)
    service = launch(*confined, workers, 4, "locked")
    before = neighbour.cpu_time()
    recording = record_for(attach, service, 0.9, *options)
    used = neighbour.cpu_time() - before
    text = shortage_in(recording)["text"]
    named = re.search(rf"of its 1 CPU, led by {name} \(pid {neighbour.pid}, ([\d.]+) s\)", text)
    assert named and 0.2 < float(named[1]) <= used + 0.05, text


@pytest.mark.full
@pytest.mark.skipif(os.cpu_count() < 2, reason="one CPU confines nothing")
def test_an_affinity_and_the_schedulers_count_of_its_cost(group, launch, attach, workers):
    service = launch(*group().wrap(), *on_first_cpu(), workers, 4)
    recording = record_for(attach, service, 0.9)
    finding, summary = shortage_in(recording), recording.summary
    assert f"busy threads to 1 of the {os.cpu_count()} CPUs" in finding["text"]
    assert finding["functions"] == ["price_order"]
    # Each of the four is always either running or ready.
    assert finding["seconds"] + summary["system_cpu_seconds"] == pytest.approx(
        4 * summary["duration_seconds"], rel=0.2)


@pytest.mark.full
@pytest.mark.parametrize("factor, kinds", [(1, ["hot"]), (4, ["cpu_shortage", "hot"])])
def test_its_own_threads(group, launch, attach, workers, factor, kinds):
    """The scheduler may put all of a heavy cgroup on one CPU, so the test spreads the threads."""
    heavy = group()
    service = launch(*heavy.wrap(), workers, factor * os.cpu_count())
    for index, tid in enumerate(sorted(map(int, os.listdir(f"/proc/{service.pid}/task")))):
        os.sched_setaffinity(tid, {index % os.cpu_count()})
    recorder = attach("-p", service.pid, "-F", 199, "-d", 1, wrap=heavy.wrap())
    findings = recorder.finish().summary["findings"]
    assert [finding["kind"] for finding in findings] == kinds, findings
    assert findings[0]["functions"][0] == "price_order"


@pytest.mark.full
def test_an_agents_files_keep_the_cause(group, build, launch, stackout, workers, scratch):
    confined = [*group().wrap(), *on_first_cpu()]
    neighbour = launch(*confined, build("shortage/workers.c", name="neighbour"), 2)
    service = launch(*confined, workers, 1)
    folder = scratch / "agent"
    launch(stackout.path, "agent", "-p", service.pid, "--dir", folder, "--interval", "1s",
           ready=None)
    wait_until(lambda: len(list(folder.rglob("*.stackout"))) >= 4, "four files")
    first = json.loads(stackout("report", folder, "--format", "json").stdout)["findings"][0]
    assert f"led by neighbour (pid {neighbour.pid}, " in first["text"]
