#!/usr/bin/python3
"""Measures stackout on stacks of 200 frames, beside perf and samply, and replays a capture of 128
threads as if each had a CPU. It prints Markdown tables. It needs root and an otherwise idle
machine, and takes about six minutes."""

import argparse
import collections
import contextlib
import importlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, ContextManager, Iterator

import usage
from measures import SETTLING, WINDOW
from profilers import ROOTS, Stackout, output
from results import cell
from services import ROOT, Busy, counting

FRAMES = 200
RATE = 999
WARM_UP = 1.5  # seconds, in which any of the profilers has attached and read its symbols
REPLAYED_THREADS = 128


@dataclass
class Outcome:
    samples: int
    lost: int
    whole: int
    later_cpu_seconds: float = 0  # for unwinding that the profiler left until afterwards
    rate: float = 0  # the mean, if it lowers that by itself


@dataclass
class Tool:
    command: list[str]  # -p, the rate and -o follow
    rate_flag: str
    path: Path
    read: Callable[["Tool"], Outcome]
    errors: str = ""

    @contextlib.contextmanager
    def attached(self, pid: int, rate: int = RATE) -> Iterator[int]:
        """Gives the profiler's pid once it is warm."""
        self.path.unlink(missing_ok=True)
        command = [*self.command, "-p", str(pid), self.rate_flag, str(rate), "-o", str(self.path)]
        quiet, pipe = subprocess.DEVNULL, subprocess.PIPE
        with subprocess.Popen(command, stdout=quiet, stderr=pipe) as process:
            try:
                time.sleep(WARM_UP)
                if process.poll() is None:
                    yield process.pid
            finally:
                process.send_signal(signal.SIGINT)
                self.errors = process.communicate()[1].decode()
                if not self.path.exists():
                    raise RuntimeError(f"{command} failed: {self.errors}")


def read_stackout(tool: Tool) -> Outcome:
    summary = Stackout(tool.command[0], tool.path).summary()
    return Outcome(summary["samples"], summary["lost_samples"], summary["whole_stacks"],
                   rate=summary["rate_hz"])


