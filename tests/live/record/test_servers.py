"""Debian's own stripped builds of redis and nginx, under load on loopback."""

from support import require
from support.processes import wait_until
from support.servers import free_port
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


def test_redis(launch, record, scratch, engine):
    port = free_port()
    options = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", scratch]
    server = launch(require("redis-server"), *options, user="daemon", ready="Ready to accept")
    load = ["-h", "127.0.0.1", "-p", port, "-q", "-l", "-n", 20000, "-P", 8, "-r", 10000]
    tests = ["-t", "set,get,lpush,lpop,sadd,zadd"]
    launch("timeout", 120, require("redis-benchmark"), *load, *tests, ready=None)
    recording = record(server, engine=engine, seconds=1.5, rate=1999)
    recording.stacks.expect_whole(0.995)
    commands = recording.stacks.through("processCommand")
    chain = f"{START};aeMain;.*readQueryFromClient;processInputBuffer;.*processCommand.*"
    commands.expect(chain, share=0.995)
    assert "redis" in recording.result.stdout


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
    recording.stacks.expect_whole(0.995)
    worker = f"{START};ngx_master_process_cycle;.*ngx_spawn_process"
    chain = f"{worker};.*ngx_process_events_and_timers.*"
    recording.stacks.expect(chain, share=0.98, samples=500)
    assert recording.stacks.through("deflate").total > 0
    assert recording.pids() & set(master.descendants())
