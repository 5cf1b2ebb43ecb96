"""--max-overhead and --max-size."""

import re

import pytest

from support import full
from support.bounds import DEVIATIONS, approx_share
from support.chains import SERVICE
from support.stacks import MAIN
from support.steal import CpuMeter


def rates_of(recording):
    rates = re.findall(r"--max-overhead sets the rate to (\d+) Hz", recording.log())
    assert rates
    return [int(rate) for rate in rates]


@pytest.mark.parametrize("engine", ["bpf", full("perf"), full("ptrace")])
def test_a_lower_rate_keeps_the_time_and_its_shares(build, launch, attach, engine):
    service = launch(build("service.c"))
    service.suspend()
    limit = "10%" if engine == "ptrace" else "1%"
    recorder = attach("-p", service.pid, "--engine", engine, "-F", 10000, "--max-overhead", limit)
    meter = CpuMeter(service)
    service.resume()
    service.work(4 if engine == "ptrace" else 1.5)
    service.suspend()
    recording = recorder.stop()
    seconds = recording.stacks.total / 10000
    rates = rates_of(recording)
    assert rates[-1] < 5000 and recording.summary["samples"] < 5000 * seconds
    summary = recording.summary
    assert summary["nominal_rate_hz"] == 10000 and summary["lowest_rate_hz"] <= summary["rate_hz"]
    assert summary["rate_hz"] < 5000
    recording.stacks.expect(SERVICE)
    # The samples weigh differently, and are worth at least as much as this many equal ones.
    samples = min(rates) * seconds
    assert seconds == meter.approx(DEVIATIONS / samples**0.5)
    assert recording.stacks.share(f"{MAIN};serve;parse") == approx_share(0.5, samples)


@pytest.mark.full
def test_a_rate_is_not_evaluated_before_it_takes_effect(build, launch, attach):
    """With many processes, the perf engine is seldom asked to open its timers again."""
    script = 'for i in $(seq 200); do sleep 600 & done; exec "$0"'
    service = launch("sh", "-c", script, build("service.c"))
    recorder = attach("-p", service.pid, "--engine", "perf", "-F", 10000, "--max-overhead", "2%")
    service.work(3)
    rates = rates_of(recorder.stop())
    assert min(rates) >= rates[0] / 10


@pytest.mark.full
def test_a_rate_within_the_limit_stays(build, launch, record):
    recording = record(launch(build("service.c")), "--max-overhead", 90, seconds=1, rate=99)
    assert recording.summary["samples"] and "--max-overhead" not in recording.log()


@pytest.mark.parametrize("rate", [full(999), 20000])
def test_the_size_ends_a_whole_recording(build, launch, attach, rate):
    workload = launch(build("unique_stacks.c"))
    recording = attach("-p", workload.pid, "-F", rate, "--max-size", "100K").finish()
    assert 80 << 10 < recording.path.stat().st_size <= 100 << 10
    assert "to stay within --max-size" in recording.result.stderr
    assert not recording.summary["damage"] and recording.stacks.through("left").total


@pytest.mark.full
def test_a_backlog_that_does_not_fit_leaves_a_whole_recording(build, launch, attach):
    workload = launch(build("unique_stacks.c"))
    workload.suspend()
    recorder = attach("-p", workload.pid, "-F", 20000, "--max-size", "64K")
    recorder.suspend()
    workload.resume()
    workload.work(0.5)
    recorder.resume()
    recording = recorder.finish()
    assert 56 << 10 < recording.path.stat().st_size <= 64 << 10
    assert re.search(r"the last \d+ samples did not fit", recording.log())
    assert not recording.summary["damage"] and recording.stacks.through("left").total
