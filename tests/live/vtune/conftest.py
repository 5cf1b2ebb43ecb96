"""Fixtures that run VTune's command lines, with either build, in a folder of the test's own."""

import pytest

from support import full, run
from support.vtune import Shell
from support.wine import build_windows
from support.workloads import SOURCES

PHASES = SOURCES / "phases.c"
both_systems = pytest.mark.parametrize("shell", ["linux", "windows"], indirect=True)


def work(workload, phase):
    workload.go()
    workload.expect(f"{phase} is done")


@pytest.fixture
def linux(stackout, build, scratch, cleanup):
    return Shell(scratch, cleanup, stackout.path, build(PHASES, "-g"))


@pytest.fixture(scope="session")
def phases_exe(tmp_path_factory):
    return build_windows(tmp_path_factory.mktemp("phases") / "phases.exe", PHASES)


@pytest.fixture
def windows(wine, stackout_exe, phases_exe, tmp_path, cleanup):
    return Shell(tmp_path, cleanup, stackout_exe, phases_exe, [wine.program], wine.env)


@pytest.fixture(params=["linux", full("windows")])
def shell(request):
    """A test that must always run under Wine too has the mark `both_systems`."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def in_namespace(linux):
    """Runs a script in a PID namespace of its own, with stackout and the workload as $1 and $2."""
    flags = ("--pid", "--fork", "--kill-child", "--mount-proc")
    return lambda script: run(
        "unshare", *flags, "bash", "-ec", script, "-", linux.program, linux.phases, cwd=linux.folder
    )
