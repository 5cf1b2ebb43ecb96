"""What is particular to the ptrace engine. The tests in record/ run on it too."""

import os

import pytest

from support.bounds import DEVIATIONS, approx_total
from support.stacks import MAIN, Stacks, call
from support.steal import CpuMeter

from .conftest import STEADY


@pytest.fixture
def queued(build, launch, attach):
    """The recording of a service that shares its CPU with two others, and its CPU meter."""
    pin = ["taskset", "-c", max(os.sched_getaffinity(0))]
    service, *_ = (launch(*pin, build("service.c")) for _ in range(3))
    service.suspend()
    recorder = attach("-p", service.pid, "--engine", "ptrace", "-a", "waits", "-F", 999)
    meter = CpuMeter(service)
    service.resume()
    service.work(1)
    service.suspend()
    return recorder.stop(), meter


@pytest.mark.full
def test_the_cpu_time_of_a_queued_thread_is_the_systems(queued):
    recording, meter = queued
    assert recording.stacks.total / 999 == meter.approx(DEVIATIONS / recording.stacks.samples**0.5)


@pytest.mark.full
def test_time_in_the_queue_is_not_cpu_time(queued):
    """With the queue it would be three times as much."""
    recording, meter = queued
    assert recording.stacks.total / 999 == meter.approx(0.3)
    [thread] = recording.threads()
    assert thread["ready_seconds"] > thread["running_seconds"]


def test_blocked_threads_are_read_where_they_wait(steady, attach, bits):
    service = steady(bits)
    recorder = attach("-p", service.pid, "--engine", "ptrace", "-a", "waits", "-F", 999, "-d", 1)
    recording = recorder.finish()
    waits = Stacks(recording.folded("--metric", "wait"))
    waits.expect(STEADY, cut=1)
    blocked = waits.matching(f"{MAIN};workload_wait;{call('read')}")
    assert blocked.total / 1e6 == approx_total(recording.summary["duration_seconds"], 999)
    assert waits.through("serve").through(".*epoll_wait").total > 0
    service.expect_unharmed()
