"""Writes made-up recordings from docs/file-format.md alone, so that tests know every answer."""

import struct
import zlib
from collections import defaultdict, namedtuple

MAGIC = b"\x89STKOUT\r\n\x1a\n\0"
MILLISECOND = 1_000_000
STRINGS, MODULES, THREADS, FRAMES, NAMES, NODES, SAMPLES, LOG, PROGRESS, END = range(1, 11)
NATIVE, KERNEL, JIT, UNSAMPLED = range(4)
INFO, WARNING, ERROR = range(3)
WHOLE, FRAME_LIMIT, NO_UNWIND_INFO = 0, 2, 5
NO_SYMBOL, KERNEL_HIDDEN = 1, 3
JAVA, DOTNET = 1, 2
INTERPRETED, COMPILED, PRECOMPILED, STUB, NATIVE_METHOD = range(1, 6)
WAIT, CALL, EVENT, RUNNING, DISK_REQUEST = range(1, 6)
CPU_CLOCK, THREAD_STATE = 7, 8
WAIT_KINDS = ("other lock condition disk network pipe sleep page_fault preempted throttled "
              "run_queue poll child stolen gc").split()
UNFINISHED, WRITES, LISTENS = 2, 4, 8
HAS_OWNER, PEER_WAITS, HOLDS_LOCK, OWNER_EXITED = 32, 64, 128, 1024
STOLEN, WANTED, THROTTLED, LOST_TIME, MEAN_PERIOD, MAX_PERIOD = 6, 8, 12, 20, 38, 40
GAPS, GAP_TIME = 34, 36
LOAD = 11
LOAD_AMOUNTS = ("capacity busy target profiler stolen machine_capacity machine_busy run_delay "
                "timeslices quota throttled").split()

# `size` is what marks a PE image.
Module = namedtuple(
    "Module", "path kind size time build_id debug_path runtime", defaults=[NATIVE, 0, 0, b"", "", 0]
)
Thread = namedtuple("Thread", "pid tid name process")
# `locations` holds (function, file, line), innermost first. `into` is the offset less the start.
# `parts` names the jar or assembly of each location.
Frame = namedtuple("Frame", "module locations offset into cause guessed kind parts",
                   defaults=[0, ()])

PROGRAM = Module("/usr/bin/shop")
MAIN_THREAD = Thread(100, 100, "shop", "shop")


def frame(name, module=PROGRAM, file="", line=0, inlined=(), guessed=False):
    return Frame(module, (*inlined, (name, file, line)), 0x1000, 0, 0, guessed)


def unnamed(module, offset, into=0, cause=NO_SYMBOL):
    return Frame(module, (), offset, into, cause, False)


def number(value):
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(encoded + bytes([value]))


def numbers(*values):
    return b"".join(map(number, values))


def delta(value):
    value = (value + 2**63) % 2**64 - 2**63
    encoded = bytearray()
    while not -0x40 <= value < 0x40:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(encoded + bytes([value & 0x7F]))


def text(value):
    return value.encode("utf-8", "surrogateescape") + b"\0"


def chunk(kind, payload, level=0):
    deflater = zlib.compressobj(level, wbits=-15)
    stored = deflater.compress(payload) + deflater.flush()
    fields = struct.pack("<III", kind, len(stored), len(payload))
    return fields + struct.pack("<I", zlib.crc32(fields + stored)) + stored


