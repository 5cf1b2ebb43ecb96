"""The analysis of waits: the suspend engine under Wine, and the etw engine against its fake."""

import json
import os
import re
import signal
import struct
import time
from pathlib import Path

import pytest

from support import full, require, run
from support.bounds import approx_share, min_count
from support.processes import status, wait_until
from support.stacks import Stacks
from support.synthetic import etl
from support.synthetic.shop_trace import APP, CHAIN, ROOT, TID, Shop
from support.wine import WORKLOADS, windows_path

from .chains import STALLS

WAITS_FOR_CACHE, HOLDS_CACHE, NAPS = 1, 2, 3
FILETIME_OF_1970 = 116444736000000000
WAITS = ("--analysis", "waits")


def booked(path, activity, start, end):
    """The share of that time which the workload's own book gives to the activity."""
    book = path.read_bytes()
    [count] = struct.unpack_from("<I", book)
    total = 0
    for kind, *times in struct.iter_unpack("<3Q", book[8:][:24 * count]):
        began, ended = ((moment - FILETIME_OF_1970) / 1e7 for moment in times)
        total += max(0, min(ended, end) - max(began, start)) if kind == activity else 0
    return total / (end - start)


def rows_of(recording, view):
    return recording.report("--view", view, "--limit", 0)["rows"]


def life_of(row):
    return row["running_seconds"] + row["ready_seconds"] + row["blocked_seconds"]


def test_a_service_shows_its_lock_waits_and_sleeps(
        build, install, attach, wine, stackout, tmp_path, bits):
    book = tmp_path / "book"
    name = install(build("stalls.c", bits=bits), arguments=windows_path(book))
    recorder = attach("--service", name, *WAITS, "-F", 199)
    start = time.time()

    def has_enough():
        options = ["--view", "threads", "--metric", "wait", "--thread", "reader"]
        report = stackout("report", recorder.recording.path, *options, "--format=json", check=False)
        return report.returncode == 0 and json.loads(report.stdout)["samples"] >= 600

    with wine.urgent(recorder):
        wait_until(has_enough, "polls of the reader", pause=0.25)
        recording = recorder.stop()
    duration = recording.summary["duration_seconds"]

    rows = {(row["function"], row["kind"]): row["seconds"] for row in rows_of(recording, "waits")}
    threads = recording.report("--view", "threads", "--metric", "wait")["rows"]
    polls = {row["thread"]: row["samples"] for row in threads}
    for thread, place, activity in [
        ("reader", ("look_up", "lock"), WAITS_FOR_CACHE),
        ("refresher", ("refresh_cache", "sleep"), HOLDS_CACHE),
        ("reader", ("nap", "sleep"), NAPS),
    ]:
        expected = booked(book, activity, start, start + duration)
        print(place, polls[thread], "polls give", rows[place] / duration, "of", expected)
        assert rows[place] / duration == approx_share(expected, polls[thread])

    locks = {row["lock"]: row for row in rows_of(recording, "locks")}
    cache = locks["cache_lock"]
    assert (cache["waiter"], cache["holder"]) == ("look_up", "refresh_cache")
    assert {holder["thread"] for holder in cache["holders"]} == {"refresher"}
    # The holder is unknown when it lets go between the poll of the waiter and its own.
    found = round(polls["reader"] * rows["look_up", "lock"] / duration)
    share = cache["holders"][0]["seconds"] / rows["look_up", "lock"]
    print("the holder is known for", share)
    assert share >= min_count(0.9, found) / found > 0
    # These two were blocked before the attach, and still are.
    for lock in ("table+0x40", "stuck_on_local::local_lock"):
        assert locks[lock]["seconds"] == pytest.approx(duration, rel=0.02)

    threads = rows_of(recording, "threads")
    assert len(threads) >= 9
    assert [life_of(row) for row in threads] == pytest.approx([duration] * len(threads), rel=0.02)
    stacks = recording.folded("--metric", "wait")
    assert stacks.through("frozen").total == pytest.approx(duration * 1e6, rel=0.02)
    all_looks = recording.report("--view", "threads", "--metric", "wait")["samples"]
    Stacks(stacks, lambda: all_looks / stacks.total).expect(STALLS)


