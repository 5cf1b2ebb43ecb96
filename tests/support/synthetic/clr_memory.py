"""Makes the memory of a small .NET 8 process, for 32 bits, where no runtime can run, and for the
fuzzer. It has a ReadyToRun image, read-only and writable metadata, and methods of each kind."""

import struct

TABLE_COUNT = 45
# The tables that come first, and those for assemblies and nested types. Each cell has four bytes.
COLUMN_COUNTS = dict(enumerate([5, 3, 6, 1, 3, 1, 6, 1, 3])) | {0x20: 9, 0x29: 2}
HEADERS_SIZE = 0x400
PRECOMPILED_CODE = 0x300


class ClrMemory:
    """`names` gives what an address in each method is called, as the tool name_dotnet prints it."""

    def __init__(self, base, word_size):
        self.base, self.word_size = base, word_size
        self.data = bytearray(HEADERS_SIZE)
        self.names = {}
        core = self.module("System.Private.CoreLib", "", [("System", "Object", 1)], [], False)
        types = [("", "Shop", 1), ("", "Cart`1", 4), ("", "Item", 4)]
        methods = ["Checkout", "Tax", "Restock", "Weigh"]
        self.shop = self.module("Shop", r"C:\shop\Shop.dll", types, methods, True)
        root = self.type(core, 1, 0)
        shop = self.type(self.shop, 1, root)
        self.checkout, self.tax, restock = (self.method(shop, row) for row in (1, 2, 3))
        self.precompile(restock, "Shop.Restock")
        weigh = self.method(self.type(self.shop, 3, root, arguments=[shop, root]), 4)
        self.compile(weigh, "Cart`1+Item[Shop,System.Object].Weigh")
        fields = self.words(0) + struct.pack("<II", 0, 0x4000) + self.words(self.text("Job"), 0)
        self.compile(self.method(self.type(self.shop, 0, 0), 0, 7, fields), "Job")

    def words(self, *values):
        return b"".join(value.to_bytes(self.word_size, "little") for value in values)

    def add(self, content):
        self.data += bytes(-len(self.data) % 8)
        self.data += content
        return self.base + len(self.data) - len(content)

    def put(self, address, content):
        at = address - self.base
        self.data += bytes(max(at - len(self.data), 0))
        self.data[at:at + len(content)] = content

    def text(self, text):
        return self.add(text.encode() + b"\0")

    def pool(self, content):
        return self.words(1, self.add(content), 0) + struct.pack("<II", len(content), len(content))

    def metadata(self, name, types, methods, is_writable):
        """The third type, if there is one, is nested in the second."""
        strings = bytearray(1)

        def string(text):
            strings.extend(text.encode() + b"\0")
            return len(strings) - len(text) - 1

        tables = {
            2: [(2 if row == 2 else 1, string(own), string(space), 0, 0, first)
                for row, (space, own, first) in enumerate(types)],
            6: [(0, 0, 0, string(method), 0, 0) for method in methods],
            0x20: [(0, 8, 0, 0, 0, 0, 0, string(name), 0)],
            0x29: [(3, 2)],
        }
        rows = [tables.get(table, []) for table in range(TABLE_COUNT)]
        columns = self.add(b"".join(bytes([0, 4 * column, 4]) for column in range(9)))
        index = bytes(32) + struct.pack("<45I4xI4x", *map(len, rows), TABLE_COUNT)
        for count in (COLUMN_COUNTS.get(table, 0) for table in range(TABLE_COUNT)):
            shape = struct.pack("<BBH", count, 0, 4 * count)
            index += self.words(columns) + shape.ljust(self.word_size, b"\0")
        index += bytes(12 + -12 % self.word_size)
        cells = [b"".join(struct.pack(f"<{len(row)}I", *row) for row in table) for table in rows]
        if not is_writable:
            index += self.words(*map(self.add, cells))
            return self.add(bytes(16) + index + self.pool(strings))
        index += self.words(0, 0) + b"".join(self.pool(table) + self.words(0) for table in cells)
        database = self.add(index + self.words(0) * TABLE_COUNT + self.pool(strings))
        return self.add(self.words(1, 1, database).ljust(256, b"\0"))

    def module(self, name, path, types, methods, is_writable):
        path = (path + "\0").encode("utf-16-le")
        numbers = struct.pack("<III", len(path), len(path), 4) + bytes(-12 % self.word_size)
        image = self.add(numbers + self.words(self.add(path)))
        importer = self.metadata(name, types, methods, is_writable)
        assembly = self.add(self.words(1, image, 0, importer))
        return self.add(self.words(1, 0, self.text(name), assembly, 0))

    def type(self, module, row, parent, arguments=()):
        dictionary = self.add(self.words(*arguments))
        counts = struct.pack("<4xHH", 1, len(arguments))
        dictionaries = self.add(counts + self.words(dictionary)) + len(counts)
        numbers = struct.pack("<I4xHH4x", 0x10 if arguments else 0, 0, row)
        return self.add(numbers + self.words(parent, module, 0, 0, dictionaries, 0))

    def method(self, owner, row, classification=0, fields=b""):
        method = struct.pack("<H4xH", row, classification) + fields
        return self.add(self.words(owner, 0, len(method)) + method) + 3 * self.word_size

    def add_header(self, start, method, size=0x40):
        """For code that a JIT has put there."""
        if self.word_size == 4:
            header = self.add(bytes(16))
            self.put(header, self.words(0, 0, self.add(bytes([size])), method))
        else:
            header = self.add(self.words(0, 0, 0, method) + struct.pack("<4I", 1, 0, size, size))
            self.put(start + size, b"\1\0\0\0")
        self.put(start - self.word_size, self.words(header))

    def compile(self, method, name):
        start = self.add(b"\x91" * 0x50) + 8
        self.add_header(start, method)
        self.names[start + 9] = f"{name}\tShop.dll\tcompiled"

    def precompile(self, method, name):
        """Its first function is the method's body, and the second a handler."""
        size = self.add(b"\x20") - self.base
        starts = [PRECOMPILED_CODE, PRECOMPILED_CODE + 0x20]
        entries = [(at, size) if self.word_size == 4 else (at, at + 0x20, size) for at in starts]
        functions = b"".join(struct.pack(f"<{len(entry)}I", *entry) for entry in entries)
        signatures = self.add(struct.pack("<I", self.add(b"\x1a\x01") - self.base)) - self.base
        cell = self.add(self.words(self.shop)) - self.base
        imports = struct.pack("<IIH2xI4x", cell, self.word_size, 1, signatures)
        sections = b"".join(struct.pack("<III", kind, self.add(content) - self.base, len(content))
                            for kind, content in ((101, imports), (102, functions)))
        header = self.add(b"RTR\0" + struct.pack("<8xI", 2) + sections)
        clr = self.add(struct.pack("<64xII", header - self.base, 1)) - self.base

        entry = self.base + PRECOMPILED_CODE
        buckets = [self.words(0) * 8] * 3
        buckets[(entry >> 2) % 3] = self.words(entry, 0, 0, 0, method >> 1, 0, 0, 0)
        table = self.add(self.words(3) + self.words(0) * 7 + b"".join(buckets))
        info = self.add(self.words(self.shop, 0, header, *[0] * 9, table))
        self.put(info + 5 * self.word_size, self.words(info))
        self.put(self.shop + 4 * self.word_size, self.words(info))

        magic = 0x20B if self.word_size == 8 else 0x10B
        optional = struct.pack("<H54xI", magic, HEADERS_SIZE) + bytes(16 + 4 * self.word_size)
        optional += struct.pack("<I112xII8x", 16, clr, 72)
        headers = struct.pack("<2s58xI4s16xH2x", b"MZ", 64, b"PE", len(optional))
        self.put(self.base, headers + optional)
        self.names |= {self.base + at + 1: f"{name}\tShop.dll\tprecompiled" for at in starts}
