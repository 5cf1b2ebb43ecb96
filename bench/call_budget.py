#!/usr/bin/python3
"""Measures what `record -a calls` leaves of a service whose functions are far too hot to count,
and how near its estimate comes. It prints a Markdown table, needs root and an otherwise idle
machine, and takes about four minutes."""

import argparse
import json
import mmap
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from results import cell
from services import ROOT, running

SECONDS = 10
STEP = 0.005
HASHES_PER_REQUEST = 64
CASES: list[tuple[str, list[str] | None, dict[str, str]]] = [
    ("nothing, with no profiler", None, {}),
    ("the hottest functions", [], {}),
    ("`--functions hash`", ["--functions", "hash"], {}),
    ("the hottest, as before Linux 6.10", [], {"STACKOUT_BPF_OLD_KERNEL": "1"}),
]

Point = tuple[float, int]  # the time, and the requests so far


def lost_times(points: list[Point]) -> list[tuple[float, float]]:
    """Each step's length, and what it lost against the median speed of the second around it. That
    leaves out the drift of a shared machine, and also any cost that is constant."""
    steps = [(two[0] - one[0], two[1] - one[1]) for one, two in zip(points, points[1:])]
    speeds = [work / length for length, work in steps]
    reach = round(0.5 / STEP)
    usual = [statistics.median(speeds[max(at - reach, 0):at + reach]) for at in range(len(steps))]
    return [(length, length - work / speed) for (length, work), speed in zip(steps, usual)]


def worst_quarter(steps: list[tuple[float, float]]) -> float:
    kept, end, length, lost = [], 0, 0.0, 0.0
    for first in steps:
        while end < len(steps) and length < 0.25:
            length, lost, end = length + steps[end][0], lost + steps[end][1], end + 1
        if length >= 0.25:
            kept.append(1 - lost / length)
        length, lost = length - first[0], lost - first[1]
    return min(kept)


def measure(served: memoryview, command: list[str], environment: dict[str, str]) -> list[float]:
    """The throughput kept in the worst quarter second and overall, and the estimate over the truth.
    The last is missing if there is no estimate."""
    points = [(time.monotonic(), served[0])]
    with subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.DEVNULL) as job:
        while job.poll() is None:
            time.sleep(STEP)
            points.append((time.monotonic(), served[0]))
    if job.returncode:
        raise SystemExit("stackout failed: run this as root")
    steps = lost_times(points)
    figures = [worst_quarter(steps), 1 - sum(lost for _, lost in steps) / SECONDS]
    if command[0] == "sleep":
        return figures
    rate = HASHES_PER_REQUEST * (points[-1][1] - points[0][1]) / (points[-1][0] - points[0][0])
    report = [command[0], "report", command[-1], "--view", "calls", "--format", "json"]
    rows = json.loads(subprocess.check_output([*report, "--limit", "0"]))["rows"]
    return figures + [
        row["calls"] / (rate * row["counted_seconds"])
        for row in rows
        if (row["function"], row["relation"], row["note"]) == ("hash", "function", "estimate")
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print("| counting | worst quarter second | over 10 s | estimate / truth | rounds with one |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory(prefix="stackout-bench-") as folder:
        program, counter = f"{folder}/requests", Path(folder) / "counter"
        source = ROOT / "bench" / "workloads" / "requests.c"
        compiler = ["gcc", "-O2", "-fno-ipa-sra", "-fno-ipa-cp"]
        subprocess.run([*compiler, "-o", program, source], check=True)
        counter.write_bytes(bytes(8))
        with counter.open("r+b") as file, running([program, str(counter)], b"ready") as pid:
            served = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")
            for title, flags, environment in CASES:
                record = [options.stackout, "record", "-p", str(pid), "-a", "calls", *(flags or [])]
                record += ["-d", str(SECONDS), "-q", "--force", "-o", f"{folder}/x.stackout"]
                command = ["sleep", str(SECONDS)] if flags is None else record
                rounds = [measure(served, command, environment) for _ in range(options.rounds)]
                columns = [[row[at] for row in rounds if at < len(row)] for at in range(3)]
                cells = [cell(column, ".3f") for column in columns]
                print("|", " | ".join([title, *cells, str(len(columns[2]))]), "|", flush=True)


if __name__ == "__main__":
    main()
