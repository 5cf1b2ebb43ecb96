#!/usr/bin/python3
"""Measures the time of `stackout dump`, from its start to its exit, and prints a Markdown table. It
needs root and an otherwise idle machine, and takes about a minute."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from results import cell
from services import ROOT, running

WORKLOADS = ROOT / "tests" / "workloads" / "dump"


def targets(folder: Path) -> dict[str, list]:
    """Each but the first has one thread that spins and one that is blocked."""
    for build in (["gcc", "-O2", "-g", "-pthread", WORKLOADS / "hung.c", "-o", folder / "hung"],
                  ["javac", "-g", "-d", folder, WORKLOADS / "Two.java"],
                  ["go", "build", "-o", folder / "two", WORKLOADS / "two.go"]):
        subprocess.run(build, check=True)
    return {
        "C, 305 threads with a deadlock": [folder / "hung", "deadlock"],
        "Java": ["java", "-cp", folder, "Two"],
        "Go": [folder / "two"],
        "Python": ["/usr/bin/python3", WORKLOADS / "two.py"],
        "Node.js": ["node", WORKLOADS / "two.cjs"],
        "Ruby": ["ruby", WORKLOADS / "two.rb"],
    }


def time_dump(stackout: str, pid: int) -> float:
    start = time.monotonic()
    subprocess.run([stackout, "dump", "-p", str(pid)], check=True, capture_output=True)
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    print("| target | seconds | the slowest |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory(prefix="stackout-bench-") as folder:
        for name, command in targets(Path(folder)).items():
            with running(command, b"ready") as pid:
                times = [time_dump(arguments.stackout, pid) for _ in range(arguments.rounds)]
            print(f"| {name} | {cell(times, '.2f')} | {max(times):.2f} |", flush=True)


if __name__ == "__main__":
    main()
