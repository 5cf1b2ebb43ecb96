"""--max-overhead and --max-size."""

import os
import re
import signal

import pytest

from support.stacks import MAIN
from support.steal import CpuMeter


def test_a_lower_rate_keeps_the_time_and_its_shares(build, launch, attach, engine):
    service = launch(build("service.c"))
    service.suspend()
    recorder = attach("-p", service.pid, "--engine", engine, "-F", 10000, "--max-overhead", "0.5%")
    meter = CpuMeter(service)
    service.resume()
    service.work(4)
    service.suspend()
    recording = recorder.stop()
    seconds = recording.stacks.total / 10000
    rates = re.findall(r"--max-overhead sets the rate to (\d+) Hz", recording.log())
    assert int(rates[-1]) < 5000 and recording.summary["samples"] < 5000 * seconds
    assert seconds == meter.approx(0.15)
    assert recording.stacks.share(f"{MAIN};serve;parse") == pytest.approx(0.5, abs=0.15)


def test_a_rate_is_not_judged_before_it_holds(build, launch, attach):
    """With many processes, the perf engine is seldom asked to open its timers again."""
    script = 'for i in $(seq 200); do sleep 60 & done; exec "$0"'
    service = launch("sh", "-c", script, build("service.c"))
    recorder = attach("-p", service.pid, "--engine", "perf", "-F", 10000, "--max-overhead", "2%")
    service.work(3)
    rates = re.findall(r"--max-overhead sets the rate to (\d+) Hz", recorder.stop().log())
    assert min(map(int, rates)) >= int(rates[0]) / 10


def test_a_rate_within_the_limit_stays(build, launch, record):
    recording = record(launch(build("service.c")), "--max-overhead", 90, seconds=1, rate=99)
    assert "--max-overhead" not in recording.log()


@pytest.mark.parametrize("rate", [999, 20000])
def test_the_size_ends_a_whole_recording(build, launch, attach, rate):
    maze = launch(build("maze.c"))
    recording = attach("-p", maze.pid, "-F", rate, "--max-size", "100K").finish()
    assert 80 << 10 < recording.path.stat().st_size <= 100 << 10
    assert "to stay within --max-size" in recording.result.stderr
    assert not recording.summary["damage"] and recording.stacks.through("left").total


def test_a_backlog_that_does_not_fit_leaves_a_whole_recording(build, launch, attach):
    maze = launch(build("maze.c"))
    maze.suspend()
    recorder = attach("-p", maze.pid, "-F", 20000, "--max-size", "64K")
    os.kill(recorder.pid, signal.SIGSTOP)
    maze.resume()
    maze.work(0.5)
    os.kill(recorder.pid, signal.SIGCONT)
    recording = recorder.finish()
    assert 56 << 10 < recording.path.stat().st_size <= 64 << 10
    assert re.search(r"the last \d+ samples did not fit", recording.log())
    assert not recording.summary["damage"] and recording.stacks.through("left").total
