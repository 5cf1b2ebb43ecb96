"""Debian's servers, each under load from its usual client. Each listens on loopback or on a socket
of its own, keeps its data in the empty folder that it is given, and yields its pid."""

import contextlib
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Sequence

from profilers import output
from services import NGINX_TEMP, ROOT, free_port, loaded_redis, running

FILES = ROOT / "bench" / "workloads" / "servers"
TOMCAT = Path("/usr/share/tomcat10")
PATIENCE = 120  # seconds
USER = "daemon"  # for the servers that refuse to run as root


def accepts(address: int | Path) -> bool:
    """The address is a port on loopback, or a Unix socket."""
    is_port = isinstance(address, int)
    with socket.socket(socket.AF_INET if is_port else socket.AF_UNIX) as probe:
        return probe.connect_ex(("127.0.0.1", address) if is_port else str(address)) == 0


@contextlib.contextmanager
def serving(
    command: Sequence[object], folder: Path, address: int | Path, stop: int = signal.SIGTERM
) -> Iterator[int]:
    """Unlike a kill, the signal lets a server end its workers and free its shared memory."""
    words, log = [str(word) for word in command], folder / "server.log"
    with log.open("ab") as file, subprocess.Popen(
        words, cwd=folder, stdin=subprocess.DEVNULL, stdout=file, stderr=file
    ) as server:
        try:
            deadline = time.monotonic() + PATIENCE
            while not accepts(address):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{words} did not start: {log.read_text()}")
                time.sleep(0.1)
            yield server.pid
        finally:
            server.send_signal(stop)


def as_user(folder: Path) -> list[str]:
    """Hands the folder to USER, and gives the start of a command that runs as that user."""
    shutil.chown(folder, USER)
    return ["setpriv", "--reuid", USER, "--regid", USER, "--clear-groups"]


def wrk(url: str, *headers: str) -> ContextManager[int]:
    options = [word for header in headers for word in ("-H", header)]
    return running(["wrk", "-t1", "-c8", "-d1h", "--timeout", "1m", *options, url])


def await_page(url: str) -> None:
    """wrk takes an error page for an answer, and this does not."""
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, None, PATIENCE).close()


def write_certificate(folder: Path) -> Path:
    """Gives the file that holds a self-signed RSA certificate and its key."""
    path = folder / "site.pem"
    subject = ["-subj", "/CN=localhost", "-newkey", "rsa:2048", "-noenc"]
    output("openssl", "req", "-x509", *subject, "-keyout", path, "-out", path)
    return path


@contextlib.contextmanager
def tls_clients(port: int) -> Iterator[None]:
    """Some keep their connection, so the cipher is hot. The others shake hands for each request."""
    url = f"https://127.0.0.1:{port}/"
    with wrk(url), wrk(url, "Connection: close"):
        yield


