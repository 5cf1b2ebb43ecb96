"""The real readers of the exported formats. Each gives costs as {function: (self, total)}."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from ..programs import ROOT, require, run, unavailable
import pytest

from ..conda import conda_prefix
from support.processes import wait_until


def node_file(name):
    path = ROOT / "node_modules" / name
    return path if path.exists() else unavailable(f"{path} is missing: run scripts/setup test")


def add_up(rows):
    """Takes (function, self, total), and leaves out the functions that cost nothing."""
    costs = {}
    for name, own, total in rows:
        before = costs.get(name, (0, 0))
        costs[name] = (before[0] + own, before[1] + total)
    return {name: cost for name, cost in costs.items() if any(cost)}


def pprof(path, *flags):
    result = run(require("go"), "tool", "pprof", *flags, path)
    assert re.sub(r"tagfocus:Interpreted .* as range.*\n", "", result.stderr) == ""
    return result.stdout


def pprof_costs(path, *flags):
    """In nanoseconds, or counts."""
    text = pprof(path, "-top", "-nodefraction=0", "-unit=ns", *flags)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+%  (.*)$", text, re.M)
    return add_up((re.sub(r" \((partial-)?inline\)$", "", name), int(own), int(total))
                  for own, total, name in rows)


def annotate(path, *flags):
    result = run(require("callgrind_annotate"), "--threshold=100", "--show-percs=no", *flags, path)
    assert result.stderr == ""
    return result.stdout


def callgrind_costs(path):
    """In the first event."""
    event = re.search(r"^events: (\w+)", path.read_text(), re.M)[1]

    def column(*flags):
        text = annotate(path, "--auto=no", f"--show={event}", *flags)
        rows = re.findall(r"^ *([\d,]+) +[^:\n]*:(.*) \[(?:/.*|C:.*|\[.*\]|\?\?\?)\]$", text, re.M)
        return [(name, int(cost.replace(",", ""))) for cost, name in rows if name != "[root]"]

    return add_up([(name, cost, 0) for name, cost in column()] +
                  [(name, 0, cost) for name, cost in column("--inclusive=yes")])


def speedscope(*paths):
    """What speedscope makes of each file, in its own format."""
    node_file("speedscope")
    script = Path(__file__).with_name("speedscope.js")
    result = run(require("node"), script, require("chromium"), *paths, timeout=600)
    assert result.stderr == ""
    return [json.loads(line) for line in result.stdout.split("\n")[:-1]]


def speedscope_costs(imported):
    """In the unit of the file that it read."""
    names = [frame["name"] for frame in imported["shared"]["frames"]]
    own, total = Counter(), Counter()
    for profile in imported["profiles"]:
        stack, last = [], 0
        for event in profile["events"]:
            if stack:
                own[stack[-1]] += event["at"] - last
                total.update(dict.fromkeys(stack, event["at"] - last))
            stack = [*stack, names[event["frame"]]] if event["type"] == "O" else stack[:-1]
            last = event["at"]
    return add_up((name, own[name], total[name]) for name in total)


class FirefoxProfiler:
    """The Firefox Profiler's own command line, with a profile loaded."""

    def __init__(self, folder):
        self.command = [conda_prefix("nodejs=24", "linux-64") / "bin" / "node",
                        node_file("@firefox-devtools/profiler-cli/dist/profiler-cli.js")]
        self.env = os.environ | {"PROFILER_CLI_SESSION_DIR": folder}

    def __call__(self, *words, **options):
        return run(*self.command, *words, "--session", "test", env=self.env, **options).stdout

    def ask(self, *words):
        return json.loads(self(*words, "--json"))

    def costs(self, thread_count):
        """In the unit of the samples' weights, which it drops if it is asked to merge threads."""
        rows = [row for index in range(thread_count) for row in self.ask(
            "thread", "functions", "--thread", f"t-{index}", "--limit", 100_000)["functions"]]
        return add_up((row["name"], row["selfSamples"], row["totalSamples"]) for row in rows)


@contextlib.contextmanager
def firefox_profiler(path):
    # The folder holds a socket, whose path must be short.
    with tempfile.TemporaryDirectory() as folder:
        profiler = FirefoxProfiler(folder)
        # Its own `load` allows the daemon only half a second to start.
        with subprocess.Popen([*profiler.command, "--daemon", path, "--session", "test"],
                              env=profiler.env, stdout=subprocess.DEVNULL) as daemon:
            try:
                # A client that comes before the session is announced deletes its socket.
                wait_until(Path(folder, "current.txt").exists, "the Firefox Profiler's daemon")
                wait_until(lambda: "Selected thread" in profiler("status", check=False),
                           "the Firefox Profiler to load the profile")
                yield profiler
            finally:
                daemon.kill()


def firefox_costs(path):
    """In nanoseconds, or counts."""
    profile = json.loads(path.read_text())
    unit = 1
    if "sampleUnits" in profile["meta"]:
        unit = profile["meta"]["interval"] * 1e6
    elif profile["threads"][0]["samples"]["weightType"] == "tracing-ms":
        unit = 1e6
    with firefox_profiler(path) as profiler:
        costs = profiler.costs(len(profile["threads"]))
    return {name: (own * unit, total * unit) for name, (own, total) in costs.items()}


FORMATS = {
    "pprof": pprof_costs,
    "firefox": firefox_costs,
    "callgrind": callgrind_costs,
}


def reported(stackout, recording, *flags):
    """In nanoseconds, or counts."""
    result = stackout("report", recording, "--view", "bottom-up", "--format", "json", *flags)
    rows = json.loads(result.stdout)["rows"]
    key, unit = ("seconds", 1e9) if "self_seconds" in rows[0] else ("count", 1)
    return add_up(
        (row["function"], round(row[f"self_{key}"] * unit), round(row[f"total_{key}"] * unit))
        for row in rows)


def expect(found, expected, slack=0):
    __tracebackhide__ = True
    assert found == {name: pytest.approx(cost, abs=slack, rel=0) for name, cost in expected.items()}


def slack_of(form, samples=1000):
    """Firefox's weights have six decimals, and Chrome's times none below a microsecond."""
    return {"firefox": samples, "chrome": samples * 1000}.get(form, 0)


def chart_costs(imported):
    costs = speedscope_costs(imported)
    return {name: (own * 1000, total * 1000) for name, (own, total) in costs.items()}
