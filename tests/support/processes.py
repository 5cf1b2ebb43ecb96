"""Starts processes in the background, watches them, and ends them with all that they started."""

import contextlib
import os
import pwd
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import pytest

from .programs import require, verify

# Seconds. Only a test that fails waits this long.
PATIENCE = int(os.environ.get("STACKOUT_PATIENCE", 60))

# Runs the rest as a shell's job. The kernel ignores Ctrl-Z in a group that no shell could continue.
JOB_CONTROL = [sys.executable, "-c",
               "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], process_group=0))"]


def wait_until(condition, what, pause=0.02):
    """Returns the first true value of `condition()`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"gave up waiting for {what}")
        time.sleep(pause)
    return value


def on_first_cpu():
    """A command that runs the rest on one CPU."""
    return [require("taskset"), "-c", min(os.sched_getaffinity(0))]


def unique_name():
    """A name that nothing else on the machine has, short enough for the kernel to keep whole."""
    return f"so{uuid.uuid4().hex[:10]}"


def status(pid):
    """The fields of /proc/PID/stat from the state on, or None if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except (FileNotFoundError, ProcessLookupError):
        return None


def children(pid):
    """Those of its first thread."""
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


class Process:
    """A command in a session of its own. Its outputs go to files, so that it never blocks on them
    and its children cannot keep a reader waiting."""

    def __init__(self, *command, user=None, env=None, **options):
        if user:
            options.update(user=user, group=pwd.getpwnam(user).pw_gid, extra_groups=[])
        self.files = [tempfile.TemporaryFile(), tempfile.TemporaryFile()]
        options = {"stdout": self.files[0], "stderr": self.files[1], "cwd": "/"} | options
        self.popen = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            env=os.environ | (env or {}),
            start_new_session=True,
            **options,
        )
        self.pid = self.popen.pid

    def outputs(self):
        texts = [os.pread(file.fileno(), 1 << 24, 0) for file in self.files]
        return [text.decode(errors="surrogateescape") for text in texts]

    def running(self):
        return self.popen.poll() is None

    def expect(self, text):
        """Waits until either output holds the text."""
        __tracebackhide__ = True
        wait_until(lambda: not self.running() or text in "".join(self.outputs()), repr(text))
        if text not in (output := "".join(self.outputs())):
            pytest.fail(f"{self.popen.args} exited with {self.popen.returncode}:\n{output}")
        return self

    def go(self):
        """Sends the line that workload_wait() waits for."""
        os.write(self.popen.stdin.fileno(), b"\n")

    def members(self):
        """The status of the process and of each that it started, by pid."""
        everyone = {}
        # A parent may fork and exit after the first listing. The second then has its child.
        for _ in range(2):
            listed = {int(pid) for pid in os.listdir("/proc") if pid.isdigit()}
            everyone |= {pid: status(pid) for pid in sorted(listed - everyone.keys())}
        return {pid: row for pid, row in everyone.items() if row and int(row[3]) == self.pid}

    def living(self):
        """A process whose first thread has exited shows as a zombie with other threads."""
        return [pid for pid, row in self.members().items() if row[0] != "Z" or row[17] != "1"]

    def descendants(self):
        return [pid for pid in self.members() if pid != self.pid]

    def cpu_time(self):
        """Seconds that the members have used, with the children that they have reaped."""
        ticks = sum(int(field) for row in self.members().values() for field in row[11:15])
        return ticks / os.sysconf("SC_CLK_TCK")

    def work(self, seconds):
        """Waits until the members have used that much more CPU time. Unlike time on the clock, it
        yields the same number of samples however loaded the machine is."""
        goal = self.cpu_time() + seconds
        wait_until(lambda: self.cpu_time() >= goal or not self.living(), "the workload to work")
        assert self.living(), f"{self.popen.args} has exited: {self.outputs()}"

    def suspend(self):
        os.kill(self.pid, signal.SIGSTOP)
        wait_until(lambda: status(self.pid)[0] == "T", "the process to stop")

    def resume(self):
        os.kill(self.pid, signal.SIGCONT)

    def wait(self, check=True):
        __tracebackhide__ = True
        code = self.popen.wait(PATIENCE)
        return verify(subprocess.CompletedProcess(self.popen.args, code, *self.outputs()), check)

    def kill(self):
        def none_left():
            living = self.living()
            for pid in living:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not living

        wait_until(none_left, f"{self.popen.args} to die")
        self.popen.wait()

    def close(self):
        self.kill()
        for file in (self.popen.stdin, *self.files):
            file.close()