def nginx_site(folder: Path, port: int, tls: str = "") -> ContextManager[int]:
    """A master and a worker that serve a page of 256 KB."""
    (folder / "index.html").write_text("<p>A page of 32 bytes a line</p>" * 8192)
    (folder / "nginx.conf").write_text(
        "daemon off; pid nginx.pid; error_log stderr; events {}"
        f"http {{ access_log /dev/null; {NGINX_TEMP}"
        f"server {{ listen 127.0.0.1:{port} {tls}; root .; }} }}"
    )
    return serving(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"], folder, port)


@contextlib.contextmanager
def nginx(folder: Path) -> Iterator[int]:
    port, pem = free_port(), write_certificate(folder)
    tls = f"ssl; ssl_protocols TLSv1.2 TLSv1.3; ssl_certificate {pem}; ssl_certificate_key {pem}"
    with nginx_site(folder, port, tls) as pid, tls_clients(port):
        yield pid


@contextlib.contextmanager
def haproxy(folder: Path) -> Iterator[int]:
    """It ends TLS in front of an nginx."""
    backend = free_port()
    with nginx_site(folder, backend):
        port = free_port()
        (folder / "haproxy.cfg").write_text(
            "global\n maxconn 100\n"
            "listen site\n mode http\n option forwardfor\n"
            " timeout connect 1m\n timeout client 1m\n timeout server 1m\n"
            f" bind 127.0.0.1:{port} ssl crt {write_certificate(folder)}\n"
            f" server nginx 127.0.0.1:{backend}\n"
        )
        command = ["haproxy", "-db", "-f", "haproxy.cfg"]
        with serving(command, folder, port) as pid, tls_clients(port):
            yield pid


@contextlib.contextmanager
def mariadb(folder: Path) -> Iterator[int]:
    path, user = folder / "socket", as_user(folder)
    options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-flush-log-at-trx-commit=2"]
    output(*user, "mariadb-install-db", *options, "--auth-root-authentication-method=normal")
    server = [*user, "mariadbd", *options, "--skip-networking", f"--socket={path}"]
    load = ["sysbench", "oltp_read_write", f"--mysql-socket={path}", "--mysql-user=root"]
    load += ["--mysql-db=test", "--threads=4", "--time=3600"]
    with serving(server, folder, path) as pid:
        output(*load, "prepare")
        with running([*load, "run"]):
            yield pid


@contextlib.contextmanager
def postgresql(folder: Path) -> Iterator[int]:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    data, user = folder / "data", as_user(folder)
    output(*user, programs / "initdb", "--no-sync", "-U", "bench", data)
    server = [*user, programs / "postgres", "-D", data, "-k", folder, "-h", "", "-p", 5432]
    server += ["-c", "synchronous_commit=off"]
    client = ["-h", str(folder), "-p", "5432", "-U", "bench"]
    with serving(server, folder, folder / ".s.PGSQL.5432", stop=signal.SIGINT) as pid:
        while subprocess.run([programs / "pg_isready", "-q", *client]).returncode == 1:
            time.sleep(0.1)  # it listens before it has recovered
        load = [str(programs / "pgbench"), *client]
        output(*load, "--initialize", "postgres")
        with running([*load, "--no-vacuum", "--client", "4", "--time", "3600", "postgres"]):
            yield pid


@contextlib.contextmanager
def memcached(folder: Path) -> Iterator[int]:
    port = free_port()
    server = [*as_user(folder), "memcached", "-l", "127.0.0.1", "-p", port]
    load = ["memcaslap", "-s", f"127.0.0.1:{port}", "--binary", "-T", "1", "-c", "16", "-t", "1h"]
    with serving(server, folder, port) as pid, running(load):
        yield pid


@contextlib.contextmanager
def tomcat(folder: Path) -> Iterator[int]:
    """It compresses a JSP page. The JIT is still at work while it is profiled."""
    for name, place in (("server.xml", "conf"), ("web.xml", "conf"), ("index.jsp", "webapps/ROOT")):
        (folder / place).mkdir(parents=True, exist_ok=True)
        shutil.copy(FILES / name, folder / place)
    (folder / "conf/catalina.properties").write_text(f"common.loader={TOMCAT}/lib/*.jar\n")
    port = free_port()
    server = ["env", f"CATALINA_BASE={folder}", f"CATALINA_TMPDIR={folder}"]
    server += [f"CATALINA_OPTS=-Dport={port}", f"{TOMCAT}/bin/catalina.sh", "run"]
    url = f"http://127.0.0.1:{port}/index.jsp"
    with serving(server, folder, port) as pid:
        await_page(url)
        with wrk(url, "Accept-Encoding: gzip"):
            yield pid


@contextlib.contextmanager
def puma(folder: Path) -> Iterator[int]:
    """It runs a Rails application."""
    port = free_port()
    server = ["puma", "-e", "production", "-b", f"tcp://127.0.0.1:{port}", FILES / "config.ru"]
    url = f"http://127.0.0.1:{port}/"
    with serving(server, folder, port) as pid:
        await_page(url)
        with wrk(url, "Accept-Encoding: gzip"):
            yield pid


SERVERS: dict[str, Callable[[Path], ContextManager[int]]] = {
    "redis": loaded_redis,
    "nginx with TLS": nginx,
    "haproxy with TLS": haproxy,
    "MariaDB": mariadb,
    "PostgreSQL": postgresql,
    "memcached": memcached,
    "Tomcat": tomcat,
    "Puma": puma,
}
PROGRAMS = (
    "haproxy", "mariadbd", "sysbench", "memcached", "memcaslap", "puma", "openssl",
    f"{TOMCAT}/bin/catalina.sh",
)
