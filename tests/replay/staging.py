"""A tiny program for captures that are built by hand."""

from support import require, run
from support.replay.capture import stack, words

PID, CHILD = 100, 200
CODE, STACK, JIT = 0x10000000, 0x7000000, 0x20000000
# `leaf` hides its return from the unwinder, and `start` is a root by its table alone. So only the
# table, which is in .debug_frame, gives a whole stack.
PROGRAM = """
    .cfi_sections .debug_frame
    .globl entry
entry: ud2
    .type start, @function
start: .cfi_startproc
    .cfi_undefined rip
    call LEAF
back: ud2
    .cfi_endproc
    .size start, . - start
    .type LEAF, @function
LEAF: .cfi_startproc
    sub $SIZE, %rsp
    .cfi_adjust_cfa_offset SIZE
inside: jmp *%rax
    .cfi_endproc
    .size LEAF, . - LEAF
"""


class Program:
    """Its code starts at CODE. Its symbols and its table are in a debug file beside it."""

    def __init__(self, folder, leaf, frame_size):
        self.path, source = folder / leaf, folder / f"{leaf}.s"
        source.write_text(PROGRAM.replace("LEAF", leaf).replace("SIZE", str(frame_size)))
        self.frame_size = frame_size
        link = f"-Wl,-e,entry,-Ttext={CODE:#x},--build-id=none"
        run(require("gcc"), "-nostdlib", "-static", link, source, "-o", self.path)
        rows = map(str.split, run(require("nm"), self.path).stdout.splitlines())
        self.symbols = {name: int(address, 16) for address, _, name in rows}
        debug = f"{self.path}.debug"
        run(require("objcopy"), "--only-keep-debug", self.path, debug)
        run(require("objcopy"), "--strip-all", f"--add-gnu-debuglink={debug}", self.path)
        self.offset = self.path.read_bytes().index(b"\x0f\x0b\xe8")
        self.functions = [leaf, "start"]

    def map(self, capture, pid=PID, **options):
        capture.mapping(pid, CODE, CODE + 0x1000, self.path, self.offset, **options)

    def listing(self):
        return f"{CODE:x}-{CODE + 0x1000:x} r-xp {self.offset:08x} 00:01 1 {self.path}\n"

    def stack(self, padding=0, **options):
        memory = [(STACK, bytes(self.frame_size) + words(self.symbols["back"]) + bytes(padding))]
        return stack({"ip": self.symbols["inside"], "sp": STACK}, memory, **options)


def whole(samples):
    assert {sample.end for sample in samples} == {"whole"}
    assert not any(frame.guessed for sample in samples for frame in sample.frames)
    return [sample.functions for sample in samples]
