#!/usr/bin/python3
"""Measures the time of `stackout dump`, from its start to its exit, and prints a Markdown table. It
needs root and an otherwise idle machine, and takes about a minute."""

import argparse
import subprocess
import tempfile
import time

from results import cell
from services import ROOT, running

WORKLOADS = ROOT / "tests" / "workloads" / "dump"


def targets(folder: str) -> dict[str, list[str]]:
    """Each but the first has one thread that spins and one that is blocked."""
    for build in (["gcc", "-O2", "-g", "-pthread", f"{WORKLOADS}/hung.c", "-o", f"{folder}/hung"],
                  ["javac", "-g", "-d", folder, f"{WORKLOADS}/Two.java"],
                  ["go", "build", "-o", f"{folder}/two", f"{WORKLOADS}/two.go"]):
        subprocess.run(build, check=True)
    return {
        "C, 305 threads with a deadlock": [f"{folder}/hung", "deadlock"],
        "Java": ["java", "-cp", folder, "Two"],
        "Go": [f"{folder}/two"],
        "Python": ["/usr/bin/python3", f"{WORKLOADS}/two.py"],
        "Node.js": ["node", f"{WORKLOADS}/two.cjs"],
        "Ruby": ["ruby", f"{WORKLOADS}/two.rb"],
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
        for name, command in targets(folder).items():
            with running(command, b"ready") as pid:
                times = [time_dump(arguments.stackout, pid) for _ in range(arguments.rounds)]
            print(f"| {name} | {cell(times, '.2f')} | {max(times):.2f} |", flush=True)


if __name__ == "__main__":
    main()
