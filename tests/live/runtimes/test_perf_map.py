"""Perf maps and jitdump files, from Node.js and from a JIT of our own.

Node.js is recorded with the perf engine, which cannot copy its frames and leaves them to its map.
"""

import os

import pytest

from support import full, require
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
    recording = profile(process, "--engine", "perf")
    assert not [line for line in recording.summary["warnings"] if "JavaScript" in line]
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


def test_a_map_changes_nothing_where_node_can_be_read(node, profile):
    recording = profile(node("--perf-basic-prof"))
    rows = recording.report("--view", "bottom-up", "--module", "server.js")["rows"]
    assert [row["function"] for row in rows[:2]] == ["parse", "reply"]
    assert not recording.summary["warnings"]


def test_without_a_map_one_line_says_what_is_missing(node, profile):
    warnings = profile(node(), "--engine", "perf", seconds=0.1).summary["warnings"]
    [warning] = [line for line in warnings if "node" in line]
    assert "cannot copy the JavaScript frames" in warning
    assert "bpf engine" in warning and "--perf-basic-prof" in warning


def test_without_a_map_one_line_says_how_to_get_one(launch, profile, jit, scratch):
    [warning] = profile(launch(jit, "none", cwd=scratch), seconds=0.1).summary["warnings"]
    assert "write a perf map" in warning and "node" not in warning


@pytest.mark.parametrize("form", [full("map"), "dump", full("truncated"), full("replaced")])
def test_an_address_has_the_name_of_its_time(launch, profile, remove_map, jit, scratch, form):
    process = launch(jit, form, cwd=scratch, user="nobody")
    remove_map(process)
    stacks = profile(process, seconds=1.2).stacks
    for name in ("even", "odd"):
        named = stacks.through(rf"{name} job_\[j\]")
        expect_chain(named, f"main;run_{name};{name} job", samples=300)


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


@pytest.mark.full
def test_code_that_is_seldom_executable_keeps_its_name(build, launch, profile, remove_map):
    process = launch(build("runtimes/write_protect.c"))
    remove_map(process)
    assert profile(process, seconds=0.3).stacks.through(r"lasting_\[j\]").total > 10
