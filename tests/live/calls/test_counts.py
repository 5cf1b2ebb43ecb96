"""Counts against workloads whose numbers are known, and against callgrind."""

import collections
import os
import re

import pytest

from support import ROOT, full, require, run
from support.processes import unique_name, wait_until

from .conftest import Graph, both_ways, counting, wait_for_calls

PATTERNS = ("known::*", "looper", "jumper", "landing")
EDGES = {
    ("run_all", "known::fibonacci"): 1,
    ("known::fibonacci", "known::fibonacci"): 1972,
    ("run_all", "known::passer"): 200,
    ("known::passer", "known::thrower"): 200,
    ("known::passer", "known::leaf"): 100,
    ("known::worker", "known::leaf"): 4000,
    ("run_all", "known::mixed"): 30,
    ("loop_starter", "looper"): 30,
    ("run_all", "jumper"): 30,
    ("jumper", "landing"): 30,
}


def check_known(recording):
    graph = Graph(recording)
    assert {pair: n for pair, n in graph.edges.items() if pair[1] != "known::worker"} == EDGES
    assert graph.calls["known::worker"] == 4
    assert graph.calls["known::never"] == 0
    assert graph.functions["known::fibonacci"]["recursive_calls"] == 1972
    assert not any(row["lower_bound"] for row in graph.functions.values())
    return graph


@both_ways
def test_a_running_process_is_counted_exactly(counted, launch, attach, bits, probes):
    workload = launch(counted(bits))
    recorder = attach("-p", workload.pid, *counting(*PATTERNS))
    workload.go()
    workload.expect("done")
    check_known(recorder.stop())
    workload.go()
    workload.wait()


def test_a_command_is_counted_from_its_start(counted, attach, probes):
    flags = counting(*PATTERNS, "__libc_start_main")
    graph = Graph(attach(*flags, "--", counted(), "at-once").finish())
    others = ("known::worker", "__libc_start_main")
    assert {pair: n for pair, n in graph.edges.items() if pair[1] not in others} == EDGES
    assert graph.calls["__libc_start_main"] == 1
    assert not any(row["lower_bound"] for row in graph.functions.values())


def test_the_view_and_the_export_explain_and_filter(counted, attach, stackout):
    recording = attach(*counting(*PATTERNS), "-F", 9999, "--", counted(), "at-once").finish()
    graph = check_known(recording)
    assert graph.callers["jumper", "landing"]["note"] == "tail call"
    assert graph.functions["known::mixed"]["note"] == "also inlined"
    leaf = graph.functions["known::leaf"]
    assert leaf["total_seconds"] > 0
    assert leaf["seconds_per_call"] == pytest.approx(leaf["total_seconds"] / 4100, rel=0.01)
    text = stackout("report", recording.path, "--view", "calls").stdout
    assert "known::fibonacci [1,972 recursive]" in text
    assert "never called: known::melted" in text
    assert recording.summary["calls"] == sum(EDGES.values()) + 4
    assert "known::leaf: 4,100" in recording.result.stdout

    assert Graph(recording, "--thread", "worker").calls["known::leaf"] == 4000
    assert Graph(recording, "--function", "known::never").calls == {"known::never": 0}
    export = ["export", recording.path, "--format", "folded", "--metric", "calls"]
    exported = collections.Counter()
    for line in stackout(*export).stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        exported[tuple(stack.split(";")[-2:])] += int(count)
    assert exported == graph.edges
    filtered = stackout(*export, "--function", "known::worker", "--thread", "worker").stdout
    assert "worker;known::worker;known::leaf 4000\n" in filtered
    assert "fibonacci" not in filtered


def test_a_cycle_of_tail_calls_is_marked(counted, attach, bits):
    flags = counting("ping", "pong", "jumper", "looper")
    graph = Graph(attach(*flags, "--", counted(bits), "at-once").finish())
    assert graph.calls == {"ping": 5, "pong": 5, "jumper": 30, "looper": 30}
    notes = {name: graph.functions[name]["note"] for name in graph.calls}
    assert notes == {"ping": "cycle", "pong": "cycle", "jumper": None, "looper": None}


def test_a_pattern_tells_of_the_names_that_it_cannot_count(counted, attach):
    recording = attach(*counting("strl*", "known::leaf"), "--", counted(), "at-once").finish()
    assert re.search("cannot count .*strlen.*: the loader picks", recording.result.stderr)
    calls = Graph(recording).calls
    assert "strlen" not in calls and calls["known::leaf"] == 4100


def test_a_function_without_a_symbol_goes_by_its_address(counted, attach, scratch):
    symbols = run("nm", "--demangle", counted()).stdout
    address = int(re.search(r"(\w+) T known::leaf", symbols)[1], 16)
    run("strip", "-o", scratch / "bare", counted())
    name = f"bare+{address:#x}"
    graph = Graph(attach(*counting(name), "--", scratch / "bare", "at-once").finish())
    assert graph.calls == {name: 4100}


