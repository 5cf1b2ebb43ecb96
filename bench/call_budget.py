#!/usr/bin/python3
"""Measures what `record -a calls` leaves of a service whose functions are far too hot to count,
and how near its estimate comes. It prints a Markdown table, needs root and an otherwise idle
machine, and takes about three minutes."""

import argparse
import json
import mmap
import os
import subprocess
import tempfile
import time
from pathlib import Path

from results import cell
from services import ROOT, running

SECONDS = 10
STEP = 0.005
HASHES_PER_REQUEST = 64
CASES: list[tuple[str, list[str], dict[str, str]]] = [
    ("the hottest functions", [], {}),
    ("`--functions hash`", ["--functions", "hash"], {}),
    ("the hottest, as before Linux 6.10", [], {"STACKOUT_BPF_OLD_KERNEL": "1"}),
]

Point = tuple[float, float, int]  # the time, the service's CPU time, and the requests so far


class Service:
    def __init__(self, pid: int, counter: memoryview) -> None:
        self.pid = pid
        self.counter = counter

    def point(self) -> Point:
        cpu_time = int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0]) / 1e9
        return time.monotonic(), cpu_time, self.counter[0]

    def speed(self, seconds: float) -> float:
        first = self.point()
        time.sleep(seconds)
        return speed_between(first, self.point())


def speed_between(first: Point, last: Point) -> float:
    return (last[2] - first[2]) / (last[0] - first[0])


def worst_quarter(points: list[Point]) -> float:
    speeds, end = [], 0
    for first in points:
        while end < len(points) and points[end][0] < first[0] + 0.25:
            end += 1
        if end < len(points):
            speeds.append(speed_between(first, points[end]))
    return min(speeds)


def measure(service: Service, record: list[str], environment: dict[str, str]) -> list[float]:
    """The throughput kept in the worst quarter second and overall, and the estimate over the truth.
    The last is missing if there is no estimate."""
    before = service.speed(1)
    points = [service.point()]
    with subprocess.Popen(record, env=os.environ | environment, stderr=subprocess.DEVNULL) as job:
        while job.poll() is None:
            time.sleep(STEP)
            points.append(service.point())
    if job.returncode:
        raise SystemExit("stackout failed: run this as root")
    alone = (before + service.speed(1)) / 2
    overall = speed_between(points[0], points[-1])
    report = [record[0], "report", record[-1], "--view", "calls", "--format", "json"]
    rows = json.loads(subprocess.check_output([*report, "--limit", "0"]))["rows"]
    return [worst_quarter(points) / alone, overall / alone] + [
        row["calls"] / (overall * HASHES_PER_REQUEST * row["counted_seconds"])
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
        subprocess.run(["gcc", "-O2", "-fno-ipa-sra", "-fno-ipa-cp", "-o", program, source], check=True)
        counter.write_bytes(bytes(8))
        with counter.open("r+b") as file, running([program, str(counter)], b"ready") as pid:
            service = Service(pid, memoryview(mmap.mmap(file.fileno(), 8)).cast("Q"))
            for title, flags, environment in CASES:
                record = [options.stackout, "record", "-p", str(pid), "-a", "calls", *flags]
                record += ["-d", str(SECONDS), "-q", "--force", "-o", f"{folder}/x.stackout"]
                rounds = [measure(service, record, environment) for _ in range(options.rounds)]
                columns = [[row[at] for row in rounds if at < len(row)] for at in range(3)]
                cells = [cell(column, ".3f") for column in columns]
                print("|", " | ".join([title, *cells, str(len(columns[2]))]), "|", flush=True)


if __name__ == "__main__":
    main()
