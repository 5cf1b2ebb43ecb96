import functools

import pytest

from support import require, run
from support.fixtures import kernel_engine as engine  # noqa: F401


def perf_stat(events, *command):
    """Each event's count, or None where perf has none."""
    output = run(require("perf"), "stat", "-x,", "-e", events, "--", *command).stderr
    rows = [line.split(",") for line in output.splitlines() if line.count(",") > 2]
    return {row[2]: int(row[0]) if row[0].isdigit() else None for row in rows}


@functools.cache
def has_counters():
    return any(perf_stat("cycles", "true").values())


@pytest.fixture
def events(build):
    return build("events.c")


@pytest.fixture
def count(attach):
    """Records a command from its start to its end."""

    def count(*command, options=(), **others):
        return attach("-a", "hardware", *options, "--", *command, wait=False, **others).finish()

    return count


def by_function(recording, *options):
    return {row["function"]: row for row in recording.report("--view", "events", *options)["rows"]}
