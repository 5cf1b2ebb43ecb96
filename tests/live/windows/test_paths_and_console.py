"""The paths and the console of stackout.exe."""

import os
import pty
import select
import shutil
from pathlib import Path

import pytest

from support import ROOT
from support.blocked_output import BlockedOutput
from support.processes import wait_until
from support.wine import windows_path

RECORDING = ROOT / "tests" / "data" / "format-1" / "one-sample.stackout"


def test_paths_that_are_long_and_in_any_script(build, launch, wine, stackout_exe, tmp_path):
    folder = tmp_path / "Köln 東京 🙂"
    deep = folder.joinpath(*["x" * 100] * 3)
    deep.mkdir(parents=True)
    program = build("orders.c")
    launch(Path(shutil.copy(program, folder / "注文.exe")))
    profiler = Path(shutil.copy(stackout_exe, folder))
    path = deep / "記録.stackout"
    recorded = wine(profiler, "record", "--process", "注文", "-d", 1, "-o", path)
    assert windows_path(path) in recorded.stderr
    wine(profiler, "report", path, "--view", "modules", "-o", deep / "報告.txt")
    assert "注文.exe" in (deep / "報告.txt").read_text()


@pytest.mark.parametrize("command", [["report"], ["export", "--format", "folded"]], ids=" ".join)
def test_a_reader_that_leaves_is_no_error(wine, actions, stackout_exe, command):
    assert wine(actions, "unread", stackout_exe, *command, RECORDING).stderr == ""


def test_a_console_shows_any_script(launch, stackout_exe, cleanup):
    screen, terminal = pty.openpty()
    cleanup.callback(os.close, screen)
    cleanup.callback(os.close, terminal)
    outputs = {"stdout": terminal, "stderr": terminal, "ready": None}
    process = launch(stackout_exe, "report", "Köln-Москва", **outputs)
    shown = b""
    while process.running() or select.select([screen], [], [], 0.2)[0]:
        if select.select([screen], [], [], 0.1)[0]:
            shown += os.read(screen, 4096)
    assert b"\x1b[" in shown, "it was not taken for a console"
    assert "Köln-Москва" in shown.decode()


@pytest.mark.full
def test_a_pdb_can_be_overwritten_during_the_recording(build, launch, attach, wine, tmp_path):
    program = Path(shutil.copy(build("orders.c"), tmp_path))
    pdb = Path(shutil.copy(build("orders.c").with_suffix(".pdb"), tmp_path))
    (tmp_path / "update").write_text("another build")
    recorder = attach("-p", launch(program).windows_pid, "--engine", "suspend")
    recorder.wait_for(10, "--function", "parse")
    wine("cmd", "/c", "copy", "/y", tmp_path / "update", pdb)
    assert pdb.read_text() == "another build"
    assert recorder.stop().stacks.through("parse").total


@pytest.mark.full
def test_a_recording_ends_on_time_behind_a_full_pipe(build, launch, attach, cleanup):
    output = cleanup.enter_context(BlockedOutput("pipe"))
    recorder = attach("-p", launch(build("orders.c")).windows_pid, "-d", 1, "--engine", "suspend",
                      stderr=output.fd, wait=False)
    wait_until(recorder.recording.is_finished, "the file to be finished", pause=0.2)
    assert "recording orders" in output.release(until=lambda: not recorder.running())
