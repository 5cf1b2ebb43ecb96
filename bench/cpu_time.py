#!/usr/bin/python3
"""Measures how much of the scheduler's CPU time each engine's samples explain, and how they divide
an even split, and prints a Markdown table. It needs root, and takes about 80 s a round."""

import argparse
import json
import tempfile
from pathlib import Path

from profilers import output
from results import cell
from services import ROOT, running

ENGINES = ("bpf", "perf")
# The arguments of tests/workloads/bursts.c.
CASES = {
    "200 threads wake from a 1 s `poll` for 500 µs": ("poll", 1_000_000, 500, 200),
    "a timerfd wakes a thread every 1,001 µs for 300 µs": ("timerfd", 1001, 300, 1),
    "a busy thread keeps in step with a period of 1,001 µs": ("clock", 1001, 0, 1),
    "a thread sleeps for 100 µs and works for 20 µs": ("nanosleep", 100, 20, 1),
}


def measure(stackout: str, pid: int, engine: str, path: Path) -> tuple[float, float]:
    output(stackout, "record", "-p", pid, "-d", 10, "--engine", engine, "-o", path, "--force")
    whole, first, second = (
        json.loads(output(stackout, "report", path, "--format", "json", *filters))
        for filters in ((), ("--function", "first_part"), ("--function", "second_part"))
    )
    return (
        whole["explained_cpu_seconds"] / whole["system_cpu_seconds"],
        first["cpu_seconds"] / (first["cpu_seconds"] + second["cpu_seconds"]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| workload | engine | explained | first half |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        program, path = Path(folder, "bursts"), Path(folder, "x.stackout")
        output("gcc", "-O2", "-fno-optimize-sibling-calls", "-D_GNU_SOURCE", "-pthread",
               "-o", program, ROOT / "tests" / "workloads" / "bursts.c")
        for title, arguments in CASES.items():
            with running([str(word) for word in (program, *arguments, 50)], b"ready") as pid:
                for engine in ENGINES:
                    rounds = [measure(options.stackout, pid, engine, path)
                              for _ in range(options.rounds)]
                    cells = " | ".join(cell(list(each), ".1%") for each in zip(*rounds))
                    print(f"| {title} | {engine} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
