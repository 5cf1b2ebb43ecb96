"""What speaks against a recording, or against a verdict, is never left out."""

import json

import pytest

from support import full
from support.synthetic import event_recordings, made_up
from support.synthetic.made_up import (
    LOST_TIME, MAX_PERIOD, MEAN_PERIOD, STOLEN, THROTTLED, VMLINUX, WANTED, Recording, frame,
)

from .conftest import SHOP, changed, findings

ELEVEN_PERCENT_STOLEN = {STOLEN: 11 * 10**8, WANTED: 10**10}


@pytest.mark.parametrize("side", [full("before"), "after"])
def test_every_format_repeats_every_caveat(stackout, diff, browser, tmp_path, side):
    made = made_up.shop()
    made.log(5, made_up.WARNING, "12 events were lost\x1b[2J")
    share = ELEVEN_PERCENT_STOLEN | {THROTTLED: 10**9, LOST_TIME: 10**9, MEAN_PERIOD: 4 * 10**7,
                                     MAX_PERIOD: 5 * 10**7, made_up.GAPS: 1,
                                     made_up.GAP_TIME: 10**8}
    bad = made.save(tmp_path / "bad", lost=25, complete=False, share=share)
    made = Recording()
    made.add(["main", "serve", "parse"], 100)
    pair = (bad, made.save(tmp_path / "good"))[::1 if side == "before" else -1]

    result = diff(*pair)
    caveats = result[side]["caveats"]
    assert result["after" if side == "before" else "before"]["caveats"] == []
    expected = [("stolen", "11.0%"), ("throttled", "1.000 s"), ("damage", "cut short"),
                ("lost_time", "1.000 s"), ("lost_samples", "20.0%"), ("switch_gaps", "0.100 s"),
                ("lowered_rate", "from 1,000 Hz to 25 Hz on average, and 20 Hz"),
                ("cut_stacks", "5.0%"), ("guessed_frames", "10.0%"), ("log", "no symbols"),
                ("log", "12 events")]
    assert [caveat["kind"] for caveat in caveats] == [kind for kind, _ in expected]
    assert all(words in caveat["text"] for caveat, (_, words) in zip(caveats, expected))
    texts = [caveat["text"] for caveat in caveats]
    summary = json.loads(stackout("report", bad, "--format", "json").stdout)
    assert {*summary["distortions"], *summary["warnings"]} <= set(texts)

    stackout("diff", *pair, "--format", "html", "-o", tmp_path / "diff.html")
    browser.open(tmp_path / "diff.html")
    printed = stackout("diff", *pair).stdout, stackout("diff", *pair, "--format", "csv").stderr
    assert "\x1b" not in "".join(printed)
    for output in (*printed, "".join(result["warnings"]), browser("innerText", "main")):
        assert [text for text in texts if text.split("\x1b")[0] not in output] == []


@pytest.mark.parametrize("function", ["spin", frame("try_to_wake_up", VMLINUX)])
def test_a_large_difference_within_the_noise_is_not_called_no_change(
        stackout, diff, tmp_path, function):
    def run(name, burst):
        made = Recording()
        for step in range(100):
            for stack, cost in SHOP.items():
                made.add(stack, cost, seconds=step / 10)
            made.add(["main", function], (step % 5 < 2) + burst * (step == 50), seconds=step / 10)
        return made.save(tmp_path / name)

    pair = run("before", 0), run("after", 610)
    result = diff(*pair, "--all", "--fail-above", 5)
    assert (result["outcome"], result["changes"], result["failed"]) == ("unclear", 0, False)
    assert findings(result)[0] == (result["unclear"]["function"], "unclear")
    assert "the noise could hide a change" in result["warnings"][0]
    text = stackout("diff", *pair).stdout
    assert "Too noisy to tell" in text and "at 0.4% before and 6.1% after" in text
    assert "No change" not in text


def test_no_change_needs_enough_samples(stackout, sampled, diff):
    wakeups = changed((("main", frame("try_to_wake_up", VMLINUX)), 15))
    for costs in (SHOP, wakeups):
        pair = sampled(costs), sampled(costs)
        assert diff(*pair)["outcome"] == "same"
        assert "No change beyond the noise" in stackout("diff", *pair).stdout
    small = {("main", f"half_{number % 2}", f"f{number}"): 1 for number in range(100)}
    assert diff(sampled(small, 1000), sampled(small, 1000))["outcome"] == "unclear"


@pytest.mark.parametrize("basis", ["total", full("rate")])
def test_stolen_time_and_lost_samples_are_not_the_programs_change(sampled, diff, basis):
    def compare(costs=SHOP, **options):
        return diff(before, sampled(costs, **options), "--compare", basis)

    before, stolen = sampled(), {"share": ELEVEN_PERCENT_STOLEN}
    assert compare(samples=45_000)["whole"]["verdict"] == "grew"
    for result in (compare(samples=45_000, saved=stolen),
                   compare(samples=32_000, saved={"lost": 8000})):
        assert (result["rows"], result["outcome"]) == ([], "unclear")
    slower = compare(changed(("price", 45)), samples=51_600, saved=stolen)
    assert findings(slower) == [("price", "grew")]


def test_a_multiplexed_event_is_said_to_be_scaled(diff, tmp_path):
    path = event_recordings.shop().save(tmp_path / "events", analysis="hardware")
    for event in ("cycles", "cache-misses"):
        caveats = diff(path, path, "--metric", event)["after"]["caveats"]
        kinds = [caveat["kind"] for caveat in caveats]
        assert ("scaled_event" in kinds) == (event == "cache-misses")
