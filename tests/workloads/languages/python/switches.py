"""Two greenlets with different native stacks do nothing but switch."""

import greenlet


def plain():
    while True:
        second.switch()


def key(_):
    first.switch()


def sorting():
    while True:
        sorted([0], key=key)


first, second = greenlet.greenlet(plain), greenlet.greenlet(sorting)
print("ready", flush=True)
first.switch()
