"""One thread blocks and one spins. The tests know the lines by their marks."""
import os
import threading


def hold(pipe):
    os.read(pipe, 1)  # BLOCKED


def spin():
    while True: pass  # noqa: E701; RUNNING


threading.Thread(target=hold, args=(os.pipe()[0],)).start()
print("ready", flush=True)
spin()
