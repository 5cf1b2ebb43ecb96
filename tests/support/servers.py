"""What the tests of real servers share."""

import socket

from .programs import require


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def busy_redis(launch, folder, *load, port=None, **options):
    """Starts Debian's redis-server, and redis-benchmark with those arguments on it."""
    port = port or free_port()
    settings = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder]
    server = launch(require("redis-server"), *settings, ready="Ready to accept", **options)
    loop = ["-h", "127.0.0.1", "-p", port, "-q", "-l", "-n", 20000]
    launch("timeout", 120, require("redis-benchmark"), *loop, *load, ready=None)
    return server
