"""What the jobs in jobs/ recorded on Debian's 6.1 kernel, with real drivers."""

import json
import re

import pytest

from support.chains import callers, count_workers
from support.stacks import MAIN

from .qemu import documented_capabilities


def modules(recording, *filters):
    rows = recording.report("--view", "modules", "--limit", 0, *filters)["rows"]
    return {row["module"] for row in rows}


def test_a_driver_that_is_loaded_late_leads_to_the_service(guest, engine):
    recording = guest("drivers", engine)
    assert recording.summary["system"].startswith("Linux 6.1.")
    assert {"dm_crypt", "dm_mod", "xts"} <= modules(recording, "--process", "ledger")
    writes = recording.folded("--module", "dm_crypt", "--process", "ledger")
    writes = writes.through(r"kcryptd_crypt_write_convert_\[k\]")
    writes.expect(f"{MAIN};serve;save_entry;.*", samples=10, cut=0.02)

    text = recording.stackout(
        "report", recording.path, "--view", "bottom-up", "--module", "dm_crypt"
    ).stdout
    assert re.search(r"<- crypt_convert <- \.\.\. <- save_entry <- serve", text), text
    assert re.search(r"<- crypt_convert <- \.\.\. in kworker/", text), text

    rows = recording.report("--view", "callers", "--module", "dm_crypt", "--limit", 0)["rows"]
    assert rows[0]["module"] == "dm_crypt"
    origins = {
        (row["other_module"], row["other_function"])
        for row in rows
        if (row["function"], row["relation"]) == ("crypt_convert", "origin")
    }
    assert {("ledger", "save_entry"), (None, "[system]")} <= origins


def test_frames_hides_the_driver_and_keeps_its_time(guest, engine):
    recording = guest("drivers", engine)
    only = ("--module", "dm_crypt", "--process", "ledger")
    shown, hidden = (recording.folded(*only, "--frames", frames) for frames in ("all", "user"))
    assert shown.total == hidden.total
    assert all(stack.kernel for stack in shown) and not any(stack.kernel for stack in hidden)
    hidden.expect("_start;main;serve;(?:save|load)_entry", samples=10, cut=0.02)


def test_an_unloaded_driver_lends_no_name_to_the_next(guest, engine):
    recording = guest("drivers", engine)
    assert "overlay" not in modules(recording, "--process", "ledger")
    assert "dm_crypt" not in modules(recording, "--process", "archiver")
    stacks = recording.folded("--module", "overlay", "--process", "archiver")
    stacks.expect_whole(cut=0.02)
    stacks.expect_share(stacks.through(r"ovl_.*_\[k\]"), 0.99)


def test_kernel_threads_have_names_and_whole_stacks(guest, engine):
    stacks = guest("drivers", engine).folded("--process", "kworker*", "--module", "dm_crypt")
    stacks.expect("", samples=10)
    assert stacks.through(r"worker_thread_\[k\]").total == stacks.total


def test_interrupts_on_idle_cpus_count_but_idle_time_does_not(guest, engine):
    stacks = guest("interrupts", engine).stacks
    interrupts = stacks.where(lambda stack: stack.thread == "[interrupts]")
    idle = stacks.through(r"do_idle_\[k\]")
    assert idle.total > 0 and idle.threads() == {"[interrupts]"}
    entries = r"(asm_sysvec_.*|asm_common_interrupt|.*softirq.*)_\[k\]"
    assert idle.through(entries).total == idle.total
    handlers = interrupts.where(lambda stack: stack.frames == ["vring_interrupt_[k]"])
    assert (handlers.total > 0) == (engine == "bpf"), interrupts


def test_a_lock_and_its_holder(guest):
    lock = guest("waits", "lock").report("--view", "locks")["rows"][0]
    assert lock["lock"] == "cache_lock"
    assert "read_cache" in lock["waiters"][0]["stack"]
    assert lock["holders"][0]["function"] == "refill_cache"
    assert lock["holders"][0]["seconds"] > 0.9 * lock["seconds"]


def test_a_quota_among_the_waits_of_the_whole_system(guest):
    recording = guest("waits", "system")
    output = (recording.path.parent / "quota.txt").read_text()
    tid, waited = re.search(r"thread (\d+) lived \d+ waited (\d+)", output).groups()
    kinds = recording.report("--view", "waits", "--thread", tid)["kinds"]
    assert sum(kinds.values()) == pytest.approx(int(waited) / 1e9, rel=0.2)
    assert kinds["throttled"] > 0.6 * sum(kinds.values())
    assert recording.summary["throttled_seconds"] > 0


def test_the_waits_of_kernel_threads(guest):
    recording = guest("waits", "system")
    stacks = recording.folded("--metric", "wait", "--process", "kworker*")
    # One that wakes just as the recording ends leaves its last wait without any frame.
    stacks.where(lambda stack: stack.kernel).expect("", cut=0)
    assert stacks.through(r"worker_thread_\[k\]|rescuer_thread_\[k\]").total > 0.9 * stacks.total
    report = recording.report("--view", "waits", "--process", "kworker*", "--limit", 0)
    assert "worker_thread" in {row["function"] for row in report["rows"]}


