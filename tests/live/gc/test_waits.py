"""A thread that is stopped for a collection waits for that, and for nothing else."""

import shutil
from collections import Counter

import pytest

from support import require, run
from support.gc import SOURCES, java_arguments, order
from support.runtimes import DOTNET_SETTINGS, build_csharp, dotnet, jdk


def record(attach, process, mode):
    """After a warm-up, since compiling has waits of its own."""
    order(process, mode, 300)
    recorder = attach("-p", process.pid, "-a", "waits")
    order(process, mode, 1500)
    return recorder.stop()


def kinds_in(recording, *filters):
    kinds = Counter()
    for row in recording.report("--view", "waits", *filters)["rows"]:
        kinds[row["kind"]] += row["seconds"]
    return kinds


def expect_stops(kinds):
    """The runtime also stops threads for other ends, and has locks of its own."""
    assert kinds["gc"] > 4 * (kinds["lock"] + kinds["condition"]), kinds


def expect_finding(recording, function):
    [finding] = (each for each in recording.summary["findings"] if each["kind"] == "gc")
    assert finding["functions"] == [function]
    assert finding["seconds"] == recording.report("--view", "gc")["pause_seconds"]


@pytest.fixture
def java(launch, scratch):
    def java(version, is_stripped):
        home = jdk(version)
        if is_stripped:
            ignored = shutil.ignore_patterns("jmods", "src.zip", "*.debuginfo", "legal", "man")
            home = shutil.copytree(home, scratch / "jdk", ignore=ignored,
                                   ignore_dangling_symlinks=True)
            run(require("strip"), home / "lib/server/libjvm.so")
        arguments = java_arguments(scratch, version, "Serial", scratch / "log")
        return launch(home / "bin/java", *arguments)

    return java


@pytest.mark.full
@pytest.mark.parametrize("version, is_stripped", [(None, False), (8, False), (None, True)])
def test_java_threads_that_allocate_compute_and_sleep(java, attach, version, is_stripped):
    recording = record(attach, java(version, is_stripped), "crowd")
    expect_stops(kinds_in(recording, "--function", "Garbage.fillCache"))
    expect_stops(kinds_in(recording, "--thread", "compute"))
    dozing = kinds_in(recording, "--thread", "doze")
    assert dozing["sleep"] >= 0.4 and dozing["lock"] < 0.1
    expect_finding(recording, "Garbage.fillCache")


@pytest.mark.full
@pytest.mark.parametrize("is_stripped", [False, True])
def test_a_java_monitor_whose_holder_is_paused_stays_a_lock(java, attach, stackout, is_stripped):
    recording = record(attach, java(None, is_stripped), "locked")
    assert kinds_in(recording, "--function", "Garbage.readLedger")["lock"] > 0
    text = stackout("report", recording.path, "--view", "waits").stdout
    assert "whose holder was paused for garbage collection in Garbage.fillCache" in text


@pytest.mark.full
@pytest.mark.parametrize("version", [6, 8, 10])
def test_dotnet_threads_that_compute_and_lock(launch, attach, scratch, version):
    program = build_csharp(scratch, SOURCES / "Garbage.cs")
    settings = DOTNET_SETTINGS | {"DOTNET_GCgen0size": "400000", "DOTNET_gcConcurrent": "0"}
    recording = record(attach, launch(dotnet(version), program, env=settings), "crowd")
    expect_stops(kinds_in(recording, "--function", "Garbage.Compute"))
    assert kinds_in(recording, "--function", "Garbage.ReadLedger")["lock"] > 0.1
    expect_finding(recording, "Garbage.FillCache")
