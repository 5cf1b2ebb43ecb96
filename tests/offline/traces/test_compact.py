"""Context switches in xperf's compact form, against the same switches in the full one."""

import random

import pytest
from pytest import approx

from support import run
from support.synthetic import etl
from support.synthetic.shop_trace import APP, PID, TID, CompactShop, Shop

from .test_waits import parse, total, waits

OTHER = 820


@pytest.fixture
def decode(tool, tmp_path):
    """Gives the rows, and the number of gaps."""

    def decode(trace):
        text = run(tool("etl_dump"), "events", trace.write(tmp_path / "trace.etl")).stdout
        lines = [line.split("\t") for line in text.splitlines()]
        rows = [parse(line) for line in lines if line[0] in ("wait", "waker", "running")]
        return rows, int(lines[-2][1])

    return decode


def stop(shop, cpus=(0,), running=(0,)):
    """A last switch on each CPU, all at one time. In the compact form the one after it is lost."""
    end = shop.now + 10
    for shop.cpu, tid in zip(cpus, running):
        shop.now = end
        shop.switch(tid, 0)
        if isinstance(shop, CompactShop):
            shop.flush()
            shop.switch(0, 0)
    return shop


def busy_machine(shop):
    """More threads than a batch has room for, on three CPUs, with every length of packet."""
    chance = random.Random(7)
    idle = list(range(1000, 1100, 4))
    for tid in idle:
        shop.thread(PID, tid)
    running = [0, 0, 0]
    for _ in range(1500):
        shop.cpu = chance.choice([0, 0, 0, 0, 1, 1, 2])
        shop.wait(chance.choice([0, 0.0002, 0.003, 0.02]))
        old = running[shop.cpu]
        new = 0 if old and chance.random() < 0.3 else idle.pop(chance.randrange(len(idle)))
        state = chance.choice([etl.WAITING, etl.WAITING, etl.READY, 2, 3, 7])
        reason = chance.choice([etl.DELAY, etl.QUEUE, etl.PUSH_LOCK, 36, etl.USER_REQUEST])
        if new:
            shop.ready(new)
            shop.wait(chance.choice([0, 0.002]))
        time = shop.switch(old, new, reason, state)
        if new:
            shop.walk(time, new, APP + new)
        running[shop.cpu] = new
        idle += [old] * bool(old)
    return stop(shop, range(3), running)


@pytest.mark.parametrize("build", [7601, 14393, 17763, 22621, 26100])
def test_both_forms_give_the_same_waits_wakers_and_stacks(decode, build):
    full, _ = decode(busy_machine(Shop(build=build)))
    compact, _ = decode(busy_machine(CompactShop(build=build)))
    assert {row.kind for row in full} >= {"sleep", "poll", "lock", "preempted", "run_queue"}
    assert len(full) > 2000 and compact == full


def test_the_last_wait_reason_is_not_taken_for_a_state(decode):
    shop = CompactShop(build=17763)
    shop.switch(0, TID)
    shop.stall(APP + 0x10, 0.02, reason=39)
    assert waits(decode(stop(shop, running=[TID]))[0]) == [("page_fault", 0x10, 0.02)]


def test_no_thread_is_credited_with_the_time_of_a_lost_batch(decode):
    shop = CompactShop()
    shop.thread(PID, OTHER)
    shop.switch(0, TID)
    shop.wait(0.1)
    shop.switch(TID, 0)
    shop.wait(0.1)
    shop.flush()
    shop.switch(0, OTHER)
    shop.wait(1)
    shop.flush()
    with shop.losing():
        shop.switch(OTHER, 0)
    shop.wait(0.2)
    rows, gaps = decode(stop(shop))
    assert total(rows, TID, "running") == approx(0.1, abs=0.001)
    assert total(rows, OTHER, "running") == 0
    assert gaps == 2


def test_the_time_after_the_last_batch_is_unknown_and_stacks_by_key_stay(imported):
    shop = CompactShop()
    shop.switch(0, TID)
    shop.stall(APP + 0x10, 0.5, etl.DELAY)
    stop(shop, running=[TID]).wait(2)
    time = shop.tick(TID, shop.driver + 0x30)
    shop.stack(time, PID, TID, [shop.driver + 0x30])
    shop.stack(time, PID, TID, [0xABC], opcode=38)
    shop.define_key(0xABC, [APP + 0x40, 0x77002001])
    summary = imported(shop).summary
    assert summary["analysis"] == "waits" and summary["cut_stacks"] == {}
    assert summary["switch_gap_seconds"] == approx(2, abs=0.01)


def test_the_batch_that_an_earlier_session_left_is_ignored(imported):
    shop = CompactShop()
    shop.switch(OTHER, 0)
    shop.wait(600)
    shop.start = shop.now
    shop.switch(0, TID)
    shop.work(APP + 0x10, count=100)
    summary = imported(stop(shop, running=[TID])).summary
    assert summary["duration_seconds"] == approx(0.1, abs=0.01)
    assert summary["running_seconds"] == approx(0.1, abs=0.01)
