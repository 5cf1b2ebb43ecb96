"""Builds the programs of tests/workloads as services are shipped: optimised, no frame pointers."""

import functools
import itertools
import os
import re

from .programs import CACHE, ROOT, require, run

SOURCES = ROOT / "tests" / "workloads"
# The names of their own functions.
FUNCTIONS = {"main"} | {
    name
    for pattern in ("*.[ch]*", "transfers/*.c", "generated/spinning.c", "scale/*.c")
    for source in SOURCES.glob(pattern)
    for name in re.findall(r"^.*\bFRAME .*?(\w+)\(", source.read_text(), re.M)
    if name != "__attribute__" and not name.startswith("workload_")
}

FLAGS = [
    "-O2",
    "-fomit-frame-pointer",
    # Every call in the source keeps its frame, so the source gives the right answer.
    "-fno-optimize-sibling-calls",
    # Some distributions turn these on. They would touch each page of a frame, and rename calls.
    "-fno-stack-clash-protection",
    "-fcf-protection=none",
    "-U_FORTIFY_SOURCE",
    "-D_GNU_SOURCE",
    # No first call of a function goes through the dynamic linker.
    "-Wl,-z,now",
    "-pthread",
    "-Wall",
    "-Wextra",
    "-Werror",
]


class Builder:
    """Builds each variant once, into a folder of its own below `folder`."""

    def __init__(self, folder):
        self.folders = (folder / str(number) for number in itertools.count())

    @functools.cache
    def __call__(self, source, *flags, bits=64, compiler=None, name=None):
        source = SOURCES / source
        folder = next(self.folders)
        folder.mkdir()
        output = folder / (name or source.stem)
        if source.suffix == ".go":
            target = {"GOARCH": {64: "amd64", 32: "386"}[bits], "CGO_ENABLED": "0"}
            cache = {"GOCACHE": str(CACHE / "go"), "GOPATH": str(folder)}
            environment = os.environ | target | cache
            run(require("go"), "build", "-o", output, source, env=environment, timeout=600)
        elif source.suffix == ".rs":
            run(require("rustc"), "-O", *flags, "-o", output, source)
        else:
            compiler = require(compiler or {".c": "gcc", ".cpp": "g++"}[source.suffix])
            run(compiler, f"-m{bits}", *FLAGS, "-o", output, source, *flags)
        for path in (folder, output):
            path.chmod(0o755)
        return output
