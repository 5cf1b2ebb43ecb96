"""The measurements. Each runs the two profilers in turn, on the same process."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

import servers
import services
import usage
from profilers import Profiler, Stackout
from results import Row
from services import Speed

WINDOW = 0.2  # seconds; a shared machine's speed drifts, so only close neighbours compare well
# Seconds in which a profiler that has attached may still be reading symbols, or the kernel may be
# clearing up after one that has left.
SETTLING = 0.4


@dataclass
class Bench:
    folder: Path
    profilers: dict[str, Profiler]
    effort: float

    def rounds(self, count: int) -> Iterator[tuple[str, Profiler]]:
        """Each profiler once a round. They take turns to go first."""
        for number in range(max(1, round(count * self.effort))):
            yield from list(self.profilers.items())[:: -1 if number % 2 else 1]


def throughput(bench: Bench, mode: str, title: str, target: str) -> list[Row]:
    """A window with the profiler attached, over the mean of the windows before and after it."""
    kept = Row(f"throughput kept at 999 Hz, {title}", ".3f", target)
    early = Row(f"the same in the first {SETTLING} s after the attach", ".3f")
    control = Row("the same with no profiler, which shows the noise", ".3f", "1")
    with services.busy(bench.folder, mode) as busy:
        before = busy.throughput(WINDOW)
        for name, profiler in bench.rounds(17):
            with profiler.attached(busy.pid):
                first, during = busy.throughput(SETTLING), busy.throughput(WINDOW)
            time.sleep(SETTLING)
            after = busy.throughput(WINDOW)
            early.add(name, 2 * first / (before + after))
            kept.add(name, 2 * during / (before + after))
            before = after
            if name == "stackout":
                during, before = busy.throughput(WINDOW), busy.throughput(WINDOW)
                control.add(name, 2 * during / (after + before))
    return [kept, early, control]


def pingpong(bench: Bench) -> list[Row]:
    return throughput(bench, "pingpong", "two threads that ping-pong through pipes", "0.98")


def frames(bench: Bench) -> list[Row]:
    return throughput(bench, "frames", "CPU-bound at 20 frames", "0.98")


class FileRows:
    """The size of a recording, and the time that it takes to read."""

    def __init__(self, title: str) -> None:
        self.size = Row(f"bytes per sample on disk, {title}", ",.1f", "16")
        self.folding = Row(f"seconds to folded stacks, {title}", ".3f", "a tenth of perf's")

    def add(self, name: str, profiler: Profiler) -> None:
        self.size.add(name, profiler.path.stat().st_size / profiler.counts()[0])
        start = time.monotonic()
        profiler.fold()
        self.folding.add(name, time.monotonic() - start)


def cost(bench: Bench) -> list[Row]:
    steady = Row("own CPU at 999 Hz, one busy thread, 20 frames: share of a core", ".2%", "1%")
    whole = Row("the same over a 5 s run, start-up and exit included", ".2%")
    file = FileRows("20 frames for 5 s")
    with services.busy(bench.folder, "frames") as busy:
        for name, profiler in bench.rounds(3):
            earlier = usage.children_cpu_seconds()
            with profiler.attached(busy.pid) as process:
                time.sleep(1.5)
                before = usage.cpu_seconds(process.pid)
                time.sleep(3.5)
                steady.add(name, (usage.cpu_seconds(process.pid) - before) / 3.5)
            whole.add(name, (usage.children_cpu_seconds() - earlier) / 5)
            file.add(name, profiler)
    return [steady, whole, file.size, file.folding]


def loss(bench: Bench) -> list[Row]:
    lost = Row("samples lost at 10 kHz, 20 frames for 2 s", ",.0f", "0")
    kept = Row("samples kept in the same runs", ",.0f")
    with services.busy(bench.folder, "frames") as busy:
        for name, profiler in bench.rounds(3):
            with profiler.attached(busy.pid, rate=10000):
                time.sleep(2)
            for row, count in zip((kept, lost), profiler.counts()):
                row.add(name, count)
    return [lost, kept]


def redis(bench: Bench) -> list[Row]:
    short = Row("own memory in MB, ring buffer aside, redis under load for 3 s", ".1f", "64")
    long = Row("the same for 30 s", ".1f", "flat")
    file = FileRows("redis for 30 s")
    with services.loaded_redis(bench.folder) as pid:
        for name, profiler in bench.rounds(1):
            for row, seconds in ((short, 3), (long, 30)):
                with profiler.attached(pid) as process:
                    row.add(name, usage.peak_megabytes(process, seconds))
            file.add(name, profiler)
    return [short, long, file.size, file.folding]


def quality(bench: Bench) -> list[Row]:
    """Debian's servers under load, with the default limits and a second to warm up."""
    rows = []
    bench.folder.chmod(0o711)  # some servers run as another user
    for title, server in servers.SERVERS.items():
        whole = Row(f"whole stacks, {title} under load for 3 s", ".2%", "99.5%")
        named = Row("named frames in the same runs", ".1%")
        folder = bench.folder / "server"
        folder.mkdir()
        with server(folder) as pid:
            time.sleep(1)
            for name, profiler in bench.rounds(3):
                with profiler.attached(pid):
                    time.sleep(3)
                for row, share in zip((whole, named), profiler.quality()):
                    row.add(name, share)
        shutil.rmtree(folder)
        rows += [whole, named]
    return rows


