"""clients.py URL COUNT PAUSE: that many clients each ask for the URL over and over, with a pause of
about that many seconds. It prints "ready" once all have sent a request."""

import http.client
import random
import sys
import threading
import time
import urllib.parse


def ask(url, pause, started):
    connection = http.client.HTTPConnection(url.netloc)
    connection.request("GET", url.path)
    started.wait()
    while True:
        response = connection.getresponse()
        response.read()
        assert response.status == 200, response.status
        time.sleep(pause * random.uniform(0.5, 1.5))
        connection.request("GET", url.path)


def main(url, count, pause):
    started = threading.Barrier(int(count) + 1)
    for _ in range(int(count)):
        arguments = (urllib.parse.urlsplit(url), float(pause), started)
        threading.Thread(target=ask, args=arguments).start()
    started.wait()
    print("ready", flush=True)


main(*sys.argv[1:])
