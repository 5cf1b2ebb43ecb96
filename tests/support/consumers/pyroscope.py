"""A strict stand-in for Pyroscope's POST /ingest, on loopback.

Its refusals are those of pkg/ingester/pyroscope/ingest_handler.go and pkg/validation/validate.go.
Go's pprof decodes each body, but only after the answer, so that the agent never waits for it.
"""

import contextlib
import functools
import gzip
import http.server
import json
import re
import socket
import ssl
import tempfile
import threading
import time
import urllib.parse
from collections import Counter

from ..processes import wait_until
from ..programs import require, run

SERIES = re.compile(r"([\w./-]+)\{((?:[A-Za-z_]\w*=[^,{}]+,?)*)\}", re.A)
PARAMETERS = {"name", "from", "until", "format", "spyName", "sampleRate"}


@functools.cache
def decode(body):
    with tempfile.NamedTemporaryFile(suffix=".pb.gz") as file:
        file.write(body)
        file.flush()
        return run(require("go"), "tool", "pprof", "-raw", "-symbolize=none", file.name).stdout


def failure(code, message):
    """The answer to any error behind the handler, with that code of Connect's."""
    status = 429 if code == "resource_exhausted" else 422
    text = f"pushing IngestInput-pprof failed push series with index 0 and id  failed: {code}: "
    body = {"code": code if status == 429 else "unknown", "message": text + message}
    return status, {}, json.dumps(body, separators=",:") + "\n"


def fields(message):
    """The fields of a protobuf message, as pairs of a number and an integer or bytes."""
    at = 0

    def varint():
        nonlocal at
        value = shift = 0
        while message[at] & 0x80:
            value, shift, at = value | (message[at] & 0x7F) << shift, shift + 7, at + 1
        at += 1
        return value | message[at - 1] << shift

    while at < len(message):
        key, value = varint(), varint()
        if key & 7:
            value, at = message[at:at + value], at + value
        yield key >> 3, value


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
        assert self.start < self.end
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

    def numbered_stacks(self):
        """Counts the stacks of a profile too large for `raw`. It has under 128 locations, whose
        functions are named by numbers, and under 128 samples of any one stack."""
        parts = {number: [] for number in range(16)}
        for number, value in fields(gzip.decompress(self.body)):
            parts[number].append(value)
        names = {row[1]: parts[6][row[2]] for row in map(dict, map(fields, parts[5]))}
        functions = bytearray(256)
        for row in map(dict, map(fields, parts[4])):
            functions[row[1]] = int(names[dict(fields(row[4]))[1]])
        assert len(parts[2]) <= 16000
        stacks = Counter()
        for row in map(dict, map(fields, parts[2])):
            stacks[row[1].translate(functions)] += row[2][0]
        return stacks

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
        status, headers, text = owner.answer(request) or owner.check_age(request) or (200, {}, "")
        if (status, text) == (200, ""):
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
        self.reject_older_than = 3600
        self.checks_bodies = True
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

    def check_age(self, request):
        now = time.time()
        start = now - (self.reject_older_than or now)
        if start < request.start < now + 600:
            return None
        own, start, end = (time.strftime("%Y-%m-%d %H:%M:%S +0000 UTC", time.gmtime(moment))
                           for moment in (request.start, start, now + 600))
        return failure("invalid_argument", f"profile with labels '{request.labels}' is outside of "
                       f"ingestion window (profile timestamp: {own}, the ingestion window starts "
                       f"at {start} and ends at {end})")

    def wait_for(self, count):
        wait_until(lambda: self.faults or len(self.profiles) >= count, f"{count} profiles")
        assert not self.faults
        return self.profiles[count - 1]

    def close(self):
        if self.thread.is_alive():
            self.server.shutdown()
        self.server.server_close()
        assert not self.faults
        for request in self.tries if self.checks_bodies else ():
            request.check_body()


HOST = socket.gethostname()
