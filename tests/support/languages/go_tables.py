"""Cuts a few functions out of a real Go binary, with their part of its table. A whole binary is too
large to fuzz. The layouts are those of src/format/go/go_table.c."""

import re
import struct

from ..programs import require, run
from .go import compile_go

ADDRESS = 0x10000  # of the excerpt, as in tests/fuzz/go_walker.c
MODULE_WORDS = 56
WANTED = re.compile(
    rb"runtime\.(systemstack|nanotime1|morestack|mcall|asmcgocall|cgocallback|clone|goexit|sigtramp"
    rb"|asyncPreempt|goschedImpl|mstart0?|notesleep|callCgoMmap)|gogo|crosscall2|main\..*")


class Binary:
    """One that is not stripped, nor position-independent."""

    def __init__(self, path):
        self.data = path.read_bytes()
        listing = run(require("readelf"), "-lW", path).stdout
        self.segments = [[int(number, 16) for number in row]
                         for row in re.findall(r"LOAD +(\w+) +(\w+) +\w+ +(\w+)", listing)]
        rows = (line.split() for line in run(require("nm"), path).stdout.splitlines())
        self.symbols = {row[2]: int(row[0], 16) for row in rows if len(row) == 3}

    def at(self, address):
        return next(memoryview(self.data)[offset + address - start:offset + size]
                    for offset, start, size in self.segments if 0 <= address - start < size)


def string(part, offset):
    return bytes(part[offset:offset + 1024]).partition(b"\0")[0]


def value_table(part, offset):
    """Its bytes. No row is 0 bytes long, and only the first may change the value by 0."""
    return bytes(part[offset:offset + 1]) + string(part, offset + 1) + b"\0"


def append(part, data):
    part += data
    return len(part) - len(data)


def excerpt(binary, word_size, as_new):
    """In the format of Go 1.20 if `as_new`, and otherwise in that of 1.18."""
    word = {4: "I", 8: "Q"}[word_size]
    table = binary.at(binary.symbols["runtime.pclntab"])
    is_new = table[0] == 0xf1
    count, _, _, *offsets = struct.unpack_from(f"<8{word}", table, 8)
    old_names, _, _, old_values, old_functions = (table[offset:] for offset in offsets)
    old_trees = binary.at(binary.symbols["go:func.*" if is_new else "go.func.*"])
    names, values, trees, text = bytearray(1), bytearray(1), bytearray(), bytearray()
    records = []
    for index in range(count):
        entry, offset, end = struct.unpack_from("<3I", old_functions, 8 * index)
        _, name, _, _, *tables, table_count, _ = struct.unpack_from("<9I", old_functions, offset)
        if not WANTED.fullmatch(name := string(old_names, name)):
            continue
        offset += 40 if is_new else 36
        identity, flags, _, data_count = old_functions[offset:offset + 4]
        rest = struct.unpack_from(f"<{table_count + data_count}I", old_functions, offset + 4)
        tables.append(rest[2] if table_count > 2 else 0)
        tree = len(trees) if data_count > 3 and rest[table_count + 3] != 0xffffffff else 0xffffffff
        for call in range(8 * (tree != 0xffffffff)):
            start = rest[table_count + 3] + call * (16 if is_new else 20) + (4 if is_new else 12)
            called, parent = struct.unpack_from("<2I", old_trees, start)
            called = append(names, string(old_names, called) + b"\0")
            trees += struct.pack("<4x2I4x" if as_new else "<12x2I", called, parent)
        *own, inlining = (at and append(values, value_table(old_values, at)) for at in tables)
        code = binary.at(binary.symbols["runtime.text"] + entry)[:end - entry]
        records.append(
            struct.pack("<2I8x5I", append(text, code), append(names, name + b"\0"), *own, 3, 0)
            + bytes(4 * as_new) + struct.pack("<2BxB8xI12xI", identity, flags, 4, inlining, tree))

    functions = b"".join(record[:4] + struct.pack("<I", 8 * len(records) + 4 + index * len(record))
                         for index, record in enumerate(records))
    functions += struct.pack("<I", len(text)) + b"".join(records)
    header = ADDRESS + MODULE_WORDS * word_size
    body = bytearray(8 + 8 * word_size)
    parts = [append(body, part) for part in (names, bytes(64), b"main.go\0", values, functions)]
    struct.pack_into(f"<I2x2B8{word}", body, 0, 0xfffffff0 + as_new, 1, word_size, len(records), 1,
                     0, *parts)
    module = [header, header + parts[0]] + [0] * (MODULE_WORDS - 2)
    module[40] = header + append(body, trees)
    module[20] = module[22] = header + append(body, text)
    return bytes([word_size]) + struct.pack(f"<{MODULE_WORDS}{word}", *module) + body


def excerpts(folder):
    for bits in (64, 32):
        binary = Binary(compile_go(folder, "cgo", bits=bits))
        yield from (excerpt(binary, bits // 8, as_new) for as_new in (False, True))
