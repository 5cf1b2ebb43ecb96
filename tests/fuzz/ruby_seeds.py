"""For ruby_walker.c: the memory of a thread with each kind of frame, in each version's layout."""

import random
import struct

from support.languages.ruby import layouts

HEAP, STACK = 0x10000, 0x7F000000
EXEC, INTERPRETER, C_FUNCTION, GENERATED = 1, 2, 4, 7
METHOD, BLOCK, C_METHOD, EVAL = 0x11110003, 0x22220001, 0x55550083, 0x77770001
FINISHES = 0x20


class Heap:
    def __init__(self, layout, age):
        self.layout, self.age = layout, age
        self.bytes = bytearray(64)

    def put(self, address, words):
        for offset, word in words.items():
            struct.pack_into("<Q", self.bytes, address - HEAP + offset, word)

    def add(self, words, size=0):
        address = HEAP + len(self.bytes)
        self.bytes += bytes(size or max(words) // 8 * 8 + 16)
        self.put(address, words)
        return address

    def string(self, text):
        shape = self.layout.string
        start = self.add({}, 32)
        self.bytes[start - HEAP:start - HEAP + len(text)] = text.encode()
        return self.add({0: 5 | shape.on_heap | self.age, shape.length: len(text),
                         shape.pointer: start})

    def array(self, items):
        shape = self.layout.array
        return self.add({0: 7 | self.age, shape.length: max(items) + 1,
                         shape.pointer: self.add({8 * n: item for n, item in items.items()})})

    def method(self):
        shapes = self.layout
        owner = hasattr(shapes, "owner") and self.add({
            0: 2 | self.age, shapes.owner.permanent_bit // 8: 1 << shapes.owner.permanent_bit % 8,
            shapes.owner.name: self.string("Cart")})
        definition = self.add({shapes.definition.function: HEAP + 0x100 * C_FUNCTION,
                               shapes.definition.id: ord("+"),
                               shapes.definition.serial: len(self.bytes)})
        return self.add({0: shapes.method.type | self.age, shapes.method.definition: definition,
                         shapes.method.owner: owner})

    def code(self, label):
        """An instruction sequence, and a program counter in it."""
        body = self.layout.body
        code = self.add({8: HEAP + 0x100 * INTERPRETER})
        fields = {body.size: 600, body.code: code, body.path: self.string("cart.rb"),
                  body.label: self.string(label), body.lines: self.add({0: 7}),
                  body.line_count: 2, body.line_index: self.add({0: 1})}
        address = self.add(fields, 280)
        iseq = self.add({0: self.layout.iseq.type | self.age, self.layout.iseq.body: address})
        return iseq, code + 8

    def env(self, flags, method=0, outer=0):
        return self.add({0: method, 8: outer, 16: flags}) + 16


def make_thread(layout, age):
    heap = Heap(layout, age)
    heap.put(HEAP, {8: 1000, 16: HEAP, 24: heap.array({0: heap.array({86: heap.string("+")})})})
    total = heap.env(METHOD | FINISHES, heap.add({0: layout.svar.type, 8: heap.method()}))
    frames = [
        (heap.env(BLOCK | FINISHES, outer=total), *heap.code("block in total")),
        (heap.env(C_METHOD, heap.method()), 0, 0),
        (heap.env(C_METHOD, heap.method()), 0, 0),
        (heap.env(EVAL, outer=total), *heap.code("rescue in total")),
        (total, *heap.code("total")),
    ]
    shape = layout.frame
    stack = heap.add({}, len(frames) * shape.size)
    for number, (env, iseq, pc) in enumerate(frames):
        heap.put(stack + number * shape.size,
                 {shape.pc: pc, shape.iseq: iseq, shape.env: env, shape.jit_return: HEAP})
    thread = heap.add({}, 400)
    context = heap.add({layout.context.stack: stack, layout.context.frame: stack,
                        layout.context.stack_size: len(frames) * shape.size // 8,
                        layout.context.tag: STACK + 0x108, layout.context.thread: thread})
    heap.put(thread, {layout.thread.context: context})
    heap.put(HEAP, {0: context})
    return bytes(heap.bytes)


def ruby_walker(_):
    native = [GENERATED, EXEC, 5, C_FUNCTION, 5, C_FUNCTION, INTERPRETER, EXEC, 0]
    shape = bytes([2 * len(native) + 1, *native]).ljust(17, b"\0")
    for number, layout in enumerate(layouts().values()):
        for age in (0, layout.object.old):
            script = random.Random(number).randbytes(256)
            yield bytes([number]) + shape + script + make_thread(layout, age)
