"""Writes ETW traces, in the layouts that Microsoft documents for each event."""

import contextlib
import struct
import uuid
from pathlib import Path
from types import SimpleNamespace

from . import compression

FREQUENCY = 10_000_000
START = 7 * FREQUENCY
FILETIME_OF_2020 = 132223104000000000
KERNEL = 0xFFFFF800_00000000

HEADER, PROCESS, THREAD, PERF_INFO, IMAGE, STACK = 0x00, 0x03, 0x05, 0x0F, 0x14, 0x18
DISK, FILE = 0x01, 0x04
EXECUTIVE, PAGE_IN, DELAY, USER_REQUEST, QUEUE, RATE_CONTROL, PUSH_LOCK = 0, 9, 4, 6, 15, 24, 28
QUANTUM_END, ALERT = 30, 37
READY, TERMINATED, WAITING = 1, 4, 5
KEY_MADE, KEY_DROPPED, KEY_RUNDOWN = 32, 35, 36
OPEN, CLOSE, READ, WRITE, FLUSH, QUERY = 64, 66, 67, 68, 73, 74
LOST_BUFFER = 33
BEGIN, END, OPENING_RUNDOWN, CLOSING_RUNDOWN = 1, 2, 3, 4
IMAGE_ID = uuid.UUID("b3e675d7-2554-4f18-830b-2762732560de")
CLR = uuid.UUID("e13c0d23-ccbc-4e12-931b-d9cc2eee27e4")
CLR_RUNDOWN = uuid.UUID("a669021c-c450-4609-a035-5af59af4df18")

FORMATS = {2: compression.lznt1, 3: compression.xpress, 4: compression.xpress_huffman}


def wide(text):
    return f"{text}\0".encode("utf-16-le", "surrogatepass")


def method_payload(start, size, name, assembly=1):
    owner, _, bare = name.rpartition(".")
    numbers = struct.pack("<QQQI4xI", start, assembly, start, size, 8)
    return numbers + wide(owner) + wide(bare) + wide("void ()")


