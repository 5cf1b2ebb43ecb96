"""What tests/workloads/runtimes/locks/Deadlocks.java leaves behind, and what jstack makes of it."""

import re

CYCLES = {"monitor2": 2, "monitor3": 3, "lock2": 2, "lock3": 3, "mixed2": 2, "mixed3": 3}
IN_CYCLES = {f"{name}-{index}": f"{name}-{(index + 1) % size}"
             for name, size in CYCLES.items() for index in range(size)}
OWNERS = IN_CYCLES | {"bystander-0": "monitor2-0", "parked-1": "parked-0",
                      "notified-1": "notified-0", "signalled-1": "signalled-0"}
ADDRESS = "0x[0-9a-f]+"
ACCOUNT = rf"monitor {ADDRESS} of Deadlocks\$Account"
LOCKS = {
    "monitor2-0": ACCOUNT, "monitor2-1": ACCOUNT, "bystander-0": ACCOUNT, "notified-1": ACCOUNT,
    "monitor3-0": rf"monitor {ADDRESS} of Deadlocks\$Stock",
    "monitor3-1": rf"monitor {ADDRESS} of Deadlocks\$Stock\.class",
    "mixed3-0": f"monitor {ADDRESS} of an array",
    "lock2-0": f"ReentrantLock {ADDRESS}", "signalled-1": f"ReentrantLock {ADDRESS}",
    "ended-1": f"ReentrantLock {ADDRESS}",
    "lock3-0": f"ReentrantReadWriteLock {ADDRESS}", "shared-1": f"ReentrantReadWriteLock {ADDRESS}",
}
HOLDERS = {"parked-0", "notified-0", *(f"holder-{index}" for index in range(5))}


def rotated(names):
    first = names.index(min(names))
    return tuple(names[first:] + names[:first])


def cycles_of_jstack(text):
    """Each thread is followed by the owner of its lock. A report may begin with a bystander."""
    cycles = set()
    for report in text.split("Found one Java-level deadlock:")[1:]:
        edges = re.findall(r'"([^"]+)":\n.*\n +which is held by "([^"]+)"', report)
        names = [waiter for waiter, _ in edges]
        cycles.add(rotated(names[names.index(edges[-1][1]):]))
    return cycles


def cycles_of(dump):
    return {rotated([thread["name"] for thread in cycle["threads"]]) for cycle in dump["deadlocks"]}


def owners_of(dump):
    waits = {thread["name"]: thread["waits_for"] or {} for thread in dump["threads"]}
    return {name: wait["owner"]["name"] for name, wait in waits.items() if wait.get("owner")}


def expect_locks(dump):
    assert owners_of(dump) == OWNERS
    assert len(cycles_of(dump)) == len(CYCLES)
    locks = {thread["name"]: thread["waits_for"]["target"] for thread in dump["threads"]
             if thread["waits_for"] and thread["waits_for"]["kind"] == "lock"}
    for name, pattern in LOCKS.items():
        assert re.fullmatch(rf"{pattern} \(pid \d+\)", locks[name]), name
    # One monitor in two methods is one lock, and two monitors in one method are two.
    assert locks["bystander-0"] == locks["monitor2-1"] != locks["monitor2-0"]
    free = ("free-", "holder-", "signalled-2")
    assert not [name for name in locks if name.startswith(free)], locks
