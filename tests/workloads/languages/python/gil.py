"""One thread holds the GIL nearly all the time, and another needs it often."""

import threading
import time


def hog():
    while True:
        pass


def respond():
    while True:
        time.sleep(0.001)


threading.Thread(target=hog).start()
print("ready", flush=True)
respond()
