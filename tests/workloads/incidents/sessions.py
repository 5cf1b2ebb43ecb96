"""sessions.py COUNT PAUSE SCRIPT CLIENT...: that many of a database's clients each run the script
over and over, with a pause of about that many seconds after each line. "{row}" in it is a random
number below 1000. It prints "ready" once all have run it."""

import random
import subprocess
import sys
import threading
import time


def converse(command, script, pause, started):
    client = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run_script():
        for line in script.format(row=random.randrange(1000)).splitlines():
            print(line, "select 'done';", file=client.stdin, flush=True)
            assert "done\n" in client.stdout
            time.sleep(pause * random.uniform(0.5, 1.5))

    run_script()
    started.wait()
    while True:
        run_script()


def main(count, pause, script, *command):
    started = threading.Barrier(int(count) + 1)
    for _ in range(int(count)):
        threading.Thread(target=converse, args=(command, script, float(pause), started)).start()
    started.wait()
    print("ready", flush=True)


main(*sys.argv[1:])
