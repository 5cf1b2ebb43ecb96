"""What is particular to the ptrace engine. The tests in record/ run on it too."""

import os

import pytest

from support.steal import CpuMeter


def test_time_in_the_queue_is_not_cpu_time(build, launch, attach):
    pin = ["taskset", "-c", max(os.sched_getaffinity(0))]
    service, *_ = (launch(*pin, build("service.c")) for _ in range(3))
    service.suspend()
    recorder = attach("-p", service.pid, "--engine", "ptrace", "-a", "waits")
    meter = CpuMeter(service)
    service.resume()
    service.work(1)
    service.suspend()
    recording = recorder.stop()
    assert recording.stacks.total / 199 == meter.approx(0.3)
    [thread] = recording.threads()
    assert thread["ready_seconds"] > thread["running_seconds"]


def test_blocked_threads_are_read_where_they_wait(steady, attach, bits):
    service = steady(bits)
    recorder = attach("-p", service.pid, "--engine", "ptrace", "-a", "waits", "-d", 2)
    recording = recorder.finish()
    waits = recording.folded("--metric", "wait")
    assert waits.through("main").total / 1e6 == pytest.approx(2, rel=0.2)
    assert waits.through("serve").through(".*epoll_wait").total > 0
    service.expect_unharmed()
