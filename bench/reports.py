#!/usr/bin/python3
"""Measures `stackout report` and `export` on ten million samples, and those and `diff` on 45,000
stacks that all differ. It prints a Markdown table for each, and takes about four minutes.
"""

import argparse
import importlib
import itertools
import json
import random
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator

from profilers import output
from results import HEADER, Row
from services import ROOT
from usage import children_cpu_seconds

SAMPLES = 10_000_000
SAMPLES_A_CHUNK = 50_000
STACKS = 50_000
THREADS = 64
FUNCTIONS = 5000
MEGABYTE = 1e6

REPORTS = [
    "--view summary",
    "--view bottom-up",
    "--view top-down",
    "--view callers",
    "--view modules",
    "--view threads",
    "--view lines",
    "--view bottom-up --format json",
    "--view bottom-up --thread worker-1* --time 20:120 --frames user",
]
EXPORTS = ["folded", "pprof", "firefox", "callgrind", "chrome --time 0:1.5625"]

DISTINCT_STACKS = 45_000
DISTINCT_DEPTH = 200
STACKS_A_CHUNK = 500
# Each with its targets in seconds and MB. {} is a second recording.
DISTINCT_COMMANDS = [
    ("report", "2", "370"),
    ("report --view top-down", "", ""),
    ("report --view callers", "", ""),
    ("export --format pprof", "4", "500"),
    ("export --format folded", "", ""),
    ("export --format firefox", "", ""),
    ("view", "", ""),
    ("diff {}", "9.3", "870"),
]


def import_made_up() -> Any:
    sys.path.insert(0, str(ROOT / "tests"))
    return importlib.import_module("support.synthetic.made_up")


def add_stacks(made_up: Any, recording: Any, chance: random.Random) -> list[int]:
    """Each stack leaves an earlier one up to 12 frames above its leaf, and has 20 to 40 frames."""
    modules = [made_up.PROGRAM] * 6 + [made_up.LIBZ, made_up.LIBC]
    frames = [
        made_up.Frame(modules[function % len(modules)],
                      ((f"function_{function}", f"/src/{function // 20}.c", 10 * function + site),),
                      0x100 * function + 8 * site, 8 * site, 0, False)
        for function in range(FUNCTIONS) for site in range(4)
    ]
    paths = [[0]]
    while len(paths) <= STACKS:
        path = chance.choice(paths)[: -chance.randint(1, 12)][:39] or [0]
        for _ in range(max(chance.randint(1, 12), 21 - len(path))):
            path.append(recording.node(path[-1], chance.choice(frames)))
        paths.append(path[:41])
    return [path[-1] for path in paths[1:]]


