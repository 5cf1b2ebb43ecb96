"""The suspend engine: its weights against a workload's own clocks, and its watchdog."""

import itertools
import os
import re
import signal

import pytest

from support import full
from support.bounds import approx_share
from support.stacks import Stacks

from .chains import ORDERS, PACES, STEP

CLOCK_STEP = 0.02  # Wine rounds both user and kernel time down to a hundredth of a second
BIRTH_OFFSET = 40  # of the suspended thread's time of birth, in a struct suspend_file_content
RESUMED = "watchdog exited with 3"


@pytest.fixture
def play(build, launch, attach, wine):
    """Records all the work of one mode, and checks every stack. The recording's `used` is what each
    thread's clock said."""

    def play(mode, *arguments, bits=64, samples=50, cut=0.01):
        workload = launch(build("rates.c", bits=bits), mode)
        recorder = attach("-p", workload.windows_pid, "--engine", "suspend", "-F", 499, *arguments)
        with wine.urgent(recorder):
            workload.go()
            used = re.findall(r"cpu (\w+) (\d+)", workload.expect("done").outputs()[0])
            recording = recorder.stop()
        recording.stacks.expect(PACES, samples, cut)
        recording.used = {name: int(milliseconds) / 1000 for name, milliseconds in used}
        return recording

    return play


@pytest.fixture
def disruption(build, wine, stackout_exe, tmp_path):
    """The workload itself fails if one of its threads is not as it left it."""

    def disruption(name, rounds, analysis="hotspots"):
        program = build("disruptions.c")
        seed = 1
        path = tmp_path / "x.stackout"
        return wine(program, name, rounds, seed, stackout_exe, path, analysis, timeout=600)

    return disruption


def thread_seconds(recording):
    return {row["thread"]: row["seconds"] for row in recording.threads()}


def about(used):
    """A thread goes on after it has read its clock, and Wine charges it for our last polls."""
    return pytest.approx(used + CLOCK_STEP, abs=CLOCK_STEP * 2.5)


def suspensions(recording):
    return int(re.search(r"suspended (\d+) times", recording.log())[1])


def test_each_thread_gets_the_time_that_it_used(play, bits):
    recording = play("unequal", bits=bits)
    busy = {name: about(used) for name, used in recording.used.items() if name != "idle"}
    assert thread_seconds(recording) == busy
    recording.stacks.expect_share(recording.stacks.through("first_step"), 0.99)


@pytest.mark.full
def test_time_that_is_unattributed_at_the_end_does_not_go_to_its_last_steps(play):
    runs = [play("brief").stacks for _ in range(4)]
    draws = sum(run.samples for run in runs) / sum(run.total for run in runs)
    stacks = Stacks((stack for run in runs for stack in run), lambda: draws)
    stacks.expect_share(stacks.through("first_step"), 0.97)


@pytest.mark.parametrize("mode, bits", [("sleeps", 64), full("sleeps", 32), full("reads", 64)])
def test_work_between_waits_is_not_blamed_on_the_waits(play, mode, bits):
    recording = play(mode, bits=bits)
    assert thread_seconds(recording)["bursts"] == about(recording.used["bursts"])
    stacks = recording.folded("--thread", "bursts")
    # The rest is what Wine's calls and our polls cost the thread.
    stacks.expect_share(stacks.through(STEP), 0.8)


@pytest.mark.full
@pytest.mark.xfail(
    strict=False,
    raises=AssertionError,
    reason="under Wine on a busy machine, too few samples fall late in a burst; "
    "test_saturation.py checks such shares with the cycle counts that Windows has",
)
def test_work_between_waits_has_its_true_shares(play, bits):
    stacks = play("sleeps", bits=bits).stacks.through(STEP)
    for step, share in {"first_step": 0.5, "second_step": 0.3, "rare_step": 0.2}.items():
        assert stacks.share(f".*;{step}") == approx_share(share, stacks.samples)


def test_an_idle_process_is_never_suspended_for_a_sample(build, launch, attach):
    workload = launch(build("rates.c"), "idle")
    recording = attach("-p", workload.windows_pid, "--engine", "suspend", "-d", 0.5).finish(False)
    assert "it used no CPU time" in recording.result.stderr
    assert suspensions(recording) == 0


@pytest.mark.full
def test_one_busy_thread_is_found_among_hundreds(play):
    recording = play("crowd")
    seconds = thread_seconds(recording)
    assert "idle" not in seconds
    assert seconds["large"] == about(recording.used["large"])
    stacks = recording.folded("--thread", "large")
    stacks.expect_share(stacks.through("first_step"), 0.99)


