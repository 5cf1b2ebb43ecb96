"""Targets named by their cgroup, as systemd's services are."""

import pytest

from support import full
from support.cgroups import Cgroup
from support.chains import CHAIN, SERVICE


@pytest.fixture(params=["cgroup2", full("cgroup")], ids=["v2", "v1"])
def unit(request, cleanup):
    return cleanup.enter_context(Cgroup(request.param))


@pytest.mark.parametrize("flag", [full("--cgroup"), "--service"])
def test_members_and_no_one_else(build, launch, record, unit, engine, flag):
    launch(build("service.c"))
    service = launch(*unit.wrap(), build("service.c"))
    nested = launch(*unit.wrap("inner"), build("chain.c"))
    name = unit.path if flag == "--cgroup" else unit.path.stem
    recording = record(service, target=[flag, name], engine=engine, seconds=0.2)
    assert recording.pids() == {service.pid, nested.pid}
    recording.stacks.expect(f"{SERVICE}|{CHAIN}")


def test_a_process_that_joins_later(build, launch, attach, unit, engine):
    launch(*unit.wrap(), build("family.c"), "exit")
    service = launch(build("service.c"))
    recorder = attach("--cgroup", unit.path, "--engine", engine)
    (unit.path / "cgroup.procs").write_text(str(service.pid))
    recorder.wait_for_samples()
    recorder.stop().stacks.expect(SERVICE)


def test_a_process_that_has_left_does_not_hide_why_there_are_no_samples(build, launch, attach,
                                                                        unit):
    stopped = launch(*unit.wrap(), build("service.c"))
    stopped.suspend()
    idle = launch(*unit.wrap(), build("family.c"), "exit")
    recorder = attach("--cgroup", unit.path, "-d", 1.5, "-F", 1)
    (unit.path.parent / "cgroup.procs").write_text(str(idle.pid))
    assert "it is stopped" in recorder.finish(check=False).result.stderr


def test_a_restart_that_recreates_the_cgroup(build, launch, attach, unit, engine):
    old = launch(*unit.wrap(), build("service.c"))
    recorder = attach("--service", unit.path.name, "--engine", engine, "-F", 999)
    old.work(0.2)
    old.kill()
    unit.remove()
    new = launch(*unit.wrap(), build("chain.c"))
    recorder.wait_for_samples("--function", "plain")
    recording = recorder.stop()
    assert recording.pids() == {old.pid, new.pid}
    recording.folded("--process", old.pid).expect(SERVICE)
    recording.stacks.through("plain").expect(CHAIN)
