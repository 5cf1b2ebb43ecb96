"""Spends 50, 30 and 20 parts of its time in three functions. `shares.py ROUNDS` does so in
workers that each live for that many rounds, as those of a server that replaces them."""

import itertools
import os
import sys


def spin(size):
    for _ in itertools.repeat(None, size):
        str(_)


def fifty(unit):
    spin(5 * unit)


def thirty(unit):
    spin(3 * unit)


def twenty(unit):
    spin(2 * unit)


def main(rounds):
    for number in range(rounds):
        unit = 200 + number * 617 % 401  # so that no round keeps step with the timer
        fifty(unit)
        thirty(unit)
        twenty(unit)


main(20)
print("ready", flush=True)
while True:
    if not sys.argv[1:]:
        main(1 << 30)
    elif os.fork():
        os.wait()
    else:
        main(int(sys.argv[1]))
        os._exit(0)
