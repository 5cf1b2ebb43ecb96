import os
import re
from pathlib import Path

import pytest

from support import full
from support.processes import wait_until


class Graph:
    """The calls view of a recording."""

    def __init__(self, recording, *filters):
        rows = recording.report("--view", "calls", *filters)["rows"]
        self.functions = {row["function"]: row for row in rows if row["relation"] == "function"}
        self.callers = {
            (row["other_function"], row["function"]): row
            for row in rows
            if row["relation"] == "caller"
        }
        self.edges = {pair: row["calls"] for pair, row in self.callers.items() if row["calls"]}
        self.calls = {
            name: row["calls"] for name, row in self.functions.items() if row["calls"] is not None
        }


def code_of(pid):
    """The bytes of the program's own code, as the process sees them."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    line = next(line for line in lines if " r-xp " in line and line.endswith("/counted"))
    start, end = (int(address, 16) for address in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        return memory.read(end - start)


def wait_for_calls(recorder):
    wait_until(lambda: recorder.recording.folded("--metric", "calls", check=False).total, "calls",
               pause=0.2)


def counting(*patterns, budget=100):
    flags = [word for pattern in patterns for word in ("--functions", pattern)]
    return ["-a", "calls", "--call-budget", budget, *flags]


both_ways = pytest.mark.parametrize("probes", ["links", "events"], indirect=True)


@pytest.fixture(params=["links", full("events")])
def probes(request, monkeypatch):
    """Gives each way of attaching. Before Linux 6.10 both are perf events."""
    if request.param == "events":
        monkeypatch.setenv("STACKOUT_BPF_OLD_KERNEL", "1")
    version = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    return request.param if version >= (6, 10) else "events"


@pytest.fixture
def counted(build):
    return lambda bits=64: build("counted.cpp", "-g", "-ldl", bits=bits)
