#!/usr/bin/python3
"""Measures how often `stackout diff` raises a false alarm, and how often it finds a regression.

It records each program several times and compares every pair. It needs root, and takes about six
minutes.
"""

import argparse
import contextlib
import itertools
import json
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator

from services import ROOT, loaded_nginx, loaded_redis

# Of its three jobs, the one that gets more to do is the only one to call libz.
PYTHON_JOB = """
import json, random, re, sys, zlib
rows = [{"id": random.random(), "name": f"item {number}"} for number in range(500)]
for _ in range(1000):
    text = json.dumps(rows)
    re.findall("[a-z]+ [0-9]+", text)
    zlib.compress(text.encode()[: 150 * int(sys.argv[1])])
"""
Target = Callable[[Path, int], ContextManager[list[str]]]  # folder, percent planted -> flags


def orders(mode: str, count: int, *flags: str) -> Target:
    @contextlib.contextmanager
    def target(folder: Path, extra: int) -> Iterator[list[str]]:
        program = folder / f"orders-{extra}"
        source = ROOT / "tests" / "workloads" / "orders.c"
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-o", program, source], check=True)
        yield [*flags, "--", str(program), mode, str(count), str(extra)]

    return target


def service(start: Callable[[Path], ContextManager[int]]) -> Target:
    @contextlib.contextmanager
    def target(folder: Path, _: int) -> Iterator[list[str]]:
        with start(folder) as pid:
            time.sleep(0.5)
            yield ["-d", "3", "-F", "9999", "-p", str(pid)]

    return target


@contextlib.contextmanager
def gcc(folder: Path, _: int) -> Iterator[list[str]]:
    source = ROOT / "src" / "report" / "views" / "calls.c"
    yield ["--", "gcc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT / 'src'}", "-c", str(source), "-o",
           str(folder / "compiled.o")]  # fmt: skip


@contextlib.contextmanager
def javac(folder: Path, _: int) -> Iterator[list[str]]:
    sources = sorted((ROOT / "tests" / "workloads" / "runtimes").glob("*.java"))
    yield ["--", "javac", "-d", str(folder / "classes"), *map(str, sources)]


@contextlib.contextmanager
def python(_: Path, extra: int) -> Iterator[list[str]]:
    yield ["-F", "9999", "--", "/usr/bin/python3", "-c", PYTHON_JOB, str(100 + extra)]


@dataclass
class Case:
    name: str
    target: Target
    plants: bool
    comparisons: list[list[str]]


TOTAL, RATE = ["--compare", "total"], ["--compare", "rate"]
CASES = [
    Case("orders", orders("flat", 8000, "-F", "4999"), True, [[], ["--time", ":1"], TOTAL]),
    Case("paced-orders", orders("paced", 2000, "-F", "4999"), True, [[], RATE]),
    Case("staged-orders", orders("staged", 4000), True, [[], TOTAL]),
    Case("python", python, True, [[]]),
    Case("redis", service(loaded_redis), False, [[]]),
    Case("nginx", service(loaded_nginx), False, [[]]),
    Case("gcc", gcc, False, [[], TOTAL]),
    Case("javac", javac, False, [[], TOTAL]),
]


def record(stackout: str, folder: Path, case: Case, extra: int, run: int) -> Path:
    path = folder / f"{case.name}-{extra}-{run}.stackout"
    if not path.exists():
        with case.target(folder, extra) as flags:
            subprocess.run([stackout, "record", "-o", path, *flags], check=True,
                           capture_output=True)  # fmt: skip
    return path


def compare(stackout: str, pair: tuple[Path, Path], flags: list[str]) -> Any:
    return json.loads(subprocess.check_output([stackout, "diff", *pair, "--format=json", *flags]))


def finds(result: Any) -> bool:
    return any(row["verdict"] == "grew" and (row["function"] == "price" or "libz" in row["module"])
               for row in result["rows"][:1])


def describe(stackout: str, same: list[Path], slower: list[Path], flags: list[str]) -> list[str]:
    nulls = [compare(stackout, pair, flags) for pair in itertools.combinations(same, 2)]
    nulls += [compare(stackout, pair, flags) for pair in itertools.combinations(slower, 2)]
    planted = [compare(stackout, pair, flags) for pair in itertools.product(same, slower)]
    alarms = sum(null["outcome"] == "changed" for null in nulls)
    samples = statistics.median(null["before"]["samples"] for null in nulls)
    limit = statistics.median(null["sensitivity"]["growth_percent"] for null in nulls)
    found = f"{sum(map(finds, planted))} of {len(planted)}" if planted else ""
    return [f"{samples:,.0f}", f"{alarms} of {len(nulls)}", found, f"{limit:.0f}%"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    parser.add_argument("--runs", type=int, default=8)
    parser.add_argument("--keep", type=Path, help="keep the recordings here, and reuse them")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="stackout-bench-") as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        folder.mkdir(exist_ok=True)
        paths: dict[tuple[str, int], list[Path]] = {}
        # In turns, so that minutes pass between two runs of one program.
        for run, case in itertools.product(range(options.runs), CASES):
            for extra in (0, 10) if case.plants else (0,):
                path = record(options.stackout, folder, case, extra, run)
                paths.setdefault((case.name, extra), []).append(path)
        print("| program | flags | samples | false alarms | found first | stated limit |")
        print("| --- | --- | --- | --- | --- | --- |")
        for case in CASES:
            same, slower = paths[case.name, 0], paths.get((case.name, 10), [])
            for flags in case.comparisons:
                shown = f"`{' '.join(flags)}`" if flags else ""
                cells = [case.name, shown, *describe(options.stackout, same, slower, flags)]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
