#!/usr/bin/python3
"""Measures what `record --analysis hardware` costs a program that causes events as fast as it can,
and prints a Markdown table. It needs root, and takes about a minute."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from results import cell
from services import ROOT

WORKLOADS = [
    ("two threads pass a byte", "volley", 300_000, "context-switches"),
    ("a loop touches new pages", "faults", 500_000, "page-faults"),
]


@contextmanager
def attached(workload: list[str], recorder: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    """The workload, waiting for a line of input, with the recorder attached if there is one."""
    pipe = subprocess.PIPE
    with subprocess.Popen([*workload, "wait"], stdin=pipe, stdout=pipe) as work:
        assert work.stdout
        work.stdout.readline()
        command = [*recorder, "-p", str(work.pid)] if recorder else ["true"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=pipe) as profiler:
            assert profiler.stderr
            try:
                if recorder and not any(b"stackout: recording" in line for line in profiler.stderr):
                    raise SystemExit("stackout did not start: run this as root")
                yield work
            finally:
                work.kill()
                profiler.communicate()


def run_once(workload: list[str], recorder: list[str]) -> float:
    """The seconds that the work takes, from a start after the attach."""
    with attached(workload, recorder) as work:
        began = time.monotonic()
        work.communicate(b"\n")
        return time.monotonic() - began


def starting_time(program: str, count: int, recorder: list[str]) -> float:
    """The microseconds that starting and ending a thread takes, over that many."""
    # The events of the fake CPUs are really on the first, where each switch would schedule them.
    workload = ["taskset", "-c", str(max(os.sched_getaffinity(0))), program, "starts", str(count)]
    with attached(workload, recorder) as work:
        assert work.stdin and work.stdout
        began = time.monotonic()
        os.write(work.stdin.fileno(), b"\n")
        work.stdout.readline()
        return (time.monotonic() - began) / count * 1e6


def measure_starts(program: str, record: list[str], rounds: int) -> None:
    """Three software events on each of 256 fake CPUs are as many as twelve on 64."""
    fake, source = f"{program}.so", ROOT / "tests" / "workloads" / "fake_counters.c"
    subprocess.check_call(["gcc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", fake, source])
    recorder = ["env", f"LD_PRELOAD={fake}", "FAKE_CPUS=256", *record, "hardware"]
    recorder += ["--events", "page-faults,context-switches,cpu-migrations"]
    print("\n| threads started in a row | microseconds each, alone | with 768 events |")
    print("| --- | --- | --- |")
    for count in (20, 50_000):
        commands: list[list[str]] = [[], recorder]
        times = [[starting_time(program, count, each) for _ in range(rounds)] for each in commands]
        print(f"| {count:,} |", " | ".join(cell(column, ",.0f") for column in times), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    print("| workload | events a second | throughput kept: hotspots | hardware | without a stack |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        program, path = str(Path(folder, "events")), str(Path(folder, "x.stackout"))
        source = ROOT / "tests" / "workloads" / "events.c"
        subprocess.check_call(["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", program, source])
        record = [arguments.stackout, "record", "--force", "-o", path, "-a"]
        report = [arguments.stackout, "report", path, "--format", "json"]
        for title, mode, count, event in WORKLOADS:
            workload = [program, mode, str(count)]
            rates, hotspots, hardware, stackless = [], [], [], []
            for _ in range(arguments.rounds):
                alone = run_once(workload, [])
                hotspots.append(alone / run_once(workload, [*record, "hotspots"]))
                seconds = run_once(workload, [*record, "hardware"])
                hardware.append(alone / seconds)
                summary = json.loads(subprocess.check_output(report))
                rates.append(summary["events"][event] / seconds)
                stackless.append(summary["events_without_stack"][event] / summary["events"][event])
            cells = [cell(rates, ",.0f"), cell(hotspots, ".3f"), cell(hardware, ".3f")]
            print("|", " | ".join([title, *cells, cell(stackless, ".1%")]), "|", flush=True)
        measure_starts(program, record, arguments.rounds)


if __name__ == "__main__":
    main()
