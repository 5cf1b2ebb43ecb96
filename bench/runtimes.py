#!/usr/bin/python3
"""Measures stackout on Java, .NET and Node.js services, and prints a Markdown table.

It needs root, micromamba and an otherwise idle machine, and takes about six minutes.
"""

import argparse
import contextlib
import importlib
import mmap
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterator

import usage
from profilers import output
from results import HEADER, Row
from services import ROOT, Busy

WORKLOADS = ROOT / "bench" / "workloads"
PARTS = ["steady", "web", "stalls", "memory"]
WINDOW = 0.4
WARM_UP = 1.2  # after the attach
MEMORY_TIME = 25


@contextlib.contextmanager
def running(*words: object, ready: str) -> Iterator[int]:
    """Gives the pid once the program has printed that. Ctrl-C ends it."""
    with subprocess.Popen(
        [str(word) for word in words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            assert process.stdout
            if not any(ready in line for line in process.stdout):
                raise RuntimeError(f"{words} did not start")
            yield process.pid
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()


def steady(
    title: str, command: list[object], folder: Path, options: argparse.Namespace
) -> list[Row]:
    """A window with stackout attached, over the mean of the windows before and after it."""
    kept = Row(f"{title}: throughput kept", ".3f", "0.97")
    first = Row(f"the same in the first {WARM_UP} s after the attach", ".3f")
    own = Row("own CPU once warm, as a share of a core", ".1%", "5%")
    counter, recording = folder / "count", folder / "x.stackout"
    counter.write_bytes(bytes(8))
    with counter.open("r+b") as file, running(*command, counter, ready="ready") as pid:
        busy = Busy(pid, memoryview(mmap.mmap(file.fileno(), 8)).cast("Q"))
        time.sleep(2)
        for _ in range(options.rounds):
            before = busy.throughput(WINDOW)
            record = [options.stackout, "record", "-p", pid, "-o", recording, "--force"]
            with running(*record, ready="stackout: recording ") as profiler:
                early = busy.throughput(WARM_UP)
                used = usage.cpu_seconds(profiler)
                during = busy.throughput(2 * WINDOW)
                own.add("stackout", (usage.cpu_seconds(profiler) - used) / (2 * WINDOW))
            time.sleep(0.1)
            alone = (before + busy.throughput(WINDOW)) / 2
            kept.add("stackout", during / alone)
            first.add("stackout", early / alone)
    return [kept, first, own]


def slowest_request(address: str) -> float:
    load = output("wrk", "-t1", "-c1", "-d1", address)
    number, unit = re.findall(r"Latency +\S+ +\S+ +([\d.]+)(\w+)", load)[0]
    return float(number) * {"us": 0.001, "ms": 1, "s": 1000}[unit]


def web_server(command: list[object], folder: Path, options: argparse.Namespace) -> list[Row]:
    """Each attach is to a server that has been warmed up, and that is under load."""
    slowest = Row("ASP.NET Core: the slowest request in the first second, in milliseconds", ".0f")
    usual = Row("the same with no profiler", ".0f")
    recording = folder / "x.stackout"
    with running(*command, ready="ready") as pid:
        port = re.findall(rf":(\d+) .*pid={pid},", output("ss", "-Hltnp"))[0]
        address = f"http://127.0.0.1:{port}"
        output("wrk", "-t1", "-c8", "-d4", address)
        for _ in range(5):
            usual.add("stackout", slowest_request(address))
            record = [options.stackout, "record", "-p", pid, "-o", recording, "--force"]
            with running(*record, ready="stackout: recording "):
                slowest.add("stackout", slowest_request(address))
    return [slowest, usual]


def stalls(command: list[object], folder: Path, options: argparse.Namespace) -> list[Row]:
    """The longest that a thread takes to have one method compiled, in windows of two seconds."""
    attached = Row(".NET with 100,000 methods: the longest compilation, in ms", ".1f", "50")
    stopped = Row("the same if stackout is stopped 0.1 s after the attach", ".1f", "50")
    usual = Row("the same with no profiler", ".1f")
    with subprocess.Popen(
        [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as service:

        def longest() -> float:
            assert service.stdin and service.stdout
            print(file=service.stdin, flush=True)
            return float(service.stdout.readline())

        try:
            assert service.stdout and service.stdout.readline() == "ready\n"
            record = [options.stackout, "record", "-p", service.pid, "-o", folder / "x", "--force"]
            for _ in range(5):
                longest()
                time.sleep(2)
                usual.add("stackout", longest())
                for row, number in ((attached, 0), (stopped, signal.SIGSTOP)):
                    with running(*record, ready="stackout: recording ") as profiler:
                        time.sleep(0.1)
                        os.kill(profiler, number)
                        time.sleep(1.9)
                        os.kill(profiler, signal.SIGCONT)
                    row.add("stackout", longest())
        finally:
            service.kill()
    return [attached, stopped, usual]


def memory(title: str, command: list[object], folder: Path, options: argparse.Namespace) -> Row:
    """Files and the kernel's buffers are left out."""
    peak = Row(f"the agent's peak MB after {MEMORY_TIME} s beside {title}", ".0f")
    with running(*command, ready="ready") as pid:
        agent = [options.stackout, "agent", "-p", pid, "--dir", folder / str(pid)]
        with running(*agent, ready="stackout: recording ") as profiler:
            time.sleep(MEMORY_TIME)
            status = Path(f"/proc/{profiler}/status").read_text()
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    sizes = {key: int(size) for key, size in re.findall(r"(\w+):\s+(\d+) kB", status)}
    peak.add("stackout", (sizes["VmHWM"] - sizes["RssFile"] - sizes["RssShmem"]) / 1024)
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--only", choices=PARTS, action="append", help="run only this part")
    options = parser.parse_args()
    options.stackout = Path(options.stackout).resolve()
    sys.path.insert(0, str(ROOT / "tests"))
    tools = importlib.import_module("support.runtimes")
    os.environ.update(tools.DOTNET_SETTINGS)
    print(HEADER)
    with tempfile.TemporaryDirectory(prefix="stackout-bench-") as name:
        folder = Path(name)
        os.chdir(folder)
        parts = options.only or PARTS
        if "steady" in parts:
            tools.build_java(folder, WORKLOADS / "Busy.java")
            java = [tools.jdk(None) / "bin" / "java", "-cp", folder, "Busy"]
            print(*steady("Java", java, folder, options), sep="\n", flush=True)
            dotnet = [tools.dotnet(8), tools.build_csharp(folder, WORKLOADS / "Busy.cs")]
            print(*steady(".NET", dotnet, folder, options), sep="\n", flush=True)
        if "web" in parts:
            web = tools.build_csharp(folder, "Web.cs", "Microsoft.AspNetCore.App", 8)
            print(*web_server([tools.dotnet(8), web], folder, options), sep="\n", flush=True)
        if "stalls" in parts:
            crowd = tools.build_csharp(folder, WORKLOADS / "Crowd.cs")
            print(*stalls([tools.dotnet(8), crowd], folder, options), sep="\n", flush=True)
        if "memory" in parts:
            node = ["node", "--perf-basic-prof", tools.WORKLOADS / "garbage.js"]
            print(memory("a Node.js that keeps compiling", node, folder, options), flush=True)


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(f"bench/runtimes.py: {error}")
