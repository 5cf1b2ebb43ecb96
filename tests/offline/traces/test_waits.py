"""Switches, wakeups, disks and files in made-up traces, as the decoder gives them."""

import collections
from typing import NamedTuple

import pytest

from support import run
from support.synthetic import etl
from support.synthetic.shop_trace import APP, PID, TID, Shop

HOLDER, LOG = 820, r"\Device\HarddiskVolume2\shop\orders.log"
OBSERVER, CALLER = 7000, 7004
BEGAN_EARLIER, UNFINISHED, WRITES = 1, 2, 4


class Row(NamedTuple):
    label: str
    tid: int
    leaf: int  # the offset of the innermost user frame, or 0
    seconds: float
    length: float
    kind: str
    flags: int
    wakeup: int
    size: int
    path: str
    device: str


def parse(line):
    label, _, _, tid, _, user, _, weight, _, length, kind, flags, wakeup, size, *names = line
    leaf = int(user.split()[0], 16) - APP if user else 0
    times = int(weight) / 1e9, int(length) / 1e9
    return Row(label, int(tid), leaf, *times, kind, int(flags), int(wakeup), int(size), *names)


@pytest.fixture
def dump(tool, tmp_path):
    def dump(trace, mode="events", *observer):
        path = trace.write(tmp_path / "trace.etl", buffer_size=65536)
        text = run(tool("etl_dump"), mode, path, *observer).stdout
        return [line.split("\t") for line in text.splitlines()]

    return dump


@pytest.fixture(params=["events", "live"])
def decode(request, dump):
    def decode(trace, *observer):
        lines = dump(trace, request.param, *observer)
        assert lines[-1][-1] == "0", "some records were malformed"
        return [parse(line) for line in lines if line[0] in ("wait", "waker", "running", "request")]

    return decode


def running_shop(**options):
    shop = Shop(**options)
    shop.switch(0, TID)
    return shop


def waits(rows, tid=TID):
    """To the millisecond, and without those that were sampled."""
    chosen = [row for row in rows if (row.label, row.tid) == ("wait", tid) and row.length > 0.001]
    return [(row.kind, row.leaf, round(row.seconds, 3)) for row in chosen]


def total(rows, tid, *labels):
    return sum(row.seconds for row in rows if row.tid == tid and row.label in labels)


@pytest.mark.parametrize("pointer_size", [8, 4])
def test_each_reason_has_its_kind(decode, pointer_size):
    kinds = {
        etl.DELAY: "sleep",
        etl.PAGE_IN: "page_fault",
        etl.PUSH_LOCK: "lock",
        etl.QUEUE: "poll",
        etl.RATE_CONTROL: "throttled",
        etl.USER_REQUEST: "other",
        etl.EXECUTIVE: "other",
        200: "other",
    }
    shop = running_shop(pointer_size=pointer_size)
    for reason in kinds:
        shop.stall(APP + 0x100 + reason, 0.02, reason)
    assert waits(decode(shop)) == [(kind, 0x100 + reason, 0.02) for reason, kind in kinds.items()]


def test_a_wait_its_waker_and_the_queue_after_it(decode):
    shop = running_shop()
    shop.thread(PID, HOLDER, "holder")
    shop.wait(0.005)
    shop.resume(APP + 0x90, HOLDER, old=TID, reason=etl.ALERT)
    shop.wait(0.02)
    shop.walk(shop.ready(TID), HOLDER, APP + 0x20)
    shop.wait(0.002)
    # As for a thread whose stack was paged out.
    shop.walk(shop.ready(TID), HOLDER, APP + 0x99)
    shop.wait(0.001)
    shop.resume(APP + 0x10, old=HOLDER, reason=etl.QUANTUM_END, state=etl.READY)
    shop.wait(0.007)
    shop.resume(APP + 0x30, HOLDER, old=TID)
    rows = decode(shop)
    assert waits(rows) == [("other", 0x10, 0.02), ("run_queue", 0x10, 0.003)]
    assert waits(rows, HOLDER) == [("other", 0x90, 0.005), ("preempted", 0x30, 0.007)]
    waker, woken = (row for row in rows if row.wakeup)
    assert (waker.label, waker.tid, waker.leaf) == ("waker", HOLDER, 0x20)
    assert (woken.wakeup, woken.tid, woken.kind) == (waker.wakeup, TID, "other")
    assert total(rows, TID, "running") == pytest.approx(0.012, abs=1e-5)
    assert total(rows, HOLDER, "running") == pytest.approx(0.023, abs=1e-5)