class Recording:
    def __init__(self, period=MILLISECOND):
        self.period = period
        self.sections = defaultdict(bytearray)
        self.tables = defaultdict(dict)
        self.last_tid = 0
        self.last_frame = (0, 0)
        self.last_time = 0

    def intern(self, table, key, make_record):
        if key not in self.tables[table]:
            record = make_record()
            self.sections[table] += record
            self.tables[table][key] = len(self.tables[table]) + 1
        return self.tables[table][key]

    def string(self, value):
        """Returns a reference."""
        return 2 * self.intern(STRINGS, value, lambda: text(value)) if value else 0

    def thread_record(self, thread):
        step, self.last_tid = thread.tid - self.last_tid, thread.tid
        names = numbers(self.string(thread.name), self.string(thread.process), 0)
        return number(thread.pid) + delta(step) + names

    def module_record(self, module):
        record = numbers(module.kind, self.string(module.path), 2, module.time, 4, module.size)
        for key, value in ((1, module.build_id), (3, text(module.debug_path)[:-1])):
            record += numbers(key, len(value)) + value
        return record + numbers(8, module.runtime, 0)

    def frame_record(self, entry):
        module = self.intern(MODULES, entry.module, lambda: self.module_record(entry.module))
        base = self.last_frame[1] if self.last_frame[0] == module else 0
        self.last_frame = (module, entry.offset)
        name = delta(1) + numbers(entry.into, len(entry.locations))
        for function, file, line in entry.locations:
            name += numbers(self.string(function), self.string(file), line)
        parts = numbers(*(self.string(part) // 2 for part in entry.parts))
        name += numbers(1, len(parts)) + parts
        self.sections[NAMES] += name + numbers(2, entry.cause, 6, entry.kind, 0)
        return number(module) + delta(entry.offset - base) + numbers(2, entry.guessed, 0)

    def node(self, parent, entry):
        """Returns the node of a frame, or of a function's name, that `parent` calls."""
        entry = frame(entry) if isinstance(entry, str) else entry
        known = self.intern(FRAMES, entry, lambda: self.frame_record(entry))
        back = len(self.tables[NODES]) + 1 - parent if parent else 0
        return self.intern(NODES, (parent, known), lambda: numbers(back, 2 * known))

    def add(self, stack, count=1, thread=MAIN_THREAD, seconds=0, end=WHOLE, weight=None, kind=0,
            under=0, attributes=()):
        """Adds samples of a stack, given outermost frame first. Returns its node, for `under`."""
        for entry in stack:
            under = self.node(under, entry)
        known = self.intern(THREADS, thread, lambda: self.thread_record(thread))
        weight = self.period if weight is None else weight
        rest = numbers(known, 2 * under, 2, kind, 4, end, 6, weight, *attributes, 0)
        time = round(seconds * 1e6)
        for _ in range(count):
            self.sections[SAMPLES] += delta(time - self.last_time) + rest
            self.last_time = time
        return under

    def wait(self, stack, kind, start, seconds, thread=MAIN_THREAD, length=None, flags=0, address=0,
             variable=None, file="", device="", waker=None, size=0, sample=WAIT, end=WHOLE):
        """`waker` is a thread and its stack. `length` is the wait's own, if it stands for more."""
        own = seconds if length is None else length
        attributes = [8, WAIT_KINDS.index(kind), 10, flags, 12, round(own * 1e9), 14, address]
        attributes += [16, size, 18, self.string(file) // 2, 20, self.string(device) // 2]
        if variable:
            attributes += [22, self.node(0, variable)]
        if waker:
            known = self.intern(THREADS, waker[0], lambda: self.thread_record(waker[0]))
            attributes += [24, known, 26, self.add(waker[1], count=0, thread=waker[0])]
        self.add(stack, 1, thread, start, end, round(seconds * 1e9), sample, attributes=attributes)

    def run(self, start, seconds, thread=MAIN_THREAD):
        self.add([], 1, thread, start, weight=round(seconds * 1e9), kind=RUNNING)

    def clock(self, counted, explained, thread=MAIN_THREAD):
        """The system's count of a thread's CPU time, and the samples' part of it, in seconds."""
        self.add([], 1, thread, weight=round(counted * 1e9), kind=CPU_CLOCK,
                 attributes=[38, round(explained * 1e9)])

    def delay(self, start, length, seconds, thread=MAIN_THREAD):
        """The scheduler's count of a thread's waits for a CPU, within a stretch of time."""
        self.add([], 1, thread, start, weight=0, kind=CPU_CLOCK,
                 attributes=[30, round(seconds * 1e9), 12, round(length * 1e9)])

    def load(self, start, length, neighbours=(), timeslices=0, **cpus):
        """Amounts are in CPUs, named as in LOAD_AMOUNTS. A neighbour is (name, pid, CPUs)."""
        record = numbers(round(start * 1e9), round(length * 1e9), 18, timeslices)
        for name, amount in cpus.items():
            record += numbers(2 + 2 * LOAD_AMOUNTS.index(name), round(amount * length * 1e9))
        listed = b"".join(numbers(pid, self.string(name) // 2, round(amount * length * 1e9))
                          for name, pid, amount in neighbours)
        self.sections[LOAD] += record + numbers(1, len(listed)) + listed + number(0)

    def miss(self, start, seconds, thread=MAIN_THREAD):
        row = frame("[unsampled]", Module("[unsampled]", UNSAMPLED))
        self.add([row], 1, thread, start, weight=round(seconds * 1e9), attributes=[34, 1])

    def log(self, seconds, level, message):
        self.sections[LOG] += numbers(round(seconds * 1e9), level, self.string(message), 0)

    def save(self, path, seconds=10, lost=0, complete=True, target="shop (pid 100)",
             analysis="hotspots", share=None, host="web-1", start=1_700_000_000, engine="bpf"):
        """`share` has the progress record's attributes by key."""
        rest = [part for key, value in (share or {}).items()
                for part in (key, self.string(value) // 2 if isinstance(value, str) else value)]
        header = numbers(start * 10**9, self.period)
        for field in (host, "Linux 6.1.0 x86_64", "stackout 0.1.0", target, engine, analysis):
            header += text(field)
        sections = {**self.sections, PROGRESS: numbers(seconds * 10**9, 2, lost, *rest, 0)}
        if complete:
            sections[END] = number(0)
        data = b"".join(numbers(kind, len(body)) + body for kind, body in sorted(sections.items()))
        path.write_bytes(MAGIC + struct.pack("<I", 1) + chunk(1, header + b"\0") + chunk(2, data))
        return path


LIBC = Module("/usr/lib/x86_64-linux-gnu/libc.so.6")
LIBZ = Module("/usr/lib/x86_64-linux-gnu/libz.so.1")
VMLINUX = Module("[kernel]", KERNEL)
WORKER = Thread(100, 101, "compression-wor", "shop")
HELPER = Thread(200, 200, "helper", "helper")


def partly_sampled():
    """60 samples of one millisecond, and 40 milliseconds that none saw."""
    recording = Recording()
    recording.add(["main", "serve"], 55, seconds=1)
    recording.add(["main", "serve", frame("sys_write", VMLINUX)], 5, seconds=2)
    recording.clock(0.070, 0.060)
    recording.miss(3, 0.010)
    recording.clock(0.030, 0, WORKER)
    recording.miss(4, 0.030, WORKER)
    return recording


def shop():
    """100 samples of one millisecond, so that a count is also a percentage."""
    recording = Recording()
    main = frame("main", file="/src/main.c", line=5)
    serve = frame("serve", file="/src/main.c", line=20)
    parse = frame("parse", file="/src/parse.c", line=7)
    hashing = frame("parse", file="/src/parse.c", line=9, inlined=[("hash", "/src/hash.h", 3)])
    writing = [frame("fwrite", LIBC), frame("write", LIBC), frame("sys_write", VMLINUX)]
    walk = frame("walk", guessed=True)
    recording.add([main, serve, parse], 30, seconds=1)
    recording.add([main, serve, hashing], 20, seconds=2)
    recording.add([main, serve, *writing], 15, seconds=3)
    recording.add([main, walk, walk, walk, parse], 10, seconds=4)
    recording.add(["work", unnamed(LIBZ, 0x2010, into=0x10)], 12, WORKER, seconds=5)
    recording.add(["work", unnamed(LIBZ, 0x2020, into=0x20)], 4, WORKER, seconds=5)
    recording.add([parse], 5, WORKER, seconds=6, end=FRAME_LIMIT)
    recording.add([frame("do_exit", VMLINUX)], 3, HELPER, seconds=7)
    recording.add([], 1, HELPER, seconds=8)
    recording.add([main], 50, kind=CALL)
    recording.log(0, INFO, "attached")
    recording.log(4.5, WARNING, "libz.so.1 has no symbols")
    return recording
