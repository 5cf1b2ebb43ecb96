"""Reads what `stackout dump --format json` prints."""

import contextlib
import json
from pathlib import Path

from .processes import wait_until


class Dump(dict):
    def __init__(self, result):
        super().__init__(json.loads(result.stdout))
        self.result = result

    def through(self, function):
        """The threads whose stacks hold the function."""
        return [thread for thread in self["threads"] if function in functions_of(thread)]

    def only(self, function):
        __tracebackhide__ = True
        threads = self.through(function)
        assert len(threads) == 1, f"{function} is in {len(threads)} stacks:\n{self.result.stdout}"
        return threads[0]


def functions_of(thread):
    return [frame["function"] for frame in thread["stack"]]


def line_in(thread, function):
    return next(frame["line"] for frame in thread["stack"] if frame["function"] == function)


def marked_line(source, mark):
    [number] = [n for n, line in enumerate(source.read_text().split("\n"), 1) if mark in line]
    return number


def task_fields(pid):
    """For each thread, the fields of its status file."""
    tasks = {}
    for path in Path(f"/proc/{pid}/task").glob("*/status"):
        with contextlib.suppress(OSError):
            rows = (line.partition(":") for line in path.read_text().split("\n"))
            tasks[int(path.parent.name)] = {key: value.strip() for key, _, value in rows}
    return tasks


def switches(pid):
    return {
        tid: (fields["voluntary_ctxt_switches"], fields["nonvoluntary_ctxt_switches"])
        for tid, fields in task_fields(pid).items() if fields["State"][0] != "R"
    }


def settle(process, running=0):
    """Waits until all but that many of its threads are blocked, and none of those wakes."""

    def is_settled():
        before = switches(process.pid)
        count = len(task_fields(process.pid))
        return len(before) == count - running and before == switches(process.pid)

    wait_until(is_settled, "the threads to block")
    return process
