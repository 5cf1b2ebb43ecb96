"""A trace that comes in several files."""

import pytest

from support.synthetic.etl import CLOSING_RUNDOWN, END, FREQUENCY
from support.synthetic.shop_trace import APP, CHAIN, JIT, PID, Shop

from .test_files import archive, refusal

NAMED = {f"{CHAIN};Old.Run_[j]": 3, f"{CHAIN};New.Run_[j]": 2, f"{CHAIN};Early.Run_[j]": 1}


def sessions(uses_system_time=False):
    """As PerfView leaves them. Only the order of time tells the two methods at JIT apart."""
    kernel = Shop()
    user = kernel.part()
    zero = user.boot * uses_system_time
    user.uses_system_time = uses_system_time
    user.start += zero
    for name, count in (("Old.Run", 3), ("New.Run", 2)):
        user.now = zero + kernel.now
        user.method(PID, JIT, 0x40, name)
        kernel.work(JIT + 4, count)
        kernel.wait(0.001)
        user.now = zero + kernel.now
        user.method(PID, JIT, 0x40, name, END)
        kernel.wait(0.001)
    kernel.work(JIT + 0x104)
    rundown = kernel.part()
    rundown.start = rundown.now = kernel.now + 20 * FREQUENCY
    rundown.method(PID, JIT + 0x100, 0x40, "Early.Run", CLOSING_RUNDOWN)
    return {"shop.etl": user, "shop.kernel.etl": kernel, "Shop.clrRundown.ETL": rundown}


def write(parts, folder):
    return [part.write(folder / name) for name, part in parts.items()]


@pytest.mark.parametrize("named", [0, 1, 2])
def test_any_part_leads_to_the_others(imported, tmp_path, named):
    paths = write(sessions(), tmp_path)
    Shop().write(tmp_path / "shopping.kernel.etl")
    recording = imported(paths[named])
    assert recording.counts == NAMED
    assert "a trace of 3 files" in recording.result.stdout
    assert recording.summary["warnings"] == []


def test_parts_of_any_name_and_clock(imported, tmp_path):
    parts = dict(zip(["a.etl", "b.etl", "c.etl"], sessions(uses_system_time=True).values()))
    paths = write(parts, tmp_path)
    assert imported(*paths, paths[1]).counts == NAMED
    assert imported(tmp_path / "?.etl").counts == NAMED
    members = {path.name: path.read_bytes() for path in paths}
    assert imported(archive(tmp_path / "all.zip", members)).counts == NAMED


def test_a_wildcard_may_match_the_folder_of_pdbs(stackout, tmp_path):
    write(sessions(), tmp_path)
    (tmp_path / "shop.NGENPDB").mkdir()
    assert "in shop.etl, a trace of 3 files" in stackout("import", "shop.*", cwd=tmp_path).stdout
    assert (tmp_path / "shop.stackout").exists()


def test_the_recording_is_named_after_the_trace_and_replaces_no_part(stackout, tmp_path):
    user, kernel, _ = write(sessions(), tmp_path)
    stackout("import", kernel, cwd=tmp_path)
    assert (tmp_path / "shop.stackout").exists()
    content = kernel.read_bytes()
    assert stackout("import", user, "-o", kernel, "--force", check=False).returncode == 2
    assert kernel.read_bytes() == content


def test_a_merged_file_beside_its_parts_counts_each_sample_once(imported, tmp_path):
    shop = Shop()
    for shop.cpu in (0, 1):
        shop.now = shop.start + 100
        shop.work(APP + 0x10, count=200)
    part = shop.write(tmp_path / "shop.kernel.etl")
    shop.session = "Relogger"
    merged = shop.write(tmp_path / "shop.etl", buffer_size=8192, compression=3)
    assert "a trace of" not in imported(merged).result.stdout
    assert imported(part, merged).summary["samples"] == 400


@pytest.mark.parametrize(
    "field, change, cause",
    [
        ("boot", FREQUENCY, "is from another machine, or another boot"),
        ("build", 1, "is from another machine, or another boot"),
        ("start", 3600 * FREQUENCY, "is another trace"),
    ],
)
def test_a_stranger_is_refused_or_left_out(imported, tmp_path, field, change, cause):
    parts = sessions()
    stranger = parts["Shop.clrRundown.ETL"]
    setattr(stranger, field, getattr(stranger, field) + change)
    paths = write(parts, tmp_path)
    assert f"{paths[2]} {cause}" in refusal(imported(*paths, check=False))
    recording = imported(paths[0])
    assert f"{paths[2]} {cause}" in recording.result.stderr
    assert recording.stacks.through(r".*\.Run_\[j\]").total == 5


def test_two_merged_traces_in_a_row_are_not_one(imported, tmp_path):
    first = Shop()
    first.work(APP + 0x10)
    first.session = "Relogger"
    second = first.part("Relogger")
    second.start = second.now = first.now + FREQUENCY
    paths = write({"1.etl": first, "2.etl": second}, tmp_path)
    assert "2.etl is another trace" in refusal(imported(*paths, check=False))


def test_a_damaged_neighbour_is_left_out(imported, tmp_path):
    paths = write(sessions(), tmp_path)
    paths[2].write_bytes(b"")
    recording = imported(paths[0])
    assert "is empty" in recording.result.stderr and recording.summary["samples"] == 6
    assert f"cannot import {paths[2]}" in refusal(imported(*paths, check=False))


def test_the_losses_of_all_parts_count(imported, tmp_path):
    parts = sessions()
    parts["shop.etl"].lost_events, parts["shop.kernel.etl"].lost_events = 2, 3
    assert "dropped 5 events" in imported(write(parts, tmp_path)[0]).result.stderr
