#!/usr/bin/python3
"""Measures `stackout import`, and prints a Markdown table. It takes about a minute.

It makes up traces of two lengths, and also takes any real ones that it is given.
"""

import argparse
import importlib
import random
import struct
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from profilers import output
from results import HEADER, Row
from services import ROOT

ROUNDS = 9
BUFFER_SIZE = 65536
MEGABYTE = 1e6


def make_up(folder: Path, repeats: list[int]) -> list[Path]:
    """The tests' writer is slow, so each trace repeats one stretch of 20,000 samples, with its
    times moved on. They come from four CPUs and have 2,000 distinct stacks of 30 frames."""
    sys.path.insert(0, str(ROOT / "tests"))
    shop_trace = importlib.import_module("support.synthetic.shop_trace")
    chance = random.Random(1)
    frames = [shop_trace.APP + chance.randrange(0x10000) for _ in range(3000)]
    stacks = [chance.sample(frames, 28) + shop_trace.ROOT for _ in range(2000)]
    shop = shop_trace.Shop()
    for turn in range(20000):
        shop.cpu = turn % 4
        shop.sample(shop.pid, shop_trace.TID, chance.choice(stacks))
    content = shop.write(folder / "stretch.etl", BUFFER_SIZE).read_bytes()
    paths = [folder / f"made-up-{count}.etl" for count in repeats]
    for path, count in zip(paths, repeats):
        with path.open("wb") as file:
            file.write(content)
            stretch, places = bytearray(content[BUFFER_SIZE:]), list_times(content[BUFFER_SIZE:])
            for _ in range(count - 1):
                words = memoryview(stretch).cast("Q")
                for place in places:
                    words[place] += 300_000_000
                file.write(stretch)
    return paths


def list_times(buffers: bytes) -> list[int]:
    """Which words hold the time of a record, or of the sample that a stack belongs to."""
    places = []
    for start in range(0, len(buffers), BUFFER_SIZE):
        at, end = start + 72, start + struct.unpack_from("<I", buffers, start + 48)[0]
        while at < end:
            first, kind, size, group = struct.unpack_from("<HBxHxB", buffers, at)
            if kind == 17:
                places += [at // 8 + 1, at // 8 + 2][: 2 if group == 0x18 else 1]
            at += ((size if kind == 17 else first) + 7) & ~7
    return places


def uncompressed_size(path: Path) -> int:
    """What the trace's buffers hold once they are expanded, without their unused room."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            content = archive.read(next(n for n in archive.namelist() if n.endswith(".etl")))
    else:
        content = path.read_bytes()
    at = total = 0
    while at < len(content):
        stored, used = struct.unpack_from("<I44xI", content, at)
        at, total = at + stored, total + used
    return total


def measure(stackout: str, trace: Path, folder: Path) -> list[Row]:
    size = uncompressed_size(trace) / MEGABYTE
    speed = Row(f"{trace.name}, {size:.0f} MB: MB a second", ".0f", "100")
    memory = Row("its peak memory in MB", ".1f")
    command = [stackout, "import", trace, "-o", folder / "out.stackout", "--force"]
    for _ in range(ROUNDS):
        began = time.monotonic()
        output("/usr/bin/time", "--format=%M", "--output", folder / "peak", *command)
        speed.add("stackout", size / (time.monotonic() - began))
        memory.add("stackout", int((folder / "peak").read_text()) * 1024 / MEGABYTE)
    return [speed, memory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path)
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    arguments = parser.parse_args()
    print(HEADER)
    with tempfile.TemporaryDirectory(prefix="stackout-bench-") as name:
        for trace in [*arguments.traces, *make_up(Path(name), [5, 50])]:
            print(*measure(arguments.stackout, trace, Path(name)), sep="\n", flush=True)


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(f"bench/traces.py: {error}")
