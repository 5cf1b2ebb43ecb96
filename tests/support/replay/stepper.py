"""Single-steps a child with ptrace, and makes a capture with a sample at every instruction.

The truth is a shadow stack for each thread. It follows the calls, returns and signals that the
processor and the kernel carry out, and uses no unwind table and nothing of stackout's:
  - a call is an instruction with that opcode which pushes an address and goes elsewhere;
  - a signal adds the interrupted instruction, and the trampoline that its handler returns to;
  - a frame ends when control reaches its return address with its stack popped, or when any jump
    arrives with the stack pointer above it, as after longjmp or a throw;
  - each mapping that serves as a stack has its own frames, which are current while the stack
    pointer is in it. A handler on an alternate stack has the interrupted frames too.
"""

import bisect
import collections
import contextlib
import ctypes
import os
import re
import signal
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

from .capture import REGISTERS, Capture, stack

# From <linux/ptrace.h>, <asm/ptrace-abi.h>, <linux/wait.h> and <elf.h>.
TRACEME, POKEUSER, CONT, SINGLESTEP, GETREGS, SETOPTIONS = 0, 6, 7, 9, 12, 0x4200
O_TRACECLONE, O_EXITKILL, WALL = 1 << 3, 1 << 20, 1 << 30
AT_ENTRY, ET_EXEC = 9, 2
# struct user_regs_struct of <sys/user.h>. A 64-bit tracer gets this one for a 32-bit child too.
USER_REGS = """r15 r14 r13 r12 bp bx r11 r10 r9 r8 ax cx dx si di syscall ip cs flags sp ss fs_base
    gs_base ds es fs gs""".split()
NO_SYSCALL = 2**64 - 1
# Intel's SDM, volume 2, "CALL": any prefixes, and then E8 or FF /2.
PREFIXES = rb"[\x2e\x3e\x64-\x67\xf2\x40-\x4f]*"
CALL = re.compile(PREFIXES + rb"(?:\xe8|\xff[\x10-\x17\x50-\x57\x90-\x97\xd0-\xd7])")
MAX_INSTRUCTION_SIZE = 15
MAX_STEPS = 1_000_000
GENERATED = "[jit]"  # the module of anonymous code

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]


def ptrace(request, tid, address=0, data=0):
    if libc.ptrace(request, tid, address, data) < 0:
        raise OSError(ctypes.get_errno(), f"ptrace request {request}")


class Place(NamedTuple):
    """As a frame gives it. After a call, that is the return address less one."""

    module: str
    offset: int


class Caller(NamedTuple):
    address: int  # where it goes on
    sp: int  # its stack pointer by then
    place: Place
    is_interrupted: bool = False


class Step(NamedTuple):
    tid: int
    places: tuple  # the instruction, and then its callers


class Thread:
    def __init__(self):
        self.callers = []  # the outermost first
        self.ip = self.sp = None
        self.takes_signal = self.is_starting = False