@pytest.mark.full
def test_threads_that_live_for_milliseconds_are_seen(play):
    # A thread that has not begun to run has no stack yet, and that lasts while the machine is busy.
    recording = play("churn", cut=1)
    recording.stacks.through("second_step").expect(PACES, cut=0)
    assert len(recording.report("--view", "threads", "--function", "second_step")["rows"]) > 30


def test_each_fiber_has_its_own_stack_copied(play, bits):
    stacks = play("fibers", bits=bits).stacks
    for chain in (".*;fibers;first_step", "start_fiber;run_fiber;second_step"):
        stacks.through(chain.rpartition(";")[2]).expect(chain, samples=10, cut=0)


def test_a_stack_past_the_limit_is_marked_as_cut(play):
    play("deep").stacks.through("first_step").expect(PACES, cut=0)
    recording = play("deep", "--max-stack", 8192, samples=0, cut=1)
    recording.stacks.through("first_step").expect(r"\[truncated\];deep;first_step")
    assert recording.summary["cut_stacks"].keys() == {"copy_limit"}


def test_the_recording_ends_with_a_target_that_exits_while_busy(build, launch, attach):
    workload = launch(build("orders.c"))
    recorder = attach("-p", workload.windows_pid, "--engine", "suspend", "-F", 999).gather(20)
    workload.kill()
    recording = recorder.finish()
    assert "exited" in recording.result.stderr
    recording.stacks.through("serve").expect(ORDERS, samples=20)


@pytest.mark.parametrize(
    "analysis, count", [("hotspots", 4), ("waits", 2), full("hotspots", 100), full("waits", 20)]
)
def test_killing_stackout_never_leaves_a_thread_suspended(disruption, analysis, count):
    rounds = disruption("kill", count, analysis).stdout.splitlines()
    print(f"the watchdog had to act {rounds.count(RESUMED)} times")
    assert len(rounds) == count and set(rounds) <= {"watchdog exited with 0", RESUMED}
    if count == 100:
        assert RESUMED in rounds, "no kill came while a thread was suspended"


def hold_records(wine):
    return list(wine.prefix.glob("drive_c/**/stackout-holds-*"))


def test_killing_the_watchdog_too_leaves_no_thread_suspended(disruption, wine):
    assert "the cleanup has run" in disruption("taskkill", 1).stdout
    assert hold_records(wine) == []


@pytest.fixture
def stranded(build, launch, wine, stackout_exe, tmp_path):
    """A workload whose thread was suspended as every process of stackout was killed."""
    arguments = ["strand", 1, 1, stackout_exe, tmp_path / "x.stackout", "hotspots"]
    workload = launch(build("disruptions.c"), *arguments)
    asked = itertools.count(1)

    def suspensions(order=""):
        os.write(workload.popen.stdin.fileno(), f"{order}\n".encode())
        label = f"count {next(asked)}: "
        return int(re.search(rf"{label}(\d+)", workload.expect(label).outputs()[0])[1])

    def run_next():
        arguments = ["-o", tmp_path / "y.stackout", "--force", "--engine", "suspend", "-d", 0.01]
        pid = workload.windows_pid
        return wine(stackout_exe, "record", "-p", pid, *arguments, check=False).stderr

    workload.suspensions, workload.run_next = suspensions, run_next
    workload.tid = re.search(r"thread (\d+)", workload.outputs()[0])[1]
    assert suspensions() == 1
    return workload


def test_the_next_run_resumes_a_thread_from_a_record_that_it_can_trust(stranded, wine, tmp_path):
    [record] = hold_records(wine)
    mode = record.stat().st_mode
    record.chmod(0o666)
    assert "resumed" not in stranded.run_next() and stranded.suspensions() == 1
    record.chmod(mode)
    (link := record.with_name("link")).hardlink_to(record)
    assert "resumed" not in stranded.run_next() and stranded.suspensions() == 1
    link.unlink()

    assert f"resumed thread {stranded.tid} of pid {stranded.windows_pid}" in stranded.run_next()
    assert stranded.suspensions() == 0 and hold_records(wine) == []


@pytest.mark.full
def test_the_next_run_leaves_a_later_suspension_alone(stranded, wine):
    assert stranded.suspensions("swap") == 1
    assert "resumed" not in stranded.run_next()
    assert stranded.suspensions() == 1 and hold_records(wine) == []


@pytest.mark.full
def test_the_next_run_leaves_another_thread_with_that_id_alone(stranded, wine):
    [record] = hold_records(wine)
    content = bytearray(record.read_bytes())
    content[BIRTH_OFFSET] ^= 1
    record.write_bytes(content)
    assert "resumed" not in stranded.run_next()
    assert stranded.suspensions() == 1 and hold_records(wine) == []