def test_the_thread_under_a_dpc_is_not_blamed(decode):
    shop = running_shop()
    shop.switch(TID, HOLDER)
    shop.wait(0.02)
    shop.walk(shop.ready(TID, by_dpc=True), HOLDER, APP + 0x20)
    shop.resume(APP + 0x10, old=HOLDER)
    rows = decode(shop)
    assert waits(rows) == [("other", 0x10, 0.02)]
    assert not any(row.wakeup for row in rows)


def test_a_wakeup_that_overtakes_the_switch(decode):
    shop = running_shop()
    shop.ready(TID)
    shop.switch(TID, 0)
    shop.wait(0.004)
    shop.resume(APP + 0x10)
    shop.stall(APP + 0x20, 0.02, etl.DELAY)
    assert waits(decode(shop)) == [("run_queue", 0x10, 0.004), ("sleep", 0x20, 0.02)]


def test_every_thread_adds_up_to_its_life(decode):
    late, asleep, spinner, brief = 900, 904, 908, 912
    shop = running_shop()
    for tid in (late, asleep, spinner):
        shop.thread(PID, tid)
    shop.wait(0.1)
    shop.thread(PID, brief, phase=etl.BEGIN)
    shop.switch(TID, brief, etl.DELAY)
    shop.wait(0.05)
    shop.thread(PID, brief, phase=etl.END)
    shop.resume(APP + 0x10, late, old=brief, state=etl.TERMINATED)
    shop.cpu = 1
    shop.sample(PID, spinner, [APP])
    shop.cpu = 0
    shop.wait(0.049)
    shop.switch(late, 0)
    rows = decode(shop)
    lives = {tid: total(rows, tid, "wait", "running") for tid in {row.tid for row in rows}}
    expected = {TID: 0.2, late: 0.2, asleep: 0.2, spinner: 0.2, brief: 0.05}
    assert lives == pytest.approx(expected, abs=0.0011)
    flags = {row.tid: row.flags for row in rows if row.length > 0.01}
    assert flags == {TID: UNFINISHED, late: BEGAN_EARLIER, asleep: BEGAN_EARLIER | UNFINISHED}
    assert waits(rows, late) == [("other", 0x10, 0.15)]
    assert waits(rows) == [("sleep", 0, 0.1)]


def called_shop():
    """The worker has waited for half a second, and has just got the CPU to answer the observer."""
    shop = running_shop()
    shop.thread(OBSERVER, CALLER)
    shop.switch(TID, CALLER, etl.ALERT)
    shop.wait(0.5)
    shop.ready(TID)
    # As when its stack had been paged out.
    shop.ready(TID, by_dpc=True)
    shop.resume(APP + 0x10, old=CALLER)
    return shop


@pytest.mark.parametrize("is_preempted", [False, True])
def test_the_stack_rundown_gives_an_unfinished_wait_its_stack(decode, is_preempted):
    shop = called_shop()
    if is_preempted:
        shop.switch(TID, CALLER, state=etl.READY)
        shop.switch(CALLER, TID)
    shop.switch(TID, CALLER, etl.ALERT)
    shop.wait(0.25)
    shop.switch(CALLER, 0)
    rows = decode(shop, OBSERVER)
    assert waits(rows) == [("other", 0x10, 0.75)]
    assert [(row.flags, row.wakeup) for row in rows if row.leaf] == [(UNFINISHED, 0)]


