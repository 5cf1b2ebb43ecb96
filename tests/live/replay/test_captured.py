"""A replay gives the samples of the live recording, after the process has gone."""

import shutil
from pathlib import Path

import pytest

from support import full, require, run
from support.languages import node, php, ruby
from support.languages.go import compile_go
from support.processes import wait_until
from support.replay.samples import read_samples
from support.runtimes import DOTNET_SETTINGS, WORKLOADS
from support.runtimes import build_codec, build_csharp, build_java, dotnet, jdk

from ..waits.conftest import is_blocked


def expect_equal(replayed, live):
    """But for weights: the check of CPU time may lower those, and is no part of a replay."""
    for one, other in zip(replayed, live):
        assert one._replace(weight=0) == other._replace(weight=0)
    assert len(replayed) == len(live)


@pytest.fixture
def capture(attach, tool, scratch):
    """Records a process and then ends it. Gives the capture's path and the recording's samples."""

    def capture(process, *arguments, seconds=0.2, work=None):
        path = scratch / "live.capture"
        options = {"program": tool("stackout_capture"), "env": {"STACKOUT_CAPTURE": str(path)}}
        recorder = attach("-p", process.pid, "-F", 999, "--quiet", *arguments, **options)
        (work or (lambda: process.work(seconds)))()
        recording = recorder.stop()
        process.close()
        return path, read_samples(tool("list_samples"), recording.path)

    return capture


@pytest.fixture
def expect_same(capture, replay):
    def expect_same(process, function, *arguments):
        path, live = capture(process, *arguments)
        assert any(function in location for s in live for f in s.frames for location in f.locations)
        expect_equal(replay(path, strict=True), live)

    return expect_same


@pytest.mark.parametrize("engine", ["bpf", full("perf"), full("ptrace")])
def test_native_code_replays_alike_each_time_and_without_root(
    build, launch, capture, replay, tool, scratch, bits, engine
):
    program = shutil.copy(build("chain.c", bits=bits), scratch)
    process = launch(program)
    # The capture must then hold the binary.
    Path(program).unlink()
    path, live = capture(process, "--engine", engine)
    assert any("spin" in sample.functions for sample in live)
    assert path.stat().st_mode & 0o077 == 0
    first = replay(path, strict=True)
    expect_equal(first, live)
    path.chmod(0o644)
    copy = shutil.copy(tool("replay_capture"), scratch)
    assert replay(path, strict=True, program=copy, user="nobody") == first


def test_waits_with_their_wakers_and_kernel_frames(build, launch, capture, replay):
    process = launch(build("waits.c"), "lock")

    def work():
        process.go()
        process.expect("done")

    path, live = capture(process, "--analysis", "waits", work=work)
    assert any(sample.waker_frames for sample in live)
    assert any(frame.module == "[kernel]" and frame.function for s in live for frame in s.frames)
    expect_equal(replay(path, strict=True), live)


@pytest.mark.full
def test_the_owners_of_locks(build, launch, capture, replay, scratch):
    process = launch(build("locks/owned.c"), scratch, "cycle", "forked_robust", "forked_ofd")
    wait_until(lambda: process.outputs()[0].count("waits ") == 3 and
               all(map(is_blocked, process.living())), "every thread to block")
    path, live = capture(process, "--analysis", "waits", work=lambda: None)
    assert sum(sample.waker > 0 for sample in live) == 4
    expect_equal(replay(path, strict=True), live)


def test_java(launch, expect_same, scratch):
    classes = build_java(scratch, *(path.name for path in WORKLOADS.glob("*.java")))
    command = [jdk(None) / "bin/java", "-cp", classes, "shop.Server", build_codec(classes)]
    expect_same(launch(*command), "shop.Server.handle")


