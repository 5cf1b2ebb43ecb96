#!/usr/bin/python3
"""Measures `stackout report` and `export` on ten million samples, and prints a Markdown table.

It takes about three minutes.
"""

import argparse
import importlib
import itertools
import json
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from profilers import output
from results import HEADER, Row
from services import ROOT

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
    sys.path.insert(0, str(ROOT / "tests"))
    made_up = importlib.import_module("support.synthetic.made_up")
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


def check(stackout: str, recording: Path, samples: int) -> None:
    """A file that the reader gave up on would be fast for the wrong reason."""
    summary = json.loads(output(stackout, "report", recording, "--format", "json"))
    if summary["samples"] != samples or summary["damage"]:
        raise RuntimeError(f"only {summary['samples']} samples were read: {summary['damage']}")


def measure(stackout: str, words: str, recording: Path, rounds: int) -> list[Row]:
    verb, *flags = words.split()
    seconds = Row(f"`{words}`: seconds", ".2f", "2" if verb == "report" else "")
    memory = Row("its peak memory in MB", ".0f")
    size = Row("its file in MB", ".1f")
    peak, result = recording.with_name("peak"), recording.with_name("result")
    for _ in range(rounds):
        began = time.monotonic()
        output("/usr/bin/time", "--format=%M", "--output", peak,
               stackout, verb, recording, *flags, "-o", result)
        seconds.add("stackout", time.monotonic() - began)
        memory.add("stackout", int(peak.read_text()) * 1024 / MEGABYTE)
        size.add("stackout", result.stat().st_size / MEGABYTE)
        result.unlink()
    if verb == "export":
        return [seconds, memory, size]
    return [seconds, memory] if flags == REPORTS[0].split() else [seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    parser.add_argument("--rounds", type=int, default=9, help="of a report; an export has a third")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    commands = [(f"report {flags}", arguments.rounds) for flags in REPORTS]
    commands += [(f"export --format {flags}", (arguments.rounds + 2) // 3) for flags in EXPORTS]
    with tempfile.TemporaryDirectory(prefix="stackout-bench-") as name:
        recording = Path(name) / "shop.stackout"
        make_up(recording, SAMPLES)
        check(arguments.stackout, recording, SAMPLES)
        print(HEADER)
        for words, rounds in commands:
            print(*measure(arguments.stackout, words, recording, rounds), sep="\n", flush=True)


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(f"bench/reports.py: {error}")
