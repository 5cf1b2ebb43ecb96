#!/usr/bin/python3
"""Measures the peak memory of a recording, buffers included, when memory is ample and when it is
short, and prints a Markdown table. It needs root, and takes about a minute."""

import argparse
import contextlib
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

from results import cell
from services import ROOT, loaded_redis

MEGABYTE = 1 << 20
CASES = [("hotspots", 1024), ("hotspots", 24), ("waits", 24), ("calls", 40)]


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print("| analysis | headroom in MB | peak in MB |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder, loaded_redis(Path(folder)) as pid:
        record = [options.stackout, "record", "-p", str(pid), "-d", "3", "--force"]
        for analysis, megabytes in CASES:
            command = [*record, "-a", analysis, "-o", f"{folder}/x.stackout"]
            peaks = [peak_of(command, megabytes * MEGABYTE) for _ in range(options.rounds)]
            print(f"| {analysis} | {megabytes:,} | {cell(peaks, '.1f')} |", flush=True)


if __name__ == "__main__":
    main()
