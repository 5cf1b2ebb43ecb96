"""The threads' states at the end of a plain recording."""

import gzip
import time

import pytest

from support.dumps import Dump
from support.fixtures import engines
from support.processes import wait_until


def test_a_hung_process_is_explained(hung, attach, stackout, scratch):
    recording = attach("-p", hung("silent").pid, "-d", 0.1).finish(check=False)
    result = recording.result
    assert result.returncode == 1 and "under load" not in result.stdout + result.stderr
    assert "it used no CPU time" in result.stderr and "are deadlocked" in result.stderr
    text = stackout("report", recording.path).stdout
    assert text.startswith("Deadlock ") and "1 deadlocked, waiting for ledger, in transfer" in text
    assert len(Dump(stackout("report", recording.path, "--view", "states", "--format", "json"))[
        "threads"]) == 304
    stackout("view", recording.path, "-o", scratch / "page.html", "--no-open")
    for command in (("report", "--view", "threads"), ("export", "--format", "firefox")):
        refused = stackout(*command, recording.path, check=False)
        assert refused.returncode == 1 and "holds no CPU samples" in refused.stderr


@pytest.mark.full
def test_an_idle_process_is_told_from_a_hung_one(hung, attach):
    result = attach("-p", hung("idle").pid, "-d", 0.1).finish(check=False).result
    assert result.returncode == 1 and "it was idle: put it under load" in result.stderr


@engines("perf")
def test_a_deadlock_beside_a_busy_thread_leaves_the_profile_alone(hung, record, stackout, engine):
    recording = record(hung("deadlock"), engine=engine, seconds=0.1)
    summary = recording.summary
    assert [finding["kind"] for finding in summary["findings"]][0] == "deadlock"
    assert summary["threads_at_end"] == {
        "deadlocked": 2, "stopped": 0, "stuck": 0, "running": 1, "blocked": 1, "idle": 301}
    folded = stackout("export", recording.path, "--format", "folded").stdout
    assert "take_jobs" not in folded and "compute" in folded
    assert {row["thread"] for row in recording.threads()} == {"compute"}
    late = stackout("report", recording.path, "--time", "1000:", check=False)
    assert "no sample lies in that time range" in late.stderr


@pytest.mark.full
@pytest.mark.parametrize("form", ["pprof", "firefox", "chrome", "callgrind"])
def test_no_state_reaches_an_export(hung, record, stackout, scratch, form):
    recording = record(hung("deadlock"), seconds=0.1)
    stackout("export", recording.path, "--format", form, "-o", scratch / "out")
    data = (scratch / "out").read_bytes()
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    assert b"compute" in data and b"take_jobs" not in data and b"statement" not in data


@pytest.mark.full
def test_a_state_lasts_from_before_the_recording(hung, attach, stackout):
    process = hung("silent")
    blocked = time.monotonic()
    wait_until(lambda: time.monotonic() > blocked + 2, "the waits to grow long")
    recording = attach("-p", process.pid, "-d", 0.1).finish(check=False)
    found = Dump(stackout("report", recording.path, "--view", "states", "--format", "json"))
    assert found.only("transfer")["waits_for"]["seconds"] > 1


@pytest.mark.full
def test_the_page_of_a_hung_process(hung, attach, view, browser):
    view(attach("-p", hung("silent").pid, "-d", 0.1).finish(check=False).path)
    assert browser("texts", ".findings .fault b") == ["Deadlock"]
    assert "304 threads: 2 deadlocked" in browser("innerText", "main")
