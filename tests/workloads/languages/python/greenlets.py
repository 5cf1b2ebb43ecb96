"""Spins in the main greenlet, in one that it starts, and in those that gevent starts."""

import gevent
import greenlet


def spin(_=None):
    for _ in range(50000):
        pass


def plain():
    while True:
        sorted([0], key=spin)
        main.switch()


def spawned():
    while True:
        sorted([0], key=spin)
        gevent.sleep(0)


main = greenlet.getcurrent()
other = greenlet.greenlet(plain)
other.switch()
gevent.spawn(spawned)
print("ready", flush=True)
while True:
    spin()
    other.switch()
    gevent.sleep(0)