def read_perf(tool: Tool) -> Outcome:
    """Unwinding takes milliseconds for each sample, so only the first part is unwound."""
    script = ["perf", "script", "-i", tool.path, "--no-inline"]
    lines = output(*script, "-F", "time", "--show-lost-events")
    lost = sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", lines)))
    times = re.findall(r"^ *([\d.]+): *$", lines, re.M)
    samples, first_part = len(times), f",{times[:1000][-1]}"
    before = usage.children_cpu_seconds()
    stacks = output(*script, "-F", "tid,ip,sym", "--max-stack", 2 * FRAMES, "--time", first_part)
    seconds = usage.children_cpu_seconds() - before
    unwound = [stack.splitlines() for stack in stacks.strip().split("\n\n")]
    whole = sum(bool(ROOTS.search("\n".join(stack[-3:]))) for stack in unwound)
    return Outcome(samples, lost, whole * samples // len(unwound), seconds * samples / len(unwound))


def read_samply(tool: Tool) -> Outcome:
    """Its frames have no names yet. In a whole stack, the C library has the second outermost."""
    profile = json.loads(tool.path.read_text())
    samples = whole = 0
    for thread in profile["threads"]:
        libraries = [profile["libs"][number]["name"] for number in thread["resourceTable"]["lib"]]
        resources = [thread["funcTable"]["resource"][func] for func in thread["frameTable"]["func"]]
        table = thread["stackTable"]
        is_whole: list[bool] = []
        for frame, parent in zip(table["frame"], table["prefix"]):
            if parent is not None and table["prefix"][parent] is None:
                is_whole.append(resources[frame] >= 0 and "libc." in libraries[resources[frame]])
            else:
                is_whole.append(parent is not None and is_whole[parent])
        stacks = [stack for stack in thread["samples"]["stack"] if stack is not None]
        samples += len(stacks)
        whole += sum(is_whole[stack] for stack in stacks)
    return Outcome(samples, sum(map(int, re.findall(r"Lost (\d+) events", tool.errors))), whole)


def find_tools(stackout: str, folder: Path) -> dict[str, Tool]:
    sys.path.insert(0, str(ROOT / "tests"))
    conda = importlib.import_module("support.conda")
    samply = conda.conda_prefix("samply=0.13.1", "linux-64") / "bin" / "samply"
    perf = "perf record -e cpu-clock --no-buildid --no-bpf-event --call-graph dwarf,65528"
    tools = {
        "stackout": Tool([stackout, "record"], "-F", folder / "deep.stackout", read_stackout),
        "perf": Tool(perf.split(), "-F", folder / "perf.data", read_perf),
        "samply": Tool([str(samply), "record", "--save-only"], "-r", folder / "json", read_samply),
    }
    try:
        output(*tools["samply"].command, "-o", tools["samply"].path, "true")
    except RuntimeError as error:
        # Without hardware counters it needs kernel.perf_event_paranoid below 2, even as root.
        print(f"samply is left out, since {' '.join(str(error).split())}\n")
        del tools["samply"]
    return tools


class Comparison:
    def __init__(self, tools: dict[str, Tool], folder: Path, rounds: int) -> None:
        self.tools, self.folder, self.rounds = tools, folder, rounds
        self.figures: dict[tuple[str, str], dict[str, list[float]]] = {}

    def service(self, threads: int, frame_bytes: int, changing: int) -> ContextManager[Busy]:
        return counting(self.folder, "deep", threads, changing, flags=[f"-DLOCALS={frame_bytes}"],
                        is_pinned=threads == 1)

    def turns(self, rounds: int) -> Iterator[tuple[str, Tool]]:
        for number in range(rounds):
            yield from list(self.tools.items())[:: -1 if number % 2 else 1]

    def add(self, measure: str, form: str, name: str, value: float) -> None:
        self.figures.setdefault((measure, form), collections.defaultdict(list))[name].append(value)

    def print_rows(self) -> None:
        for (measure, form), values in self.figures.items():
            cells = [cell(values[name], form) for name in self.tools]
            print(f"| {measure} | {' | '.join(cells)} | {len(values['stackout'])} |", flush=True)
        self.figures.clear()

    def cost(self) -> None:
        for frame_bytes, changing in ((16, 10), (1000, 10), (16, FRAMES)):
            title = f"frames of {frame_bytes:,} bytes of locals, of which {changing} change"
            with self.service(2, frame_bytes, changing) as busy:
                for name, tool in self.turns(self.rounds):
                    with tool.attached(busy.pid) as pid:
                        own, target = usage.cpu_seconds(pid), usage.cpu_seconds(busy.pid)
                        time.sleep(3)
                        own = usage.cpu_seconds(pid) - own
                        ticks = (usage.cpu_seconds(busy.pid) - target) * RATE
                    outcome = tool.read(tool)
                    seconds = own / ticks + outcome.later_cpu_seconds / outcome.samples
                    self.add(f"own CPU for a sample in µs, {title}", ",.1f", name, seconds * 1e6)
                    self.add(f"whole stacks, {title}", ".0%", name, outcome.whole / outcome.samples)

    def loss(self) -> None:
        with self.service(2, 400, 10) as busy:
            for name, tool in self.turns(self.rounds):
                with tool.attached(busy.pid, 20000):
                    time.sleep(1)
                outcome = tool.read(tool)
                share = outcome.lost / (outcome.lost + outcome.samples)
                self.add("lost by two threads at 20 kHz, frames of 400 bytes", ".1%", name, share)
                self.add("whole stacks of the rest", ".0%", name, outcome.whole / outcome.samples)
                if outcome.rate:
                    self.add("the mean rate that was kept, in Hz", ",.0f", name, outcome.rate)

    def throughput(self) -> None:
        """As in measures.py."""
        with self.service(1, 1000, 10) as busy:
            before = busy.throughput(WINDOW)
            for name, tool in self.turns(5 * self.rounds):
                with tool.attached(busy.pid):
                    during = busy.throughput(WINDOW)
                tool.path.unlink()
                time.sleep(SETTLING)
                after = busy.throughput(WINDOW)
                self.add("throughput kept, frames of 1,000 bytes", ".3f", name,
                         2 * during / (before + after))
                before = after


def replay(comparison: Comparison) -> None:
    """The tests' tools are built anew, since their usual build has sanitizers."""
    build, folder = ROOT / "build" / "bench", comparison.folder
    capture = folder / "capture"
    output("cmake", "-S", ROOT, "-B", build, "-G", "Ninja", "-DSTACKOUT_TESTS=ON")
    output("cmake", "--build", build, "--target", "stackout_capture", "replay_capture")
    output("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", folder / "cache_line",
           ROOT / "bench" / "workloads" / "cache_line.c")
    print("\n| frames that change | ns between cores | one core | two cores | two / one | rounds |")
    print("| --- " * 6 + "|")
    cpus = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))]
    time_cache_line = ["taskset", "-c", ",".join(cpus[:2]), folder / "cache_line"]
    for changing in (10, FRAMES):
        with comparison.service(REPLAYED_THREADS, 16, changing) as busy:
            output("env", f"STACKOUT_CAPTURE={capture}", build / "tests/stackout_capture",
                   "record", "-p", busy.pid, "-d", 25, "--force", "-o", folder / "live.stackout")
        os.sync()
        speeds: dict[int, list[float]] = {1: [], 2: []}
        latencies = []
        for cores in [1, 2] * 3 * comparison.rounds:
            words = output("taskset", "-c", ",".join(cpus[:cores]), build / "tests/replay_capture",
                           "--full-load", cores - 1, capture, folder / "r.stackout").split()
            counts = dict(zip(words[::2], map(float, words[1::2])))
            speeds[cores].append(counts["samples"] / counts["seconds"] / (REPLAYED_THREADS * RATE))
            latencies.append(float(output(*time_cache_line)))
        ratios = [two / one for one, two in zip(speeds[1], speeds[2])]
        cells = [cell(values, ".2f") for values in (speeds[1], speeds[2], ratios)]
        print(f"| {changing} | {cell(latencies, '.0f')} | {' | '.join(cells)} | {len(ratios)} |",
              flush=True)
        capture.unlink()


MEASURES: dict[str, Callable[[Comparison], None]] = {
    "cost": Comparison.cost,
    "loss": Comparison.loss,
    "throughput": Comparison.throughput,
    "replay": replay,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", help=f"any of {', '.join(MEASURES)}; default: all")
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="leave out perf and samply")
    arguments = parser.parse_args()
    for name in set(arguments.measures) - set(MEASURES):
        parser.error(f"there is no measure called {name}")
    with tempfile.TemporaryDirectory(prefix="stackout-bench-") as path:
        tools = find_tools(arguments.stackout, Path(path))
        tools = {"stackout": tools["stackout"]} if arguments.alone else tools
        comparison = Comparison(tools, Path(path), arguments.rounds)
        print(f"| measure | {' | '.join(tools)} | rounds |\n{'| --- ' * (len(tools) + 2)}|")
        for name in arguments.measures or MEASURES:
            MEASURES[name](comparison)
            comparison.print_rows()


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(f"bench/deep_stacks.py: {error}")
