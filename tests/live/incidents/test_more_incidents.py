"""More incidents, whose programs are written with no help for a profiler, such as functions that
are kept from being inlined. In each, one command gives the planted cause as the first finding."""

import os
import sys

import pytest

from support import run
from support.cgroups import QuotaCgroup
from support.processes import on_first_cpu

from . import services
from .test_incidents import expect

pytestmark = pytest.mark.full


def test_a_deadlock_of_a_monitor_and_a_lock_in_java(stage):
    services.booking(stage)
    stage.load("/change", clients=6, pause=0)
    stage.wait_for_hang()
    expect(stage.dump(), "deadlock", "Booking$SeatMap.release Booking$SeatMap.available "
           "Booking$Waitlist.enrol Booking$Waitlist.promote")


def test_a_deadlock_of_three_in_asp_net_core(stage):
    services.billing(stage)
    stage.load("/pay", clients=6, pause=0)
    stage.wait_for_hang()
    expect(stage.dump(), "deadlock", "Wallet.PayTo Wallet.Deposit")


def test_a_lost_wakeup_under_a_lock_in_asp_net_core(stage):
    services.billing(stage)()
    stage.load("/reload", clients=1)
    stage.wait_for_hang()
    expect(stage.dump(), "stuck", "TaxTable.AwaitDownload TaxTable.Reload")


def test_a_starved_pool_in_cpp(stage):
    services.gallery(stage)
    stage.load("/album", clients=8, pause=0)
    stage.wait_for_hang()
    expect(stage.record(), "starved_pool", "gallery::render_album", "4 of 4 threads")


def test_a_starved_executor_in_java(stage):
    """The threads of the requests wait too, but only for the executor."""
    services.booking(stage)
    stage.load("/itinerary", clients=12, pause=0)
    stage.wait_for_hang()
    expect(stage.dump(), "starved_pool", "Booking.buildItinerary", "4 of 4 threads")


def test_gc_pressure_in_asp_net_core(stage):
    services.billing(stage)
    stage.load("/import", pause=0.002)
    stage.server.work(2)
    expect(stage.record(), "gc", "InvoiceStore.ImportBatch")


def test_gc_pressure_in_go(stage):
    services.feed(stage)
    stage.load("/digest")
    stage.server.work(1)
    expect(stage.record(), "gc", "main.renderDigest")


def test_an_exception_storm_in_cpp(stage):
    services.gallery(stage)
    stage.load("/upload")
    expect(stage.record(), "exceptions", "gallery::parse_exposure")


def test_a_convoy_in_python(stage):
    services.accounts(stage)()
    stage.load("/login", clients=8, pause=0.005)
    expect(stage.record_waits(), "lock", "log_in hash_password")


def test_a_convoy_on_a_row_in_mariadb(stage):
    """The holder of the row waits for its client to commit."""
    start_load = services.mariadb(stage)
    start_load("begin; update stock set amount = amount - 1 where item = 7;\ncommit;", clients=8)
    first = stage.record_waits()[0]
    assert first["kind"] == "lock" and "row" in first["text"], first


def test_a_slow_disk_under_postgresql(stage):
    services.postgresql(stage)
    run(*services.pgbench(stage, "-i", "-q", "-s", 5))
    for path in (stage.folder / "data/base").glob("*/*"):
        if path.stat().st_size > 1 << 20:
            with path.open() as table:
                os.fsync(table.fileno())
                os.posix_fadvise(table.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    stage.slow_the_disk(reads=100)
    stage.launch_outside(*services.pgbench(stage, "-n", "-c", 4, "-T", 600, "-P", 1, "-S"),
                         ready="progress")
    expect(stage.record_waits(), "io", "FileRead mdread smgrread ReadBufferExtended", "disk")


def test_a_slow_peer_of_java(stage):
    services.booking(stage)()
    stage.load("/pay", clients=6)
    stage.server.work(2)
    expect(stage.record_waits(), "io", "Booking.authorizeCard", "127.0.0.1:")


def test_a_noisy_neighbour_of_cpp(stage):
    services.gallery(stage, *on_first_cpu())
    stage.load("/", pause=0.005)
    for _ in range(3):
        neighbour = stage.cleanup.enter_context(QuotaCgroup())
        neighbour.outweigh_others()
        stage.launch_outside(*neighbour.wrap(), *on_first_cpu(), sys.executable, "-c",
                             "print('ready', flush=True)\nwhile True: pass")
    findings = stage.record()
    expect(findings, "cpu_shortage", "gallery::scale_image", "other")
    assert "quota" not in findings[0]["text"]


def test_a_rare_burst_in_cpp(stage):
    services.gallery(stage)
    stage.load("/search")
    expect(stage.record(seconds=5), "burst", "gallery::rebuild_index")