def test_go_with_joined_walks_and_workers(launch, capture, replay, scratch):
    """Its stacks are deep enough to be kept, and have hidden frames and two segments."""
    path, live = capture(launch(compile_go(scratch, "switches.go"), "growth"), seconds=0.4)
    assert any({"main.newStack", "runtime.newstack"} <= set(sample.functions) for sample in live)
    expect_equal(replay(path, strict=True), live)
    whole = sorted(replay(path, workers="whole"))
    assert sorted(replay(path, workers=4)) == whole
    assert replay.counts["joined"] > 0 and replay.counts["by_workers"] > 0


@pytest.mark.full
@pytest.mark.parametrize("name", ["Blocked", "Virtual"])
def test_java_joins_walks_with_and_without_virtual_threads(launch, capture, replay, scratch, name):
    classes = build_java(scratch, f"{name}.java")
    path, live = capture(launch(jdk(25) / "bin/java", "-cp", classes, name), seconds=1)
    assert any(f"{name}." in str(s.functions) and s.end == "whole" for s in live)
    expect_equal(replay(path, strict=True), live)
    whole = sorted(replay(path, workers="whole"))
    assert sorted(replay(path, workers=0)) == whole
    assert replay.counts["joined"] > len(live) / 10


def test_dotnet(launch, expect_same, scratch):
    program = build_csharp(scratch, "Shop.cs")
    expect_same(launch(dotnet(8), program, env=DOTNET_SETTINGS), "Shop.Checkout")


@pytest.mark.full
def test_node(launch, expect_same, scratch):
    expect_same(launch(*node.shares_command(scratch)), "fifty")


@pytest.mark.full
def test_ruby(launch, expect_same, scratch):
    program, script = ruby.shares_command(scratch)
    expect_same(launch(program, "--yjit", script), "fifty")


@pytest.mark.full
@pytest.mark.parametrize("mode", ["plain", "tracing"])
def test_php(launch, expect_same, scratch, mode):
    expect_same(launch(*php.shares_command(scratch, mode=mode)), r"Shop\fifty")


@pytest.mark.parametrize("form", ["map", full("dump"), full("truncated")])
def test_a_growing_list_of_generated_code(launch, capture, replay, cleanup, scratch, form):
    program = scratch / "jit"
    run(require("gcc"), "-O1", "-fno-omit-frame-pointer", WORKLOADS / "jit.c", "-o", program)
    process = launch(program, form, cwd=scratch)
    names = Path(f"/tmp/perf-{process.pid}.map")
    cleanup.callback(names.unlink, missing_ok=True)
    path, live = capture(process, seconds=0.4)
    names.unlink(missing_ok=True)
    assert {"even job", "odd job"} & {name for sample in live for name in sample.functions}
    expect_equal(replay(path, strict=True), live)


def test_joined_walks_and_workers_give_the_frames_of_whole_walks(build, launch, capture, replay):
    process = launch(build("scale/callers.c"), 40, 30)

    def work():
        process.go()
        process.work(0.6)

    path, _ = capture(process, "--engine", "bpf", work=work)
    whole = sorted(replay(path, workers="whole"))
    assert replay.counts["joined"] == 0
    for workers in (0, 4):
        assert sorted(replay(path, workers=workers)) == whole
        # Only deep walks are kept, and one joins only if the last had the same caller.
        assert replay.counts["joined"] > len(whole) / 20
        assert (replay.counts["by_workers"] > len(whole) / 2) == bool(workers)


@pytest.mark.full
def test_threads_states(build, launch, attach, tool, scratch, replay):
    """A replay has every reading of a thread, of which the live run keeps the best."""
    process = launch(build("dump/hung.c"), "deadlock")
    path = scratch / "live.capture"
    options = {"program": tool("stackout_capture"), "env": {"STACKOUT_CAPTURE": str(path)}}
    recorder = attach("-p", process.pid, "--quiet", **options)
    process.work(0.1)
    recording = recorder.stop()
    process.close()
    replay(path, strict=True)
    live, replayed = (
        {(s.tid, s.waker, s.frames) for s in read_samples(tool("list_samples"), file, states=True)
         if s.frames and "compute" not in s.functions}
        for file in (recording.path, replay.recording))
    assert len(live) == 304 and live <= replayed
