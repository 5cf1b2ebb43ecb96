"""Fixtures that build workloads, start them and record them."""

import contextlib
import itertools
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from .processes import Process
from .programs import unavailable
from .recorder import STARTED, Recorder
from .selection import full
from .workloads import Builder

ENGINES = ("bpf", "perf", "ptrace")


def engines(*quick):
    """Every engine, of which only these run without --full."""
    cases = [name if name in quick else full(name) for name in ENGINES]
    return pytest.mark.parametrize("engine", cases)


both_widths = pytest.mark.parametrize("bits", [64, 32], ids=["64-bit", "32-bit"])
every_engine = engines(*ENGINES)


@pytest.fixture(autouse=True)
def root():
    if os.geteuid() != 0:
        unavailable("attaching across accounts and namespaces needs root")


@pytest.fixture(params=[pytest.param(64, id="64-bit"), full(32, id="32-bit")])
def bits(request):
    """A test that must always run on 32-bit code too has the mark `both_widths`."""
    return request.param


@pytest.fixture(params=["bpf", "perf", full("ptrace")])
def engine(request):
    """A test that must always run on the ptrace engine too has the mark `every_engine`."""
    return request.param


@pytest.fixture(params=["bpf", "perf"])
def kernel_engine(request):
    """Those that see the kernel."""
    return request.param


@pytest.fixture(scope="session")
def public():
    """A folder that every account can read, which the checkout and tmp_path may not be."""
    with tempfile.TemporaryDirectory(prefix="stackout-test-", dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def scratch(public):
    """A folder of the test's own that every account can write to."""
    folder = Path(tempfile.mkdtemp(dir=public))
    folder.chmod(0o777)
    return folder


@pytest.fixture(scope="session")
def build(public):
    return Builder(public)


@pytest.fixture(scope="session")
def unprivileged(stackout, public):
    """Options for `attach` that run stackout as nobody."""
    return {"user": "nobody", "program": shutil.copy(stackout.path, public / "stackout")}


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def launch(cleanup):
    """Starts a process that ends with the test, and waits until it says that it is ready."""

    def launch(*command, ready="ready", **options):
        process = Process(*command, **options)
        cleanup.callback(process.close)
        return process.expect(ready) if ready else process

    return launch


@pytest.fixture
def attach(stackout, scratch, cleanup):
    """Starts `stackout record` with these arguments, and waits until it samples."""
    paths = (scratch / f"{number}.stackout" for number in itertools.count())

    def attach(*arguments, path=None, wait=True, **options):
        recorder = Recorder(stackout, path or next(paths), *arguments, **options)
        cleanup.callback(recorder.close)
        return recorder.expect(STARTED) if wait else recorder

    return attach


@pytest.fixture
def record(attach):
    """Records a workload while it uses that much CPU time. It is sent its line first."""

    def record(workload, *arguments, target=None, engine="bpf", seconds=0.3, rate=2999, **options):
        target = target or ("-p", workload.pid)
        chosen = ("--engine", engine) if engine else ()
        recorder = attach(*target, *chosen, "-F", rate, *arguments, **options)
        workload.go()
        # The ptrace engine lowers its rate to what the machine allows, under sanitizers to 130 Hz.
        workload.work(seconds * (3 if engine == "ptrace" else 1))
        return recorder.stop()

    return record


@pytest.fixture
def preloading(build):
    """Gives the environment in which stackout has that library of tests/workloads preloaded."""
    return lambda source: {
        "LD_PRELOAD": str(build(source, "-shared", "-fPIC")),
        "ASAN_OPTIONS": f"{os.environ['ASAN_OPTIONS']}:verify_asan_link_order=0",
    }


@pytest.fixture
def profile(attach):
    """Records a process while it uses that much CPU time."""

    def profile(process, *arguments, seconds=0.5, pid=None, **options):
        recorder = attach("-p", pid or process.pid, "-F", 1999, *arguments, **options)
        process.work(seconds)
        return recorder.stop()

    return profile


@pytest.fixture
def survive_garbage(profile, preloading):
    """Records a process while some reads of its memory, after the first `intact`, give garbage."""

    def survive_garbage(process, seed, intact):
        env = preloading("runtimes/garble.c") | {"GARBLE": f"{seed} {intact}"}
        recording = profile(process, env=env)
        assert re.search(r"garbled [1-9]\d* reads", recording.result.stderr)
        assert recording.stacks.total > 100 and process.running()

    return survive_garbage
