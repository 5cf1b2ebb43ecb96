import os
import signal

import pytest

from support.processes import wait_until
from support.recorder import STARTED, Recording


class Folder(Recording):
    def files(self, below="."):
        return sorted((self.path / below).glob("*Z-*.stackout"))

    def each(self):
        return [Recording(self.stackout, path) for path in self.files()]

    def wait_for_more(self, count):
        goal = len(seen := set(self.files())) + count
        wait_until(lambda: seen.update(self.files()) or len(seen) >= goal, "more recordings")


@pytest.fixture
def folder(stackout, tmp_path):
    return Folder(stackout, tmp_path / "new" / "profiles")


@pytest.fixture
def service(build, launch):
    return launch(build("service.c"), user="daemon")


@pytest.fixture
def agent(stackout, launch, folder):
    """Starts one, with a file each second. Its `stop()` gives what it printed."""
    started = []

    def agent(*arguments, ready=STARTED, wrap=(), interval=1, env=None):
        process = launch(*wrap, stackout.path, "agent", "--dir", folder.path, "--interval",
                         interval, *arguments, ready=ready, env=env)

        def stop():
            os.kill(process.pid, signal.SIGTERM)
            return process.wait().stderr

        process.stop = stop
        started.append(process)
        return process

    yield agent
    for process in started:
        assert "Sanitizer" not in process.outputs()[1], process.outputs()[1]
