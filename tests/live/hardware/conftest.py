import functools
import re

import pytest

from support import full, require, run
from support.stacks import MAIN, THREAD, Stacks, call

FAULT = f"fault(?:;touch_many|;touch_few|;{call('mmap', 'madvise', 'munmap')})?"
STARTING = call(
    "strtol", "strcmp", "getenv", "unsetenv", "pthread_create", "join", "fork", "wait", "execl")
# Every stack of events.c in its modes "faults" and "family".
FAULTS = (
    f"{MAIN}(?:;{FAULT}|;{STARTING}|;in_child(?:;{FAULT}|;{call('_exit')})?)?"
    f"|{MAIN};warm_up(?:;{call('madvise')})?"
    f"|{THREAD};in_thread(?:;{FAULT})?"
)

both_engines = pytest.mark.parametrize("engine", ["bpf", "perf"])


@pytest.fixture(params=["bpf", full("perf")])
def engine(request):
    return request.param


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


def event_stacks(recording, event):
    """Their weights are events, and say nothing of how many samples there were."""
    return Stacks(recording.folded("--metric", event))


def samples_behind(recording, event, count):
    """Samples weigh differently. That many events are worth at least this many equal ones."""
    periods = re.findall(rf"now sampling one in (\d+) {event}", recording.log())
    return count / max(map(int, periods), default=1)


def by_function(recording, *options):
    return {row["function"]: row for row in recording.report("--view", "events", *options)["rows"]}
