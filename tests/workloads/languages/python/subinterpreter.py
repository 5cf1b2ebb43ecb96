"""Runs code in a subinterpreter: by turns with its own, or for ever on another thread."""

import sys
import threading
import time

try:
    import _interpreters as interpreters
except ImportError:
    import _xxsubinterpreters as interpreters


def own():
    for _ in range(50000):
        pass


def host(interpreter, code):
    interpreters.run_string(interpreter, code)


def nap():
    while True:
        time.sleep(0.001)


created = interpreters.create()
host(created, "def guest():\n for _ in range(50000): pass")
print("ready", flush=True)
if sys.argv[1:] == ["thread"]:
    # Before 3.12 the GIL is shared, and a subinterpreter gives it up only when it blocks.
    forever = "import time\nwhile True: guest(); time.sleep(0.0001)"
    threading.Thread(target=host, args=[created, forever]).start()
    nap()
while True:
    own()
    host(created, "guest()")
