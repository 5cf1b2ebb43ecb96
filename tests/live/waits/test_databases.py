"""The locks of Debian's stripped MariaDB, and the roles of PostgreSQL's processes."""

import struct
import time
import zlib
from pathlib import Path

import pytest

from support.fixtures import engines
from support.languages import php, python
from support.processes import children, wait_until
from support.servers import (execute, fetch, free_port, postgres_folder, start_mariadb,
                             start_postgres, tell)

TABLES = """
create table stock (id int primary key, count int, shelf int, key(shelf));
insert into stock values (1, 0, 1), (2, 0, 2), (9, 0, 9);
create table plain (id int) engine=myisam;
"""
# The lock, what takes it, what then waits for it, and what releases it.
CONFLICTS = [
    ("row lock", "begin; update stock set count = 1 where id = 1;",
     "update stock set count = 2 where id = 1;", "commit;"),
    ("row lock", "begin; update stock set count = 1 where id = 2;",
     "select * from stock for update;", "rollback;"),
    ("row lock", "begin; select * from stock where id > 2 for update;",
     "insert into stock values (5, 0, 5);", "commit;"),
    ("metadata lock", "begin; select * from stock;", "alter table stock add price int;", "commit;"),
    ("table lock", "lock tables plain read;", "update plain set id = 2;", "unlock tables;"),
]
HELD = 0.3
OWN_PID = "select pg_backend_pid() as pid \\gset\n\\echo pid :pid\n"


def ask_number(client, query):
    before = len(client.outputs()[0])
    execute(client, query)
    return int(client.outputs()[0][before:].split()[1])


@pytest.mark.full
def test_mariadbs_locks_and_their_holders(launch, attach, scratch):
    server, command = start_mariadb(launch, scratch)
    holder, waiter = launch(*command, ready=None), launch(*command, ready=None)
    execute(holder, TABLES)
    own_tid = "select tid from information_schema.processlist where id = connection_id();"
    holder_tid, waiter_tid = ask_number(holder, own_tid), ask_number(waiter, own_tid)
    for noun, take, wait, release in CONFLICTS:
        execute(holder, take)
        recorder = attach("-p", server.pid, "-a", "waits", "--engine", "bpf")
        tell(waiter, wait)
        channel = Path(f"/proc/{waiter_tid}/wchan")
        wait_until(lambda channel=channel: "futex" in channel.read_text(), "the conflict")
        time.sleep(HELD)
        execute(holder, release)
        execute(waiter, "")
        lock = recorder.stop().report("--view", "locks", "--thread", waiter_tid)["rows"][0]
        assert lock["lock"].startswith(f"{noun} in ") and lock["seconds"] > HELD / 2, wait
        assert "+0x" not in lock["lock"] + lock["holder"]
        assert lock["holders"][0]["tid"] == holder_tid


def inflated(path):
    data, payloads, at = path.read_bytes(), [], 16
    while at < len(data):
        stored = struct.unpack_from("<I", data, at + 4)[0]
        payloads.append(zlib.decompress(data[at + 16:at + 16 + stored], -15))
        at += 16 + stored
    return b"".join(payloads)


def roles_in(recording, *filters):
    rows = recording.report("--view", "threads", *filters)["rows"]
    return {row["pid"]: row["thread"] for row in rows}


@pytest.mark.full
@engines()
def test_postgresqls_roles_and_nothing_else_of_their_titles(launch, attach, scratch, engine):
    port = free_port()
    server = start_postgres(launch, scratch, port, "cluster_name=secret_cluster")
    psql = [postgres_folder() / "psql", "-h", scratch, "-p", port]
    early = launch(*psql, "-U", "tester", "postgres", ready=None)
    execute(early, "create user checkpointer; create user secret_user;")
    execute(early, "create database secret_base;")
    backends = [ask_number(early, OWN_PID)]
    recorder = attach("-p", server.pid, "-a", "waits", "--engine", engine)
    for user in "secret_user", "checkpointer":
        late = launch(*psql, "-U", user, "secret_base", ready=None)
        backends.append(ask_number(late, OWN_PID))
        title = Path(f"/proc/{backends[-1]}/cmdline").read_text()
        assert title.startswith(f"postgres: secret_cluster: {user} secret_base [local]")
    execute(late, "select pg_sleep(1.5);")
    recording = recorder.stop()

    roles = roles_in(recording)
    assert roles[server.pid] == "postgres: postmaster"
    assert {roles[pid] for pid in backends} == {"postgres: backend"}
    others = ["walwriter", "checkpointer", "background writer", "autovacuum launcher"]
    assert {roles[pid] for pid in children(server.pid)} >= {f"postgres: {role}" for role in others}
    assert roles_in(recording, "--process", "postgres") == roles
    assert roles_in(recording, "--thread", "postgres") == roles
    assert sorted(roles_in(recording, "--thread", "backend")) == sorted(backends)
    assert len(roles_in(recording, "--thread", "checkpointer")) == 1
    contents = inflated(recording.path)
    assert b"postgres: walwriter" in contents
    assert not [word for word in (b"secret", b"tester", b"[local]") if word in contents]


@pytest.mark.full
def test_a_chain_names_the_roles(launch, attach, scratch):
    port = free_port()
    server = start_postgres(launch, scratch, port)
    psql = [postgres_folder() / "psql", "-h", scratch, "-p", port, "-U", "tester", "postgres"]
    holder, waiter = launch(*psql, ready=None), launch(*psql, ready=None)
    execute(holder, "create table t (n int); insert into t values (1); begin; update t set n = 2;")
    recorder = attach("-p", server.pid, "-a", "waits", "--engine", "bpf")
    tell(execute(waiter, ""), "update t set n = 3;")
    execute(holder, "select pg_sleep(1.2); commit;")  # past deadlock_timeout
    execute(waiter, "")
    steps = recorder.stop().report("--view", "waits")["chains"][0]["steps"]
    assert [step["kind"] for step in steps] == ["lock", "sleep"]
    assert {step["role"] for step in steps} == {"backend"}


@pytest.mark.full
def test_masters_and_workers(launch, attach, scratch):
    port = free_port()
    service = launch(*php.service_command(scratch, port), ready=None)
    fetch(port)
    recording = attach("-p", service.pid, "-a", "waits", "-d", 0.1).finish()
    names = sorted(name.replace("php-fpm%d.%d" % php.version("debian"), "php-fpm")
                   for name in roles_in(recording).values())
    assert sorted(set(names)) == [
        "bash", "nginx: master", "nginx: worker", "php-fpm: master", "php-fpm: worker"]
    assert names.count("php-fpm: master") == 1


@pytest.mark.full
def test_gunicorns_master_and_workers(launch, attach, scratch):
    port = free_port()
    master = launch(*python.service_command(scratch, port), ready=None)
    fetch(port)
    recording = attach("-p", master.pid, "-a", "waits", "-d", 0.1).finish()
    [worker] = children(master.pid)
    assert roles_in(recording) == {master.pid: "gunicorn: master", worker: "gunicorn: worker"}
