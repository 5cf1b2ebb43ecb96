#!/usr/bin/python3
"""Measures stackout on a service in each language, and py-spy beside it.

Each service has one CPU, and its client and the profiler share another. It needs root, micromamba
and an otherwise idle machine, and takes about ten minutes.
"""

import argparse
import contextlib
import importlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, ContextManager, Iterator

import usage
from profilers import Process, Stackout, output
from results import HEADER, Row
from servers import await_page, serving
from services import ROOT, free_port

SERVICES = {
    "go": "Go, net/http", "python": "Django on gunicorn", "node": "Node.js, http", "php": "PHP-FPM",
    "ruby": "Puma",
}
PY_SPY_FLAGS: list[list[str]] = [[], ["--nonblocking"]]
DEPTH = 40
WINDOW = 1  # second

Attach = Callable[[], ContextManager[Process]]


def family(pid: int) -> list[int]:
    listings = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in listings for child in path.read_text().split()]
    return [pid, *(member for child in children for member in family(child))]


def family_cpu_seconds(pid: int) -> float:
    """With that of the workers which have been replaced."""
    rows = (Path(f"/proc/{member}/stat").read_text().rpartition(")")[2] for member in family(pid))
    return sum(int(tick) for row in rows for tick in row.split()[11:15]) / os.sysconf("SC_CLK_TCK")


def throughput(url: str) -> float:
    load = output("wrk", "-t1", "-c4", f"-d{WINDOW}", "--timeout", "1m", url)
    return float(re.findall(r"Requests/sec:\s+(\S+)", load)[0])


def compare(title: str, attach: Attach, pid: int, url: str, rounds: int) -> list[Row]:
    """A window with a profiler attached, over the mean of the windows before and after it."""
    is_ours = "py-spy" not in title
    kept = Row(f"{title}: throughput kept", ".3f", "0.97" if is_ours else "")
    own = Row("own CPU for each CPU that the service uses", ".1%", "3%" if is_ours else "")
    before = throughput(url)
    for _ in range(rounds):
        with attach() as profiler:
            throughput(url)  # while the profiler reads symbols and fills its caches
            used, served = usage.cpu_seconds(profiler.pid), family_cpu_seconds(pid)
            during = throughput(url)
            used, served = usage.cpu_seconds(profiler.pid) - used, family_cpu_seconds(pid) - served
        after = throughput(url)
        kept.stackout.append(2 * during / (before + after))
        own.stackout.append(used / served)
        before = after
    return [kept, own]


@contextlib.contextmanager
def py_spy(pid: int, folder: Path, *options: str) -> Iterator[Process]:
    program = importlib.import_module("support.conda").conda_prefix("py-spy", "linux-64")
    command = [program / "bin/py-spy", "record", "-p", pid, "-r", 999, "-f", "raw", *options]
    words = [str(word) for word in (*command, "-o", folder / "py-spy.txt")]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            if not process.stdout or b"Sampling" not in process.stdout.readline():
                raise RuntimeError(f"{words} did not start")
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()


def measure(language: str, folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    port, title = free_port(), SERVICES[language]
    url = f"http://127.0.0.1:{port}/"
    module = importlib.import_module(f"support.languages.{language}")
    command = ["taskset", "-c", options.service_cpu, *module.service_command(folder, port, DEPTH)]
    stackout = Stackout(options.stackout, folder / "bench.stackout")
    with serving(command, folder, port) as pid:
        await_page(url)
        output("wrk", "-t1", "-c4", "-d3", url)
        yield from compare(title, lambda: stackout.attached(pid), pid, url, options.rounds)
        for flags in PY_SPY_FLAGS if language == "python" else []:
            worker = family(pid)[-1]
            yield from compare(" ".join(["the same under py-spy", *flags]),
                               lambda: py_spy(worker, folder, *flags), pid, url, 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--only", choices=SERVICES, action="append", help="run only this service")
    options = parser.parse_args()
    *others, options.service_cpu = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, others or [options.service_cpu])
    sys.path.insert(0, str(ROOT / "tests"))
    print(HEADER)
    for language in options.only or SERVICES:
        with tempfile.TemporaryDirectory(prefix="stackout-bench-") as name:
            Path(name).chmod(0o755)
            for row in measure(language, Path(name), options):
                print(row, flush=True)


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(f"bench/languages.py: {error}")
