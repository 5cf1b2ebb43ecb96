"""Works under 20,000 frames."""

import sys


def descend(depth):
    if depth:
        descend(depth - 1)
    print("ready", flush=True)
    while True:
        pass


sys.setrecursionlimit(30000)
descend(20000)
