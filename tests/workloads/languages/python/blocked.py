"""Blocks a thread deep in its code, and prints Python's own backtrace of it, root first."""

import json
import sys
import threading
import time
import traceback


def recurse(depth, lock):
    if depth:
        return [recurse(depth - 1, lock) for _ in "x"]
    # A jump of many lines takes more than one entry of a line table.
    far = {}
    exec(compile("def far(lock):" + "\n" * 300 + " lock.acquire()", "<far>", "exec"), far)
    return sorted(
        [lock],
        key=far["far"],
    )


def generator(lock):
    try:
        raise ValueError
    except ValueError:
        yield recurse(3, lock)


class Waiter:
    def __init__(self, lock):
        next(generator(lock))


def work(lock):
    for _ in range(50):
        Waiter(threading.Lock())
    Waiter(lock)


held = threading.Lock()
held.acquire()
thread = threading.Thread(target=work, args=[held], daemon=True)
thread.start()
while True:
    time.sleep(0.01)
    leaf = sys._current_frames()[thread.ident]
    if leaf.f_code.co_name == "far" and leaf.f_lineno == 301 and leaf.f_locals["lock"] is held:
        break
frames = [(getattr(frame.f_code, "co_qualname", frame.f_code.co_name), frame.f_code.co_filename,
           line) for frame, line in traceback.walk_stack(leaf)]
print(json.dumps(frames[::-1]))
print("ready", flush=True)
time.sleep(1000)