@pytest.mark.full
def test_locks_are_named_from_the_symbols_of_gcc(launch, attach, tmp_path):
    program = tmp_path / "stalls.exe"
    run(require("x86_64-w64-mingw32-gcc-win32"), "-O1", WORKLOADS / "stalls.c", "-o", program)
    pid = launch(program, tmp_path / "book").windows_pid
    locks = {row["lock"] for row in rows_of(attach("-p", pid, *WAITS, "-d", 1).finish(), "locks")}
    assert locks >= {"cache_lock", "table+0x40"}


@pytest.mark.full
def test_waits_last_until_their_process_ends(build, launch, attach, tmp_path):
    workload = launch(build("stalls.c"), tmp_path / "book", 200)
    recorder = attach("-p", workload.windows_pid, *WAITS)
    began = time.monotonic()
    recorder.wait_for(1, "--metric", "wait", "--thread", "idle")
    lasted = time.monotonic() - began
    workload.close()
    recording = recorder.finish()
    lives = [life_of(row) for row in rows_of(recording, "threads")]
    assert len(lives) > 200
    assert lasted <= min(lives) and max(lives) <= recording.summary["duration_seconds"]


@pytest.mark.full
def test_a_thousand_idle_threads_cost_a_bounded_time(build, launch, attach, tmp_path):
    pid = launch(build("stalls.c"), tmp_path / "book", 1000).windows_pid
    recorder = attach("-p", pid, *WAITS, "-F", 99)
    time.sleep(3)
    recording = recorder.stop()
    idle = [row for row in rows_of(recording, "threads") if row["thread"] == "idle"]
    assert len(idle) == 1000
    duration = recording.summary["duration_seconds"]
    assert all(2.5 < life_of(row) <= duration for row in idle)
    stacks = recording.folded("--metric", "wait", "--thread", "idle")
    assert stacks.through("WaitForSingleObject").total == stacks.total > 0
    assert "table+0x40" in {row["lock"] for row in rows_of(recording, "locks")}
    # To poll each in every tick would take 300,000.
    assert int(re.search(r"suspended (\d+) times", recording.log())[1]) < 15_000


@pytest.fixture
def simulate(wine, windows_tool):
    def simulate(clock, seconds, *steps):
        words = (f"{state}:{length}" for state, length in steps)
        polls, *times = wine(windows_tool("simulate_waits"), clock, seconds, *words).stdout.split()
        return int(polls), [float(time) / seconds for time in times]

    return simulate


@pytest.mark.parametrize("clock", ["exact", "coarse"])
@pytest.mark.parametrize(
    "steps",
    [
        [(0, 5000), (2, 20_000), (0, 10), (3, 10_000)],
        full([(0, 30_000), (2, 3000)]),
        full([(0, 4000), (1, 8000), (2, 8000)]),
        full([(0, 10_000), (1, 20_000)]),
        [(0, 10), (2, 970_000), (0, 10), (3, 30_000)],
        [(0, 10), (2, 700_000), (0, 10), (3, 300_000)],
    ],
    ids=["mixed", "busy", "starved", "never blocked", "rare and short", "slow"],
)
def test_each_state_gets_its_share(simulate, clock, steps):
    _, shares = simulate(clock, 100_000, *steps)
    cycle = sum(length for _, length in steps)
    expected = [sum(n for s, n in steps if s == state) / cycle for state in range(len(shares))]
    assert shares == pytest.approx(expected, rel=0.05, abs=0.002)
    assert sum(shares) == pytest.approx(1, abs=1e-5)


def test_an_exact_clock_avoids_polling_a_thread_that_has_not_run(simulate):
    assert simulate("exact", 600, (2, 10**9))[0] < 15
    assert simulate("coarse", 600, (2, 10**9))[0] < 500


@pytest.fixture
def start_etw(build, launch, attach, etw):
    pid = launch(build("rates.c"), "idle").windows_pid
    return pid, lambda *words: attach("-p", pid, *words, program=etw.program, env=etw.env)


