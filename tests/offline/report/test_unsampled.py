"""CPU time that the system counted and no sample saw is a row of its own, and no sample."""

import json
import re

import pytest

from support.synthetic import made_up


@pytest.fixture
def path(tmp_path):
    return made_up.partly_sampled().save(tmp_path / "made.stackout", engine="perf")


def test_the_summary_sets_the_systems_count_beside_the_samples(stackout, path):
    text = " ".join(stackout("report", path, "--view", "quality").stdout.split())
    for line in ("Collected 60 samples,", "0.100 s: 55.0% user, 5.0% kernel, 40.0% unsampled",
                 "System's count 0.100 s, of which the samples explain 60.0% H",
                 "Whole stacks 100.0%", "40.0% of the CPU time is [unsampled]", "the perf engine"):
        assert line in text
    facts = json.loads(stackout("report", path, "--format", "json").stdout)
    keys = ("cpu", "unsampled", "system_cpu", "explained_cpu")
    assert [facts[f"{key}_seconds"] for key in keys] == [0.1, 0.04, 0.1, 0.06]
    assert (facts["samples"], facts["frames"], facts["whole_stacks_percent"]) == (60, 125, 100)


@pytest.mark.parametrize("filters, counted", [
    (["--thread", "101"], 0.03), (["--process", "shop"], 0.1), (["--time", ":9"], None),
    (["--function", "serve"], None),
])
def test_the_systems_count_holds_only_for_whole_threads(stackout, path, filters, counted):
    facts = json.loads(stackout("report", path, "--format", "json", *filters).stdout)
    assert facts["system_cpu_seconds"] == counted


@pytest.mark.parametrize("view", ["bottom-up", "top-down", "callers", "modules", "lines", "calls"])
def test_each_view_has_the_row(stackout, path, view):
    text = stackout("report", path, "--view", view, "--frames", "user").stdout
    assert re.search(r"(40\.0%|0\.040 s).*\[unsampled\]", text), text


def test_a_thread_without_samples_has_its_row(stackout, path):
    rows = json.loads(stackout("report", path, "--view", "threads", "--format", "json").stdout)
    keys = ("tid", "samples", "seconds", "system_cpu_seconds")
    assert [[row[key] for key in keys] for row in rows["rows"]] == [[100, 60, 0.07, 0.07],
                                                                    [101, 0, 0.03, 0.03]]


@pytest.mark.parametrize("report", ["hotspots", "top-down", "callstacks", "gprof-cc", "summary"])
def test_vtunes_reports_have_the_row(stackout, path, report):
    assert "[unsampled]" in stackout("-report", report, "-r", path).stdout


def test_merged_recordings_keep_it(stackout, path, tmp_path):
    later = made_up.partly_sampled().save(tmp_path / "later.stackout", start=1_700_000_010)
    facts = json.loads(stackout("report", path, later, "--format", "json").stdout)
    assert [facts[key] for key in ("samples", "unsampled_seconds", "system_cpu_seconds")] == [
        120, 0.08, 0.2]


def test_diff_repeats_it(stackout, path):
    assert "40.0% of the CPU time is [unsampled]" in " ".join(
        stackout("diff", path, path).stdout.split())


@pytest.mark.parametrize("progress, missed, words", [
    ({22: 900}, 0, "900 records of mappings and forks"), ({}, 7, "7 switches or wakeups"),
])
def test_other_lost_events_are_counted_everywhere(stackout, tmp_path, progress, missed, words):
    made = made_up.shop()
    made.add([], kind=made_up.RUNNING, attributes=[40, missed])
    path = made.save(tmp_path / "made.stackout", share=progress)
    summary = stackout("report", path).stdout
    assert words in summary and "none lost" not in summary
    assert words in " ".join(stackout("diff", path, path).stdout.split())


def test_an_excess_is_a_warning(stackout, tmp_path):
    made = made_up.Recording()
    made.add(["main"], 1300)
    made.clock(1, 1.3)
    text = stackout("report", made.save(tmp_path / "made.stackout")).stdout
    assert "explain 130.0%" in text and "the samples show 0.300 s more CPU time" in text
