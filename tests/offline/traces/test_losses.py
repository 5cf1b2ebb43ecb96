"""Traces that lack events: what is unknown is left out and counted, and nothing is invented."""

import random

import pytest
from pytest import approx

from support import run
from support.synthetic import etl
from support.synthetic.shop_trace import APP, CHAIN, PID, ROOT, TID, Shop

from .test_waits import parse, total, waits

OTHER, THIRD = 820, 824
KEY, USER_KEY = 0xABC, 38


def sample_by_key(shop, leaf, key=KEY):
    shop.stack(shop.tick(TID, APP + leaf), PID, TID, [key], USER_KEY)


def sample_in_driver(shop, key):
    """Nothing in the sample tells whether its user half is the right one."""
    time = shop.tick(TID, shop.driver + 0x30)
    shop.stack(time, PID, TID, [shop.driver + 0x30])
    shop.stack(time, PID, TID, [key], USER_KEY)


def test_a_key_whose_deletion_is_missing_does_not_take_a_later_stack(imported):
    shop = Shop()
    for leaf in (0x20, 0x10, 0x20, 0x20):
        sample_by_key(shop, leaf)
    sample_in_driver(shop, KEY)
    sample_in_driver(shop, KEY + 8)
    shop.define_key(KEY, [APP + 0x20, *ROOT], etl.KEY_RUNDOWN)
    shop.define_key(KEY + 8, [APP + 0x40, *ROOT], etl.KEY_RUNDOWN)
    recording = imported(shop)
    assert recording.counts == {
        "[truncated];app.exe+0x10": 1,
        "[truncated];app.exe+0x20": 1,
        f"{CHAIN};app.exe+0x20": 2,
        f"{CHAIN};app.exe+0x20;filter.sys+0x30_[k]": 1,
        "[truncated];filter.sys+0x30_[k]": 1,
    }
    assert recording.summary["cut_stacks"] == {"lost_key": 3}
    assert "3 stacks are left out" in str(recording.summary["warnings"])


@pytest.mark.parametrize("lost_events, leaf", [(0, f"{CHAIN};app.exe+0x40"), (1, "[truncated]")])
def test_a_key_that_no_sample_confirms_holds_only_without_losses(imported, lost_events, leaf):
    shop = Shop(lost_events=lost_events)
    sample_in_driver(shop, KEY)
    shop.define_key(KEY, [APP + 0x40, *ROOT])
    assert imported(shop).counts == {f"{leaf};filter.sys+0x30_[k]": 1}


@pytest.fixture(params=["events", "live"])
def decode(request, tool, tmp_path):
    """Gives the rows, and the seconds that are unknown."""

    def decode(trace):
        path = trace.write(tmp_path / "trace.etl", buffer_size=65536)
        text = run(tool("etl_dump"), request.param, path).stdout
        lines = [line.split("\t") for line in text.splitlines()]
        [unknown] = (int(line[2]) / 1e9 for line in lines if line[0] == "gaps")
        return [parse(line) for line in lines if line[0] in ("wait", "running")], unknown

    return decode


def test_a_gap_is_neither_running_nor_waiting(decode):
    shop = Shop()
    shop.thread(PID, OTHER)
    shop.switch(0, OTHER)
    shop.switch(OTHER, 0, etl.DELAY)
    shop.wait(0.1)
    shop.switch(0, TID)
    shop.work(APP + 0x10, count=20)
    with shop.losing():
        shop.switch(TID, OTHER)
        shop.wait(3)
    shop.switch(OTHER, 0, etl.PUSH_LOCK)
    shop.wait(0.2)
    shop.resume(APP + 0x20)
    rows, unknown = decode(shop)
    assert total(rows, TID, "running") == approx(0.02, abs=1e-4)
    assert total(rows, OTHER, "running") < 1e-5
    assert waits(rows) == [("other", 0, 0.1), ("other", 0x20, 0.2)]
    assert waits(rows, OTHER) == [("sleep", 0, 0.12), ("lock", 0, 0.2)]
    assert unknown == approx(2 * 3, abs=1e-4)


def test_a_wait_across_a_gap_keeps_its_reason_before_it_and_its_stack_after_it(decode):
    shop = Shop()
    shop.switch(0, TID)
    shop.switch(TID, 0, etl.DELAY)
    shop.wait(0.1)
    shop.cpu = 1
    shop.switch(0, OTHER)
    with shop.losing():
        shop.switch(OTHER, TID)
        shop.wait(0.4)
        shop.switch(TID, THIRD, etl.PUSH_LOCK)
    shop.cpu = 0
    shop.wait(0.1)
    shop.cpu = 1
    shop.switch(THIRD, 0)
    shop.cpu = 0
    shop.wait(0.2)
    shop.resume(APP + 0x20)
    assert waits(decode(shop)[0]) == [("sleep", 0, 0.1), ("other", 0x20, 0.2)]


def test_switches_that_stop_while_samples_go_on(decode):
    shop = Shop()
    shop.switch(0, OTHER)
    with shop.losing():
        shop.switch(OTHER, TID)
    shop.work(APP + 0x10, count=50)
    assert total(decode(shop)[0], OTHER, "running") == 0


def test_a_gap_between_two_runs_of_one_thread(imported):
    shop = Shop(lost_events=2)
    shop.switch(0, TID)
    shop.work(APP + 0x10, count=20)
    with shop.losing():
        shop.stall(APP + 0x10, 2, etl.DELAY)
    shop.switch(TID, 0)
    recording = imported(shop)
    summary = recording.summary
    assert summary["running_seconds"] == approx(0.02, abs=1e-4)
    assert (summary["switch_gaps"], summary["switch_gap_seconds"]) == (1, approx(2, abs=1e-4))
    text = recording.stackout("report", recording.path).stdout
    assert "context switches, in 1 gap: 2.000 s of the threads' time is unknown" in text


@pytest.mark.parametrize("seed", range(4))
def test_random_losses_never_add_time(decode, seed):
    """Four threads take turns on two CPUs, and now and then a switch is dropped."""
    chance = random.Random(seed)
    tids = [TID, OTHER, THIRD, THIRD + 4]
    shop = Shop()
    on_cpu, ran = [0, 0], dict.fromkeys(tids, 0)
    for tid in tids:
        shop.thread(PID, tid)
    start, has_lost = shop.now, [True, True]
    for step in range(300):
        shop.cpu = step if step < 2 else chance.randrange(2)
        old, new = on_cpu[shop.cpu], chance.choice([tid for tid in tids if tid not in on_cpu])
        # Two in a row could lead back to the same thread, which only a count of losses reveals.
        has_lost[shop.cpu] = not has_lost[shop.cpu] and step < 280 and chance.random() < 0.05
        shop.switch(old, new, etl.DELAY)
        if has_lost[shop.cpu]:
            shop.records[shop.cpu].pop()
        on_cpu[shop.cpu] = new
        seconds = chance.uniform(0.002, 0.02)
        shop.wait(seconds)
        for tid in filter(None, on_cpu):
            ran[tid] += seconds
    life = (shop.now - start) / etl.FREQUENCY
    shop.switch(on_cpu[shop.cpu], 0)
    rows, unknown = decode(shop)
    for tid in tids:
        assert ran[tid] / 2 < total(rows, tid, "running") <= ran[tid] + 1e-4
        assert (life - ran[tid]) / 2 < total(rows, tid, "wait") <= life - ran[tid] + 0.002
    assert sum(row.seconds for row in rows) + unknown == approx(4 * life, abs=0.008)