def test_the_caller_of_a_driver_that_queues_its_work_waits_for_the_device(guest):
    recording = guest("waits", "system")
    rows = recording.report("--view", "waits", "--process", "ledger", "--limit", 0)["rows"]
    waiters = {row["function"] for row in rows if str(row["target"]).endswith("/dev/dm-0")}
    assert waiters >= {"save_entry", "load_entry"}, rows


@pytest.mark.parametrize("name", ["bpf", "perf", "ptrace"])
def test_a_stalled_disk_and_steps_of_the_clock(guest, name):
    recording = guest("upsets", name)
    began, ended = map(float, recording.path.with_suffix(".uptime").read_text().split())
    assert 3 <= recording.summary["duration_seconds"] <= ended - began
    assert not recording.summary["damage"] and recording.stacks.through("serve").total
    answers = recording.path.with_suffix(".txt").read_text()
    [before, after] = re.findall(r"rounds (\d+) interrupted 0 sent (\d+) received \2\n", answers)
    assert int(after[0]) > int(before[0]) + 20


def test_lockdown_and_yama_are_named(guest):
    recording = guest("withheld", "fallback")
    folder = recording.path.parent
    rows = json.loads((folder / "doctor.json").read_text())["checks"]
    checks = {row["subject"]: row for row in rows}
    for subject in ("lockdown", "yama", "bpf", "ptrace"):
        assert checks[subject]["verdict"] == "problem", checks
    assert "lockdown" in checks["bpf"]["remedy"] and "ptrace_scope" in str(checks["ptrace"])
    assert re.search("using the perf engine, not bpf: .*lockdown", recording.log())
    assert recording.stacks.through("serve").total


def test_no_group_is_killed_for_stackouts_memory(guest):
    folder = guest("memory", "fits").path.parent
    said = {name: (folder / f"{name}.txt").read_text() for name in ("fits", "full", "grows")}
    assert all("the service has grown" in text for text in said.values()), said
    assert "\noom_kill 0\n" in (folder / "memory.events").read_text()
    assert "saved in" in said["fits"]
    assert "of the 256 MB" in said["full"] and not (folder / "full.stackout").exists()
    assert "before memory runs out" in said["grows"]
    assert not guest("memory", "grows").summary["damage"]
    assert guest("memory", "grows").stacks.through("serve").total


def test_the_documented_capabilities_suffice(guest):
    recipes = documented_capabilities()
    folder = guest("capabilities", "lacking").path.parent
    assert len(recipes) == 6 and (folder / "default.txt").read_text() == "3\n"
    assert re.search("perf_event_paranoid.* 3.*SYS_ADMIN", (folder / "lacking.txt").read_text())
    for level, engine, _ in recipes:
        recording = guest("capabilities", f"{engine}-{level}")
        assert recording.path.exists(), recording.path.with_suffix(".txt").read_text()
        assert recording.stacks.through("serve").total


@pytest.mark.parametrize("name", ["late-bpf", "late-perf", "returned-bpf", "returned-perf",
                                  "late-user"])
def test_a_cpu_that_comes_online_is_sampled(guest, name):
    """Up to a second passes before it is noticed, which then shows as unsampled time."""
    recording = guest("hotplug", name)
    assert recording.stacks.through("(?:first|second)_part").total > 99 * 2
    summary = recording.summary
    assert summary["cpu_seconds"] == pytest.approx(summary["system_cpu_seconds"], rel=0.2)


def test_a_cpu_that_comes_online_has_its_events_sampled(guest):
    stacks = guest("hotplug", "late-hardware").folded("--metric", "cpu-clock")
    assert stacks.through("(?:first|second)_part").total > 2e9


@pytest.mark.parametrize("analysis", ["hotspots", "waits"])
def test_sixteen_cpus_have_two_rings_and_several_workers(guest, analysis):
    recording = guest("many_cpus", analysis)
    rings = re.findall(r"^(\w+)-(\w+)", recording.path.with_suffix(".rings").read_text(), re.M)
    assert sum(int(end, 16) - int(start, 16) > 1 << 20 for start, end in rings) == 2
    assert count_workers(recording) > 0
    # Waits are not thinned, and the emulator may not run stackout for a long while.
    assert analysis == "waits" or recording.summary["lost_samples"] == 0
    stacks = recording.folded("--metric", "cpu")
    stacks.expect(callers(70), samples=500, cut=0.01)
    for part in ("reading", "writing", "shallow"):
        stacks.expect_share(stacks.through(part), 0.2)
    assert len(recording.threads()) >= 32


def test_a_dump(guest):
    recording = guest("dump", "hung")
    found = json.loads((recording.path.parent / "dump.json").read_text())
    assert recording.summary["findings"][0]["kind"] == found["findings"][0]["kind"] == "deadlock"
    assert len(found["threads"]) == 305 and not any(thread["cut"] for thread in found["threads"])
    assert min(t["waits_for"]["seconds"] for t in found["threads"] if t["name"] == "transfer") > 0.5
