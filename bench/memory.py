#!/usr/bin/python3
"""Measures the peak memory of a recording, buffers included, when memory is ample and when it is
short, and of one whose target has mapped 10,000 libraries. It prints a Markdown table for each. It
needs root, and takes about three minutes."""

import argparse
import contextlib
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

from profilers import output
from results import cell
from services import ROOT, loaded_redis, running

MEGABYTE = 1 << 20
CASES = [("hotspots", 1024), ("hotspots", 24), ("waits", 24), ("calls", 40)]
LIBRARIES = 10_000
BUSY_LIBRARIES = [10, 1000, LIBRARIES]


@contextlib.contextmanager
def memory_cgroup(limit: int) -> Iterator[tuple[Path, Path]]:
    """Gives its list of processes, and the file that holds its peak."""
    own = re.search(r"^\d+:memory:/(.*)", Path("/proc/self/cgroup").read_text(), re.M)
    folder = Path("/sys/fs/cgroup", f"memory/{own[1]}" if own else "", "stackout-bench")
    folder.mkdir()
    try:
        (folder / ("memory.limit_in_bytes" if own else "memory.max")).write_text(str(limit))
        yield folder / "cgroup.procs", folder / f"memory.{'max_usage_in_bytes' if own else 'peak'}"
    finally:
        folder.rmdir()


def peak_of(command: list[str], limit: int) -> float:
    with memory_cgroup(limit) as (members, peak):
        inside = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(members)]
        subprocess.run([*inside, *command], check=True, capture_output=True)
        return int(peak.read_text()) / MEGABYTE


def measure_headroom(stackout: str, folder: Path, rounds: int) -> None:
    print("| analysis | headroom in MB | peak in MB |\n| --- | --- | --- |")
    with loaded_redis(folder) as pid:
        record = [stackout, "record", "-p", str(pid), "-d", "3", "--force"]
        for analysis, megabytes in CASES:
            command = [*record, "-a", analysis, "-o", f"{folder}/x.stackout"]
            peaks = [peak_of(command, megabytes * MEGABYTE) for _ in range(rounds)]
            print(f"| {analysis} | {megabytes:,} | {cell(peaks, '.1f')} |", flush=True)


def measure_libraries(stackout: str, folder: Path, rounds: int) -> None:
    """The resident size, since a cgroup is not charged for pages that the target read first."""
    source, program = ROOT / "bench" / "workloads" / "libraries.c", folder / "libraries"
    output("gcc", "-O2", "-o", program, source)
    output("gcc", "-O2", "-g", "-shared", "-fPIC", "-o", folder / "0.so", source)
    for number in range(1, LIBRARIES):
        shutil.copy(folder / "0.so", folder / f"{number}.so")
    print("| libraries that run | peak resident MB |\n| --- | --- |")
    for busy in BUSY_LIBRARIES:
        peaks = []
        with running([str(program), str(folder), str(LIBRARIES), str(busy)], b"ready") as pid:
            for _ in range(rounds):
                output("/usr/bin/time", "--format=%M", "--output", folder / "peak", stackout,
                       "record", "-p", str(pid), "-d", "10", "--force", "-o", folder / "x.stackout")
                peaks.append(int((folder / "peak").read_text()) * 1024 / 1e6)
        print(f"| {busy:,} | {cell(peaks, '.0f')} |", flush=True)


MEASURES = {"headroom": measure_headroom, "libraries": measure_libraries}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", nargs="?", choices=MEASURES, help="default: both")
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    for name in [options.measure] if options.measure else MEASURES:
        with tempfile.TemporaryDirectory() as folder:
            MEASURES[name](options.stackout, Path(folder), options.rounds)
        print()


if __name__ == "__main__":
    main()
