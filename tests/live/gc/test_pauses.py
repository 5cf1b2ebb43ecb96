"""The recorded pauses agree with each runtime's own account of them."""

import os
import signal

import pytest

from support import full
from support.gc import (CONCURRENT, expect_agreement, go_program, java_arguments, logged_pauses,
                        order, record_go, record_java)
from support.languages.go import STRIPPED, VERSIONS
from support.processes import wait_until
from support.recorder import Recording
from support.runtimes import jdk


@pytest.fixture
def log(scratch):
    return scratch / "gc.log"


@pytest.fixture
def java(launch, scratch, log):
    def java(version, collector, *flags):
        return launch(jdk(version) / "bin/java", *flags,
                      *java_arguments(scratch, version, collector, log))

    return java


@pytest.mark.parametrize("version, collector", [
    (25, "G1"),
    *(full(version, collector) for version in (8, 11, None, 21, 25)
      for collector in ("G1", "Parallel", "Serial") if (version, collector) != (25, "G1")),
    *(full(None, collector) for collector in CONCURRENT),
    *(full(25, collector) for collector in CONCURRENT),
    full(21, "Z"),
])
def test_the_pauses_of_a_jvm(java, attach, log, version, collector):
    process = java(version, collector)
    recording, certain, possible = record_java(process, attach("-p", process.pid), log)
    view = recording.report("--view", "gc")
    expect_agreement(view, certain, possible)
    assert view["processes"][0]["collector"].startswith(collector)
    assert view["collector_cpu_seconds"] > 0


@pytest.mark.parametrize("build, bits, flags", [
    ("debian", 64, []), full("debian", 32, []), full("debian", 64, ["-buildmode=pie"]),
    *(full(version, 64, []) for version in ("1.17", *VERSIONS)),
])
def test_the_cycles_of_stripped_go(launch, attach, scratch, build, bits, flags):
    process = launch(go_program(scratch, STRIPPED, *flags, build=build, bits=bits))
    recording, *expected = record_go(process, attach("-p", process.pid))
    view = recording.report("--view", "gc")
    assert [view["pauses"], view["pause_seconds"], view["longest_seconds"]] == expected


@pytest.mark.full
@pytest.mark.parametrize("flags", [["--engine", "perf"], ["--engine", "ptrace"], ["-a", "waits"]])
def test_any_engine_and_analysis_has_them(launch, attach, scratch, flags):
    process = launch(go_program(scratch))
    recording, count, *_ = record_go(process, attach("-p", process.pid, *flags))
    assert recording.report("--view", "gc")["pauses"] == count


@pytest.mark.full
def test_a_jvm_without_counters_says_so(java, attach):
    process = java(None, "G1", "-XX:-UsePerfData")
    recorder = attach("-p", process.pid, "-a", "waits")
    order(process, "pressure", 500)
    recording = recorder.stop()
    view = recording.report("--view", "gc")
    assert view["pauses"] is None and "-XX:-UsePerfData" in view["notes"][0]
    rows = recording.report("--view", "waits")["rows"]
    assert "gc" in {row["kind"] for row in rows if row["function"] == "Garbage.fillCache"}


@pytest.mark.full
def test_an_idle_jvm_had_no_pause(java, attach):
    recording = attach("-p", java(None, "G1").pid, "-d", 0.3).finish(check=False)
    view = recording.report("--view", "gc")
    assert (view["pauses"], view["notes"], view["processes"][0]["collector"]) == (0, [], "G1")


@pytest.mark.full
def test_an_agent_loses_none_between_its_files(java, launch, stackout, scratch, log):
    process = java(None, "Parallel")
    folder = scratch / "profiles"
    agent = launch(stackout.path, "agent", "--dir", folder, "--interval", 1, "-p", process.pid,
                   ready="stackout: ")

    def wait_for_files(count):
        goal = len(list(folder.glob("*.stackout"))) + count
        wait_until(lambda: len(list(folder.glob("*.stackout"))) >= goal, "more files")

    wait_for_files(2)
    first = len(logged_pauses(log))
    order(process, "pressure", 2500)
    wait_for_files(3)
    os.kill(agent.pid, signal.SIGTERM)
    agent.wait()
    view = Recording(stackout, folder).report("--view", "gc")
    assert view["pauses"] == len(logged_pauses(log)) - first
    for path in folder.glob("*.stackout"):
        view = Recording(stackout, path).report("--view", "gc")
        assert view["processes"][0]["collector"] == "Parallel"
        assert all(row["start_seconds"] < 1 for row in view["rows"])
