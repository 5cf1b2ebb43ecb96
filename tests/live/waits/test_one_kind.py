"""A call has one kind, whenever it began and whichever engine saw it."""

import pytest

from support.fixtures import engines
from support.processes import wait_until

from .conftest import FOR_A_CPU, hold, is_blocked

# The kind, and whether the call waits for a client.
CALLS = {
    "in_sleep": ("sleep", False),
    "in_nanosleep": ("sleep", False),
    "in_empty_poll": ("sleep", False),
    "in_timed_futex": ("condition", False),
    "in_timed_lock": ("lock", False),
    "in_poll_of_peer": ("network", False),
    "in_poll_of_client": ("network", True),
    "in_poll_of_listener": ("network", True),
    "in_poll_of_pipe": ("pipe", False),
    "in_poll_of_two": ("poll", False),
    "in_select_of_peer": ("network", False),
    "in_select_of_client": ("network", True),
    "in_select_of_two": ("poll", False),
    "in_receive_from_peer": ("network", False),
    "in_receive_from_client": ("network", True),
    "in_receive_from_local_peer": ("network", False),
    "in_receive_from_local_client": ("network", True),
    "in_send_to_client": ("network", False),
    "in_accept": ("network", True),
    "in_epoll": ("poll", False),
}


def start_round(workload, number):
    workload.go()
    workload.expect(f"started {number}")
    wait_until(lambda: is_blocked(workload.pid), "the threads to block")


def interrupt(workload):
    """The kernel resumes a sleep, a poll and a timed futex wait with restart_syscall."""
    workload.suspend()
    workload.resume()
    wait_until(lambda: is_blocked(workload.pid), "the threads to block again")


def calls_in(recording, *filters):
    """By each function's longest row, since a thread may wait briefly while it prepares."""
    rows = recording.report("--view", "waits", *filters)["rows"]
    return {row["function"]: (row["kind"], row["kind"] == "network" and row["idle"])
            for row in sorted(rows, key=lambda row: row["seconds"])
            if row["function"] in CALLS and row["kind"] not in FOR_A_CPU}


@engines("bpf", "perf")
def test_before_and_after_the_attach(build, launch, attach, engine, bits):
    workload = launch(build("blocking/every_call.c", bits=bits))
    start_round(workload, 0)
    interrupt(workload)
    start_round(workload, 1)
    recorder = attach("-p", workload.pid, "-a", "waits", "--engine", engine)
    start_round(workload, 2)
    hold(recorder, engine, 1 if engine == "ptrace" else 0.2)
    recording = recorder.stop()
    for number in range(3):
        assert calls_in(recording, "--thread", f"round {number}") == CALLS, number


@pytest.mark.full
@engines()
def test_restarted_while_it_is_recorded(build, launch, attach, engine, bits):
    workload = launch(build("blocking/every_call.c", bits=bits))
    start_round(workload, 0)
    recorder = attach("-p", workload.pid, "-a", "waits", "--engine", engine)
    interrupt(workload)
    hold(recorder, engine, 1)
    recording = recorder.stop()
    last = f"{recording.summary['duration_seconds'] - 0.4:.3f}:"
    assert calls_in(recording, "--time", last) == CALLS


@pytest.mark.full
@engines()
def test_a_stopped_thread_is_in_no_call(build, launch, attach, engine):
    workload = launch(build("blocking/every_call.c"))
    start_round(workload, 0)
    workload.suspend()
    recorder = attach("-p", workload.pid, "-a", "waits", "--engine", engine)
    hold(recorder, engine, 0.2)
    kinds = recorder.stop().report("--view", "waits")["kinds"]
    assert set(kinds) - set(FOR_A_CPU) == {"other", "sleep"}  # a stack in sleep() says so
