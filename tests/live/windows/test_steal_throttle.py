"""The machine's share on Windows. A fake stands for VMware's counter."""

from pathlib import Path


def test_vmwares_counter_adds_up_across_a_migration(wine, windows_tool):
    readings = ["invalid", "5000", "5040", "invalid", "5100", "3", "10"]
    printed = wine(windows_tool("read_steal"), *readings).stdout.split()
    assert printed == ["unknown", "0", "40", "40", "100", "100", "107"]


def test_a_counter_that_is_missing_or_never_counts_is_unknown(wine, windows_tool):
    for readings in (["0", "0"], ["real", "real"]):
        assert wine(windows_tool("read_steal"), *readings).stdout.split() == ["unknown"] * 2


def test_a_guest_without_a_source_reports_no_zero(build, launch, record):
    recording = record(launch(build("orders.c")))
    is_guest = "hypervisor" in Path("/proc/cpuinfo").read_text().split()
    assert (recording.summary["hypervisor"] is not None) == is_guest
    assert recording.summary["stolen_seconds"] is None
    assert recording.summary["throttled_seconds"] is None