def make_up(path: Path, samples: int) -> None:
    """64 busy threads at 1,000 Hz. Any of them is equally likely to be in any stack, which is the
    worst case for the table: ten million samples have three million pairs of the two."""
    made_up = import_made_up()
    chance = random.Random(1)
    recording = made_up.Recording()
    stacks = [made_up.numbers(2 * node, 0) for node in add_stacks(made_up, recording, chance)]
    for index in range(THREADS):
        recording.add([], 0, made_up.Thread(100, 100 + index, f"worker-{index}", "shop"))
    recording.save(path, seconds=samples // THREADS // 1000 + 1, complete=False)
    # All the threads are sampled at once, a millisecond after the last time.
    ticks = [made_up.delta(0 if index else 1000) + made_up.number(index + 1)
             for index in range(THREADS)]
    with path.open("ab") as file:
        for first in range(0, samples, SAMPLES_A_CHUNK):
            done, thread = divmod(first, THREADS)
            heads = itertools.chain([made_up.delta(done * 1000) + made_up.number(thread + 1)],
                                    itertools.islice(itertools.cycle(ticks), thread + 1, None))
            body = b"".join(map(bytes.__add__, heads, chance.choices(stacks, k=SAMPLES_A_CHUNK)))
            file.write(made_up.chunk(2, made_up.numbers(made_up.SAMPLES, len(body)) + body, 6))
        file.write(made_up.chunk(2, made_up.numbers(made_up.END, 1, 0)))


def make_up_distinct(path: Path, seed: int) -> None:
    """Each frame of each stack is any of eight functions, so that stacks share almost nothing."""
    made_up = import_made_up()
    chance = random.Random(seed)
    recording = made_up.Recording()
    frames = [recording.node(0, f"function_{index}") for index in range(8)]
    recording.add([], 0)
    recording.save(path, seconds=DISTINCT_STACKS // 1000 + 1, complete=False)
    callees = [made_up.numbers(1, 2 * frame) for frame in frames]
    outermost = made_up.numbers(0, 2 * frames[0])
    with path.open("ab") as file:
        for first in range(0, DISTINCT_STACKS, STACKS_A_CHUNK):
            nodes, samples = b"", made_up.delta(first * 1000)
            for index in range(first, first + STACKS_A_CHUNK):
                nodes += outermost + b"".join(chance.choices(callees, k=DISTINCT_DEPTH - 1))
                samples += made_up.delta(1000) if index > first else b""
                samples += made_up.numbers(1, 2 * (len(frames) + (index + 1) * DISTINCT_DEPTH), 0)
            sections = ((made_up.NODES, nodes), (made_up.SAMPLES, samples))
            body = b"".join(made_up.numbers(kind, len(data)) + data for kind, data in sections)
            file.write(made_up.chunk(2, body, 1))
        file.write(made_up.chunk(2, made_up.numbers(made_up.END, 1, 0)))


def check(stackout: str, recording: Path, samples: int) -> None:
    """A file that the reader gave up on would be fast for the wrong reason."""
    summary = json.loads(output(stackout, "report", recording, "--format", "json"))
    if summary["samples"] != samples or summary["damage"]:
        raise RuntimeError(f"only {summary['samples']} samples were read: {summary['damage']}")


def measure(stackout: str, words: str, recording: Path, rounds: int, other: Path) -> list[Row]:
    """Its time, its memory and the size of its output. It has one thread, and never waits."""
    verb, *flags = (word.format(other) for word in words.split())
    seconds = Row(f"`{words.removesuffix(' {}')}`: CPU seconds", ".2f")
    memory = Row("its peak memory in MB", ".0f")
    size = Row("its file in MB", ".1f")
    peak, result = recording.with_name("peak"), recording.with_name("result")
    for _ in range(rounds):
        began = children_cpu_seconds()
        output("/usr/bin/time", "--format=%M", "--output", peak,
               stackout, verb, recording, *flags, "-o", result)
        seconds.add("stackout", children_cpu_seconds() - began)
        memory.add("stackout", int(peak.read_text()) * 1024 / MEGABYTE)
        size.add("stackout", result.stat().st_size / MEGABYTE)
        result.unlink()
    return [seconds, memory, size]


def measure_samples(stackout: str, folder: Path, rounds: int) -> Iterator[Row]:
    recording = folder / "shop.stackout"
    make_up(recording, SAMPLES)
    check(stackout, recording, SAMPLES)
    for flags in REPORTS:
        seconds, memory, _ = measure(stackout, f"report {flags}", recording, rounds, recording)
        seconds.target = "2"
        yield from [seconds, memory] if flags == REPORTS[0] else [seconds]
    for flags in EXPORTS:
        words = f"export --format {flags}"
        yield from measure(stackout, words, recording, (rounds + 2) // 3, recording)


def measure_distinct(stackout: str, folder: Path, rounds: int) -> Iterator[Row]:
    recordings = [folder / "before.stackout", folder / "after.stackout"]
    for seed, recording in enumerate(recordings):
        make_up_distinct(recording, seed)
        check(stackout, recording, DISTINCT_STACKS)
    for words, *targets in DISTINCT_COMMANDS:
        seconds, memory, _ = measure(stackout, words, recordings[0], rounds, recordings[1])
        seconds.target, memory.target = targets
        yield from (seconds, memory)


MEASURES = {"samples": measure_samples, "distinct": measure_distinct}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", nargs="?", choices=MEASURES, help="default: both")
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    parser.add_argument("--rounds", type=int, default=9,
                        help="an export of the ten million samples has a third")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    for name in [arguments.measure] if arguments.measure else MEASURES:
        print(HEADER)
        with tempfile.TemporaryDirectory(prefix="stackout-bench-") as folder:
            for row in MEASURES[name](arguments.stackout, Path(folder), arguments.rounds):
                print(row, flush=True)
        print()


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(f"bench/reports.py: {error}")
