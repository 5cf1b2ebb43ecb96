"""The seed of php_walker.c: a heap of PHP 8.5 that has one frame of each kind."""

import re
import struct

from support import ROOT

HEAP, PAGE, SCRIPT_SIZE = 0x10000, 4096, 256
TOP, OBJECT = 1 << 17, 8


class Heap:
    def __init__(self, layout):
        self.layout, self.bytes = layout, bytearray(2 * PAGE)
        self.free = {False: 600, True: PAGE + 256}

    def put(self, address, value):
        struct.pack_into("<Q", self.bytes, address - HEAP, value)

    def add(self, size, shared=False, first=0, **fields):
        address = HEAP + self.free[shared]
        self.free[shared] += size
        self.put(address, first)
        for name, value in sorted(fields.items(), key=lambda field: self.layout[field[0]]):
            self.put(address + self.layout[name], value)
        return address

    def string(self, text, shared):
        address = self.add(32 + len(text) // 8 * 8, shared, string_type=6, string_length=len(text))
        start = address - HEAP + self.layout["string_text"]
        self.bytes[start:start + len(text)] = text
        return address

    def frame(self, previous, name, info=0, kind=2, shared=False, opcode=60):
        op = self.add(40, shared, op_line=7, op_opcode=opcode, op_extended_value=8 * (opcode == 73))
        scope = info & OBJECT and self.add(16, shared, class_name=self.string(b"C", shared))
        function = self.add(
            176, shared, kind, function_name=name and self.string(name, shared) or 0,
            function_scope=scope, function_op_count=1, function_ops=op,
            function_file=self.string(b"/vendor/a/b/c.php", shared))
        return self.add(56, frame_opline=op, frame_function=function, frame_call_info=info,
                        frame_previous=previous)


def php_walker(_):
    table = (ROOT / "src/runtime/php/layout_table.c").read_text()
    rows = [dict(re.findall(r"\.(\w+) = (\d+)", row)) for row in re.findall(r"{\.api[^}]*", table)]
    number = [(row["api"], row["word_size"]) for row in rows].index(("20250925", "8"))
    heap = Heap({name: int(value) for name, value in rows[number].items()})
    heap.put(HEAP + PAGE, HEAP + PAGE + 80)
    heap.put(HEAP + PAGE + 56, HEAP + PAGE + 128)
    frame = heap.frame(0, b"", TOP, opcode=73)
    frame = heap.frame(frame, b"", shared=True)
    frame = heap.frame(frame, b"", kind=1)
    frame = heap.frame(frame, b"method", TOP | OBJECT, shared=True, opcode=205)
    frame = heap.frame(frame, b"array_map", TOP, kind=1)
    running = heap.add(160)
    waiting = heap.add(160, generator_frame=heap.frame(0, b"outer", TOP), generator_parent=running)
    frame = heap.add(56, frame_this=waiting, frame_call_info=OBJECT, frame_previous=frame)
    frame = heap.frame(frame, b"inner", TOP | OBJECT, opcode=205)
    heap.put(HEAP + heap.layout["current_frame"], frame)
    heap.put(HEAP, heap.add(8, first=heap.add(16, function_name=heap.string(b"trim", False))))
    for leaf in (0, 2, 4, 5):
        sample = bytes([7, 1, 4, 1, 5, 4, 4, 0, leaf]) + struct.pack("<HHB", frame - HEAP, 0, 0)
        script = (bytes([number, 1]) + 3 * sample).ljust(SCRIPT_SIZE, b"\0")
        yield script + heap.bytes
        without_opcache = heap.bytes[:PAGE] + bytes(8) + heap.bytes[PAGE + 8:]
        yield script + without_opcache
