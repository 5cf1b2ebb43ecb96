"""Which threads are marked as having a client that waits for them."""

import re
import socket
import time

import pytest

from support import require
from support.dumps import settle
from support.languages.python import DEBIAN
from support.processes import wait_until
from support.workloads import SOURCES

SERVER = SOURCES / "dump/server.py"
GUILTY = ["unanswered", "backlog"]
INNOCENT = ["keep_alive", "one_way_read", "one_way_select", "one_way_poll", "one_way_epoll",
            "with_logger"]
# A client counts as waiting after a second, on a clock that leaves out stolen time.
OLD = 1.3


def hanging_threads(server):
    return set(map(int, re.findall(r"hangs (\d+)", server.outputs()[0])))


@pytest.fixture
def serve(launch, cleanup):
    """Starts the servers, sends each one request, and waits until those are old. The servers get a
    CPU at once, since only a thread that ran just after a request is taken to have it."""

    def serve(*modes):
        servers = [launch("nice", "-n", -20, DEBIAN, "-S", SERVER, mode) for mode in modes]
        for server in servers:
            settle(server)
            port = int(server.outputs()[0].split()[1])
            cleanup.enter_context(socket.create_connection(("127.0.0.1", port))).send(b"request")
        for server, mode in zip(servers, modes):
            settle(server.expect("hangs") if mode in GUILTY else server)
        sent = time.monotonic()
        wait_until(lambda: time.monotonic() > sent + OLD, "the requests to grow old")
        return servers

    return serve


def test_only_a_thread_with_a_waiting_client_is_marked(serve, dump):
    servers = serve(*GUILTY, *INNOCENT)
    expected = set().union(*map(hanging_threads, servers))
    found = dump(*servers)
    marked = [thread for thread in found["threads"] if thread["waits_for"]["peer_waits"]]
    assert len(expected) == 2 and {thread["tid"] for thread in marked} == expected, {
        mode: server.pid for mode, server in zip(GUILTY + INNOCENT, servers)}
    assert {(t["state"], t["waits_for"]["stuck_cause"]) for t in marked} == {
        ("stuck", "peer_waits")}


@pytest.mark.full
@pytest.mark.parametrize("analysis", ["hotspots", "waits"])
def test_a_recording_finds_it_too(serve, attach, kernel_engine, analysis):
    pids = ",".join(str(server.pid) for server in serve("unanswered", "keep_alive"))
    recorder = attach("-p", pids, "-a", analysis, "--engine", kernel_engine, "-d", 1.5)
    [finding] = recorder.finish(check=False).summary["findings"]
    assert finding["kind"] == "stuck" and "while clients wait" in finding["text"]
    assert finding["text"].startswith("1 thread is stuck")


@pytest.mark.full
def test_in_another_network_namespace(launch, dump):
    server = settle(launch("unshare", "-n", "sh", "-c",
                           f"{require('ip')} link set lo up; exec {DEBIAN} {SERVER} backlog"))
    port = server.outputs()[0].split()[1]
    client = (f"import socket; c = socket.create_connection(('127.0.0.1', {port})); "
              "print('ready', flush=True); c.recv(1)")
    launch("nsenter", "-n", "-t", server.pid, DEBIAN, "-c", client)
    wait_until(lambda: dump(server)["threads"][0]["waits_for"]["peer_waits"], "the mark")