def startup(bench: Bench) -> list[Row]:
    """The workload's thread is named after the clock, so the lowest name dates the first sample."""
    delay = Row("seconds from the command to the first sample", ".3f", "0.3")
    with services.busy(bench.folder, "clock") as busy:
        for name, profiler in bench.rounds(9):
            start = time.monotonic()
            with profiler.attached(busy.pid):
                time.sleep(0.1)
            delay.add(name, min(map(int, profiler.thread_names())) / 1000 - start)
    return [delay]


def with_waits(bench: Bench, pid: int, speed: Speed) -> Iterator[tuple[str, float, float]]:
    """For each round the profiler, the speed while it records waits, and that before and after."""
    before = speed(WINDOW)
    for name, profiler in bench.rounds(17):
        with profiler.attached(pid, waits=True):
            time.sleep(SETTLING)
            during = speed(WINDOW)
        profiler.path.unlink()  # or the kernel would go on writing perf's gigabyte
        time.sleep(SETTLING)
        after = speed(WINDOW)
        yield name, during, (before + after) / 2
        before = after


def waits(bench: Bench) -> list[Row]:
    added = Row("waits: microseconds added to a context switch", ".2f", "0.6")
    plain = Row("microseconds that one takes with no profiler", ".2f")
    kept = Row("waits: throughput kept by redis under load", ".3f", "0.95")
    with services.busy(bench.folder, "pingpong") as busy:
        switches = services.speed_of(lambda: usage.context_switches(busy.pid))
        for name, during, alone in with_waits(bench, busy.pid, switches):
            added.add(name, 1e6 / during - 1e6 / alone)
            plain.add(name, 1e6 / alone)
    with services.counted_redis(bench.folder) as (pid, commands):
        for name, during, alone in with_waits(bench, pid, commands):
            kept.add(name, during / alone)
    return [added, plain, kept]


def limits(bench: Bench) -> list[Row]:
    """Of stackout alone, with the flags in the row's name, after 1.5 s in which a limit settles."""
    profiler = Stackout(bench.profilers["stackout"].program, bench.folder / "limits.stackout")
    cases = [(199, "ptrace"), (10000, "ptrace"), (10000, "ptrace --max-overhead 2"),
             (10000, "bpf"), (10000, "bpf --max-overhead 2")]
    rows = [Row(f"throughput kept, -F {rate} --engine {flags}", ".3f") for rate, flags in cases]
    with services.busy(bench.folder, "frames") as busy:
        for _ in range(round(5 * bench.effort)):
            for row, (rate, flags) in zip(rows, cases):
                profiler.flags = ["--engine", *flags.split()]
                with profiler.attached(busy.pid, rate):
                    time.sleep(1.5)
                    during = busy.throughput(WINDOW)
                time.sleep(WINDOW)
                row.add("stackout", during / busy.throughput(WINDOW))
    return rows


MEASURES: dict[str, Callable[[Bench], list[Row]]] = {
    measure.__name__: measure
    for measure in (pingpong, frames, cost, loss, redis, quality, startup, waits, limits)
}
