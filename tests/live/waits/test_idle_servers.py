"""Debian's servers without work, each with a client that is connected and silent."""

import http.client
import socket

import pytest

from support import require
from support.languages import go, node, php, python, ruby
from support.servers import (execute, fetch, free_port, postgres_folder, start_mariadb,
                             start_postgres)

from .conftest import FOR_A_CPU, hold

THREADED_APACHE = """
LoadModule mpm_{mpm}_module /usr/lib/apache2/modules/mod_mpm_{mpm}.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
ServerName localhost
Listen 127.0.0.1:{port}
User nobody
Group nogroup
PidFile {folder}/apache.pid
DefaultRuntimeDir {folder}
ErrorLog {folder}/apache.log
DocumentRoot {folder}
StartServers 2
KeepAliveTimeout 600
"""


class Servers:
    """Each method starts one, and gives its process."""

    def __init__(self, launch, folder, cleanup):
        self.launch, self.folder, self.cleanup, self.port = launch, folder, cleanup, free_port()

    def web(self, command, path="", **options):
        server = self.launch(*command, ready=None, **options)
        fetch(self.port, path)
        client = http.client.HTTPConnection("127.0.0.1", self.port)
        self.cleanup.callback(client.close)
        client.request("GET", f"/{path}")
        client.getresponse().read()
        return server

    def gunicorn(self):
        return self.web(python.service_command(self.folder, self.port, options=["-w", "2"]))

    def gunicorn_threads(self):
        options = ["--threads", "2", "--keep-alive", "600"]
        return self.web(python.service_command(self.folder, self.port, options=options))

    def go(self):
        return self.web(go.service_command(self.folder, self.port))

    def node(self):
        return self.web(node.service_command(self.folder, self.port))

    def puma(self):
        return self.web(ruby.service_command(self.folder, self.port))

    def php_fpm_and_nginx(self):
        return self.web(php.service_command(self.folder, self.port))

    def apache(self, mpm):
        (self.folder / "page").write_text("A page")
        (self.folder / "page").chmod(0o644)
        config = self.folder / "apache.conf"
        config.write_text(THREADED_APACHE.format(mpm=mpm, port=self.port, folder=self.folder))
        return self.web([require("apache2"), "-DFOREGROUND", "-f", config], "page")

    def apache_prefork(self):
        return self.apache("prefork")

    def apache_worker(self):
        return self.apache("worker")

    def apache_event(self):
        return self.apache("event")

    def redis(self):
        options = ["--bind", "127.0.0.1", "--port", self.port, "--dir", self.folder]
        server = self.launch(require("redis-server"), *options, "--io-threads", 2, ready="eady to")
        self.cleanup.enter_context(socket.create_connection(("127.0.0.1", self.port)))
        return server

    def memcached(self):
        return self.launch(require("memcached"), "-vv", "-l", "127.0.0.1", "-p", self.port,
                           user="daemon", ready="server listening")

    def mariadb(self):
        server, client = start_mariadb(self.launch, self.folder)
        execute(self.launch(*client, ready=None), "")
        return server

    def postgresql(self):
        server = start_postgres(self.launch, self.folder, self.port)
        client = [postgres_folder() / "psql", "-h", self.folder, "-p", self.port, "-U", "tester"]
        execute(self.launch(*client, "postgres", ready=None), "")
        return server


NAMES = ["gunicorn", "gunicorn_threads", "go", "node", "puma", "php_fpm_and_nginx",
         "apache_prefork", "apache_worker", "apache_event", "redis", "memcached", "mariadb",
         "postgresql"]


@pytest.mark.full
@pytest.mark.parametrize("name", NAMES)
def test_every_wait_is_idle(launch, attach, scratch, cleanup, name):
    server = getattr(Servers(launch, scratch, cleanup), name)()
    # The perf engine has no frames of Ruby, and without them Puma's pool is unknown.
    for engine in ("bpf", "ptrace") if name == "puma" else ("bpf", "perf", "ptrace"):
        recorder = attach("-p", server.pid, "-a", "waits", "--engine", engine)
        hold(recorder, engine, 1.2)
        recording = recorder.stop()
        report = recording.report("--view", "waits")
        assert report["idle_seconds"] > 0.5
        # A timer's work may wait briefly for a disk or a lock.
        assert not [row for row in report["rows"] if not row["idle"] and row["seconds"] > 0.4
                    and row["kind"] not in (*FOR_A_CPU, "disk")], engine
        assert {finding["kind"] for finding in recording.summary["findings"]} <= {"hot"}, engine
