import pytest

from support.dumps import Dump, settle
from support.page.viewer import view  # noqa: F401


@pytest.fixture
def hung(build, launch):
    """Starts workloads/dump/hung.c in that mode, and waits until its threads are in place."""

    def hung(mode, bits=64, **options):
        process = launch(build("dump/hung.c", "-g", bits=bits), mode, **options)
        running = {"deadlock": 1, "runnable": 16}.get(mode, 0)
        if mode == "deadlock":
            process.work(0.02)
        return process if mode == "churn" else settle(process, running)

    return hung


@pytest.fixture
def dump(stackout):
    def dump(*processes, **options):
        pids = ",".join(str(process.pid) for process in processes)
        return Dump(stackout("dump", "-p", pids, "--format", "json", **options))

    return dump
