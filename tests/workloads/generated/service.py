"""outer calls inner, which does the work. It prints "ready" without calling either."""

import time


def inner():
    total = 0
    for number in range(20000):
        total += number * number
    return total


def outer():
    return inner() + 1


print("ready", flush=True)
while time.process_time() < 600:
    outer()
