"""The owners of critical sections that are never left."""

import json
import re

import pytest

from support.processes import wait_until
from support.synthetic.shop_trace import APP, Shop

from ..waits.conftest import is_blocked

OWNERS = {"transfer": "audit", "audit": "transfer", "look_up": "refresh", "orphan": "quit"}


@pytest.fixture
def service(build, launch, bits):
    process = launch(build("sections.c", bits=bits))
    lines = re.findall(r"(\w+) (\d+)", process.outputs()[0])
    process.tids = {name: int(tid) for name, tid in lines}
    wait_until(lambda: all(map(is_blocked, process.living())), "every thread to block")
    return process


def expect_owners(recording, tids):
    __tracebackhide__ = True
    states = {}
    for waiter, owner in OWNERS.items():
        (row,) = recording.report("--view", "locks", "--thread", tids[waiter])["rows"]
        holders = [holder for holder in row["holders"] if holder["holds_at_end"]]
        assert {holder["tid"] for holder in holders} == {tids[owner]}, row
        states[waiter] = holders[0]["state"]
    assert (states["transfer"], states["orphan"]) == ("lock", "exited")
    assert recording.summary["findings"][0]["kind"] == "deadlock"


def test_the_suspend_engine(service, attach):
    recorder = attach("-p", service.windows_pid, "-a", "waits", "--engine", "suspend")
    recorder.wait_for(1, "--metric", "wait", "--thread", service.tids["orphan"])
    recording = recorder.stop()
    expect_owners(recording, service.tids)
    text = " ".join(recording.stackout("report", recording.path, "--view", "locks").stdout.split())
    assert "which waited on accounts in take <- audit" in text and "which slept in refresh" in text


@pytest.mark.full
def test_the_etw_engine_against_its_fake(service, attach, etw):
    pid = service.windows_pid
    etw.set(tells_last_call=1)
    recorder = attach("-p", pid, "-a", "waits", program=etw.program, env=etw.env)
    shop = Shop(pid)
    for name in OWNERS.keys() | {"refresh"}:
        shop.thread(pid, service.tids[name], name)
        shop.resume(APP + 0x10, service.tids[name])
        shop.switch(service.tids[name], 0)
    shop.wait(50)
    shop.switch(0, 0)
    etw.replay(shop.write)
    expect_owners(recorder.stop(), service.tids)


@pytest.mark.full
def test_a_dump(service, wine, stackout_exe):
    dump = json.loads(wine(stackout_exe, "dump", "-p", service.windows_pid, "--format=json").stdout)
    assert len(dump["deadlocks"]) == 1