class Trace:
    """Each event comes one tick after the last, on the CPU that `cpu` names. `wait` passes time."""

    def __init__(self, pointer_size=8, lost_events=0, build=17763):
        self.pointer_size = pointer_size
        self.build = build
        self.lost_events = lost_events
        self.start = self.now = START
        self.boot = FILETIME_OF_2020 - START
        self.session = "NT Kernel Logger"
        self.uses_system_time = False
        self.cpu = 0
        self.records = {}

    def part(self, session="user"):
        """Another session of the same machine, which starts now."""
        part = Trace(self.pointer_size, build=self.build)
        part.start = part.now = self.now
        part.session = session
        return part

    def wait(self, seconds):
        self.now += round(seconds * FREQUENCY)

    @contextlib.contextmanager
    def losing(self, cpu=None):
        """The records of that CPU, or of the current one, that the block adds are dropped."""
        records = self.records.setdefault(self.cpu if cpu is None else cpu, [])
        count = len(records)
        yield
        del records[count:]

    def pointers(self, *values):
        return struct.pack(f"<{len(values)}{'Q' if self.pointer_size == 8 else 'I'}", *values)

    def add(self, record):
        self.records.setdefault(self.cpu, []).append(record + bytes(-len(record) % 8))
        self.now += 1

    def kernel(self, group, opcode, payload, version=2):
        kind = 17 if self.pointer_size == 8 else 16
        head = struct.pack("<HBBHBB", version, kind, 0xC0, 16 + len(payload), opcode, group)
        self.add(head + struct.pack("<Q", self.now) + payload)

    def classic(self, provider, opcode, payload):
        kind = 20 if self.pointer_size == 8 else 10
        head = struct.pack("<HBBBxH8xQ", 48 + len(payload), kind, 0xC0, opcode, 2, self.now)
        self.add(head + provider.bytes_le + bytes(8) + payload)

    def manifest(self, provider, number, pid, payload, tid=0):
        head = struct.pack("<HBBIIIQ", 80 + len(payload), 19, 0xC0, 0, tid, pid, self.now)
        self.add(head + provider.bytes_le + struct.pack("<H38x", number) + payload)

    def process(self, pid, name, phase=OPENING_RUNDOWN, parent=4, is_wow64=False):
        ids = struct.pack("<IIII", pid, parent, 0, 0)
        rest = struct.pack("<II", 2 * is_wow64, 0) + name.encode() + b"\0" + wide(name)
        self.kernel(PROCESS, phase, self.pointers(1) + ids + self.pointers(1) + rest, version=4)

    def thread(self, pid, tid, name="", phase=OPENING_RUNDOWN, kernel_start=0):
        """A thread that starts in the kernel has no TEB."""
        start_and_teb = (kernel_start, 0) if kernel_start else (0x401000, 0x7FFD0000)
        payload = struct.pack("<II", pid, tid) + self.pointers(*[0] * 5, *start_and_teb)
        payload += bytes(8) + wide(name)
        self.kernel(THREAD, phase, payload, version=3)

    def image(self, pid, base, size, path, phase=OPENING_RUNDOWN, pdb=None):
        """`pdb` is its name, and the 20 bytes of its GUID and age."""
        if pdb:
            identity = struct.pack("<I", pid) + pdb[1] + pdb[0].encode() + b"\0"
            self.classic(IMAGE_ID, 36, self.pointers(base) + identity)
        payload = self.pointers(base, size) + struct.pack("<I12x", pid) + self.pointers(base)
        group, opcode = (PROCESS, 10) if phase == BEGIN else (IMAGE, phase)
        self.kernel(group, opcode, payload + bytes(16) + wide(path))

    def method(self, pid, start, size, name, phase=BEGIN, assembly=1):
        payload = method_payload(start, size, name, assembly)
        provider = CLR_RUNDOWN if phase == CLOSING_RUNDOWN else CLR
        self.manifest(provider, 143 if phase == BEGIN else 144, pid, payload)

    def assembly(self, pid, path, assembly=1):
        self.manifest(CLR_RUNDOWN, 154, pid, struct.pack("<Q16x", assembly) + wide(path))

    def end_rundown(self, pid):
        self.manifest(CLR_RUNDOWN, 146, pid, bytes(2))

    def suspension(self, pid, seconds, reason=1, collection=None, tid=7, restarter=None):
        """A CLR's. `collection` is the number, generation, reason and type of one that starts."""
        self.manifest(CLR, 9, pid, struct.pack("<IIH", reason, 0, 0), tid)
        self.manifest(CLR, 8, pid, bytes(2), tid)
        if collection:
            self.manifest(CLR, 1, pid, struct.pack("<4IH", *collection, 0), tid)
        self.wait(seconds)
        self.manifest(CLR, 7, pid, bytes(2), restarter or tid)
        self.manifest(CLR, 3, pid, bytes(2), restarter or tid)

    def exception(self, pid, tid, name, message):
        self.manifest(CLR, 80, pid, wide(name) + wide(message) + bytes(16), tid)

    def interval(self, seconds):
        self.kernel(PERF_INFO, 73, struct.pack("<III", 0, *[round(seconds * 10**7)] * 2))

    def tick(self, tid, address, flags=0):
        """A sample without a stack. Returns its time, by which its stacks refer to it."""
        self.wait(0.001)
        self.kernel(PERF_INFO, 46, self.pointers(address) + struct.pack("<IHBB", tid, 1, flags, 0))
        return self.now - 1

    def stack(self, time, pid, tid, frames, opcode=32):
        """Leaf first. With the opcodes 37 and 38, the one frame is a kernel or a user key."""
        self.kernel(STACK, opcode, struct.pack("<QII", time, pid, tid) + self.pointers(*frames))

    def define_key(self, key, frames, opcode=35):
        self.kernel(STACK, opcode, self.pointers(key, *frames))

    def sample(self, pid, tid, user, kernel=(), count=1):
        for _ in range(count):
            time = self.tick(tid, [*kernel, *user][0])
            for half in filter(None, (kernel, user)):
                self.stack(time, pid, tid, half)

    def switch(self, old, new, reason=USER_REQUEST, state=WAITING):
        """This and the next two return their time, as `tick` does."""
        self.kernel(THREAD, 36, struct.pack("<II4xBxBx8x", new, old, reason, state))
        return self.now - 1

    def ready(self, tid, by_dpc=False):
        self.kernel(THREAD, 50, struct.pack("<IBBBx", tid, 1, 0, by_dpc))
        return self.now - 1

    def issue(self, tid, irp, opcode=12):
        self.kernel(DISK, opcode, self.pointers(irp) + struct.pack("<I", tid), version=3)
        return self.now - 1

    def complete(self, tid, irp, key, size, seconds, writes=False, disk=0):
        payload = struct.pack("<I4xI12x", disk, size) + self.pointers(key, irp)
        payload += struct.pack("<QI", round(seconds * FREQUENCY), tid)
        self.kernel(DISK, 10 + writes, payload, version=3)

    def file_name(self, key, path, opcode=KEY_MADE):
        self.kernel(FILE, opcode, self.pointers(key) + wide(path))

    def file_call(self, opcode, tid, irp, handle, key=0, path="", version=3):
        pointers = {OPEN: [handle], QUERY: [handle, key, 0]}.get(opcode, [handle, key])
        payload = bytes(8 if opcode in (READ, WRITE) else 0)
        if version < 3:
            payload += self.pointers(irp, tid, *pointers)
        else:
            payload += self.pointers(irp, *pointers) + struct.pack("<I", tid)
        self.kernel(FILE, opcode, payload + bytes(12) + wide(path), version)

    def file_call_end(self, irp):
        self.kernel(FILE, 76, self.pointers(irp, 0) + bytes(4), version=3)

    def lose_buffer(self):
        """The fake session counts a lost buffer when its replay gets here."""
        self.kernel(HEADER, LOST_BUFFER, b"")

    def header(self, buffer_size, buffer_count, is_compressed):
        mode = 1 | (0x4000000 if is_compressed else 0)
        zero = 0 if self.uses_system_time else self.boot
        payload = struct.pack("<IBB2xIIQ8x", buffer_size, 10, 0, self.build, 2, zero + self.now)
        payload += struct.pack("<II4xII4x", mode, buffer_count, self.pointer_size, self.lost_events)
        payload += self.pointers(0, 0) + bytes(176) + struct.pack("<Q", self.boot)
        payload += struct.pack("<QQII", FREQUENCY, zero + self.start, 1 + self.uses_system_time, 0)
        payload += wide(self.session)
        kind = 2 if self.pointer_size == 8 else 1
        head = struct.pack("<HBBHBB8x", 2, kind, 0xC0, 32 + len(payload), 0, HEADER)
        return head + struct.pack("<Q8x", self.start) + payload + bytes(-len(payload) % 8)

    def contents(self, room):
        """Gives each buffer's CPU and records, one CPU after another and so out of time's order."""
        for cpu, records in self.records.items():
            content = bytearray()
            for record in records:
                if len(content) + len(record) > room:
                    yield cpu, bytes(content)
                    content.clear()
                content += record
            yield cpu, bytes(content)

    def write(self, path, buffer_size=4096, compression=0):
        """`compression` is a key of FORMATS. The file appears only when it is complete."""

        def buffer(cpu, content, packed=None):
            used = 72 + len(content)
            stored = 72 + len(packed) if packed else buffer_size
            flags = 0x40 if packed else 0
            head = struct.pack("<II32xH2xIIH18x", stored, used, cpu, compression, used, flags)
            return (head + (packed or content)).ljust(stored, b"\xff")

        pack = FORMATS.get(compression, lambda content: None)
        rest = [buffer(cpu, part, pack(part)) for cpu, part in self.contents(buffer_size - 72)]
        first = buffer(0, self.header(buffer_size, 1 + len(rest), compression))
        unfinished = Path(f"{path}.new")
        unfinished.write_bytes(b"".join([first, *rest]))
        return unfinished.rename(path)


