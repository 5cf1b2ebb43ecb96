"""The events view on made-up recordings."""

import csv
import io

import pytest
from pytest import approx

from support.recorder import Recording
from support.synthetic import made_up
from support.synthetic.event_recordings import SPLIT, SPLITS, hot_and_cold, shop


@pytest.fixture
def save(stackout, tmp_path):
    return lambda made: Recording(stackout, made.save(tmp_path / "e.stackout", analysis="hardware"))


def rows(recording, *options):
    return {row["function"]: row for row in recording.report("--view", "events", *options)["rows"]}


def test_ratios(save):
    found = rows(save(shop()))
    keys = ["ipc", "cache_mpki", "branch_mpki", "retiring_percent"]
    assert [found["parse"][key] for key in keys] == [2, 0.5, 10, None]
    assert [found["lookup"][key] for key in keys] == [0.25, 30, 1, None]
    assert [found["rare"][key] for key in keys] == [None] * 4
    assert (found["rare"]["cycles"], found["rare"]["cycles_samples"]) == (50_000, 5)
    assert found["grow"]["page-faults"] == 900
    assert list(found)[-1] == "rare"


@pytest.mark.parametrize(("counts", "split"), SPLITS)
def test_top_down(save, counts, split):
    recording = save(hot_and_cold(counts))
    assert [rows(recording)["hot"][key] for key in SPLIT] == approx(split)
    assert [rows(recording)["cold"][key] for key in SPLIT] == [None] * 4
    assert [recording.summary["event_ratios"][key] for key in SPLIT] == approx(split)


def test_totals_say_what_is_unknown(save, stackout):
    recording = save(shop())
    for view in ("summary", "events"):
        text = stackout("report", recording.path, "--view", view).stdout
        for line in ("cache-misses: 64,500, scaled", "page-faults: 1,000, 10.0% without a stack",
                     "context-switches: not available", "cpu-migrations: 0",
                     "L1D:REPLACEMENT: never scheduled", "0.84 instructions per cycle"):
            assert f" {line}\n" in text
    assert recording.summary["events"]["context-switches"] is None
    assert recording.summary["events_without_stack"]["page-faults"] == 100


def test_filters(save):
    recording = save(shop())
    assert list(rows(recording, "--function", "grow")) == ["grow"]
    assert list(rows(recording, "--thread", "101")) == ["grow"]
    assert list(rows(recording, "--time", "1.5:2.5")) == ["lookup"]
    assert len(rows(recording, "--limit", "2")) == 2
    assert recording.report("--function", "parse")["event_ratios"]["ipc"] == 2


def test_csv_and_odd_names(save, stackout):
    made = shop()
    made.count(["main"], '=odd,"\x1b[2J', 200)
    path = save(made).path
    text = stackout("report", path, "--view", "events", "--format", "csv").stdout
    found = {row["function"]: row for row in csv.DictReader(io.StringIO(text))}
    assert (found["parse"]["ipc"], found["parse"]["context-switches"]) == ("2.0000", "")
    assert "\x1b" not in text + stackout("report", path, "--view", "events").stdout


@pytest.mark.parametrize(("view", "key"), [
    ("bottom-up", "self_count"), ("top-down", "total_count"), ("callers", "count"),
    ("modules", "self_count"), ("threads", "count"), ("lines", "self_count")])
def test_metric_in_views(save, view, key):
    report = save(shop()).report("--view", view, "--metric", "page-faults")
    assert (report["event"], report["count"]) == ("page-faults", 1000)
    assert report["rows"][0][key] == 900


def test_metric_in_export(save, stackout):
    export = ["export", save(shop()).path, "--format", "folded", "--metric"]
    assert stackout(*export, "page-faults").stdout == (
        "compression-wor;work;grow 900\nshop;[truncated] 100\n")
    for name, code, message in [("cyles", 2, "did you mean cycles"), ("zzz", 2, "it has cycles, "),
                                ("context-switches", 1, "not available"),
                                ("cpu-migrations", 1, "its count is 0")]:
        result = stackout(*export, name, check=False)
        assert (result.returncode, message in result.stderr) == (code, True), result.stderr


def test_recording_without_events(stackout, tmp_path):
    path = made_up.shop().save(tmp_path / "shop.stackout")
    result = stackout("report", path, "--view", "events", check=False)
    assert result.returncode == 1
    assert "record --analysis hardware" in result.stderr
