#!/usr/bin/python3
"""Measures the viewer in Chromium on a million samples, and prints a Markdown table.

It takes about two minutes.
"""

import argparse
import importlib
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from profilers import output
from reports import MEGABYTE, check, make_up
from results import HEADER, Row
from services import ROOT

SAMPLES = 1_000_000
VIEWS = ["summary", "bottom-up", "top-down", "callers", "flame", "timeline", "source"]
FILTERS = {
    "a thread": {"thread": "107"},
    "a module": {"module": "libz.so.1"},
    "a range of time": {"from": "2", "to": "14"},
    "user functions": {"frames": "user"},
    "none again": {},
}


def measure(browser: Any, page: Path, rounds: int) -> list[Row]:
    """Each view gets a new page in each round, so that no filter has been answered before."""
    opening = Row("seconds to open, in the slowest view", ".2f", "2")
    filters = {
        name: Row(f"milliseconds to filter by {name}, in the slowest view", ".0f", "200")
        for name in FILTERS
    }
    for _ in range(rounds):
        opened = []
        answered: dict[str, list[float]] = {name: [] for name in FILTERS}
        for view in VIEWS:
            opened.append(browser.open(page, view=view) / 1000)
            for name, state in FILTERS.items():
                answered[name].append(browser.go(view=view, **state))
        opening.add("stackout", max(opened))
        for name, times in answered.items():
            filters[name].add("stackout", max(times))
    return [opening, *filters.values()]


def write_page(stackout: str, recording: Path, page: Path, rounds: int) -> list[Row]:
    seconds = Row("seconds to write the page", ".2f")
    for _ in range(rounds):
        began = time.monotonic()
        output(stackout, "view", recording, "-o", page, "--no-open")
        seconds.add("stackout", time.monotonic() - began)
    return [seconds, Row("its size in MB", ".1f", "10", [page.stat().st_size / MEGABYTE])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stackout", default=str(ROOT / "build" / "linux" / "stackout"))
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    programs = [shutil.which(name) for name in ("node", "chromium")]
    if not all(programs):
        parser.error("node or chromium is missing: run scripts/setup test")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    with tempfile.TemporaryDirectory(prefix="stackout-bench-") as name:
        recording, page = Path(name) / "shop.stackout", Path(name) / "shop.html"
        make_up(recording, SAMPLES)
        check(arguments.stackout, recording, SAMPLES)
        print(HEADER, *write_page(arguments.stackout, recording, page, arguments.rounds), sep="\n")
        browser = importlib.import_module("support.page.browser").Browser(*programs)
        try:
            print(*measure(browser, page, arguments.rounds), sep="\n")
        finally:
            browser.close()


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(f"bench/viewer.py: {error}")
