"""Builds PE images, runs tests/tools/symbolize_pe, and asks LLVM's tools the same questions."""

import json
import re
import struct
from pathlib import Path
from typing import NamedTuple

from ..programs import require, run
from .naming import SAMPLES, Name, as_input, symbolize

TARGETS = ["x86_64-windows-msvc", "i686-windows-msvc", "x86_64-w64-mingw32", "i686-w64-mingw32"]


class Image(NamedTuple):
    path: Path

    @property
    def pdb(self):
        return self.path.with_suffix(".pdb")

    def readobj(self, *options):
        return run(require("llvm-readobj"), *options, self.path).stdout

    def pdbutil(self, *options):
        return run(require("llvm-pdbutil"), "dump", *options, self.pdb).stdout

    @property
    def size(self):
        return int(re.search(r"SizeOfImage: (\d+)", self.readobj("-h"))[1])

    @property
    def sections(self):
        return [int(word, 16) for word in re.findall(r"VirtualAddress: (\w+)", self.readobj("-S"))]

    @property
    def exports(self):
        rows = re.findall(r"Name: (.*)\n *RVA: (\w+)", self.readobj("--coff-exports"))
        return {name: int(address, 16) for name, address in rows}

    def name(self, tool, addresses, pdb=True):
        options = ["-s", self.path.parent] if pdb else []
        return symbolize(tool("symbolize_pe"), self.path, addresses, *options)

    def ask_llvm(self, addresses):
        options = ["--output-style=JSON", "--relative-address", "--functions=short"]
        options.append(f"--obj={self.path}")
        output = run(require("llvm-symbolizer"), *options, input=as_input(addresses)).stdout
        return [
            Name(0, "", [(row["FunctionName"], row["FileName"], row["Line"]) for row in rows])
            for rows in (json.loads(line)["Symbol"] for line in output.splitlines())
        ]


def build_library(folder, target, debug=True):
    """windows.cpp as a DLL with a PDB. Without `debug` that has public symbols alone."""
    image = Image(folder / "shop.dll")
    flags = ["-O2", "-fno-rtti", "-fno-exceptions", "-ffunction-sections", "-fno-addrsig"]
    flags += ["-g", "-gcodeview"] if debug else []
    run(require("clang"), f"--target={target}", *flags, "-c", SAMPLES / "windows.cpp", "-o",
        folder / "shop.obj")
    flags = ["/dll", "/noentry", "/debug", "/opt:icf", "/safeseh:no", "/brepro"]
    flags += ["/lldmingw"] if "mingw" in target else []
    run(require("lld-link"), *flags, "/out:shop.dll", "shop.obj", cwd=folder)
    return image


def read_symbols(tool, symbols, x86=False):
    text = "".join(f"{symbol}\n" for symbol in symbols)
    return run(tool("symbolize_pe"), "-u" if x86 else "-d", input=text).stdout.split("\n")[:-1]


def read_streams(pdb):
    data = pdb.read_bytes()
    block_size, _, _, size, _, list_block = struct.unpack_from("<6I", data, 32)

    def join(source, offset, size):
        blocks = struct.unpack_from(f"<{-(-size // block_size)}I", source, offset)
        return b"".join(data[at * block_size:(at + 1) * block_size] for at in blocks)[:size]

    directory = join(data, list_block * block_size, size)
    (count,) = struct.unpack_from("<I", directory)
    streams, offset = [], 4 + 4 * count
    for size in struct.unpack_from(f"<{count}i", directory, 4):
        streams.append(bytearray(join(directory, offset, max(size, 0))))
        offset += 4 * -(-len(streams[-1]) // block_size)
    return streams


def write_streams(pdb, streams):
    """In small blocks, each stream's in reverse order, so that records lie across the joins."""
    block_size, blocks = 512, [b""] * 3

    def store(data):
        parts = [data[at:at + block_size] for at in range(0, len(data), block_size)]
        blocks.extend(reversed(parts))
        return b"".join(struct.pack("<I", len(blocks) - 1 - index) for index in range(len(parts)))

    directory = struct.pack(f"<{len(streams) + 1}I", len(streams), *map(len, streams))
    directory += b"".join(map(store, streams))
    root = store(store(directory))
    blocks[0] = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"
    blocks[0] += struct.pack("<5I", block_size, 1, len(blocks), len(directory), 0) + root
    pdb.write_bytes(b"".join(block.ljust(block_size, b"\0") for block in blocks))


def pdb_identity(image):
    """The GUID and the age by which an image names its PDB."""
    listing = run(require("llvm-readobj"), "--coff-debug-directory", image).stdout
    guid, age = re.search(r"PDBGUID: \((.*)\)\s+PDBAge: (\d+)", listing).groups()
    return bytes.fromhex(guid) + struct.pack("<I", int(age))