def wait_for_polls(recorder):
    """Two more flushes mean that stackout has seen all that came before."""
    for _ in range(2):
        size = recorder.recording.path.stat().st_size
        wait_until(lambda size=size: recorder.recording.path.stat().st_size > size, "a flush")


@pytest.mark.parametrize("mode", ["fork", full("orphan"), "load"])
def test_counting_follows_what_comes_later(counted, launch, attach, probes, mode):
    if mode == "load":
        recorder = attach(*counting("zlibVersion"), "--", counted(), mode)
        workload = recorder.expect("ready")
    else:
        workload = launch(counted(), mode)
        recorder = attach("-p", workload.pid, *counting("known::leaf"))
    workload.go()
    workload.expect("halfway")
    wait_for_polls(recorder)
    workload.go()
    workload.expect("done")
    name, calls = ("zlibVersion", 25) if mode == "load" else ("known::leaf", 4000)
    row = Graph(recorder.stop()).functions[name]
    assert row["calls"] == calls
    # A link outlives the first thread. A perf event does not, and is placed again.
    is_late = mode != "orphan" or probes == "events"
    assert (row["lower_bound"], row["note"]) == ((True, "late") if is_late else (False, None))


@pytest.mark.full
def test_a_worker_that_is_replaced_is_counted_too(build, launch, attach):
    name = unique_name()
    program = build("counted.cpp", "-ldl", name=name)
    first = launch(program)
    recorder = attach("--process", name, *counting("known::leaf"))
    first.go()
    first.expect("done").go()
    first.wait()
    second = launch(program)
    wait_for_polls(recorder)
    second.go()
    second.expect("done")
    recording = recorder.stop()
    for worker in (first, second):
        assert Graph(recording, "--process", worker.pid).calls == {"known::leaf": 4100}


@pytest.mark.full
def test_a_stack_that_grows_is_no_second_call(build, attach):
    program = build("growing.go")
    graph = Graph(attach(*counting("main.descend"), "--", program).finish())
    assert graph.calls == {"main.descend": 20 * 501}


def test_the_hottest_and_their_callers_are_the_default(counted, launch, attach):
    workload = launch(counted(), "steady")
    workload.go()
    recorder = attach("-p", workload.pid, "-a", "calls")
    wait_for_calls(recorder)
    workload.work(0.2)
    recording = recorder.stop()
    graph = Graph(recording)
    assert graph.calls["main"] == 0
    assert graph.edges["main", "spin"] > 0
    # The second before counting began must not add to the time of each call.
    spin = graph.functions["spin"]
    assert spin["counted_seconds"] <= recording.summary["duration_seconds"] - 1
    assert 0 < spin["seconds_per_call"] * spin["calls"] < spin["total_seconds"] - 0.02


@pytest.mark.full
def test_the_hottest_include_code_whose_unwind_table_is_slow_to_load(
    counted, build, launch, attach, preloading
):
    """The other program's samples are enough to end the warm-up before that table has loaded."""
    slow = launch(build("chain.c", "-g", "-fno-asynchronous-unwind-tables"))
    quick = launch(counted(), "steady")
    slow.go()
    quick.go()
    slowly = preloading("slow_dwarf.c")
    recorder = attach("-p", slow.pid, "-p", quick.pid, "-a", "calls", env=slowly)
    wait_for_calls(recorder)
    assert {"realigned", "spin"} <= set(Graph(recorder.stop()).calls)


def read_callgrind(path):
    calls, function, callee = collections.Counter(), None, None
    for line in path.read_text().splitlines():
        key, _, value = line.partition("=")
        if key == "fn":
            function = value
        elif key == "cfn":
            callee = value
        elif key == "calls":
            calls[function, callee] += int(value.split()[0])
    return calls


@pytest.mark.full
def test_callgrind_agrees_on_a_real_program(attach, scratch):
    """Debian's Python exports thousands of its functions."""
    names = ["PyLong_FromString", "PyUnicode_Join", "PyList_Sort", "PyFloat_FromString"]
    names += ["PyObject_Repr", "PyNumber_Multiply", "PyDict_Copy"]
    script = "import json; json.loads(json.dumps([[i * i, i / 7] for i in range(900)], indent=1))"
    command = ["/usr/bin/python3", "-S", "-B", "-c", script]
    environment = {"PYTHONHASHSEED": "1"}
    output = scratch / "callgrind.out"
    tool = ["--tool=callgrind", "--compress-strings=no", "--separate-recs=1"]
    tool.append(f"--callgrind-out-file={output}")
    run(require("valgrind"), *tool, *command, env=os.environ | environment, cwd=ROOT)
    expected = collections.Counter()
    for (_, callee), count in read_callgrind(output).items():
        expected[callee] += count
    recording = attach(*counting(*names), "--", *command, env=environment).finish()
    assert Graph(recording).calls == {name: expected[name] for name in names}
    assert sum(expected[name] for name in names) > 1000
