"""What counting must not do to a service, and what it refuses."""

import signal
from pathlib import Path

import pytest

from support import full
from support.processes import wait_until
from support.stacks import MAIN, down

from .conftest import Graph, code_of, counting


def test_killing_stackout_restores_the_code_and_no_other_process_is_touched(
    counted, launch, attach, probes
):
    file = counted().read_bytes()
    workload, bystander = launch(counted(), "busy"), launch(counted())
    code = code_of(workload.pid)
    recorder = attach("-p", workload.pid, *counting("known::leaf", "known::tiny"))
    workload.go()
    workload.work(0.1)
    assert code_of(workload.pid) != code
    assert code_of(bystander.pid) == code
    assert code_of(launch(counted()).pid) == code
    recorder.stop(signal.SIGKILL, check=False)
    wait_until(lambda: code_of(workload.pid) == code, "the probes to go")
    workload.work(0.1)
    assert counted().read_bytes() == file


def test_a_child_that_is_left_out_loses_its_breakpoints(counted, launch, attach):
    workload = launch(counted(), "parent")
    code = code_of(workload.pid)
    recorder = attach("-p", workload.pid, "--no-children", *counting("known::leaf"))
    workload.go()
    workload.expect("done")
    child = Path(f"/proc/{workload.pid}/task/{workload.pid}/children").read_text().strip()
    assert code_of(child) == code != code_of(workload.pid)
    assert Graph(recorder.stop()).calls == {"known::leaf": 1}


def test_samples_inside_probes_unwind(counted, launch, attach, bits):
    workload = launch(counted(bits), "busy")
    recorder = attach("-p", workload.pid, *counting("known::tiny", "known::leaf"), "-F", 2999)
    workload.go()
    workload.work(1.2)  # far past what any budget would allow
    recording = recorder.stop()
    assert Graph(recording).functions["known::tiny"]["note"] is None
    recording.stacks.expect(down(MAIN, "run_busily", "known::(?:tiny|leaf)"), samples=1000)
    assert "generated code" not in recording.log()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (counting("known::laef"), "did you mean: known::leaf"),
        full(counting("fibonacci"), "known::fibonacci"),
        (counting("known::melted"), "inlined wherever it is used"),
        full(counting("wcslen"), "the loader picks one of several versions"),
        (counting("memcpy"), "the loader picks one of several versions"),
        (counting("*"), "the limit is 500"),
        (["-a", "calls", "--engine", "perf"], "it takes the bpf engine"),
    ],
)
def test_refusals_say_why_and_leave_no_file(counted, launch, attach, flags, message):
    recording = attach("-p", launch(counted()).pid, *flags, wait=False).finish(check=False)
    assert recording.result.returncode == 1
    assert message in recording.result.stderr
    assert not recording.path.exists()


def test_it_needs_root(counted, launch, attach, unprivileged):
    workload = launch(counted(), user="nobody")
    recorder = attach("-p", workload.pid, "-a", "calls", wait=False, **unprivileged)
    assert "probes need root" in recorder.finish(check=False).result.stderr


def test_an_instruction_that_cannot_be_probed_gets_no_count(counted, attach):
    recording = attach(*counting("trapper", "known::leaf"), "--", counted(), "at-once").finish()
    assert "cannot count trapper" in recording.result.stderr
    row = Graph(recording).functions["trapper"]
    assert (row["calls"], row["note"]) == (None, "refused")


def test_a_recording_that_could_count_nothing_points_to_its_log(stackout, counted, launch, record):
    recording = record(launch(counted(), "busy"), *counting("trapper"), seconds=0.1)
    assert "--view log says why" in stackout("report", recording.path, "--view", "calls").stdout
    export = stackout("export", recording.path, "--format=folded", "--metric=calls", check=False)
    assert "--view log" in export.stderr and "--analysis" not in export.stderr


def test_a_recording_without_counts_gives_the_sampled_graph(stackout, counted, launch, attach):
    workload = launch(counted(), "steady")
    recorder = attach("-p", workload.pid)
    workload.go()
    workload.work(0.1)
    recording = recorder.stop()
    assert "with no counts" in stackout("report", recording.path, "--view", "calls").stdout
    graph = Graph(recording)
    assert not graph.calls and graph.callers["main", "spin"]["total_seconds"] > 0
    export = stackout("export", recording.path, "--format=folded", "--metric=calls", check=False)
    assert export.returncode == 1 and "holds no counted calls" in export.stderr