class CompactSwitches:
    """Goes before Trace among a class's bases, and logs its switches as Windows does under
    COMPACT_CSWITCH: in a batch for each CPU, which is written at the switch after its last."""

    MAX_SIZE, MAX_THREADS, MAX_AGE = 1008, 16, 7.8 * FREQUENCY

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.batches = {}

    def wait_reasons(self):
        """MaximumWaitReason."""
        return {7601: 37, 14393: 39, 17763: 40, 22621: 42, 26100: 43}[self.build]

    def flush(self):
        """Windows writes the CPU's batch at its next switch."""
        if self.cpu in self.batches:
            self.batches[self.cpu].is_due = True

    def switch(self, old, new, reason=USER_REQUEST, state=WAITING):
        time = self.now
        batch = self.batches.get(self.cpu)
        if batch and (
            batch.is_due
            or len({*batch.tids, old} - {0}) > self.MAX_THREADS
            or 88 + len(batch.packets) + 8 > self.MAX_SIZE
            or time - batch.first > self.MAX_AGE
        ):
            head = struct.pack("<Q16I16x", batch.first, *(batch.tids + [0] * 16)[:16])
            self.kernel(THREAD, 37, head + batch.packets)
            batch = None
        if not batch:
            batch = SimpleNamespace(first=time, last=time, tids=[], packets=b"", is_due=False)
            self.batches[self.cpu] = batch
        delta, batch.last, self.now = time - batch.last, time, time + 1
        if not old:
            is_long = delta >= 1 << 14
            batch.packets += struct.pack("<I" if is_long else "<H", delta << 2 | is_long)
            return time
        batch.tids += [old] * (old not in batch.tids)
        index = batch.tids.index(old)
        code = reason if state == WAITING else self.wait_reasons() + state
        if delta < 1 << 17:
            batch.packets += struct.pack("<I", 2 | index << 2 | 5 << 6 | code << 9 | delta << 15)
        else:
            batch.packets += struct.pack("<II", 3 | delta << 2, index | code << 4 | 0x1234D << 10)
        return time