def contended_shop(pid):
    """The fake replays it a hundred times as fast."""
    holder, stranger = 820, 9000
    shop = Shop(pid)
    shop.thread(pid, holder, "holder")
    shop.process(pid + 4, "sqlservr.exe")
    shop.thread(pid + 4, stranger)
    shop.switch(0, TID)
    shop.work(APP + 0x40, count=5)
    for owner, waker, address in [(pid, holder, 0x10), (pid + 4, stranger, 0x18)]:
        shop.switch(TID, waker, etl.PUSH_LOCK)
        shop.wait(2)
        shop.stack(shop.ready(TID), owner, waker, [shop.driver + 0x50, APP + 0x20, *ROOT])
        shop.resume(APP + address, old=waker)
    shop.file_call(etl.FLUSH, TID, 0x70, 0x600, 0x500)
    shop.walk(shop.issue(TID, 0x80, opcode=13), TID, APP + 0x30)
    shop.stall(APP + 0x30, 3, etl.EXECUTIVE)
    shop.complete(TID, 0x80, 0x500, 8192, 0.01, writes=True)
    shop.file_call_end(0x70)
    return shop


def test_a_live_session_gives_waits_wakers_and_files(etw, start_etw):
    pid, start = start_etw
    recorder = start(*WAITS)
    for walked in ("3d6fa8d1_36", "3d6fa8d1_50", "3d6fa8d4_12", "3d6fa8d4_13"):
        assert etw.get(f"walks_{walked}")
    etw.replay(contended_shop(pid).write)
    # The file was open before the session, so only the closing rundown names it.
    closing = etl.Trace()
    closing.file_name(0x500, r"\Device\HarddiskVolume1\shop\orders.log", etl.KEY_RUNDOWN)
    closing.write(etw.folder / "closing.etl")
    recording = recorder.stop()

    assert recording.pids() == {pid}
    stacks = recording.folded("--metric", "wait", "--thread", "worker")
    found = {stack.chain: stack.weight for stack in stacks if stack.weight > 5000}
    expected = {f"{CHAIN};app.exe+0x{leaf:x}": 20_000 for leaf in (0x10, 0x18)}
    assert found == pytest.approx(expected | {f"{CHAIN};app.exe+0x30": 30_000}, abs=1100)
    holders = [holder for row in rows_of(recording, "locks") for holder in row["holders"]]
    assert {row["thread"]: row["stack"][-2:-1] for row in holders} == {
        "holder": ["app.exe+0x20"],
        "sqlservr.exe": [],
    }
    io = recording.report("--view", "io")
    assert {(row["kind"], row["object"]) for row in io["rows"]} == {
        ("disk", r"C:\shop\orders.log"),
        ("disk_write", r"C:\shop\orders.log"),
    }
    assert (io["disk_reads"], io["disk_writes"]) == (0, 1)
    assert etw.sessions() == []


def switches_of(workload):
    """How often each of its threads has left a CPU, once all have come to rest."""
    [pid] = (pid for pid in workload.living() if "rates" in Path(f"/proc/{pid}/comm").read_text())
    threads = list(Path(f"/proc/{pid}/task").iterdir())
    wait_until(lambda: all(status(path.name)[0] == "S" for path in threads), "idle threads")
    texts = {path: (path / "status").read_text() for path in threads}
    return {path: re.search(r"ctxt_switches:\s*(\d+)", text)[1] for path, text in texts.items()}


def all_have_woken(workload, before):
    after = switches_of(workload)
    return len(before) == 2 and all(after[path] != count for path, count in before.items())


def test_the_stack_rundown_gets_past_threads_that_never_answer(build, launch, wine, stackout_exe):
    stuck, idle = (launch(build("rates.c"), "idle") for _ in range(2))
    for pid in stuck.living():
        os.kill(pid, signal.SIGSTOP)
    before = switches_of(idle)
    wine(stackout_exe, "--wake-threads-of", 0, stuck.windows_pid, idle.windows_pid)
    assert all_have_woken(idle, before)


def test_the_stack_rundown_wakes_no_thread_after_the_deadline(build, launch, wine, stackout_exe):
    idle = launch(build("rates.c"), "idle")
    before = switches_of(idle)
    assert wine(stackout_exe, "--wake-threads-of", 1, idle.windows_pid, check=False).returncode == 1
    assert switches_of(idle) == before


def await_stack_rundown(etw):
    path = etw.folder / "stack_rundown_pid"
    wait_until(lambda: path.exists() and path.read_text(), "the stack rundown")
    return etw.get(path.name)


