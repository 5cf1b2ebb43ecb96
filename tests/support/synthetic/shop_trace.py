"""A made-up Windows machine with a worker, for the tests of import and of the etw engine."""

from .etl import KERNEL, CompactSwitches, Trace

PID, TID = 812, 816
NTDLL, APP, JIT = 0x77000000, 0x400000, 0x5000000
ROOT = [APP + 0x1001, NTDLL + 0x2001]
CHAIN = "ntdll.dll+0x2000;app.exe+0x1000"


class Shop(Trace):
    def __init__(self, pid=PID, is_wow64=False, **options):
        super().__init__(**options)
        self.pid = pid
        self.driver = KERNEL if self.pointer_size == 8 else 0x82000000
        self.image(0, self.driver, 0x10000, r"\SystemRoot\system32\drivers\filter.sys")
        self.process(pid, "w3wp.exe", is_wow64=is_wow64)
        self.thread(pid, TID, "worker")
        self.image(pid, NTDLL, 0x10000, r"C:\Windows\System32\ntdll.dll", pdb=("nt.pdb", b"n" * 20))
        self.image(pid, APP, 0x10000, r"C:\shop\app.exe")

    def work(self, address, count=1, in_driver=False):
        kernel = [self.driver + 0x30, self.driver + 0x41] if in_driver else []
        self.sample(self.pid, TID, [address, *ROOT], kernel, count)

    def walk(self, time, tid, address):
        """Both halves of the stack of a thread that is in a system call."""
        self.stack(time, self.pid, tid, [self.driver + 0x50])
        self.stack(time, self.pid, tid, [address, *ROOT])

    def resume(self, address, tid=TID, old=0, **how):
        """Gives the thread the CPU, after a wait at that address."""
        self.walk(self.switch(old, tid, **how), tid, address)

    def stall(self, address, seconds, reason, tid=TID):
        """The thread blocks, a timer wakes it, and it runs at once."""
        self.switch(tid, 0, reason)
        self.wait(seconds)
        self.ready(tid, by_dpc=True)
        self.resume(address, tid)


class CompactShop(CompactSwitches, Shop):
    pass
