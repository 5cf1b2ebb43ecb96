"""Perf maps and jitdump files, from Node.js and from a JIT of our own."""

import os

import pytest

from support import require
from support.runtimes import OTHER, WORKLOADS, expect_chain


@pytest.fixture
def node(launch, scratch, remove_map):
    def node(*flags):
        command = [require("node"), "--no-turbo-inlining", *flags, WORKLOADS / "server.js"]
        process = launch(*command, cwd=scratch)
        remove_map(process)
        return process

    return node


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(node, profile, flag):
    process = node(flag)
    recording = profile(process)
    recording.stacks.expect_whole()
    if flag == "--perf-prof":
        # V8 keeps the end of that file in a buffer, so its newest code has no names.
        assert "in a jitdump file" in recording.log()
        assert recording.stacks.through(r".*_\[j\]").through("Builtins_JSEntry").total > 100
        return
    foreign = rf"(?:;(?!(?:handle|parse|reply)(?:;|$)){OTHER})"
    stacks = recording.stacks.through(r"(?:handle|parse|reply)_\[j\]")
    expect_chain(stacks, f"uv_run{foreign}+;handle(?:;parse|;reply)?{foreign}*")
    stacks.expect_share(stacks.through(r"parse_\[j\]"), 0.7)
    rows = recording.report("--view", "bottom-up", "--module", "server.js")["rows"]
    assert [(row["function"], row["module"]) for row in rows[:2]] == [
        ("parse", "server.js"),
        ("reply", "server.js"),
    ]


def test_without_a_map_one_line_says_how_to_get_one(node, profile):
    [warning] = profile(node(), seconds=0.1).summary["warnings"]
    assert "--perf-basic-prof" in warning


@pytest.mark.parametrize("form", ["map", "dump"])
def test_an_address_has_the_name_of_its_time(launch, profile, remove_map, jit, scratch, form):
    process = launch(jit, form, cwd=scratch, user="nobody")
    remove_map(process)
    stacks = profile(process, seconds=1.2).stacks
    for name in ("even", "odd"):
        named = stacks.through(rf"{name} job_\[j\]")
        expect_chain(named, f"main;run_{name};{name} job", samples=300)


def test_samples_from_before_the_map_is_opened_get_no_later_name(
    launch, attach, remove_map, jit, scratch
):
    process = launch(jit, "map", cwd=scratch)
    remove_map(process)
    process.suspend()
    recorder = attach("-p", process.pid, "-F", 199)
    recorder.suspend()
    process.resume()
    process.work(0.7)
    recorder.resume()
    process.work(0.3)
    stacks = recorder.stop().stacks
    assert stacks.through("run_even").total and stacks.through("run_odd").total
    expect_chain(stacks.through(r".* job_\[j\]"), "main;(?:run_even;even|run_odd;odd) job", 1)


def test_a_large_map_gives_no_name_that_a_later_line_replaces(
    launch, profile, remove_map, jit, scratch
):
    process = launch(jit, "none", cwd=scratch)
    start = process.outputs()[0].split()[1]
    filler = ("0 0" + " " * 4092 + "\n") * 2500
    remove_map(process).write_text(f"{start} 40 old job\n{filler}{start} 40 new job\n")
    expect_chain(profile(process).stacks.through(r".* job_\[j\]"), "main;run_[a-z]+;new job")


def test_a_thread_that_is_stopped_late_has_the_name_of_that_time(
    launch, profile, preloading, jit, scratch
):
    process = launch(jit, "dump", cwd=scratch)
    late = preloading("runtimes/late_stop.c")
    stacks = profile(process, "--engine", "ptrace", seconds=1.5, env=late).stacks
    for name in ("even", "odd"):
        expect_chain(stacks.through(rf"{name} job_\[j\]"), f"main;run_{name};{name} job")


def test_a_map_of_another_account_is_refused(launch, profile, remove_map, jit, scratch):
    process = launch(jit, "map", cwd=scratch, user="nobody")
    os.chown(remove_map(process), 1, 1)
    recording = profile(process, seconds=0.1)
    assert "belongs to another account" in recording.result.stderr
    assert recording.stacks.through("run_even|run_odd").total > 50
    assert not recording.stacks.through(".* job.*").total


def test_a_map_as_people_save_it(launch, profile, remove_map, jit, scratch):
    process = launch(jit, "none", cwd=scratch)
    start = process.outputs()[0].split()[1]
    lines = ["", "garbage", "0 ffffffffffffffff all", f"0x{start}\t0x40\tname; with \x1b[2J", ""]
    remove_map(process).write_text("\r\n".join(lines))
    names = {stack.frames[-1] for stack in profile(process, seconds=0.1).stacks}
    assert any(name.startswith("name") and "\\x1b[2J" in name for name in names), names


@pytest.mark.full
def test_code_that_is_seldom_executable_keeps_its_name(build, launch, profile, remove_map):
    process = launch(build("runtimes/write_protect.c"))
    remove_map(process)
    assert profile(process, seconds=0.3).stacks.through(r"lasting_\[j\]").total > 10