@pytest.mark.parametrize("goes_back", [False, True])
def test_a_thread_may_wake_after_the_stack_rundown(decode, goes_back):
    shop = called_shop()
    if goes_back:
        shop.switch(TID, 0, etl.ALERT)
        shop.wait(0.1)
        shop.ready(TID, by_dpc=True)
        shop.resume(APP + 0x10)
    shop.wait(0.05)
    shop.switch(TID, CALLER, etl.DELAY)
    shop.wait(0.02)
    shop.switch(CALLER, 0)
    rows = decode(shop, OBSERVER)
    assert waits(rows) == [("other", 0x10, 0.6 if goes_back else 0.5), ("sleep", 0, 0.02)]
    assert total(rows, TID, "running") == pytest.approx(0.05, abs=0.001)
    assert [row.flags for row in rows if row.leaf] == [0]


def test_short_waits_are_sampled_without_bias(decode):
    """Their pattern repeats each millisecond, as the sampling must not."""
    lengths = {0x10: 0.00005, 0x20: 0.00025, 0x30: 0.0007}
    shop = running_shop()
    for _ in range(4000):
        for leaf, seconds in lengths.items():
            shop.stall(APP + leaf, seconds - 1 / etl.FREQUENCY, etl.DELAY)
    rows = [row for row in decode(shop) if row.kind == "sleep"]
    assert len(rows) <= 4000
    assert sum(row.seconds for row in rows) == pytest.approx(4, abs=0.001)
    for leaf, seconds in lengths.items():
        own = [row for row in rows if row.leaf == leaf]
        assert sum(row.seconds for row in own) == pytest.approx(4000 * seconds, rel=0.1)
        assert sum(row.seconds / row.length for row in own) == pytest.approx(4000, rel=0.1)


def test_a_flood_of_waits_leaves_the_cpu_samples_as_they_were(dump):
    def samples(wait_count):
        shop = running_shop()
        time = shop.tick(TID, shop.driver + 0x30)
        shop.stack(time, PID, TID, [shop.driver + 0x30])
        shop.cpu = 1
        for number in range(wait_count):
            shop.issue(1000 + number % 64 * 4, number)
        shop.cpu = 0
        shop.stack(time, PID, TID, [APP + 0x10, APP + 0x20])
        return [line for line in dump(shop) if line[0] == "sample"]

    assert samples(70_000) == samples(0) != []


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("pointer_size", [8, 4])
def test_the_file_behind_a_wait(decode, version, pointer_size):
    shop = running_shop(pointer_size=pointer_size)
    shop.file_name(0x500, LOG)
    calls = [etl.READ, etl.WRITE, etl.FLUSH, etl.QUERY]
    for opcode in calls:
        shop.file_call(opcode, TID, 0x70, 0x600, 0x500, version=version)
        shop.stall(APP + opcode, 0.01, etl.EXECUTIVE)
        shop.file_call_end(0x70)
    shop.stall(APP + 1, 0.01, etl.EXECUTIVE)
    shop.file_call(etl.OPEN, TID, 0x70, 0x610, path="new", version=version)
    shop.stall(APP + 2, 0.01, etl.EXECUTIVE)
    shop.file_call_end(0x70)
    # An asynchronous read, during which the thread waits for something else.
    shop.file_call(etl.READ, TID, 0x70, 0x600, 0x500, version=version)
    shop.stall(APP + 3, 0.01, etl.USER_REQUEST)
    found = {row.leaf: (row.kind, row.path) for row in decode(shop) if row.length > 0.001}
    expected = dict.fromkeys(calls, ("disk", LOG))
    assert found == expected | {1: ("other", ""), 2: ("disk", "new"), 3: ("other", "")}


