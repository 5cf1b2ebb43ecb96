"""A strict stand-in for Pyroscope's POST /ingest, on loopback.

Go's pprof decodes each body, but only after the answer, so that the agent never waits for it.
"""

import contextlib
import functools
import gzip
import http.server
import re
import socket
import ssl
import tempfile
import threading
import time
import urllib.parse

from .processes import wait_until
from .programs import require, run

SERIES = re.compile(r"([\w./-]+)\{((?:[A-Za-z_]\w*=[^,{}]+,?)*)\}", re.A)
PARAMETERS = {"name", "from", "until", "format", "spyName", "sampleRate"}


@functools.cache
def decode(body):
    with tempfile.NamedTemporaryFile(suffix=".pb.gz") as file:
        file.write(body)
        file.flush()
        return run(require("go"), "tool", "pprof", "-raw", file.name).stdout


class Request:
    """Holds a request to the server's rules and default limits."""

    def __init__(self, path, headers, body):
        self.headers, self.body, self.arrival = headers, body, time.monotonic()
        url = urllib.parse.urlsplit(path)
        query = dict(urllib.parse.parse_qsl(url.query, strict_parsing=True))
        assert url.path == "/ingest" and query.keys() == PARAMETERS and query["format"] == "pprof"
        self.name, labels = SERIES.fullmatch(query["name"]).groups()
        labels = [label.split("=", 1) for label in labels.split(",")]
        self.labels = dict(labels)
        assert len(self.labels) == len(labels) <= 26
        self.start, self.end = int(query["from"]), int(query["until"])
        assert time.time() - 3600 < self.start < self.end < time.time() + 600
        assert len(gzip.decompress(body)) <= 2 << 20

    @property
    def raw(self):
        return decode(self.body)

    @property
    def counts(self):
        return [int(count) for count in re.findall(r"^ +(\d+) +\d+:[\d ]*$", self.raw, re.M)]

    @property
    def began(self):
        return re.search("Time: (.*)", self.raw)[1]

    def check_body(self):
        self.raw.encode()
        assert "PeriodType: cpu nanoseconds" in self.raw
        assert "samples/count cpu/nanoseconds" in self.raw
        assert 0 < len(self.counts) <= 16000


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        owner = self.server.owner
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            request = Request(self.path, self.headers, body)
        except BaseException as fault:
            owner.faults.append((self.path, fault))
            return self.send_error(400)
        owner.tries.append(request)
        status, headers, text = owner.answer(request) or (200, {}, "")
        if status == 200:
            owner.profiles.append(request)
        self.send_response(status)
        for header in (headers | {"Content-Length": len(text)}).items():
            self.send_header(*header)
        with contextlib.suppress(ConnectionError):  # the agent may have ended meanwhile
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Pyroscope:
    """Its port refuses connections until `start`. `answer` may give a status, headers and text."""

    def __init__(self):
        self.tries, self.profiles, self.faults = [], [], []
        self.answer = lambda request: None
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler, False)
        self.server.owner = self
        self.server.server_bind()
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.thread = threading.Thread(target=self.server.serve_forever, args=[0.05])

    def start(self, certificate=None):
        self.server.server_activate()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
            self.url = self.url.replace("http:", "https:")
        self.thread.start()
        return self

    def wait_for(self, count):
        wait_until(lambda: self.faults or len(self.profiles) >= count, f"{count} profiles")
        assert not self.faults
        return self.profiles[count - 1]

    def close(self):
        if self.thread.is_alive():
            self.server.shutdown()
        self.server.server_close()
        assert not self.faults
        for request in self.tries:
            request.check_body()


HOST = socket.gethostname()
