"""Reaches `spin` by each way that a Python frame can be entered."""

import asyncio
import ctypes
import os


def spin():
    for _ in range(10000):
        pass


def numbers():
    for number in range(2):
        spin()
        yield number


def delegate():
    yield from numbers()


def generators():
    for _ in delegate():
        pass


async def inner():
    spin()


async def outer():
    # Only once: under Wine, samples fall in step with the event loop's system calls.
    await asyncio.sleep(0)
    while True:
        await inner()
        generators()
        callbacks()
        Größe().計算()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(left, right):
    spin()
    return 0


def callbacks(qsort=(ctypes.cdll.msvcrt if os.name == "nt" else ctypes.CDLL(None)).qsort):
    qsort((ctypes.c_int * 2)(), ctypes.c_size_t(2), ctypes.c_size_t(4), compare)


class Größe:
    def __init__(self):
        spin()

    def 計算(self):
        spin()


print("ready", flush=True)
asyncio.run(outer())
