#!/usr/bin/python3
"""Measures what `--analysis waits` adds to a context switch, beside an earlier commit's build.

Two threads ping-pong on one CPU. The BPF programs run on their time, so the cost is the CPU time of
a switch with the profiler attached, less that just before and after. It needs root.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import services
import usage
from measures import SETTLING
from profilers import Stackout
from results import cell
from services import ROOT

CACHE = Path(os.environ.get("STACKOUT_CACHE", Path.home() / ".cache" / "stackout-build"))
WINDOW_SWITCHES = 5000  # at least
WINDOWS = 11
MAX_RATIO = 1.25


def build(commit: str) -> Path:
    program = CACHE / f"stackout-{commit}"
    if program.exists():
        return program
    with tempfile.TemporaryDirectory(prefix="stackout-bench-") as folder:
        sources = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=sources, cwd=folder, check=True)
        Path(folder, "node_modules").symlink_to(ROOT / "node_modules")
        for step in ("--preset", "linux"), ("--build", "--preset", "linux", "--target", "stackout"):
            subprocess.run(["cmake", *step], cwd=folder, stdout=sys.stderr, check=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(folder, "build", "linux", "stackout"), program)
    return program


def microseconds_a_switch(pid: int) -> float:
    """The median of short windows, so that a burst of other work spoils few of them."""
    costs = []
    for _ in range(WINDOWS):
        seconds, switches = usage.cpu_seconds(pid), usage.context_switches(pid)
        while usage.context_switches(pid) < switches + WINDOW_SWITCHES:
            time.sleep(0.02)
        seconds, switches = usage.cpu_seconds(pid) - seconds, usage.context_switches(pid) - switches
        costs.append(1e6 * seconds / switches)
    return statistics.median(costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    parser.add_argument("--baseline", default="1553b81", help="a commit, or a program")
    parser.add_argument("--rounds", type=int, default=25)
    arguments = parser.parse_args()
    baseline = arguments.baseline
    programs = {"this build": arguments.stackout,
                baseline: baseline if os.path.isfile(baseline) else str(build(baseline))}
    added: dict[str, list[float]] = {name: [] for name in programs}
    alone = []
    print(f"The load average at the start was {os.getloadavg()[0]:.2f}.\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="stackout-bench-") as folder:
        with services.busy(Path(folder), "pingpong") as busy:
            # Waits are kept by their length, so threads that share their CPU with other work have
            # more of them kept for each switch.
            for tid in os.listdir(f"/proc/{busy.pid}/task"):
                os.setpriority(os.PRIO_PROCESS, int(tid), -20)
            alone.append(microseconds_a_switch(busy.pid))
            for number in range(arguments.rounds):
                for name, program in list(programs.items())[:: -1 if number % 2 else 1]:
                    with Stackout(program, Path(folder, "bench.stackout")).attached(
                            busy.pid, waits=True):
                        time.sleep(SETTLING)
                        during = microseconds_a_switch(busy.pid)
                    time.sleep(SETTLING)
                    alone.append(microseconds_a_switch(busy.pid))
                    added[name].append(during - (alone[-2] + alone[-1]) / 2)
    print("| microseconds of CPU time | for each context switch |\n| --- | --- |")
    print(f"| with no profiler | {cell(alone, '.2f')} |")
    for name, costs in added.items():
        print(f"| added by {name} | {cell(costs, '.2f')} |")
    ours, theirs = (statistics.median(costs) for costs in added.values())
    print(f"\nThe ratio of the medians is {ours / theirs:.2f}, and the target at most {MAX_RATIO}.")


if __name__ == "__main__":
    main()
