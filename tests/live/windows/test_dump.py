"""`stackout dump`, and the states at the end of a recording, with critical sections."""

import pytest

from support.dumps import Dump, line_in, marked_line
from support.processes import wait_until
from support.wine import WORKLOADS

SOURCE = WORKLOADS / "deadlock.c"


def test_a_cycle_of_critical_sections_and_a_running_thread(wine, stackout_exe, build, launch, bits):
    process = launch(build("deadlock.c", bits=bits), "spin")

    def once_blocked():
        found = Dump(wine(stackout_exe, "dump", "-p", process.windows_pid, "--format", "json"))
        return all(t["waits_for"] for name in ("transfer", "audit")
                   for t in found.through(name)) and found

    found = wait_until(once_blocked, "the threads to block")
    transfer, audit = found.only("transfer"), found.only("audit")
    for thread, lock, owner in ((transfer, "ledger", audit), (audit, "accounts", transfer)):
        wait = thread["waits_for"]
        assert (thread["state"], wait["target"], wait["owner"]["tid"]) == (
            "deadlocked", lock, owner["tid"])
    assert line_in(transfer, "transfer") == marked_line(SOURCE, "/* TRANSFER")
    assert (len(found["deadlocks"]), found["findings"][0]["kind"]) == (1, "deadlock")
    assert (found.only("compute")["state"], len(found["threads"])) == ("running", 4)
    process.work(0.05)


@pytest.mark.full
def test_a_recording_of_a_hung_process_has_the_deadlock(build, launch, attach):
    process = launch(build("deadlock.c"))
    recording = attach("-p", process.windows_pid, "-d", 1).finish(check=False)
    assert recording.summary["findings"][0]["kind"] == "deadlock"
    assert "under load" not in recording.result.stderr