def test_a_page_fault_and_its_disk_request(decode):
    shop = running_shop()
    shop.file_name(0x500, LOG)
    shop.walk(shop.issue(TID, 0x70), TID, APP + 0x10)
    shop.switch(TID, 0, etl.PAGE_IN)
    shop.wait(0.008)
    shop.complete(TID, 0x70, 0x500, 4096, 0.008, disk=2)
    shop.ready(TID, by_dpc=True)
    shop.resume(APP + 0x10)
    # Its start is not in the trace.
    shop.complete(TID, 0x78, 0x500, 512, 0.002, writes=True)
    rows = [row for row in decode(shop) if row.path]
    assert [(r.label, r.kind, r.leaf, r.size, r.flags, r.path, r.device) for r in rows] == [
        ("request", "disk", 0x10, 4096, 0, LOG, "disk 2"),
        ("wait", "page_fault", 0x10, 0, 0, LOG, "disk 2"),
        ("request", "disk", 0, 512, WRITES, LOG, "disk 0"),
    ]
    assert [row.seconds for row in rows] == pytest.approx([0.008, 0.008, 0.002], abs=1e-5)


def test_names_that_come_late_and_keys_that_are_reused(dump):
    shop = Shop()
    for size, key, (path, opcode) in [
        (1, 0x500, ("old", etl.KEY_DROPPED)),
        (2, 0x500, ("new", etl.KEY_MADE)),
        (3, 0x500, ("new", etl.KEY_DROPPED)),
        (4, 0x510, ("kept", etl.KEY_RUNDOWN)),
    ]:
        shop.complete(TID, 0x70, key, size, 0.001)
        shop.wait(2)
        shop.file_name(key, path, opcode)
    rows = [parse(line) for line in dump(shop) if line[0] == "request"]
    assert {row.size: row.path for row in rows} == {1: "old", 2: "", 3: "new", 4: "kept"}


def test_records_that_are_cut_short_are_counted(dump):
    shop = running_shop()
    kinds = [(etl.THREAD, 36), (etl.THREAD, 50), (etl.DISK, 10), (etl.DISK, 12), (etl.DISK, 14)]
    kinds += [(etl.FILE, opcode) for opcode in (etl.KEY_MADE, etl.OPEN, etl.READ, 76)]
    for group, opcode in kinds:
        shop.kernel(group, opcode, b"\1\0\0", version=3)
    lines = dump(shop)
    assert lines[-1][-1] == str(len(kinds))
    assert not collections.Counter(line[0] for line in lines).keys() & {"request", "waker"}


def test_an_import_has_the_waits_beside_the_same_cpu_samples(imported):
    def trace(with_switches):
        shop = Shop()
        shop.thread(PID, HOLDER, "holder")
        for _ in range(10):
            shop.work(APP + 0x40, count=3, in_driver=True)
            if with_switches:
                shop.resume(APP + 0x28, HOLDER, old=TID, reason=etl.PUSH_LOCK)
            shop.wait(0.02)
            if with_switches:
                shop.walk(shop.ready(TID), HOLDER, APP + 0x20)
                shop.resume(APP + 0x10, old=HOLDER, reason=etl.DELAY)
        return shop

    plain, recording = imported(trace(False)), imported(trace(True))
    assert (plain.summary["analysis"], recording.summary["analysis"]) == ("hotspots", "waits")
    assert recording.counts == plain.counts and recording.summary["warnings"] == []
    [lock] = recording.report("--view", "locks")["rows"]
    assert (lock["seconds"], lock["count"]) == (pytest.approx(0.2, abs=1e-4), 10)
    [holder] = lock["holders"]
    assert holder["thread"] == "holder" and "app.exe+0x20" in holder["stack"]


def test_an_import_without_cpu_samples_or_stacks_says_so(imported):
    shop = running_shop()
    shop.switch(TID, 0, etl.DELAY)
    shop.wait(0.5)
    shop.switch(0, TID)
    recording = imported(shop, has_samples=False)
    assert "no CPU samples" in recording.result.stderr
    assert "no stacks for its waits" in recording.result.stderr
    assert recording.report("--view", "waits")["kinds"] == pytest.approx({"sleep": 0.5}, abs=1e-4)
