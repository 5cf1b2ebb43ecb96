import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest


class Worker(NamedTuple):
    """What a thread of workloads/waits.c measured itself, in seconds."""

    tid: int
    lived: float
    waited: float


@pytest.fixture
def disk():
    """A folder on a real disk, which /tmp may not be."""
    with tempfile.TemporaryDirectory(prefix="stackout-test-", dir="/var/tmp") as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@pytest.fixture
def watch(build, launch, attach):
    """Records the waits of one run of workloads/waits.c. The recording gets its `workers`, in the
    order in which they were started, and its `workload`."""

    def watch(*mode, bits=64, engine="bpf", wrap=(), rate=999, **options):
        workload = launch(*wrap, build("waits.c", bits=bits), *mode)
        flags = ["-a", "waits", "--engine", engine, "-F", rate]
        recorder = attach("-p", workload.pid, *flags, **options)
        workload.go()
        output = workload.expect("done").outputs()[0]
        lines = re.findall(r"thread (\d+) lived (\d+) waited (\d+)", output)
        recording = recorder.stop()
        workers = (Worker(int(tid), *(int(time) / 1e9 for time in times)) for tid, *times in lines)
        recording.workers, recording.workload = sorted(workers), workload
        return recording

    return watch
