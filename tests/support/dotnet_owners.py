"""What the threads of workloads/runtimes/Owners.cs wait for."""

import re

from .runtimes import build_csharp

UNFINISHED, HAS_OWNER, HOLDS_LOCK, OWNER_EXITED = 2, 32, 128, 1024
ACCOUNT = "monitor of Account"
MONITORS = {
    "pair0": (ACCOUNT, "pair1"),
    "pair1": (ACCOUNT, "pair0"),
    "trio0": ("monitor of System.Object", "trio1"),
    "trio1": ("monitor of System.Object", "trio2"),
    "trio2": ("monitor of System.Object", "trio0"),
    "reader": ("monitor of Ledger", "keeper"),
    "patient": ("monitor of Ledger", "keeper"),
    "pulsed": ("monitor of Mailbox", "sender"),
    "early": (ACCOUNT, "exited"),
    "late": (ACCOUNT, "exited"),
    "third": (ACCOUNT, "second"),
}
LOCKS = {"lock0": ("Lock", "lock1"), "lock1": ("Lock", "lock0")}
INFLATED = {"pair0", "pair1", "trio0", "trio1", "trio2", "keeper", "sender", "inflated", "second"}


def build_owners(folder, version):
    return build_csharp(folder, "Owners.cs", version=9 if version >= 9 else 6)


def expect_owners(samples, version, has_dac_table=True):
    """No other thread may have a lock, an owner, or the flag of a holder."""
    last = {sample.tid: sample for sample in samples if sample.flags & UNFINISHED}
    locked = {wait.thread: wait for wait in last.values() if " 0x" in wait.target}

    def owner(wait):
        if wait.flags & HAS_OWNER:
            return last[wait.waker].thread
        return "exited" if wait.flags & OWNER_EXITED else None

    expected = MONITORS | (LOCKS if version >= 9 else {})
    expected["viewer"] = ("ReaderWriterLockSlim", "writer" if has_dac_table else None)
    found = {name: (re.sub(r" 0x\w+", "", wait.target), owner(wait))
             for name, wait in locked.items()}
    wrong = dict(found.items() ^ expected.items())
    assert not wrong, (wrong, [(wait.thread, wait.flags, wait.functions) for wait in last.values()
                               if wait.thread in wrong])
    assert locked["reader"].target == locked["patient"].target
    assert len({wait.target for wait in locked.values()}) == len(locked) - 1
    holders = {"thin", "nested", *(INFLATED if has_dac_table else ())}
    holders |= expected.keys() & LOCKS.keys()
    flagged = {wait.thread for wait in last.values() if wait.flags & HOLDS_LOCK}
    assert flagged == holders, flagged ^ holders
