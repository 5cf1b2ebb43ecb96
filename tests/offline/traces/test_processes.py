"""`import --process`."""

import re

import pytest

from support.synthetic.etl import BEGIN, END, PUSH_LOCK, QUANTUM_END, READY
from support.synthetic.shop_trace import APP, PID, TID, Shop

from .test_files import refusal

OTHER, OTHER_TID = 900, 904


@pytest.fixture
def shop():
    """The pid of sqlservr.exe goes to a second w3wp.exe."""
    shop = Shop()
    shop.process(70, "quiet.exe")
    shop.thread(70, 74)
    shop.process(OTHER, "sqlservr.exe")
    shop.thread(OTHER, OTHER_TID)
    shop.work(APP + 0x10, count=3)
    shop.sample(OTHER, OTHER_TID, [0x123456], count=5)
    shop.process(OTHER, "sqlservr.exe", END)
    shop.process(OTHER, "w3wp.exe", BEGIN)
    shop.thread(OTHER, 908, phase=BEGIN)
    shop.sample(OTHER, 908, [APP + 0x20], count=7)
    return shop


@pytest.mark.parametrize(
    "patterns, samples",
    [(["W3WP"], 10), ([PID], 3), ([OTHER], 12), (["sql*"], 5), (["sqlservr.exe", PID], 8)],
)
def test_it_keeps_what_report_would_show(imported, shop, patterns, samples):
    options = [word for pattern in patterns for word in ("--process", pattern)]
    assert imported(shop, *options).summary["samples"] == samples
    assert imported(shop).report(*options)["samples"] == samples


def test_nothing_of_other_processes_is_kept(imported, shop):
    recording = imported(shop, "--process", PID, "--process", "nginx")
    assert "no process matches 'nginx'" in recording.result.stderr
    assert b"sqlservr" not in recording.path.read_bytes()


def test_a_name_that_matches_nothing_lists_the_processes(imported, shop):
    message = refusal(imported(shop, "--process", "quiet", check=False))
    listed = [line.strip() for line in message.partition("have samples:\n")[2].splitlines()]
    assert listed == ["w3wp.exe (900)", "sqlservr.exe (900)", "w3wp.exe (812)"]


def test_a_waker_in_another_process_keeps_its_name(imported):
    shop = Shop()
    shop.process(OTHER, "sqlservr.exe")
    shop.thread(OTHER, OTHER_TID)
    shop.switch(0, TID)
    shop.switch(TID, OTHER_TID, PUSH_LOCK)
    shop.wait(0.5)
    shop.stack(shop.ready(TID), OTHER, OTHER_TID, [0x123456])
    shop.resume(APP + 0x10, old=OTHER_TID)
    shop.work(APP + 0x20, count=20)
    recording = imported(shop, "--process", "w3wp")
    assert recording.pids() == {PID}
    locks = recording.stackout("report", recording.path, "--view", "locks").stdout
    assert "sqlservr.exe" in locks and "123456" not in locks


@pytest.mark.parametrize("filters_on_import", [True, False])
def test_other_processes_samples_show_who_took_the_cpus(imported, filters_on_import):
    """The two CPUs tick every 2 ms. The shop has one of them for a quarter of the time."""
    shop = Shop()
    shop.interval(0.002)
    shop.process(OTHER, "backup.exe")
    shop.thread(OTHER, OTHER_TID)
    for _ in range(50):
        shop.switch(OTHER_TID, TID, QUANTUM_END, READY)
        shop.work(APP + 0x10, count=5)
        shop.sample(OTHER, OTHER_TID, [0x123456], count=5)
        shop.switch(TID, OTHER_TID, QUANTUM_END, READY)
        shop.sample(OTHER, OTHER_TID, [0x123456], count=30)
    flags = ("--process", PID)
    summary = imported(shop, *flags).summary if filters_on_import else imported(shop).report(*flags)
    text = summary["findings"][0]["text"]
    named = re.search(r"of its 2 CPUs, led by backup.exe \(pid 900, (.*) s\). .* waited 1.5", text)
    assert named and float(named[1]) == pytest.approx(3.5, abs=0.01), text
