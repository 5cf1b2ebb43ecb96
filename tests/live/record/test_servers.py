"""Debian's own stripped builds of redis and nginx, under load on loopback."""

import pytest

from support import full, require
from support.processes import wait_until
from support.servers import busy_redis, free_port
from support.stacks import libc

NGINX_CONFIG = """
daemon off;
user daemon;
worker_processes 2;
pid nginx.pid;
error_log stderr notice;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    gzip on;
    server {{
        listen 127.0.0.1:{port};
        root .;
    }}
}}
"""

START = rf"[^;\[]+;(?:{libc('_*libc_start_[a-z_]+')};){{2}}main"


@pytest.mark.parametrize("engine", ["bpf", full("perf"), full("ptrace")])
def test_redis(launch, record, scratch, engine):
    load = ["-P", 8, "-r", 10000, "-t", "set,get,lpush,lpop,sadd,zadd"]
    server = busy_redis(launch, scratch, *load, user="daemon")
    recording = record(server, engine=engine, seconds=1.5, rate=1999)
    recording.stacks.expect_whole()
    commands = recording.stacks.through("processCommand")
    chain = f"{START};aeMain;.*readQueryFromClient;processInputBuffer;.*processCommand.*"
    commands.expect(chain)
    assert "redis" in recording.result.stdout


@pytest.mark.parametrize("engine", [full("bpf"), "perf", full("ptrace")])
def test_nginx(launch, record, scratch, engine):
    port = free_port()
    (scratch / "nginx.conf").write_text(NGINX_CONFIG.format(port=port))
    (scratch / "index.html").write_text("<p>A page to compress.</p>\n" * 100)
    (scratch / "index.html").chmod(0o644)
    options = ["-p", scratch, "-c", "nginx.conf", "-e", "stderr"]
    master = launch(require("nginx"), *options, ready="start worker process")
    wait_until(lambda: len(master.descendants()) == 2, "the workers")
    load = ["-t", 1, "-c", 16, "-d", 120, "-H", "Accept-Encoding: gzip"]
    launch(require("wrk"), *load, f"http://127.0.0.1:{port}/", ready=None)
    recording = record(master, engine=engine, seconds=1.5, rate=1999)
    recording.stacks.expect_whole()
    worker = f"{START};ngx_master_process_cycle;.*ngx_spawn_process"
    chain = f"{worker};.*ngx_process_events_and_timers.*"
    # The loop that waits for events, and the master, run now and then too.
    recording.stacks.expect(f"{START};ngx_master_process_cycle(?:;.*)?")
    recording.stacks.through("ngx_process_events_and_timers").expect(chain, samples=500)
    assert recording.stacks.through("deflate").total > 0
    assert recording.pids() & set(master.descendants())
