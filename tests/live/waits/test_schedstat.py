"""Each thread's states, against the scheduler's own count of its running time."""

import re
import time
from pathlib import Path

import pytest

from support import full
from support.processes import wait_until

from .conftest import MICROSECOND, between, is_blocked

THREADS = 300


def run_times(pid):
    """Seconds by thread, once all are blocked, since only then are they up to date."""
    def read():
        return {int(task.name): int((task / "schedstat").read_text().split()[0]) / 1e9
                for task in Path(f"/proc/{pid}/task").iterdir()}

    return wait_until(lambda: (times := read()) and is_blocked(pid) and times == read() and times,
                      "its threads to block")


@pytest.fixture
def record_pool(build, launch, attach, disk):
    """Records workloads/pool.c, which loads the CPUs and the disk, and checks each thread."""

    def record_pool(engine):
        pool = launch(build("pool.c"), THREADS, disk / "journal")
        before = run_times(pool.pid)
        recorder = attach("-p", pool.pid, "-a", "waits", "--engine", engine)
        began = time.monotonic()
        pool.go()
        pool.expect("done")
        after = run_times(pool.pid)
        elapsed = time.monotonic() - began
        recording = recorder.stop()
        assert recording.summary["lost_samples"] == 0
        rows = recording.report("--view", "threads", "--limit", 0)["rows"]
        assert {row["tid"]: row["running_seconds"] for row in rows} == {
            tid: pytest.approx(after[tid] - before.get(tid, 0), rel=0.02, abs=0.002)
            for tid in after}
        lives = {row["tid"]: row["running_seconds"] + row["ready_seconds"] + row["blocked_seconds"]
                 for row in rows}
        for tid in before:
            assert lives[tid] == between(elapsed, recording.summary["duration_seconds"])
        # The states of the others, counted from their births, all end at one instant.
        births = re.findall(r"^thread (\d+) (\d+) (\d+)", pool.outputs()[0], re.M)
        earliest, latest = zip(*([int(born) / 1e9 + lives[int(tid)] for born in bounds]
                                 for tid, *bounds in births))
        assert began + elapsed <= min(latest)
        assert max(earliest) <= min(latest) + 3 * MICROSECOND
        return recording

    return record_pool


@pytest.mark.parametrize("number", [0, *map(full, range(1, 50))])
@pytest.mark.parametrize("engine", ["bpf", "perf"])
def test_running_time_is_the_schedulers(record_pool, engine, number):
    record_pool(engine)


@pytest.mark.parametrize("is_old", [False, True], ids=["as the kernel allows", "before Linux 6.16"])
@pytest.mark.parametrize("one_in", [5, full(1), full(100)])
def test_missed_events_are_counted_and_move_no_time(record_pool, monkeypatch, one_in, is_old):
    monkeypatch.setenv("STACKOUT_BPF_DROP", str(one_in))
    if is_old:
        monkeypatch.setenv("STACKOUT_BPF_OLD_KERNEL", "1")
    recording = record_pool("bpf")
    summary = recording.summary
    assert summary["missed_scheduler_events"] > 0
    assert 0 < summary["reconstructed_seconds"] < 1.01 * sum(summary["kinds"].values())
