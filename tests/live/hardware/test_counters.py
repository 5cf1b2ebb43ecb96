"""The whole path on hardware events: real ones where there are any, and a fake's everywhere."""

import pytest
from pytest import approx

from support.bounds import approx_total
from support.processes import on_first_cpu, wait_until

from .conftest import FAULTS, by_function, event_stacks, has_counters, perf_stat

SPLIT = ["retiring_percent", "bad_speculation_percent", "front_end_percent", "back_end_percent"]
# Totals are read, not sampled. The fakes' clocks differ only by starting in turn at each switch.
SKEW = 0.02


@pytest.fixture
def faked(attach, launch, preloading, events):
    def faked(seconds, **variables):
        workload = launch(events, "faults", 10**10, "wait")
        variables |= preloading("fake_counters.c")
        recorder = attach("-a", "hardware", "-p", workload.pid, env=variables)
        workload.go()
        workload.work(seconds)
        workload.suspend()
        return recorder.stop()

    return faked


def test_shared_counters_are_scaled(faked):
    recording = faked(0.7)
    counts, states = recording.summary["events"], recording.summary["event_states"]
    assert (states["cycles"], states["TOPDOWN.SLOTS_P"]) == ("counted", "scaled")
    assert counts["TOPDOWN.SLOTS_P"] / counts["cycles"] == approx(6, rel=SKEW)
    ratios = recording.summary["event_ratios"]
    assert [ratios[key] for key in ("ipc", "cache_mpki", "branch_mpki")] == approx(
        [1.5, 1, 5], rel=SKEW)
    assert [ratios[key] for key in SPLIT] == approx([40, 10, 20, 30], abs=100 * SKEW)
    slots = event_stacks(recording, "TOPDOWN.SLOTS_P")
    slots.expect(FAULTS, cut=1)
    samples = sum(row["TOPDOWN.SLOTS_P_samples"] for row in by_function(recording).values())
    assert slots.through("fault").total == approx_total(slots.total, samples)
    assert "no hardware counters" not in recording.result.stderr


def test_an_event_that_never_gets_a_counter(faked):
    recording = faked(0.3, STARVE="1")
    assert "branch-misses: never scheduled" in recording.result.stdout
    assert recording.summary["events"]["branch-misses"] is None
    assert recording.summary["event_ratios"]["branch_mpki"] is None


def test_a_precise_event_takes_no_callers_from_the_later_interrupt(count, preloading, events):
    precise = "perf::cycles:precise=2"
    recording = count(events, "faults", 60_000, env=preloading("fake_counters.c"),
                      options=["--events", f"{precise},instructions"])
    stacks = event_stacks(recording, precise)
    for stack in stacks:
        root, *frames = (frame for frame in stack.frames if not frame.endswith("_[i]"))
        assert root == "[truncated]" and len(frames) <= 1
    assert stacks.through(r".*_\[k\]").total and stacks.through("touch_.*").total
    assert event_stacks(recording, "instructions").through("fault").total


@pytest.fixture
def real(events):
    if not has_counters():
        pytest.skip("this machine has no hardware counters: perf stat cannot count cycles")
    return [*on_first_cpu(), events, "cpu", 150]


def test_real_instructions_agree_with_perf(real, count, engine):
    recording = count(*real, options=["--engine", engine, "--events", "instructions:u"])
    expected = max(filter(None, perf_stat("instructions:u", *real).values()))
    assert recording.summary["events"]["instructions:u"] == approx(expected, rel=0.05)


def test_real_ratios_tell_the_loops_apart(real, count):
    rows = by_function(count(*real))
    assert rows["add_up"]["ipc"] > 1.5
    assert rows["chase"]["cycles"] > 2 * rows["chase"]["instructions"]
    assert max(rows, key=lambda name: rows[name]["branch-misses"]) == "guess"
    assert rows["chase"]["cache-misses"] > 5 * rows["add_up"]["cache-misses"]


def test_real_top_down(real, count):
    recording = count(*real)
    if recording.summary["event_ratios"]["retiring_percent"] is None:
        pytest.skip("this processor, or its hypervisor, has no top-down split")
    rows = by_function(recording)
    assert rows["add_up"]["retiring_percent"] > 35
    assert rows["guess"]["bad_speculation_percent"] > 25
    assert rows["chase"]["back_end_percent"] > 70


@pytest.mark.full
def test_a_storm_of_threads_stops_inheriting_its_events(attach, launch, preloading, events):
    workload = launch(events, "starts", 300, "wait")
    environment = preloading("fake_counters.c") | {"FAKE_CPUS": "64"}
    recorder = attach("-a", "hardware", "-p", workload.pid, env=environment)
    workload.go()
    recorder.expect("each of which copies 771 counters")
    workload.expect("started")
    wait_until(lambda: recorder.recording.folded("--metric", "page-faults", check=False)
               .through("fault_for_ever").total, "a lasting thread to be counted", pause=0.2)
    assert "totals of events are too low" in str(recorder.stop().summary["warnings"])
