"""A made-up recording whose every wait is known, and its parts."""

from .made_up import LIBC, PROGRAM, VMLINUX, Frame, Recording, Thread, frame

REQUEST, WRITER, FLUSHER, POOL = (
    Thread(100, 101 + index, name, "shop")
    for index, name in enumerate(["request", "writer", "flusher", "pool"])
)
START = [frame("clone3", LIBC), frame("start_thread", LIBC)]
SWITCH = frame("schedule", VMLINUX)


def calls(*names, into):
    return [*START, *names, frame(into, LIBC), SWITCH]


def variable(name, into=0, at=0x8000):
    return Frame(PROGRAM, ((name, "", 0),), at + into, into, 0, False)


def service():
    """Ten seconds. A request waits for a lock whose holder waits for the disk."""
    made = Recording()
    lock = {"address": 0x5000, "variable": variable("cache_lock")}
    holder = (WRITER, calls("write_loop", "refresh", into="pthread_mutex_unlock"))
    lookup = calls("serve", "lookup", into="pthread_mutex_lock")
    made.wait(lookup, "lock", 1, 3, REQUEST, waker=holder, **lock)
    made.wait(lookup, "run_queue", 4, 0.5, REQUEST)
    made.wait(lookup, "lock", 5, 1, REQUEST, waker=holder, **lock)
    made.wait(calls("serve", "ask", into="recv"), "network", 6, 1.5, REQUEST, file="10.0.0.7:5432")
    made.wait(calls("serve", "ask", into="recv"), "network", 8, 0.5, REQUEST, file="10.0.0.7:6379")
    made.run(0, 3.5, REQUEST)
    made.wait(calls("write_loop", "refresh", into="fsync"), "disk", 0.5, 3, WRITER,
              file="/data/log", device="vda")
    made.wait(calls("write_loop", "rest", into="nanosleep"), "sleep", 6, 0.25, WRITER, length=0.001)
    made.run(0, 6.75, WRITER)
    made.wait(calls("work", into="pthread_cond_wait"), "condition", 0, 10, POOL)
    made.wait(["main", frame("epoll_wait", LIBC)], "poll", 0, 10)
    for tick in range(1000):
        made.add([*START, "write_loop"], thread=WRITER, seconds=9 + tick / 1000)
        if tick < 400:
            made.add([*START, "serve"], thread=REQUEST, seconds=9.0005 + tick / 1000)
    return made
