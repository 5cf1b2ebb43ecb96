"""Runs tests/tools/symbolize, and the independent tools that its answers are compared with."""

import json
import os
import random
import re
from typing import NamedTuple

from ..programs import ROOT, require, run

SAMPLES = ROOT / "tests" / "workloads" / "symbols"


class Name(NamedTuple):
    start: int
    cause: str
    locations: list  # of (function, file, line), innermost first

    @classmethod
    def parse(cls, line):
        start, *fields = line.rstrip("\n").split("\t")
        if len(fields) == 1:
            return cls(int(start, 16), fields[0], [])
        return cls(int(start, 16), "", list(zip(fields[::3], fields[1::3], map(int, fields[2::3]))))

    @property
    def functions(self):
        return [location[0] for location in self.locations]

    @property
    def function(self):
        return self.functions[-1] if self.locations else None

    @property
    def lines(self):
        return [(file, line) if line else None for _, file, line in self.locations]


class Symbol(NamedTuple):
    start: int
    size: int
    name: str


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def symbolize(program, binary, addresses, *options, **run_options):
    """Returns a Name for each address, and the log."""
    result = run(program, *options, binary, input=as_input(addresses), **run_options)
    names = [Name.parse(line) for line in result.stdout.split("\n")[:-1]]
    assert len(names) == len(addresses)
    return names, result.stderr


def compile_c(output, *flags, compiler="gcc", sources=("calls.c", "second.c")):
    paths = [SAMPLES / source for source in sources]
    output.parent.mkdir(parents=True, exist_ok=True)
    run(require(compiler), "-O2", "-U_FORTIFY_SOURCE", *flags, "-o", output, *paths,
        cwd=output.parent)
    return output


def functions_of(binary, *flags):
    """The functions that have a size, according to readelf."""
    listing = run(require("readelf"), "-W", "--sym-base=10", *(flags or ["-s"]), binary).stdout
    rows = re.findall(r"^ *\d+: (\w+) +(\d+) I?FUNC +\w+ +\w+ +\d+ (.+)$", listing, re.M)
    return [Symbol(int(start, 16), int(size), name) for start, size, name in rows if size != "0"]


def address_of(binary, name):
    return next(symbol.start for symbol in functions_of(binary) if symbol.name == name)


def addresses_in(symbols, limit=3000):
    every = sorted({start + offset for start, size, _ in symbols for offset in range(size)})
    assert every
    return every if len(every) <= limit else random.Random(1).sample(every, limit)


def build_id_of(binary):
    return re.search(r"Build ID: (\w+)", run(require("readelf"), "-n", binary).stdout)[1]


def fdes_of(binary):
    listing = run(require("readelf"), "-wN", "--debug-dump=frames", binary).stdout
    pairs = re.findall(r"FDE cie=\w+ pc=(\w+)\.\.(\w+)", listing)
    return [range(int(start, 16), int(end, 16)) for start, end in pairs]


def location(function, file, line):
    return function, os.path.normpath(file), int(line)


def ask_llvm(binary, addresses):
    """The functions are as DWARF has them: mangled, where there is a linkage name."""
    options = ["--output-style=JSON", "--no-demangle", f"--obj={binary}"]
    output = run(require("llvm-symbolizer"), *options, input=as_input(addresses)).stdout
    answers = [json.loads(line)["Symbol"] for line in output.splitlines()]
    return [
        Name(0, "", [location(row["FunctionName"], row["FileName"], row["Line"]) for row in rows])
        for rows in answers
    ]


def ask_addr2line(binary, addresses):
    output = run(require("addr2line"), "-afie", binary, input=as_input(addresses)).stdout
    answers = re.split(r"^0x\w+\n", output, flags=re.M)[1:]
    rows = [re.findall(r"(.*)\n(.*):(\d+|\?).*\n", answer) for answer in answers]
    return [
        Name(0, "", [location(name, file, line.replace("?", "0")) for name, file, line in answer])
        for answer in rows
    ]


def bare(symbols):
    """Maps each symbol to the name that c++filt gives it, less its suffixes."""
    symbols = sorted(set(symbols))
    clone = r"(\.(cold|part|isra|constprop|llvm|lto_priv|localalias|\d+))*(@.*)?$"
    plain = [re.sub(clone, "", symbol).removeprefix("__GI_") for symbol in symbols]
    output = run(require("c++filt"), "-p", "-i", input="\n".join(plain) + "\n").stdout
    output = re.sub(r"(thunk to .*)\(.*", r"\1", output)
    return dict(zip(symbols, output.splitlines(), strict=True))