def test_the_stack_rundown_keeps_its_time_while_stackout_is_busy(build, launch, attach, etw):
    idle = launch(build("rates.c"), "idle")
    etw.set(holds_stack_rundown=1)
    recorder = attach("-p", idle.windows_pid, *WAITS, "-d", 2, program=etw.program, env=etw.env)
    await_stack_rundown(etw)
    before = switches_of(idle)
    os.killpg(recorder.pid, signal.SIGSTOP)
    etw.set(holds_stack_rundown=0)
    time.sleep(2.1)
    were_woken, at_deadline = all_have_woken(idle, before), switches_of(idle)
    os.killpg(recorder.pid, signal.SIGCONT)
    recorder.finish(check=False)
    assert were_woken and "could be asked" not in recorder.outputs()[1]
    assert switches_of(idle) == at_deadline


def test_a_stack_rundown_that_comes_too_late_gives_a_warning(etw, start_etw):
    etw.set(holds_stack_rundown=1)
    recorder = start_etw[1](*WAITS, "-d", "0.3")
    recorder.finish(check=False)
    assert "could be asked for its stack" in recorder.outputs()[1]


def test_the_stack_rundown_neither_ends_a_wait_nor_is_its_waker(etw, start_etw):
    pid, start = start_etw
    etw.set(holds_stack_rundown=1)
    recorder = start(*WAITS)
    os.killpg(recorder.pid, signal.SIGINT)
    observer, caller = await_stack_rundown(etw), 9000
    shop = Shop(pid)
    shop.process(observer, "stackout.exe")
    shop.thread(observer, caller)
    shop.switch(0, TID)
    shop.switch(TID, caller, etl.PUSH_LOCK)
    shop.wait(2)
    shop.ready(TID)
    shop.resume(APP + 0x10, old=caller)
    shop.switch(TID, caller, etl.PUSH_LOCK)
    shop.wait(3)
    shop.switch(caller, 0)
    shop.write(etw.folder / "closing.etl")
    etw.set(holds_stack_rundown=0)
    recording = recorder.finish()
    stacks = recording.folded("--metric", "wait", "--thread", "worker")
    found = {stack.chain: stack.weight for stack in stacks if stack.weight > 5000}
    assert found == pytest.approx({f"{CHAIN};app.exe+0x10": 50_000}, abs=1100)
    assert "stackout.exe" not in str(rows_of(recording, "locks"))


def test_a_lost_buffer_is_neither_running_nor_waiting(etw, start_etw):
    """The gap begins and ends with an idle CPU, so only the session's count reveals it."""
    pid, start = start_etw
    recorder = start(*WAITS)
    shop = Shop(pid)
    shop.switch(0, TID)
    shop.work(APP + 0x40, count=5)
    shop.switch(TID, 0, etl.DELAY)
    with shop.losing():
        shop.switch(0, TID)
        shop.wait(5)
        shop.switch(TID, 0, etl.DELAY)
    shop.lose_buffer()
    shop.resume(APP + 0x10)
    etw.replay(shop.write)
    summary = recorder.stop().summary
    assert summary["switch_gaps"] == 1 and summary["lost_samples"] > 0
    assert summary["switch_gap_seconds"] == pytest.approx(0.05, abs=1e-4)
    assert summary["running_seconds"] + summary["blocked_seconds"] < 0.001


def test_hotspots_ask_for_none_of_that(etw, start_etw):
    pid, start = start_etw
    recorder = start()
    [flags] = struct.unpack_from("<I", (etw.folder / "stackout-1.session").read_bytes(), 24)
    assert flags == 0x11000007
    assert [path.name for path in etw.folder.glob("walks_*")] == ["walks_ce1dbfb4_46"]
    etw.replay(contended_shop(pid).write)
    assert recorder.stop().summary["samples"] == 5


@pytest.mark.full
def test_a_lowered_rate_shows_in_the_header_and_loses_no_concurrency(build, launch, attach):
    workload = launch(build("orders.c"))
    recorder = attach("-p", workload.windows_pid, "--engine", "suspend", "-F", 199, *WAITS,
                      "--max-overhead", "0.5%").gather(1)
    wait_until(lambda: "sets the rate" in recorder.recording.log(), "a lower rate", pause=0.25)
    summary = recorder.gather(recorder.recording.report()["samples"] + 3).stop().summary
    assert summary["nominal_rate_hz"] == 199 > summary["rate_hz"] >= summary["lowest_rate_hz"]
    running = sum(int(threads) * time for threads, time in summary["concurrency"].items())
    assert running == pytest.approx(summary["cpu_seconds"])
