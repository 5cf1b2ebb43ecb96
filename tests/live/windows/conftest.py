"""Fixtures that start Windows workloads and record them."""

import contextlib
import functools
import itertools
import json
import os
import re
import signal
import time

import pytest

from support.processes import unique_name, wait_until
from support.recorder import STARTED, Recording
from support.wine import build_windows, windows_path

from .fake_etw import FakeEtw


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Builds NAME.exe from a workload, once for each set of options, in a folder of its own."""

    @functools.cache
    def build(source, name=None, **options):
        name = name or f"{source.rpartition('.')[0]}.exe"
        return build_windows(tmp_path_factory.mktemp("build") / name, source, **options)

    return build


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


@pytest.fixture
def attach(launch, stackout, stackout_exe, tmp_path):
    """Starts `stackout.exe record`, and waits until it samples. Its `finish()` waits for its end,
    and gives a Recording that the Linux build reads. Its `stop()` presses Ctrl-C first. Its
    `wait_for(N, FILTER...)` waits until the file holds N such samples."""
    paths = (tmp_path / f"{number}.stackout" for number in itertools.count())

    def attach(*arguments, program=stackout_exe, wait=True, **options):
        path = next(paths)
        ready = STARTED if wait else None
        process = launch(program, "record", "-o", path, *arguments, ready=ready, **options)

        def stop(check=True):
            # Wine turns it into Ctrl-C. The first process may be only Wine's starter.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGINT)
            return process.finish(check)

        def holds(count, filters):
            assert process.running(), process.outputs()[1]
            time.sleep(0.1)
            return Recording(stackout, path).folded(*filters, check=False).total >= count

        process.finish = lambda check=True: Recording(stackout, path, process.wait(check))
        process.stop = stop
        process.wait_for = lambda count, *only: wait_until(lambda: holds(count, only), "samples")
        return process

    return attach


@pytest.fixture
def record(attach):
    """Records a workload with the suspend engine, until it has used that much more CPU time."""

    def record(workload, *arguments, seconds=0.5, rate=499, **options):
        chosen = ["-p", workload.windows_pid, "--engine", "suspend", "-F", rate]
        recorder = attach(*chosen, *arguments, **options)
        workload.work(seconds)
        return recorder.stop()

    return record


@pytest.fixture
def etw(windows_tool, tmp_path):
    return FakeEtw(tmp_path / "machine", windows_tool("stackout_fake_etw"))


@pytest.fixture
def errands(build):
    return build("errands.c", flags=("-municode",))


@pytest.fixture
def ps(wine, stackout_exe):
    """Gives the rows of `stackout.exe ps` that have those values."""

    def ps(**values):
        rows = json.loads(wine(stackout_exe, "ps", "--format", "json").stdout)["processes"]
        return [row for row in rows if values.items() <= row.items()]

    return ps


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

    def iis(pools, encoding="utf-8-sig"):
        text = f"""<?xml version="1.0" encoding="UTF-8"?>
            <configuration><system.applicationHost>
                <applicationPools>{pools}</applicationPools>
                <listenerAdapters><add name="http" /></listenerAdapters>
            </system.applicationHost></configuration>"""
        path.write_text(text, encoding=encoding, newline="\r\n")

    return iis