class Stepper:
    """Runs the command to its end. `capture` then has a sample for each of `steps`, in order.

    It starts at the program's entry point, or with `from_loader` at the dynamic linker's. A sample
    has the stack from `red_zone` bytes below its pointer. Before the first run of each instruction
    outside a handler, the thread gets the signal `interrupt`, if it would handle that at once.
    The functions that start at the places in `skip`, such as a long setup, run without steps.
    With `repeats`, an instruction is sampled only that often for each chain of callers.
    """

    def __init__(self, *command, env=None, from_loader=False, red_zone=0, interrupt=0, skip=(),
                 repeats=MAX_STEPS):
        self.repeats, self.visits = repeats, collections.Counter()
        self.capture, self.steps, self.threads = Capture(), [], {}
        self.red_zone, self.interrupt, self.interrupted = red_zone, interrupt, set()
        self.skip, self.code, self.suspended = skip, set(), {}
        self.generated = {}
        self.bits = 32 * Path(command[0]).read_bytes()[4]  # EI_CLASS
        child = subprocess.Popen(
            list(map(str, command)), env=env or {}, start_new_session=True,
            preexec_fn=lambda: ptrace(TRACEME, 0))
        self.pid = child.pid
        try:
            os.waitpid(self.pid, 0)
            ptrace(SETOPTIONS, self.pid, 0, O_TRACECLONE | O_EXITKILL)
            self.capture.exec(self.pid, Path(command[0]).name)
            with open(f"/proc/{self.pid}/mem", "r+b", buffering=0) as self.memory:
                self.arguments_start = self.registers(self.pid)["sp"] + self.bits // 8
                if not from_loader:
                    self.run_to_entry()
                child.returncode = self.step_to_exit()
        finally:
            if child.returncode is None:
                child.kill()
                # The first thread cannot be reaped before the others.
                while os.waitpid(-self.pid, WALL)[0] != self.pid:
                    continue
                child.returncode = -signal.SIGKILL
        assert child.returncode == 0, f"{command} ended with {child.returncode}"

    def read(self, address, size):
        return os.pread(self.memory.fileno(), size, address)

    def word(self, address):
        return int.from_bytes(self.read(address, self.bits // 8), "little")

    def registers(self, tid):
        values = (ctypes.c_uint64 * len(USER_REGS))()
        ptrace(GETREGS, tid, 0, values)
        return dict(zip(USER_REGS, values))

    def run_to_entry(self):
        vector = Path(f"/proc/{self.pid}/auxv").read_bytes()
        entry = dict(struct.iter_unpack("<QQ" if self.bits == 64 else "<II", vector))[AT_ENTRY]
        self.run_to(entry)

    def run_to(self, address):
        """At full speed, while there is only one thread."""
        original = self.read(address, 1)
        os.pwrite(self.memory.fileno(), b"\xcc", address)  # int3
        ptrace(CONT, self.pid)
        assert os.WSTOPSIG(os.waitpid(self.pid, 0)[1]) == signal.SIGTRAP
        os.pwrite(self.memory.fileno(), original, address)
        ptrace(POKEUSER, self.pid, 8 * USER_REGS.index("ip"), address)

    def read_mappings(self):
        """Only a system call changes the mappings, but for the growth of the main stack."""
        self.regions, biases, code = [], {}, set()
        for line in Path(f"/proc/{self.pid}/maps").read_text().splitlines():
            span, access, offset, _, inode, path = (line.split(maxsplit=5) + [""])[:6]
            start, end, offset = (int(text, 16) for text in (*span.split("-"), offset))
            biases.setdefault(path, start)
            self.regions.append((end, path, biases[path]))
            if "x" in access and path != "[vsyscall]":
                code.add((start, end, path, offset, int(inode)))
        for start, end, path, offset, inode in sorted(code - self.code):
            if path == "[vdso]":
                self.capture.answer(f"vdso {start:x}", data=self.read(start, end - start))
            self.capture.mapping(self.pid, start, end, path, offset, inode)
        self.code, self.places = code, {}

    def state_generated_code(self):
        """Writable code changes without a system call."""
        for start, end, path, *_ in self.code:
            if not path and (code := self.read(start, end - start)) != self.generated.get(start):
                self.generated[start] = code
                self.capture.readable(self.pid, "program", self.bits)
                self.capture.memory(self.pid, start, code)
                self.capture.poll()

    def region(self, address):
        return self.regions[bisect.bisect(self.regions, address, key=lambda region: region[0])]

    def place(self, address):
        if address not in self.places:
            _, path, base = self.region(address)
            is_fixed = not path or self.read(base + 16, 1)[0] == ET_EXEC  # e_type
            self.places[address] = Place(path or GENERATED, address - (0 if is_fixed else base))
        return self.places[address]

    def follow_stack_pointer(self, thread, sp):
        old, new = self.region(thread.sp - 1)[0], self.region(sp - 1)[0]
        if old != new:
            self.suspended[old] = list(thread.callers)
            if not thread.takes_signal:
                thread.is_starting = new not in self.suspended
                thread.callers = self.suspended.pop(new, [])

    def follow(self, thread, ip, sp):
        """Updates the shadow stack for the step that has brought the thread here."""
        self.follow_stack_pointer(thread, sp)
        callers, size = thread.callers, self.bits // 8
        if thread.takes_signal:
            trampoline = self.word(sp)
            callers.append(Caller(thread.ip, thread.sp, self.place(thread.ip), True))
            callers.append(Caller(trampoline, sp + size, self.place(trampoline)))
        elif sp == thread.sp - size and CALL.match(self.read(thread.ip, MAX_INSTRUCTION_SIZE)):
            # 32-bit code calls its next instruction to learn its own address.
            if (back := self.word(sp)) != ip:
                callers.append(Caller(back, thread.sp, self.place(back - 1)))
        elif callers and ip == callers[-1].address and sp >= callers[-1].sp:
            callers.pop()
        elif not 0 <= ip - thread.ip <= MAX_INSTRUCTION_SIZE:
            while callers and sp >= callers[-1].sp:
                callers.pop()
            if thread.is_starting:
                self.start_fiber(thread, sp)

    def start_fiber(self, thread, sp):
        """The C library's trampoline for makecontext is a frame, as that of a signal is."""
        thread.is_starting, back = False, self.word(sp)
        if any(start <= back < end and "/libc.so" in path for start, end, path, *_ in self.code):
            thread.callers.append(Caller(back, sp + self.bits // 8, self.place(back)))

    def copy_stacks(self, thread, sp):
        """A handler on an alternate stack needs the interrupted stack too."""
        starts = {}
        for pointer in (sp, *(c.sp for c in reversed(thread.callers) if c.is_interrupted)):
            end, path, _ = self.region(pointer)
            end = self.arguments_start if path == "[stack]" else end
            starts.setdefault(end, pointer - self.red_zone)
        return [(start, self.read(start, max(end - start, 0))) for end, start in starts.items()]

    def sample(self, tid, thread):
        registers = self.registers(tid)
        ip, sp = registers["ip"], registers["sp"]
        if registers["syscall"] != NO_SYSCALL or thread.ip is None:
            self.read_mappings()
        if thread.ip is not None:
            self.follow(thread, ip, sp)
        if self.place(ip).module == GENERATED and self.place(thread.ip).module != GENERATED:
            self.state_generated_code()
        thread.ip, thread.sp = ip, sp
        step = Step(tid, (self.place(ip), *[caller.place for caller in reversed(thread.callers)]))
        self.visits[step] += 1
        if self.visits[step] > self.repeats:
            return
        names = REGISTERS if self.bits == 64 else [name for name in REGISTERS if name[0] != "r"]
        known = {name: registers[name] % 2**self.bits for name in names}
        copy = stack(known, self.copy_stacks(thread, sp), self.bits)
        self.capture.sample(self.pid, copy, tid=tid)
        self.steps.append(step)
        assert len(self.steps) < MAX_STEPS

    def would_handle_interrupt(self, tid):
        status = Path(f"/proc/{tid}/status").read_text()
        blocked, caught = (int(mask, 16) for mask in re.findall(r"Sig(?:Blk|Cgt):\t(\w+)", status))
        return (caught & ~blocked) >> (self.interrupt - 1) & 1

    def next_interrupt(self, tid, thread):
        if not self.interrupt or thread.ip in self.interrupted:
            return 0
        if any(caller.is_interrupted for caller in thread.callers):
            return 0
        self.interrupted.add(thread.ip)
        return self.interrupt if self.would_handle_interrupt(tid) else 0

    def on_stop(self, tid, number):
        is_new = tid not in self.threads  # and then it was stopped by ptrace itself
        if is_new:
            self.threads[tid] = Thread()
            if tid != self.pid:
                self.capture.start_thread(self.pid, tid)
        thread = self.threads[tid]
        if is_new or number == signal.SIGTRAP:
            self.sample(tid, thread)
            if self.place(thread.ip) in self.skip:
                self.run_to(thread.callers[-1].address)
                self.read_mappings()
                self.sample(tid, thread)
            number = self.next_interrupt(tid, thread)
        # With a signal, the step ends at the first instruction of its handler.
        thread.takes_signal = bool(number)
        ptrace(SINGLESTEP, tid, 0, number)

    def step_to_exit(self):
        self.on_stop(self.pid, signal.SIGTRAP)
        while True:
            tid, status = os.waitpid(-self.pid, WALL)
            if not os.WIFSTOPPED(status):
                if tid == self.pid:
                    return os.waitstatus_to_exitcode(status)
            elif status >> 16:  # PTRACE_EVENT_CLONE, in the middle of that system call
                ptrace(SINGLESTEP, tid)
            else:
                # Another thread may have ended the process meanwhile.
                with contextlib.suppress(ProcessLookupError):
                    self.on_stop(tid, os.WSTOPSIG(status))
