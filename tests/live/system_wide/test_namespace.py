"""`record --system` on this machine's kernel, always inside a PID namespace of the test's own."""

import shlex
import shutil

import pytest

from support import require, run
from support.chains import LEDGER
from support.recorder import STARTED, Recording

NAMESPACE = ("--pid", "--fork", "--kill-child", "--mount-proc")


@pytest.fixture
def isolated(stackout, scratch):
    """Runs `before`, starts to record, runs `during`, and stops. Both are lines of shell."""

    def isolated(*options, before=":", during=":", wrap=""):
        path = scratch / "system.stackout"
        record = shlex.join(map(str, [stackout.path, "record", "--system", "-o", path, *options]))
        script = f"""
            {before}
            {wrap} {record} 2>errors & recorder=$!
            until grep -qs '{STARTED}' errors || ! kill -0 $recorder; do sleep 0.05; done
            {during}
            kill $recorder; wait $recorder; code=$?; cat errors >&2; exit $code"""
        result = run(require("unshare"), *NAMESPACE, "bash", "-c", script, cwd=scratch, check=False)
        return Recording(stackout, path, result)

    return isolated


def test_it_covers_the_namespace_and_nothing_else(isolated, build, launch, scratch, engine):
    ledger = build("ledger.c")
    launch(shutil.copy(ledger, scratch / "outsider"), scratch / "theirs", 60000, ready=None)
    early = shutil.copy(ledger, scratch / "early")
    recording = isolated(
        "--engine", engine, before=f"{early} one 60000 &", during=f"{ledger} two 400"
    )
    assert recording.result.returncode == 0, recording.result.stderr
    assert "covers only that namespace's processes" in recording.result.stderr
    processes = {row["process"] for row in recording.threads()}
    assert {"early", "ledger"} <= processes <= {"early", "ledger", "bash", "grep", "sleep"}
    for name in ("early", "ledger"):
        own = recording.folded("--process", name).where(lambda stack: stack.thread == name)
        own.expect(LEDGER)


def test_processes_that_live_for_milliseconds_have_names(isolated, build, engine):
    during = f"for _ in {{1..200}}; do {build('ledger.c')} file 2; done"
    recording = isolated("--engine", engine, during=during)
    stacks = recording.folded("--process", "ledger")
    stacks.where(lambda stack: stack.thread == "ledger").expect(LEDGER, cut=0.02)
    rows = recording.report("--view", "threads", "--process", "ledger", "--limit", 0)["rows"]
    assert len(rows) > 100
    assert "cannot read" not in recording.log()


def test_the_waits_of_old_and_new_processes(isolated, build):
    during = f"echo | {build('waits.c')} lock"
    recording = isolated("-a", "waits", before="sleep 600 &", during=during)
    lock = recording.report("--view", "locks")["rows"][0]
    assert (lock["lock"], lock["holders"][0]["function"]) == ("cache_lock", "refill_cache")
    assert recording.report("--view", "waits", "--process", "sleep")["kinds"]["sleep"] > 0.9


def test_unreadable_processes_and_binaries_do_not_flood_the_log(isolated, build):
    """Without these capabilities, root cannot read another account's processes or files."""
    others = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    before = f"""
        for n in {{1..30}}; do
            install -o 65534 -m 500 {build('ledger.c')} secret$n; {others} sleep 600 &
        done
        until [ $(pgrep -c -u 65534) = 30 ]; do sleep 0.05; done"""
    during = f"for n in {{1..30}}; do {others} ./secret$n file 20; done"
    wrap = "setpriv --bounding-set -sys_ptrace,-dac_override,-dac_read_search"
    recording = isolated(before=before, during=during, wrap=wrap)
    assert recording.result.returncode == 0, recording.result.stderr
    assert recording.result.stderr.count("warning:") <= 11
    assert recording.result.stderr.count("kernel frames only") <= 1
    assert "further warnings were left out" in recording.log()
    assert recording.folded("--process", "secret*").through(r"vfs_write_\[k\]").total > 0


def test_the_perf_engine_refuses_the_waits(isolated):
    result = isolated("-a", "waits", "--engine", "perf").result
    assert result.returncode == 1
    assert "only the bpf engine records the waits of the whole system" in result.stderr


@pytest.mark.parametrize("other", [("-p", 1), ("--no-children",), ("--", "true")])
def test_it_goes_with_no_other_target(stackout, other):
    command = (require("unshare"), *NAMESPACE, stackout.path, "record", "--system", *other)
    result = run(*command, check=False)
    assert result.returncode == 2 and "--system" in result.stderr
