"""In each incident, one command gives the planted cause as the first finding."""

import pytest

from . import services


def expect(findings, kind, culprit, *words):
    __tracebackhide__ = True
    first = findings[0]
    assert first["kind"] == kind and first["functions"][0] in culprit.split(), first
    assert all(word in first["text"] for word in words), first


def test_a_deadlock_in_c(stage):
    services.bank(stage)
    stage.load("/transfer", pause=0)
    stage.wait_for_hang()
    for findings in (stage.dump(), stage.record(seconds=0.2), stage.record_waits(seconds=0.2)):
        expect(findings, "deadlock", "transfer audit", "accounts_lock", "ledger_lock")


@pytest.mark.full
def test_a_lost_wakeup_under_a_lock_in_c(stage):
    services.bank(stage)
    stage.load("/convert")
    stage.wait_for_hang()
    for findings in (stage.dump(), stage.record(), stage.record_waits()):
        expect(findings, "stuck", "fetch_rates", "accounts_lock", "convert_currency")


@pytest.mark.full
def test_a_convoy_in_c(stage):
    services.bank(stage)
    stage.load("/interest", clients=6, pause=0.002)
    expect(stage.record_waits(), "lock", "add_interest", "accounts_lock")


@pytest.mark.full
def test_a_slow_disk_in_c(stage):
    services.bank(stage)
    stage.slow_the_disk(reads=50)
    stage.load("/statement")
    expect(stage.record_waits(), "io", "load_statement", "disk", "statements")


@pytest.mark.full
def test_a_cpu_quota_in_c(stage):
    services.bank(stage)
    stage.cgroup.limit(0.1)
    stage.load("/", pause=0.002)
    for findings in (stage.record(), stage.record_waits()):
        expect(findings, "cpu_shortage", "check_signature", "quota")


@pytest.mark.full
def test_a_starved_pool_in_tomcat(stage):
    services.tomcat(stage)
    stage.load("/stock", clients=32)
    expect(stage.record_waits(), "starved_pool", "Store.checkStock", "8 of 8 threads",
           "CompletableFuture.get")


@pytest.mark.full
def test_gc_pressure_in_tomcat(stage):
    services.tomcat(stage, options="-Xmx160m -XX:+UseSerialGC")
    stage.load("/cache", pause=0.002)
    stage.server.work(2)
    for findings in (stage.record(), stage.record_waits()):
        expect(findings, "gc", "Store.fillCache")


@pytest.mark.full
def test_a_starved_pool_in_asp_net_core(stage):
    services.asp_net(stage)
    stage.load("/sync", clients=64)
    stage.wait_for_hang()
    for findings in (stage.dump(), stage.record(), stage.record_waits()):
        expect(findings, "starved_pool", "Orders.Get",
               "8 of 8 threads are blocked in Task.Result under Orders.Get")


@pytest.mark.full
def test_an_exception_storm_in_asp_net_core(stage):
    services.asp_net(stage)
    stage.load("/parse", pause=0.002)
    stage.server.work(2)
    for findings in (stage.record(), stage.record_waits()):
        expect(findings, "exceptions", "Orders.ParseQuantity")


@pytest.mark.full
def test_a_slow_peer_of_django(stage):
    services.django(stage)
    stage.load("/quote", clients=3)
    expect(stage.record_waits(), "io", "fetch_quote", "peer", "127.0.0.1:")


@pytest.mark.full
def test_a_hot_function_in_go(stage):
    services.search(stage)
    stage.load("/fuzzy", clients=2)
    for findings in (stage.record(), stage.record_waits()):
        expect(findings, "hot", "main.editDistance")


@pytest.mark.full
def test_a_convoy_on_a_row_in_postgresql(stage):
    services.postgresql(stage)
    script = stage.folder / "convoy.sql"
    script.write_text("begin;\nupdate pgbench_branches set bbalance = bbalance + 1;\n"
                      "select pg_sleep(0.005);\ncommit;\n")
    stage.launch_outside(*services.pgbench(stage, "-n", "-c", 6, "-T", 600, "-P", 1, "-f", script),
                         ready="progress")
    first = stage.record_waits()[0]
    assert first["kind"] == "lock" and "heavyweight lock" in first["text"], first
