"""Folders and several recordings, read as one, with --since, --until and --host."""

import json
import os
import re
import shutil
import time

import pytest

from support import run
from support.recorder import Recording
from support.synthetic import export_recordings as recordings
from support.synthetic import made_up

START = 1_700_000_000  # 2023-11-14 22:13:20 UTC
DAY = 86400


def save(path, function, start, host="web-1", count=100, **options):
    """Ten seconds, with a tenth of the samples in each."""
    recording = made_up.Recording()
    for second in range(10):
        recording.add(["main", function], count // 10, seconds=second)
        recording.add(["main", "steady"], 20, seconds=second)
    path.parent.mkdir(parents=True, exist_ok=True)
    return recording.save(path, host=host, start=start, **options)


@pytest.fixture
def fleet(stackout, tmp_path):
    save(tmp_path / "one" / "a.stackout", "early", START)
    save(tmp_path / "one" / "b.stackout", "late", START + 10)
    save(tmp_path / "one" / "c.stackout", "tomorrow", START + DAY)
    save(tmp_path / "one" / "triggered" / "d.stackout", "detailed", START)
    save(tmp_path / "two" / "a.stackout", "other", START + 5, host="WEB-2.example.com")
    (tmp_path / "notes.txt").write_text("no recording")
    return Recording(stackout, tmp_path)


def leaves(stacks):
    return {stack.frames[-1]: stack.weight for stack in stacks if stack.frames[-1] != "steady"}


def test_all_of_a_fleet(fleet, stackout):
    shutil.copy(fleet.path / "one" / "a.stackout", fleet.path / "copy.stackout")
    assert leaves(fleet.stacks) == {"early": 100, "late": 100, "tomorrow": 100, "other": 100}
    summary = fleet.summary
    assert (summary["host"], summary["damage"]) == ("web-1, WEB-2.example.com", None)
    assert (summary["duration_seconds"], summary["paused_seconds"]) == (30, DAY - 20)
    assert leaves(fleet.folded("--time", "20:25")) == {"tomorrow": 50}
    assert [thread["samples"] for thread in fleet.threads()] == [1200]
    listed = Recording(stackout, fleet.path / "one" / "b.stackout").folded(fleet.path / "two")
    assert leaves(listed) == {"late": 100, "other": 100}


@pytest.mark.parametrize("host, expected", [
    ("web-2", {"other"}), ("*.com", {"other"}), ("web-1", {"early", "late", "tomorrow"})])
def test_a_host(fleet, host, expected):
    assert leaves(fleet.folded("--host", host)).keys() == expected


@pytest.mark.parametrize("since, until", [
    ("2023-11-14T22:13:28Z", "2023-11-14T22:13:33Z"),
    ("2023-11-14 23:13:28", "23:13:33"),
    (" 2023-11-14 22:13:28 UTC\r", "2023-11-14t17:13:32.999-05:00"),
    ("2023-11-15T03:43:28+0530", f"@{START + 13}"),
    (START + 8, START + 13),
])
def test_clock_times(fleet, monkeypatch, since, until):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    flags = ["--since", since, "--until", until]
    assert leaves(fleet.folded(*flags)) == {"early": 20, "late": 30, "other": 50}
    assert fleet.report(*flags)["start_time"] == "2023-11-14T22:13:28Z"


@pytest.fixture
def nights(stackout, tmp_path, monkeypatch):
    """In a zone where it is now about noon, with a recording at 03:00 in each of two nights."""
    now = int(time.time())
    monkeypatch.setenv("TZ", f"NOON{now % DAY // 3600 - 12:+}")
    three = now - now % 3600 - 9 * 3600
    save(tmp_path / "1.stackout", "backup", three - DAY, count=1000)
    save(tmp_path / "2.stackout", "backup", three, count=4000)
    save(tmp_path / "3.stackout", "lunch", now - 60)
    return Recording(stackout, tmp_path)


@pytest.mark.parametrize("flags, expected", [
    (["--since", "2h"], {"lunch": 100}),
    (["--since", "1d ago", "--until", "-90m"], {"backup": 4000}),
    (["--since", "1 day ago", "--until", "an hour and 30 minutes ago"], {"backup": 4000}),
    (["--since", "10pm", "--until", "6:00 AM"], {"backup": 4000}),
    (["--since", "22:00", "--until", "6:00"], {"backup": 4000}),
    (["--since", "11:00", "--until", "14:00"], {"lunch": 100}),
    (["--since", "Yesterday", "--until", "today"], {"backup": 1000}),
    (["--since", "yesterday 03:00:05", "--until", "now"], {"backup": 4500, "lunch": 100}),
    (["--until", "14:00"], {"backup": 1000}),
])
def test_times_near_now(nights, flags, expected):
    assert leaves(nights.folded(*flags)) == expected


@pytest.mark.parametrize("flags", [
    ["--earlier", "1d"], ["--before-since", "yesterday 01:00", "--before-until", "05:00"]])
def test_last_night_against_the_night_before(nights, stackout, flags):
    result = stackout("diff", nights.path, "--since", "22:00", "--until", "06:00", *flags,
                      "--compare", "total", "--format", "json")
    diff = json.loads(result.stdout)
    assert (diff["before"]["samples"], diff["after"]["samples"]) == (1200, 4200)


def test_stretches_that_overlap(fleet, stackout):
    diff = ["diff", fleet.path / "one", "--since", START + 10, "--until", START + 20]
    result = stackout(*diff, "--before-since", START, "--format", "json")
    assert json.loads(result.stdout)["before"]["samples"] == 300 and "overlap" not in result.stderr
    assert "overlap" in stackout(*diff, "--earlier", 5).stderr


def test_time_of_day_counts_a_recordings_own_pauses(stackout, tmp_path):
    recording = made_up.Recording()
    recording.add(["before"], 10, seconds=1)
    recording.add(["after"], 20, seconds=6)
    recording.sections[made_up.LOG] += made_up.numbers(5 * 10**9, 0, 0, 2, 100 * 10**9, 0)
    recording.save(tmp_path / "a.stackout")
    folder = Recording(stackout, tmp_path)
    assert leaves(folder.folded("--since", START + 105)) == {"after": 20}
    assert leaves(folder.folded("--until", START + 50)) == {"before": 10}
    assert leaves(folder.folded("--time", "5.5:7")) == {"after": 20}
    assert (folder.summary["duration_seconds"], folder.summary["paused_seconds"]) == (10, 100)


@pytest.mark.parametrize("name", ["0.stackout", "z.stackout"])
def test_a_cut_copy_gives_way_to_the_whole(fleet, name):
    (fleet.path / name).write_bytes((fleet.path / "one" / "a.stackout").read_bytes()[:-20])
    assert leaves(fleet.stacks)["early"] == 100 and not fleet.summary["damage"]


def test_a_folder_that_cannot_be_listed_is_warned_of(unprivileged, scratch):
    for host in ("open", "shut"):
        save(scratch / host / "a.stackout", "work", START, host=host)
    (scratch / "shut").chmod(0)
    account = {"user": "nobody"} if os.geteuid() == 0 else {}
    result = run(unprivileged["program"], "report", scratch, **account)
    (scratch / "shut").chmod(0o700)
    assert f"cannot list the folder {scratch}/shut" in result.stderr


def test_one_host_against_another(fleet, stackout):
    text = stackout("diff", fleet.path, "--before-host", "web-2", "--host", "web-1").stdout
    assert re.search(r"before .* 300 samples.* on WEB-2.*\nafter .* 900 samples.* on web-1", text)


@pytest.mark.parametrize("view", "summary top-down lines waits locks io threads".split())
def test_merging_changes_no_figure(stackout, tmp_path, view):
    alone = recordings.mixed().save(tmp_path / "a.stackout", analysis="waits")
    reports = (Recording(stackout, path).report("--view", view) for path in (alone, tmp_path))
    assert next(reports) == next(reports)


def test_a_page(fleet, stackout, tmp_path):
    stackout("view", fleet.path, "--since", START + 5, "-o", tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size > 10000


def test_bad_files_do_not_hide_the_others(fleet, stackout):
    (fleet.path / "bad.stackout").write_text("no recording")
    os.mkfifo(fleet.path / "pipe.stackout")
    (fleet.path / "loop").symlink_to(".")
    save(fleet.path / "open.stackout.part", "growing", START + 30, complete=False)
    result = stackout("report", fleet.path)
    assert "bad.stackout" in result.stderr and "open." not in result.stderr
    assert leaves(fleet.stacks).keys() == {"early", "late", "tomorrow", "other", "growing"}
    assert leaves(fleet.stacks)["early"] == 100


def test_different_analyses_give_their_cpu_samples(fleet):
    recordings.mixed().save(fleet.path / "waits.stackout", analysis="waits", start=START + 100)
    assert fleet.summary["analysis"] == "hotspots" and "different analyses" in fleet.log()


@pytest.mark.parametrize("flags, code, cause", [
    (["--since", "3M"], 2, "3 minutes or 3 months"),
    (["--since", "3"], 2, "takes a time such as"),
    (["--since", "2023-02-30"], 2, "takes a time such as"),
    (["--since", "12/28/2026 3:00 PM"], 2, "takes a time such as"),
    (["--since", "1h", "--until", "2h"], 2, "which is not before"),
    (["--since", "2h", "ago"], 2, "unexpected argument 'ago'"),
    (["--since", "2h"], 1, "the first began at 2023-11-1"),
    (["--host", "db"], 1, "they are of"),
])
def test_a_refusal(fleet, stackout, flags, code, cause):
    result = stackout("report", fleet.path, *flags, check=False)
    assert result.returncode == code and cause in result.stderr, result.stderr
