"""Processes whose memory stackout never reads: holders of credentials, and kernel-only ones."""

import json

import pytest

from support import full
from support.synthetic.shop_trace import APP, CHAIN, Shop

QUERY_LIMITED_INFORMATION, SYNCHRONIZE = 0x1000, 0x100000


@pytest.fixture
def run(wine, etw):
    return lambda *words: wine(etw.program, *words, env=etw.env, check=False)


def listed(run, **values):
    result = run("ps", "--format", "json")
    rows = json.loads(result.stdout)["processes"]
    [row] = [row for row in rows if values.items() <= row.items()]
    return row


def test_lsass_is_recorded_and_never_read(build, install, run, etw, attach, tmp_path):
    name = install(build("orders.c", name="LSASS.exe"))
    pid = listed(run, service=name)["pid"]
    etw.set(watched_pid=pid)
    assert listed(run, pid=pid)["bits"] == 64
    shop = Shop(pid)
    shop.work(APP + 0x10, 30)
    for target in (["--service", name, "-a", "waits"], ["--system"]):
        recorder = attach(*target, program=etw.program, env=etw.env)
        etw.replay(shop.write)
        recording = recorder.stop()
        stacks = recording.folded("--process", pid, "--metric", "cpu")
        assert [";".join(stack.frames) for stack in stacks] == [f"{CHAIN};app.exe+0x10"]
        assert f"pid {pid}" not in recording.result.stderr
    refusal = run("record", "-p", pid, "--engine", "suspend", "-o", tmp_path / "refused").stderr
    assert "it holds credentials" in refusal and "--engine etw" in refusal
    assert etw.get("watched_access") == QUERY_LIMITED_INFORMATION | SYNCHRONIZE


@pytest.mark.parametrize("name", ["winlogon.exe", full("lsass.exe"), full("csrss.exe")])
def test_nor_is_its_kin(build, launch, run, etw, name):
    pid = launch(build("rates.c", name=name), "idle").windows_pid
    etw.set(watched_pid=pid)
    assert listed(run, pid=pid)["runtime"] is None
    assert "it holds credentials" in run("doctor", "--engine", "suspend", "-p", pid).stdout
    assert etw.get("watched_access") == QUERY_LIMITED_INFORMATION | SYNCHRONIZE


def test_a_kernel_only_process(build, launch, run, etw, attach, tmp_path):
    pid = launch(build("rates.c"), "idle").windows_pid
    etw.set(kernel_only_pid=pid)
    assert listed(run, pid=pid)["runtime"] == "kernel"
    refusal = run("record", "-p", pid, "--engine", "suspend", "-o", tmp_path / "refused").stderr
    assert "it runs only in the kernel" in refusal and "--engine etw" in refusal
    shop = Shop(pid)
    shop.sample(pid, 9000, [], [shop.driver + 0x30, shop.driver + 0x41], count=30)
    recorder = attach("-p", pid, program=etw.program, env=etw.env)
    etw.replay(shop.write)
    assert recorder.stop().stacks.total == 30