def test_a_live_run_keeps_its_record(build, launch, attach, record, wine):
    workload = launch(build("orders.c"))
    recorder = attach("-p", workload.windows_pid, "--engine", "suspend")
    [kept] = hold_records(wine)
    assert "resumed" not in record(workload, samples=1).result.stderr
    assert hold_records(wine) == [kept]
    recorder.stop()
    assert hold_records(wine) == []


@pytest.mark.full
def test_a_thread_that_never_answers_stops_neither_sampling_nor_the_end(build, launch, attach):
    stuck, busy = launch(build("rates.c"), "idle"), launch(build("orders.c"))
    pids = f"{stuck.windows_pid},{busy.windows_pid}"
    recorder = attach("-p", pids, "--engine", "suspend", "-a", "waits")
    # Wine needs the process to run while its images are found.
    recorder.wait_for(100, "--metric", "wait", "--thread", "idle")
    for pid in stuck.living():
        os.kill(pid, signal.SIGSTOP)
    before = recorder.recording.folded("--function", "serve", check=False).total
    recorder.wait_for(before + 600, "--function", "serve")
    recording = recorder.stop()
    assert "did not answer at once" in recording.log()
    assert any(stack.is_cut for stack in recording.folded("--metric", "wait", "--thread", "idle"))


@pytest.mark.full
@pytest.mark.parametrize("analysis", ["hotspots", "waits"])
def test_the_duration_holds_while_a_runtime_is_sought(build, launch, attach, analysis):
    """Each search for a runtime's library takes Wine thousands of calls."""
    pid = launch(build("regions.c")).windows_pid
    recording = attach("-p", pid, "--engine", "suspend", "-a", analysis, "-d", 0.5).finish()
    assert recording.summary["duration_seconds"] == 0.5
    assert 0 < recording.summary["cpu_seconds"] < 0.6


def test_the_watchdog_undoes_only_our_own_suspension(wine, windows_tool):
    lines = wine(windows_tool("die_suspending")).stdout.splitlines()
    expected = [(step, others, step in (1, 2), others) for others in (0, 1) for step in range(4)]
    assert [tuple(map(int, line.split())) for line in lines] == expected


def test_a_frozen_stackout_does_not_freeze_its_target(disruption):
    assert "stackout lives" in disruption("freeze", 5).stdout


def test_a_lost_watchdog_is_replaced_and_in_the_end_sampling_stops(disruption):
    result = disruption("orphan", 1)
    assert "sampling stopped" in result.stdout
    assert "not safe without the watchdog" in result.stderr


def test_the_system_calls_of_each_windows_are_recognised(wine, windows_tool):
    stubs = [
        (8, "4c8bd1 b8{}000000 0f05"),  # Server 2008 to 2012 R2
        (8, "4c8bd1 b8{}000000 f604250803fe7f01 7503 0f05"),  # Server 2016 and later
        (8, "4c8bd1 b8{}000000 f604250803fe7f01 7503 0f05 c3 cd2e"),
        (4, "b8{}000000 33c9 8d542404 64ff15c0000000"),  # Server 2008 and 2008 R2
        (4, "b8{}000000 b90d000000 8d542404 64ff15c0000000"),
        (4, "b8{}000d00 64ff15c0000000"),  # Server 2012 and 2012 R2
        (4, "b8{}000d00 ba7088304b ffd2"),  # Server 2016 and later
    ]
    words = []
    for size, stub in stubs:
        for code in (stub.format("04"), stub.format("06"), stub.format("04") + "c3"):
            words += [size, code.replace(" ", "")]
    answers = wine(windows_tool("classify_call"), *words).stdout.split()
    assert answers == ["wait", "other", "none"] * len(stubs)


def test_hardware_analysis_has_the_timer_only(build, launch, record, stackout):
    recording = record(launch(build("orders.c")), "-a", "hardware", "--events", "cycles")
    assert recording.result.stderr.count("it has the timer only") == 1
    assert recording.stacks.total > 0
    result = stackout("report", recording.path, "--view", "events", check=False)
    assert (result.returncode, "timer only" in result.stderr) == (1, True)


def test_the_calls_analysis_samples_and_says_that_it_has_no_counts(build, launch, record):
    recording = record(launch(build("orders.c")), "-a", "calls")
    assert "calls are counted only on Linux" in recording.result.stderr
    rows = recording.report("--view", "calls")["rows"]
    assert any(row["relation"] == "callee" and row["total_seconds"] for row in rows)
    assert all(row["calls"] is None for row in rows)
    text = recording.stackout("report", recording.path, "--view", "calls").stdout
    assert "with no counts: those are taken only on Linux" in text


def test_a_deferred_sample_keeps_its_images_after_its_process_is_detached(wine, windows_tool):
    before, after = wine(windows_tool("walk_after_detach")).stdout.splitlines()
    assert before.startswith("walk_after_detach.exe ")
    assert after == before
