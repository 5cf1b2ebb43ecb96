"""Spends 50, 30 and 20 parts of its time in three functions. `shares.py ROUNDS` does so in
workers that each live for that many rounds, as those of a server that replaces them."""

import os
import sys


def fifty(size):
    for _ in range(50):
        for _ in range(size):
            pass


def thirty(size):
    for _ in range(30):
        for _ in range(size):
            pass


def twenty(size):
    for _ in range(20):
        for _ in range(size):
            pass


def main(rounds):
    for number in range(rounds):
        size = 150 + number * 37 % 101  # so that no round keeps step with the timer
        fifty(size)
        thirty(size)
        twenty(size)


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
