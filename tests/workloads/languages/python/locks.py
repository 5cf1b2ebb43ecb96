"""Threads queue for two locks, and others wait in what the standard library builds on locks."""

import queue
import threading
import time

plain, recursive = threading.Lock(), threading.RLock()


def update():
    while True:
        with plain:
            time.sleep(0.005)
        time.sleep(0.001)


def recurse():
    while True:
        with recursive:
            time.sleep(0.005)
        time.sleep(0.001)


def consume():
    queue.Queue().get()


def drain():
    queue.SimpleQueue().get()


def listen():
    threading.Event().wait()


for target in (consume, drain, listen, *[update, recurse] * 3):
    threading.Thread(target=target).start()
print("ready", flush=True)
