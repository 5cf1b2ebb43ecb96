"""What the tests of real servers share."""

import contextlib
import glob
import os
import socket
import urllib.request
from pathlib import Path

from .processes import unique_name, wait_until
from .programs import require, unavailable

TOMCAT = Path("/usr/share/tomcat10")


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


def fetch(port, path="", timeout=None):
    """One answer of a local HTTP server, which may still be starting."""

    def answer():
        with contextlib.suppress(urllib.error.URLError, ConnectionError):
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/{path}", None, timeout).read()

    return wait_until(answer, f"an answer on port {port}")


def postgres_folder():
    found = glob.glob("/usr/lib/postgresql/*/bin/initdb")
    return Path(max(found)).parent if found else unavailable("PostgreSQL is not installed")


def start_postgres(launch, folder, port, *settings):
    """Its user is `tester`. It uses no shared memory that would outlive a kill."""
    programs, data = postgres_folder(), folder / "data"
    launch(programs / "initdb", "-N", "-U", "tester", data, user="daemon", ready=None).wait()
    options = ["-D", data, "-k", folder, "-h", "127.0.0.1", "-p", port]
    for setting in ("dynamic_shared_memory_type=mmap", *settings):
        options += ["-c", setting]
    return launch(require("unshare"), "--ipc", require("setpriv"), "--reuid=daemon",
                  programs / "postgres", *options, ready="ready to accept")


def start_mariadb(launch, folder, *options):
    """Gives the server, and the command of a client that reads statements from its input."""
    options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M", *options]
    launch(require("mariadb-install-db"), *options, "--auth-root-authentication-method=normal",
           user="daemon", ready=None).wait()
    socket_option = f"--socket={folder}/socket"
    server = launch(require("mariadbd"), *options, "--skip-networking", socket_option,
                    user="daemon", ready="ready for connections")
    return server, [require("mariadb"), "--no-defaults", socket_option, "-uroot", "-n", "test"]


def tell(client, statements):
    """Sends them to a database's client that was launched, without waiting for the answer."""
    os.write(client.popen.stdin.fileno(), f"{statements}\n".encode())
    return client


def execute(client, statements):
    """The same, but waits until they have run."""
    mark = unique_name()
    return tell(client, f"{statements} select '{mark}';").expect(mark)
