"""The processes that the benchmark profiles."""

import contextlib
import mmap
import os
import socket
import subprocess
import time
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Sequence

ROOT = Path(__file__).resolve().parents[1]
# Directives that keep nginx's temporary files in its own folder.
NGINX_TEMP = "".join(
    f"{kind}_temp_path temp;" for kind in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
)

Speed = Callable[[float], float]  # how many a second, over that many seconds from now


def speed_of(count: Callable[[], int]) -> Speed:
    def speed(seconds: float) -> float:
        before, start = count(), time.monotonic()
        time.sleep(seconds)
        return (count() - before) / (time.monotonic() - start)

    return speed


@contextlib.contextmanager
def running(command: list[str], ready: bytes = b"") -> Iterator[int]:
    """Gives the pid of a command once it has printed `ready`, and kills it afterwards."""
    output = subprocess.PIPE if ready else subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output) as process:
        try:
            if process.stdout and not any(ready in line for line in process.stdout):
                raise RuntimeError(f"{command} did not start")
            yield process.pid
        finally:
            process.kill()


class Busy:
    """A running workload that counts its work."""

    def __init__(self, pid: int, counter: memoryview) -> None:
        self.pid = pid
        self.counter = counter

    def throughput(self, seconds: float) -> float:
        """Units of work a second, over the next `seconds`."""
        return speed_of(lambda: self.counter[0])(seconds)


@contextlib.contextmanager
def counting(folder: Path, name: str, *arguments: object, flags: Sequence[str] = (),
             is_pinned: bool = True) -> Iterator[Busy]:
    """Builds and runs workloads/NAME.c. If it is pinned, all its threads share one CPU, so that
    where the scheduler puts them adds no noise."""
    program = folder / name
    usual = ["-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-D_GNU_SOURCE"]
    source = ROOT / "bench" / "workloads" / f"{name}.c"
    subprocess.run(["gcc", *usual, *flags, "-pthread", "-o", program, source], check=True)
    pin = ["taskset", "-c", str(max(os.sched_getaffinity(0)))] if is_pinned else []
    with open(os.memfd_create("counter"), "r+b") as file:
        file.truncate(8)
        counter = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")
        path = f"/proc/{os.getpid()}/fd/{file.fileno()}"
        with running([*pin, str(program), path, *map(str, arguments)], ready=b"ready") as pid:
            yield Busy(pid, counter)


def busy(folder: Path, mode: str) -> ContextManager[Busy]:
    return counting(folder, "busy", mode)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def loaded_redis(folder: Path) -> Iterator[int]:
    """Gives the pid of a redis-server that redis-benchmark keeps busy on loopback."""
    port = str(free_port())
    server = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    load = ["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q", "-l", "-n", "50000", "-P", "8"]
    load += ["-r", "10000", "-t", "set,get,incr,lpush,lpop,sadd,hset,zadd"]
    with running([*server, "--dir", str(folder)], ready=b"Ready to accept") as pid, running(load):
        yield pid


@contextlib.contextmanager
def counted_redis(folder: Path) -> Iterator[tuple[int, Speed]]:
    """Fifty clients increment one key without pipelining, so that the server often waits."""
    port = free_port()
    server = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    load = ["redis-benchmark", "-h", "127.0.0.1", "-p", str(port), "-q", "-n", "2000000000"]
    cpus = os.sched_getaffinity(0)
    server = ["taskset", "-c", str(max(cpus)), *server]
    load = ["taskset", "-c", str(min(cpus)), *load]
    with running([*server, "--dir", str(folder)], ready=b"Ready to accept") as pid:
        with running([*load, "incr", "n"]), socket.create_connection(("127.0.0.1", port)) as link:

            def count() -> int:
                link.sendall(b"incr n\r\n")
                return int(link.recv(64)[1:])

            yield pid, speed_of(count)


@contextlib.contextmanager
def loaded_nginx(folder: Path) -> Iterator[int]:
    """Gives the pid of an nginx, in one process, that compresses a page for wrk on loopback."""
    address = f"127.0.0.1:{free_port()}"
    (folder / "index.html").write_text("<p>A page to compress.</p>\n" * 100)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; error_log /dev/stdout notice; events {}"
        f"http {{ access_log off; gzip on; {NGINX_TEMP} server {{ listen {address}; root .; }} }}"
    )
    server = ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
    load = ["wrk", "-t1", "-c16", "-d1h", "-H", "Accept-Encoding: gzip", f"http://{address}/"]
    with running(server, ready=b"getrlimit") as pid, running(load):
        yield pid
