"""Samples weigh unequally, so the summary weighs time and never counts them."""

import json
import random

import pytest

from support.synthetic.made_up import (
    FRAME_LIMIT, LIBZ, MAX_PERIOD, MEAN_PERIOD, MILLISECOND, Recording, Thread, frame, unnamed,
)

THREADS = [Thread(100, 101 + index, f"worker{index}", "shop") for index in range(4)]


@pytest.fixture
def summarise(stackout, tmp_path):
    def summarise(made, **options):
        path = made.save(tmp_path / "made.stackout", **options)
        facts = json.loads(stackout("report", path, "--format", "json").stdout)
        return facts, stackout("report", path).stdout

    return summarise


def with_a_heavy_cut_stack():
    made = Recording()
    made.add(["main"], 720)
    guessed = unnamed(LIBZ, 0x10)._replace(guessed=True)
    made.add([guessed], end=FRAME_LIMIT, weight=280 * MILLISECOND)
    return made


def test_shares_of_stacks_and_frames_are_of_time(stackout, summarise, tmp_path):
    facts, text = summarise(with_a_heavy_cut_stack())
    assert (facts["whole_stacks"], facts["cut_stacks"]) == (720, {"frame_limit": 1})
    assert (facts["whole_stacks_percent"], facts["named_frames_percent"]) == (72, 72)
    for line in ("Whole stacks    72.0%\n  cut           28.0% (1)", "Named frames    72.0%",
                 "libz.so.1 (28.0%)", "Guessed frames  28.0%, in 28.0% of stacks"):
        assert line in text
    vtune = stackout("-report", "summary", "-r", tmp_path / "made.stackout").stdout
    assert "Whole Stacks: 72.0%\n    Named Frames: 72.0%\n    Guessed Frames: 28.0%\n" in vtune


def test_long_waits_do_not_hide_cut_cpu_stacks(summarise):
    made = with_a_heavy_cut_stack()
    for start in range(3):
        made.wait(["nap"], "sleep", start, 0.5)
    made.wait(["deep"], "sleep", 0, 8.5, THREADS[0], end=FRAME_LIMIT)
    facts, text = summarise(made, analysis="waits")
    assert (facts["whole_stacks_percent"], facts["whole_wait_stacks_percent"]) == (72, 15)
    assert "Whole stacks    72.0% of CPU time, 15.0% of wait time\n" in text


def test_deep_stacks_of_years_do_not_overflow(summarise):
    made = Recording()
    made.add([frame("walk")] * 30 + [unnamed(LIBZ, 0x10)] * 10, weight=2**62)
    assert summarise(made)[0]["named_frames_percent"] == 75


def test_the_header_shows_a_lowered_rate_and_not_varying_weights(stackout, summarise, tmp_path):
    made = Recording(10**9 // 199)
    made.add(["main"], 10, weight=50 * MILLISECOND)
    facts, text = summarise(made)
    assert facts["rate_hz"] == 199 and "at 199 Hz with" in text
    steady = made.save(tmp_path / "steady.stackout", start=1_700_000_010)
    facts, text = summarise(made, share={MEAN_PERIOD: 10**9 // 21, MAX_PERIOD: 10**9 // 20})
    assert [facts[f"{kind}rate_hz"] for kind in ("", "nominal_", "lowest_")] == [21, 199, 20]
    assert "at 21 Hz (down from 199) with" in text
    merged = stackout("report", tmp_path / "made.stackout", steady, "--format", "json").stdout
    assert [json.loads(merged)[f"{kind}rate_hz"] for kind in ("", "lowest_")] == [110, 20]


def concurrency_of(summarise, made, engine):
    times = summarise(made, analysis="waits", engine=engine)[0]["concurrency"]
    return {int(threads): seconds for threads, seconds in times.items() if seconds}


@pytest.mark.parametrize("engine", ["bpf", "suspend"])
@pytest.mark.parametrize("periods", [1, 10])
def test_concurrency_follows_the_weights(summarise, engine, periods):
    """One thread runs for 8 of the 10 seconds, and two more for the first 2."""
    made, chance = Recording(5 * MILLISECOND), random.Random(1)
    for thread, end in zip(THREADS, (8_000_000, 2_000_000, 2_000_000)):
        made.run(0, end / 1e6, thread)
        time = 0
        while time < end:
            step = min(chance.randint(2500, 7500) * periods, end - time)
            time += step
            made.add(["spin"], 1, thread, time / 1e6, weight=step * 1000)
    times = concurrency_of(summarise, made, engine)
    if engine == "bpf":
        assert times == {0: 2, 1: 6, 3: 2}
    else:  # One window, of under 16 periods, may straddle the change.
        assert {2: 0, **times} == pytest.approx({0: 2, 1: 6, 2: 0, 3: 2}, abs=0.08)


def test_threads_that_share_a_cpu_do_not_overlap_when_polled_together(summarise):
    made = Recording(10 * MILLISECOND)
    for thread in THREADS:
        made.run(0, 2.5, thread)
        for tick in range(1, 1001):
            made.add(["spin"], 1, thread, tick / 100, weight=2_500_000)
    times = concurrency_of(summarise, made, "suspend")
    assert times[1] == pytest.approx(10, abs=0.16)


def test_varying_weights_leave_no_pauses_in_a_timeline(stackout, tmp_path):
    made, time = Recording(), 0
    for step in [500, 1500] * 20:
        time += step
        made.add(["spin"], seconds=time / 1e6, weight=step * 1000)
    path = made.save(tmp_path / "made.stackout")
    stackout("export", path, "--format", "firefox", "-o", tmp_path / "firefox.json")
    [thread] = json.loads((tmp_path / "firefox.json").read_text())["threads"]
    assert thread["samples"]["stack"].count(None) == 1
    stackout("export", path, "--format", "chrome", "-o", tmp_path / "chrome.json")
    events = json.loads((tmp_path / "chrome.json").read_text())["traceEvents"]
    assert sum(event["dur"] for event in events if event["name"] == "spin") == time
