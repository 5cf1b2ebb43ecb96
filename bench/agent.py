#!/usr/bin/python3
"""Measures the agent: what it costs a busy service, and whether it stays flat over a long run.

It needs root. `cost` needs an otherwise idle machine too.
"""

import argparse
import contextlib
import gzip
import http.server
import itertools
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Iterator

import services
import usage
from results import cell
from services import ROOT

STACKOUT = os.environ.get("STACKOUT", str(ROOT / "build" / "linux" / "stackout"))
WINDOW = 0.2
LIBRARIES_IN_A_LIFE = 10


class Sink(http.server.BaseHTTPRequestHandler):
    sizes: list[int] = []
    expanded_sizes: list[int] = []

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.sizes.append(len(body))
        self.expanded_sizes.append(len(gzip.decompress(body)))
        self.send_response_only(200)
        self.end_headers()


@contextlib.contextmanager
def agent(folder: Path, *flags: object) -> Iterator[int]:
    """Gives its pid once it samples. It pushes to a server that takes everything."""
    with http.server.HTTPServer(("127.0.0.1", 0), Sink) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        command = [STACKOUT, "agent", "--dir", str(folder / "profiles"), *map(str, flags),
                   "--push", f"http://127.0.0.1:{server.server_port}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert process.stderr
                if not any(line.startswith("stackout: recording ") for line in process.stderr):
                    raise RuntimeError(f"{command} did not start")
                yield process.pid
            finally:
                process.terminate()
                process.communicate()
                server.shutdown()
    shutil.rmtree(folder / "profiles")


def megabytes(pid: int, field: str) -> float:
    """All that is resident, with the ring buffers and the mapped files."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6


def cost(folder: Path, minutes: int) -> None:
    with services.loaded_redis(folder) as redis, agent(folder, "-p", redis) as pid:
        shares, busy = [], []
        time.sleep(5)
        for _ in range(minutes):
            own, theirs = usage.cpu_seconds(pid), usage.cpu_seconds(redis)
            time.sleep(60)
            shares.append((usage.cpu_seconds(pid) - own) / 60)
            busy.append((usage.cpu_seconds(redis) - theirs) / 60)
        stored = [path.stat().st_size * 60 / 1e6 for path in folder.glob("profiles/*.stackout")]
        print(f"| redis's share of a core | {cell(busy, '.0%')} |")
        print(f"| the agent's share of a core | {cell(shares, '.2%')} |")
        print(f"| its peak memory in MB | {megabytes(pid, 'VmHWM'):.0f} |")
        print(f"| MB stored in an hour | {cell(stored, '.2f')} |")
        print(f"| MB sent in an hour | {cell([size * 60 / 1e6 for size in Sink.sizes], '.2f')} |")
        expanded = [size / 1e3 for size in Sink.expanded_sizes]
        print(f"| KB in a profile, uncompressed | {cell(expanded, '.0f')} |")


def throughput(folder: Path, rounds: int) -> None:
    kept = []
    with services.busy(folder, "frames") as busy:
        before = busy.throughput(WINDOW)
        for _ in range(rounds):
            with agent(folder, "-p", busy.pid):
                time.sleep(2 * WINDOW)
                during = busy.throughput(WINDOW)
            time.sleep(WINDOW)
            after = busy.throughput(WINDOW)
            kept.append(2 * during / (before + after))
            before = after
    print(f"| throughput kept by a CPU-bound thread | {cell(kept, '.3f')} |")


def deploy_without_end(folder: Path, name: str, is_over: threading.Event) -> None:
    """Each life has a new copy of the program, a mount namespace and libraries of its own."""
    workloads = ROOT / "bench" / "workloads"
    compiler = ["gcc", "-O2", "-g", workloads / "plugins.c"]
    subprocess.run([*map(str, compiler), "-o", folder / "host"], check=True)
    subprocess.run([*map(str, compiler), "-shared", "-fPIC", "-o", folder / "plugin"], check=True)
    for life in itertools.takewhile(lambda _: not is_over.is_set(), itertools.count()):
        (release := folder / str(life)).mkdir()
        copies = [shutil.copy(folder / "plugin", release / f"lib{life}-{number}.so")
                  for number in range(LIBRARIES_IN_A_LIFE)]
        program = shutil.copy(folder / "host", release / name)
        subprocess.run(["unshare", "--mount", program, *copies], check=True)
        shutil.rmtree(release)


def soak(folder: Path, minutes: int) -> None:
    name, is_over = f"soak{os.getpid()}", threading.Event()
    deployer = threading.Thread(target=deploy_without_end, args=[folder, name, is_over])
    deployer.start()
    print("| minutes | memory in MB | open files | mappings |\n| --- | --- | --- | --- |")
    try:
        with agent(folder, "--process", name, "--interval", 10, "--keep", "2m") as pid:
            for start in range(0, minutes, 5):
                readings = []
                for _ in range(5 * 60):
                    time.sleep(1)
                    readings.append((megabytes(pid, "VmRSS"), len(os.listdir(f"/proc/{pid}/fd")),
                                     Path(f"/proc/{pid}/maps").read_text().count("\n")))
                figures = (f"{statistics.median(column):.4g} (at most {max(column):.4g})"
                           for column in zip(*readings))
                print(f"| {start} to {start + 5} | {' | '.join(figures)} |", flush=True)
            print(f"\n{len(Sink.sizes)} profiles were pushed.")
    finally:
        is_over.set()
        deployer.join()


def main() -> None:
    measures = {"cost": (cost, 5), "throughput": (throughput, 51), "soak": (soak, 30)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("amount", type=int, nargs="?", help="minutes, or rounds of throughput")
    arguments = parser.parse_args()
    measure, amount = measures[arguments.measure]
    with tempfile.TemporaryDirectory(prefix="stackout-bench-") as name:
        measure(Path(name), arguments.amount or amount)


if __name__ == "__main__":
    main()
