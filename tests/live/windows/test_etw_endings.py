"""No trace session outlives stackout, however that ends."""

import shutil
from pathlib import Path

import pytest

from support import full
from support.processes import wait_until

from .fake_etw import KERNEL_LOGGER, USUAL_INTERVAL


@pytest.fixture
def start(build, launch, attach, etw, tmp_path):
    """Gives the recorder and its pid. Its program has a path that cmd.exe
    could misread."""
    target = launch(build("rates.c"), "idle").windows_pid
    folder = tmp_path / "R&D 100% (x86) ^!"
    folder.mkdir()
    etw.program = Path(shutil.copy(etw.program, folder / "stackout.exe"))

    def start(*words):
        recorder = attach("-p", target, *words, program=etw.program, env=etw.env)
        return recorder, etw.owner()

    return start


def is_clean(etw):
    return (etw.sessions(), etw.interval()) == ([], USUAL_INTERVAL)


def kill(wine, *pids):
    wine("taskkill", "/f", *(word for pid in pids for word in ("/pid", pid)))


@pytest.mark.parametrize("version", [10, full(7)])
def test_killing_every_process_of_that_name(wine, children, etw, start, version):
    etw.set(version=version, DisablePagingExecutive=1)
    recorder, pid = start("-F", 4000)
    assert not is_clean(etw)
    kill(wine, *children(pid, etw.program.name), pid)
    recorder.wait(check=False)
    wait_until(lambda: is_clean(etw), "the session to be stopped")


def test_signing_out(wine, windows_tool, children, etw, start):
    recorder, pid = start("-F", 4000)
    [cleanup] = children(pid, "cmd.exe")
    kill(wine, cleanup)
    wine(windows_tool("end_session"), pid)
    assert "it used no CPU time" in recorder.finish(check=False).result.stderr and is_clean(etw)


@pytest.mark.parametrize("version, name", [(10, "stackout-1"), full(7, KERNEL_LOGGER)])
def test_the_next_run_cleans_up_if_the_cleanup_process_died_too(
    wine, children, etw, start, version, name
):
    etw.set(version=version, DisablePagingExecutive=1)
    recorder, pid = start("-F", 4000)
    [cleanup] = children(pid, "cmd.exe")
    kill(wine, cleanup)
    recorder.kill()
    assert etw.sessions() == [name]
    result = start()[0].stop(check=False).result
    assert f'stopped the trace session "{name}", which a killed' in result.stderr
    assert "with the etw engine" in result.stderr and is_clean(etw)


def test_the_cleanup_process_ends_with_a_recording(children, start):
    recorder, pid = start()
    assert children(pid, "cmd.exe")
    recorder.stop(check=False)
    assert not children(pid, "cmd.exe")


def test_the_buffers_of_a_large_machine(etw, start):
    etw.set(cpus=128)
    start("-a", "waits")
    assert 120 << 10 < etw.get("max_kilobytes") <= 128 << 10
