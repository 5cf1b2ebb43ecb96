"""A neighbour on the service's CPU. Wine tells no thread's state, so only polled waits show it."""

import re

import pytest

from support.cgroups import QuotaCgroup
from support.processes import Process, on_first_cpu


@pytest.mark.full
def test_a_neighbour_is_named(build, wine, attach, cleanup):
    group = cleanup.enter_context(QuotaCgroup(cpus=2))
    group.outweigh_others()
    pids = []
    for name in ("backup", "backup", "orders"):
        command = wine.command(build("orders.c", name=f"{name}.exe"))
        process = Process(*group.wrap(), *on_first_cpu(), *command, env=wine.env)
        cleanup.callback(process.close)
        pids.append(re.search(r"ready (\d+)", process.expect("ready ").outputs()[0])[1])
    recorder = attach("-p", pids[2], "--engine", "suspend", "--analysis", "waits", "-F", 99)
    recorder.wait_for(100)
    first = recorder.stop().summary["findings"][0]
    assert first["kind"] == "cpu_shortage" and "of its 1 CPU" in first["text"], first
    assert set(re.findall(r"backup.exe \(pid (\d+)", first["text"])) == set(pids[:2]), first
