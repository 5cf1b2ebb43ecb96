"""Builds a capture by hand, in the format of tests/tools/replay/capture_file.h.

Each call adds one record, so a race is staged as an order of calls. An event comes a millisecond
after the one before, unless it is given a `time`. What the host is to know holds from the next
event on, until it is stated anew.
"""

import os
import re
import struct

from support import ROOT

MILLISECOND = 10**6
ORIGIN = 1000 * MILLISECOND


def enumerators(header, prefix):
    """Numbers the members of an enum whose values count up from 0."""
    text = (ROOT / "src" / header).read_text()
    names = re.findall(rf"^    {prefix}(\w+)(?: = \d+)?,", text, re.M)
    return {name.lower(): number for number, name in enumerate(names)}


EVENTS = enumerators("model/event.h", "EVENT_")
CODE_KINDS = enumerators("model/frame.h", "CODE_")
WAITS = enumerators("model/wait.h", "WAIT_")
# As enum register_id.
REGISTERS = "ax cx dx bx sp bp si di r8 r9 r10 r11 r12 r13 r14 r15 ip".split()


def field(value):
    if value is None:
        return b"\xff" * 8
    if isinstance(value, int):
        return struct.pack("<Q", value)
    value = os.fsencode(value)
    return struct.pack("<Q", len(value)) + value + bytes(8 - len(value) % 8)


def words(*values, bits=64):
    return struct.pack(f"<{len(values)}{'Q' if bits == 64 else 'I'}", *values)


def stack(registers=None, memory=(), bits=64, kernel=(), walked=(), base=0, cut_at=0):
    """`registers` maps names to values, and the others are unknown. `memory` is the copy, as pairs
    of an address and bytes. `kernel` and `walked` are addresses, leaf first."""
    fields = [words(*kernel), words(*walked), base, 0, b"", registers is not None]
    if registers is not None:
        fields += [bits // 8, sum(1 << REGISTERS.index(name) for name in registers)]
        fields += [registers.get(name, 0) for name in REGISTERS]
        fields += [cut_at, len(memory), *(part for segment in memory for part in segment)]
    return fields


class Capture:
    def __init__(self, max_frames=1024, max_stack=1 << 20, is_system=False, analysis="hotspots"):
        self.records = []
        self.time = ORIGIN
        self.add("options", MILLISECOND, max_frames, max_stack, 0, is_system, False)
        self.add("begin", ORIGIN, analysis)

    def __bytes__(self):
        return b"".join(self.records)

    def add(self, tag, *fields):
        body = b"".join(map(field, (tag, *fields)))
        self.records.append(field(len(body)) + body)

    def event(self, kind, pid, *fields, tid=None, time=None):
        """`kind` is that of enum event_kind, in lower case and without its prefix."""
        self.time = time or self.time + MILLISECOND
        self.add("event", EVENTS[kind], self.time, pid, pid if tid is None else tid, *fields)

    # Changes of state. Each takes `tid` and `time`.

    def process(self, pid, name, **when):
        """One that was found running. Its code is unknown until a scan or an exec."""
        self.event("process", pid, name, **when)

    def attach(self, pid, **when):
        """Has the process scanned, with what `status` and `maps` have stated."""
        self.event("attach", pid, **when)

    def detach(self, pid, **when):
        self.event("detach", pid, **when)

    def exec(self, pid, name, **when):
        self.event("exec", pid, name, **when)

    def rename(self, pid, name, **when):
        self.event("rename", pid, name, **when)

    def fork(self, parent, child, **when):
        self.event("start", child, parent, parent, **when)

    def start_thread(self, pid, tid, **when):
        self.event("start", pid, pid, pid, tid=tid, **when)

    def exit(self, pid, **when):
        self.event("exit", pid, **when)

    def mapping(self, pid, start, end, path="", offset=0, inode=None, **when):
        """A file is opened by its path. Without one, it is generated code."""
        inode = int(str(path).startswith("/")) if inode is None else inode
        self.event("mapping", pid, start, end, offset, inode, str(path), **when)

    def lose_history(self, until, **when):
        self.event("history_lost", 0, until, **when)

    # Samples. `stack` comes from the function of that name. Each takes `tid` and `time`.

    def sample(self, pid, stack, thread=None, **when):
        self.event("cpu_sample", pid, thread, *stack, 0, False, False, **when)

    def wakeup(self, pid, stack, number, thread=None, **when):
        self.event("wakeup", pid, thread, *stack, number, False, **when)

    def wait(self, pid, stack, length, kind="lock", wakeup=0, address=0, thread=None, **when):
        """It ends at the event's time."""
        since = (when.get("time") or self.time + MILLISECOND) - length
        details = [since, length, wakeup, WAITS[kind], 0, length, address, 0, None, None, 0]
        self.event("wait", pid, thread, *stack, *details, **when)

    # What a collection does between batches of events.

    def poll(self):
        self.add("poll")

    def rescan(self, *members):
        self.add("rescan", words(*members, bits=32))

    def sweep(self):
        self.add("sweep")

    def pause(self):
        self.time += MILLISECOND
        self.add("pause", self.time)

    def resume(self):
        self.time += MILLISECOND
        self.add("resume", self.time)

    # What the host knows.

    def answer(self, question, value=0, extra=0, data=None, status=0):
        self.add("answer", question, status, value, extra, data)

    def status(self, tid, name, start_time=1, stack_base=0):
        self.answer(f"status {tid}", start_time, stack_base, name)

    def maps(self, pid, text):
        self.answer(f"maps {pid}", pid, data=text)

    def readable(self, pid, name, bits=64):
        """Lets runtimes open the process."""
        self.answer(f"process {pid}", pid, bits // 8, name)

    def memory(self, pid, address, data):
        self.add("memory", pid, address, data)

    def file(self, pid, path, data):
        """The whole of a perf map, say."""
        self.add("file", pid, path, data)

    def loader_is_idle(self, is_idle):
        """While it is not, debug files stay unloaded, and the samples that need them deferred."""
        self.answer("idle", is_idle)

    def kernel_function(self, address, name, kind="plain"):
        self.add("kernel_name", "[kernel]", address, name, address, 0, CODE_KINDS[kind])
