"""Django on gunicorn, as Debian packages them."""

import pytest

from support import require
from support.languages.python import WORKLOADS, service_command
from support.processes import wait_until
from support.servers import fetch, free_port, start_postgres


def test_the_hot_function_is_first_while_workers_are_replaced(launch, attach, scratch):
    port = free_port()
    options = ["--workers", "2", "--max-requests", "200", "--preload"]
    server = launch(*service_command(scratch, port, options=options), user="daemon",
                    ready="Booting worker")
    fetch(port)
    launch(require("wrk"), "-t1", "-c2", "-d120", f"http://127.0.0.1:{port}/", ready=None)
    recorder = attach("-p", server.pid)
    booted = server.outputs()[1].count("Booting worker")
    wait_until(lambda: server.outputs()[1].count("Booting worker") >= booted + 3, "new workers")
    server.work(1)
    recording = recorder.stop()
    assert len(recording.pids()) > 4
    recording.stacks.expect_whole(samples=1000, cut=0.01)
    assert recording.summary["functions"][0]["function"] == "planted"


@pytest.mark.full
def test_io_leads_from_the_databases_socket_to_the_views_line(launch, attach, scratch):
    port, database_port = free_port(), free_port()
    start_postgres(launch, scratch, database_port)
    server = launch(*service_command(scratch, port), env={"DATABASE_PORT": str(database_port)},
                    ready="Booting worker")
    fetch(port, "orders")
    recorder = attach("-p", server.pid, "-a", "waits")
    for _ in range(3):
        fetch(port, "orders")
    recording = recorder.stop()
    source = (WORKLOADS / "shop.py").read_text().splitlines()
    [line] = [number for number, text in enumerate(source, 1) if "cursor.execute" in text]
    row = recording.report("--view", "io")["rows"][0]
    assert row["object"] == f"127.0.0.1:{database_port}"
    assert row["count"] == pytest.approx(900, rel=0.2)
    first = row["stacks"][0]
    assert (first["function"], first["file"], first["line"]) == (
        "orders", str(scratch / "shop.py"), line)
    text = recording.stackout("report", recording.path, "--view", "io").stdout
    assert f"in orders at shop.py:{line} <- BaseHandler._get_response" in text
