"""Fixtures that start Windows workloads and record them."""

import contextlib
import itertools
import json
import os
import re
import signal

import pytest

from support.processes import Process, unique_name, wait_until
from support.recorder import STARTED, Recorder, Recording
from support.wine import cached_workload, windows_path

from .fake_etw import FakeEtw


@pytest.fixture(scope="session")
def build():
    return cached_workload


@pytest.fixture
def launch(wine, cleanup):
    """Starts a program that ends with the test. One that calls workload_ready() is waited for, and
    gets its Windows pid as `windows_pid`."""

    def launch(*command, ready="ready ", **options):
        process = wine.start(*command, **options)
        cleanup.callback(process.close)
        if ready and (match := re.search(r"ready (\d+)", process.expect(ready).outputs()[0])):
            process.windows_pid = int(match[1])
        return process

    return launch


class WineRecorder(Recorder):
    """`stackout.exe record`. The Linux build reads its recording."""

    def __init__(self, stackout, path, wine, program, *arguments, env=None, **options):
        command = wine.command(program, "record", "-o", path, *arguments)
        Process.__init__(self, *command, env=wine.env | (env or {}), **options)
        self.recording = Recording(stackout, path)
        self.wine = wine

    def gather(self, count):
        # Each sample takes several turns of Wine's server, which a busy machine makes very slow.
        with self.wine.urgent(self, needed=False):
            return super().gather(count)

    def stop(self, check=True):
        # Wine turns it into Ctrl-C. The first process may be only Wine's starter.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGINT)
        return self.finish(check)

    def wait_for(self, periods, *filters):
        """Waits until the file holds that many sampling periods of such samples."""

        def written():
            assert self.running(), self.outputs()[1]
            return self.recording.folded(*filters, check=False).total >= periods

        with self.wine.urgent(self, needed=False):
            wait_until(written, "samples on disk", pause=0.15)


@pytest.fixture
def attach(wine, stackout, stackout_exe, tmp_path, cleanup):
    """Starts `stackout.exe record` with these arguments, and waits until it samples."""
    paths = (tmp_path / f"{number}.stackout" for number in itertools.count())

    def attach(*arguments, program=stackout_exe, wait=True, **options):
        recorder = WineRecorder(stackout, next(paths), wine, program, *arguments, **options)
        cleanup.callback(recorder.close)
        return recorder.expect(STARTED) if wait else recorder

    return attach


@pytest.fixture
def record(attach):
    """Records a busy workload with the suspend engine, until it has taken that many samples."""

    def record(workload, *arguments, samples=20, rate=499, **options):
        chosen = ["-p", workload.windows_pid, "--engine", "suspend", "-F", rate]
        return attach(*chosen, *arguments, **options).gather(samples).stop()

    return record


@pytest.fixture
def etw(windows_tool, tmp_path):
    return FakeEtw(tmp_path / "machine", windows_tool("stackout_fake_etw"))


@pytest.fixture
def children(wine, windows_tool):
    """Gives the pids of the processes of that name that one has started."""

    def children(parent, name):
        rows = wine(windows_tool("list_children"), parent).stdout.splitlines()
        return [int(row.split()[0]) for row in rows if row.endswith(f" {name}")]

    return children


@pytest.fixture
def actions(build):
    return build("actions.c", flags=("-municode",))


@pytest.fixture
def ps(wine, stackout_exe):
    """Gives the rows of `stackout.exe ps` that have those values."""

    def ps(**values):
        rows = json.loads(wine(stackout_exe, "ps", "--format", "json").stdout)["processes"]
        return [row for row in rows if values.items() <= row.items()]

    return ps


@pytest.fixture
def restart(wine, ps):
    """Restarts a service, and gives its new pid."""

    def restart(name):
        # Wine reports a failure if the service has exited before it could answer.
        wine("net", "stop", name, check=False)
        wait_until(lambda: not ps(service=name), "the service to stop")
        wine("net", "start", name)
        [row] = ps(service=name)
        return row["pid"]

    return restart


@pytest.fixture
def install(wine, cleanup):
    """Gives the name of a new service that runs `PROGRAM service`, and ends with the test."""

    def install(program, *settings, start=True, arguments=""):
        name = unique_name()
        command = f"{windows_path(program)} service {arguments}".rstrip()
        wine("sc", "create", name, "binpath=", command, *settings)
        cleanup.callback(wine, "sc", "delete", name)
        if start:
            cleanup.callback(wine, "sc", "stop", name, check=False)
            wine("net", "start", name)
        return name

    return install


@pytest.fixture
def iis(wine, cleanup):
    """Writes IIS's configuration, with that inside its list of pools."""
    path = wine.prefix / "drive_c/windows/system32/inetsrv/config/applicationHost.config"
    path.parent.mkdir(parents=True, exist_ok=True)
    cleanup.callback(path.unlink, missing_ok=True)

    def iis(pools, encoding="utf-8-sig", declared="UTF-8", doctype=""):
        text = f"""<?xml version="1.0" encoding="{declared}"?>{doctype}
            <configuration><system.applicationHost>
                <applicationPools>{pools}</applicationPools>
                <listenerAdapters><add name="http" /></listenerAdapters>
            </system.applicationHost></configuration>"""
        path.write_text(text, encoding=encoding, newline="\r\n")

    return iis
