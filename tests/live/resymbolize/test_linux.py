"""A recording of a stripped Linux program gets its names afterwards."""

import os
import shutil

import pytest

from offline.resymbolize.orders import place
from support import require, run
from support.processes import Process
from support.recorder import STARTED, Recorder
from support.workloads import Builder

NAMED = r".*;main;.*;realigned;spin"


class Shipped:
    """A program that was stripped and recorded, and of which only the debug files are left."""

    def __init__(self, stackout, folder, *flags):
        self.build = Builder(folder)
        self.unstripped = self.build("chain.c", "-g", *flags)
        self.debug, program = folder / "chain.dbg", folder / "0" / "shipped"
        run(require("objcopy"), "--only-keep-debug", self.unstripped, self.debug)
        run("objcopy", "-S", f"--add-gnu-debuglink={self.debug}", self.unstripped, program)
        self.notes = run(require("readelf"), "-n", program).stdout
        workload = Process(program, "stay")
        try:
            workload.expect("ready")
            recorder = Recorder(stackout, folder / "chain.stackout", "-p", workload.pid)
            recorder.expect(STARTED)
            workload.go()
            workload.work(0.2)
            self.recording = recorder.stop()
        finally:
            workload.close()
        # Only a reader that opened the recording's path would find names there.
        shutil.copy(self.unstripped, program)

    def share(self, folder):
        return self.recording.folded("--symbols", folder).share(NAMED)


@pytest.fixture(scope="module")
def shipped(stackout, tmp_path_factory):
    return Shipped(stackout, tmp_path_factory.mktemp("shipped"))


def test_by_build_id(shipped, tmp_path):
    build_id = shipped.notes.split("Build ID: ")[1].split()[0]
    layouts = {
        "any name": shipped.debug,
        "v1.2": shipped.unstripped,
        f".build-id/{build_id[:2]}/{build_id[2:]}.debug": shipped.debug,
    }
    for number, (name, source) in enumerate(layouts.items()):
        place(tmp_path / str(number) / name, source)
        os.mkfifo(tmp_path / str(number) / "pipe")
        assert shipped.share(tmp_path / str(number)) == 1, name
    hottest = shipped.recording.report("--view", "lines", "--symbols", tmp_path / "0")["rows"][0]
    assert hottest["file"].endswith("workload.h") and hottest["line"]


def test_another_build_is_refused(stackout, shipped, folder):
    place(folder / "chain.dbg", shipped.build("chain.c", "-g", "-O1"))
    said = stackout("report", shipped.recording.path, "--symbols", folder).stderr
    assert f"ignoring the debug file {folder}/chain.dbg: its build id is" in said
    assert "shipped still lacks names: it needs a debug file with the build id" in said
    assert shipped.share(folder) == 0


def test_by_debug_link_without_a_build_id(stackout, folder, tmp_path):
    shipped = Shipped(stackout, tmp_path, "-Wl,--build-id=none")
    place(folder / "chain.dbg", shipped.debug)
    assert shipped.share(folder) == 1
    place(folder / "chain.dbg", shipped.debug.read_bytes() + b"\0")
    assert shipped.share(folder) == 0
