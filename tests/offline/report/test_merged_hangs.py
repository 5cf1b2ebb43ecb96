"""What was true at the end of one recording is not true at the end of those that follow it."""

import json

import pytest

from support.synthetic.made_up import LISTENS, THREAD_STATE, WAIT, Recording

from .test_findings import WORKERS, compute, hang, queue_up

START = 1_700_000_000


def deadlocked(sample):
    made = Recording()
    queue_up(made, WORKERS[0], "serve transfer", "ledger", WORKERS[1], sample=sample)
    queue_up(made, WORKERS[1], "serve audit", "accounts", WORKERS[0], sample=sample)
    return made


def healthy(sample):
    made = Recording()
    hang(made, WORKERS[2], "serve queue_pop", sample=sample)
    compute(made, WORKERS[3], 1)
    return made


@pytest.fixture
def merged(stackout, tmp_path):
    def merged(parts, *flags, sample=WAIT, hosts=("web-1",) * 3):
        for index, make in enumerate(parts):
            make(sample).save(tmp_path / f"{index}.stackout", start=START + 10 * index,
                              host=hosts[index], analysis="waits" if sample == WAIT else "hotspots")
        return json.loads(stackout("report", tmp_path, "--format", "json", *flags).stdout)

    return merged


def faults(summary):
    return [(it["kind"], it["seconds"]) for it in summary["findings"] if it["kind"] != "hot"]


def test_only_a_hosts_last_states_count(merged):
    summary = merged([deadlocked, healthy], sample=THREAD_STATE)
    assert faults(summary) == [] and sum(summary["threads_at_end"].values()) == 1
    summary = merged([deadlocked, healthy], sample=THREAD_STATE, hosts=["web-1", "web-2"])
    assert faults(summary) == [("deadlock", 20)]


def test_states_are_in_a_range_that_has_their_recordings_end(merged):
    parts = [healthy, deadlocked]
    summary = merged(parts, f"--since=@{START + 15}", sample=THREAD_STATE)
    assert faults(summary) == [("deadlock", 20)]
    assert "threads_at_end" not in merged(parts, f"--until=@{START + 15}", sample=THREAD_STATE)


def test_an_earlier_deadlock_is_only_a_long_wait(merged):
    assert {kind for kind, _ in faults(merged([deadlocked, healthy]))} == {"lock"}


def test_a_deadlock_in_each_recording_is_one_finding(merged):
    assert faults(merged([deadlocked] * 3)) == [("deadlock", 20)]


def test_a_range_clips_a_wait_that_began_before_it(merged):
    assert faults(merged([deadlocked], f"--since=@{START + 4}")) == [("deadlock", 12)]


def test_threads_without_work_are_no_fault_in_any_recording(merged):
    def resting(_):
        made = Recording()
        hang(made, WORKERS[0], "serve next_client", "network", LISTENS, into="accept")
        queue_up(made, WORKERS[1], "serve next_client", "accounts", WORKERS[0])
        hang(made, WORKERS[2], "serve subscribe", "network", into="recv")
        return made

    assert faults(merged([resting] * 3)) == []
