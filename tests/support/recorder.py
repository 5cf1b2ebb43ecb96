"""Runs `stackout record` in the background, and reads what it recorded."""

import functools
import json
import os
import signal

from .processes import Process, wait_until
from .stacks import Stacks

STARTED = "stackout: recording "


class Recording:
    def __init__(self, stackout, path, result=None):
        self.stackout = stackout
        self.path = path
        self.result = result  # the CompletedProcess of `record`

    def report(self, *options):
        return json.loads(self.stackout("report", self.path, "--format", "json", *options).stdout)

    def is_finished(self):
        report = self.stackout("report", self.path, "--format", "json", check=False)
        return report.returncode == 0 and not json.loads(report.stdout)["damage"]

    def count_samples(self, *filters):
        """0 for a recording that holds none yet."""
        report = self.stackout("report", self.path, "--format", "json", *filters, check=False)
        return 0 if report.returncode else json.loads(report.stdout)["samples"]

    def folded(self, *options, check=True):
        export = self.stackout("export", self.path, "--format", "folded", *options, check=check)
        return Stacks.parse(export.stdout, self.draws)

    def draws(self):
        """Samples for each sampling period of CPU time."""
        return min(self.summary["samples"] / self.stacks.total, 1)

    @functools.cached_property
    def stacks(self):
        return self.folded()

    @functools.cached_property
    def summary(self):
        return self.report()

    def threads(self):
        return self.report("--view", "threads")["rows"]

    def pids(self):
        return {thread["pid"] for thread in self.threads()}

    def text(self):
        """What was recorded and how well, for people, on one line."""
        return " ".join(self.stackout("report", self.path, "--view", "quality").stdout.split())

    def log(self):
        return self.stackout("report", self.path, "--view", "log").stdout


class Recorder(Process):
    """`wrap` is a command that runs stackout, such as prlimit with its options."""

    def __init__(self, stackout, path, *arguments, wrap=(), program=None, **options):
        super().__init__(
            *wrap, program or stackout.path, "record", "-o", path, *arguments, **options
        )
        self.recording = Recording(stackout, path)

    def finish(self, check=True):
        """Waits for the recording to end by itself."""
        __tracebackhide__ = True
        self.recording.result = self.wait(check)
        return self.recording

    def stop(self, number=signal.SIGINT, check=True, pid=None):
        """`pid` is stackout's, should `wrap` have forked."""
        __tracebackhide__ = True
        if self.running():
            os.kill(pid or self.pid, number)
        return self.finish(check)

    def wait_for_samples(self, *filters):
        """Waits until a reader finds samples in the file. Their names can come a flush later, so
        filter by a function where the recording is to be cut off."""

        def written():
            assert self.running(), self.outputs()[1]
            return self.recording.folded(*filters, check=False).total >= 100

        wait_until(written, "samples on disk", pause=0.1)

    def gather(self, count):
        """Waits until that many samples were taken, at whatever rate the engine keeps up."""

        def taken():
            assert self.running(), self.outputs()[1]
            return self.recording.count_samples() >= count

        wait_until(taken, f"{count} samples", pause=0.25)
        return self
