"""Traces of real machines, from the tests of Microsoft's PerfView, against its own decoding."""

import re
import zipfile
from collections import Counter

import pytest

from support import run, shared_file
from support.bounds import approx_total

X64, X86 = "net.4.5.2.x64", "net.4.5.x86"

# The start of the provider's GUID, the id and the opcode of each kind of event that import reads.
KINDS = {
    "Windows Kernel/EventTrace": ("68fdd900", 0, 0),
    "Windows Kernel/Process/Start": ("3d6fa8d0", 0, 1),
    "Windows Kernel/Process/Stop": ("3d6fa8d0", 0, 2),
    "Windows Kernel/Process/DCStart": ("3d6fa8d0", 0, 3),
    "Windows Kernel/Process/DCStop": ("3d6fa8d0", 0, 4),
    "Windows Kernel/Thread/Start": ("3d6fa8d1", 0, 1),
    "Windows Kernel/Thread/Stop": ("3d6fa8d1", 0, 2),
    "Windows Kernel/DiskIO/Read": ("3d6fa8d4", 0, 10),
    "Windows Kernel/DiskIO/Write": ("3d6fa8d4", 0, 11),
    "Windows Kernel/DiskIO/ReadInit": ("3d6fa8d4", 0, 12),
    "Windows Kernel/DiskIO/WriteInit": ("3d6fa8d4", 0, 13),
    "Windows Kernel/DiskIO/FlushBuffers": ("3d6fa8d4", 0, 14),
    "Windows Kernel/DiskIO/FlushInit": ("3d6fa8d4", 0, 15),
    "Windows Kernel/Image/Load": ("2cb15d1d", 0, 10),
    "Windows Kernel/Image/Unload": ("2cb15d1d", 0, 2),
    "Windows Kernel/Image/DCStart": ("2cb15d1d", 0, 3),
    "Windows Kernel/Image/DCStop": ("2cb15d1d", 0, 4),
    "Windows Kernel/PerfInfo/CollectionStart": ("ce1dbfb4", 0, 73),
    "Windows Kernel/PerfInfo/CollectionEnd": ("ce1dbfb4", 0, 74),
    "Windows Kernel/SystemConfig/CPU": ("01853a65", 0, 10),
    "Windows Kernel/SysConfig/BuildInfo": ("9b79ee91", 0, 32),
    "Windows Kernel/SysConfig/SystemPaths": ("9b79ee91", 0, 33),
    "Windows Kernel/SysConfig/VolumeMapping": ("9b79ee91", 0, 35),
    "KernelTraceControl/ImageID": ("b3e675d7", 0, 0),
    "KernelTraceControl/ImageID/DbgID_RSDS": ("b3e675d7", 0, 36),
    "Microsoft-Windows-DotNETRuntime/Method/LoadVerbose": ("e13c0d23", 143, 37),
    "Microsoft-Windows-DotNETRuntime/Method/UnloadVerbose": ("e13c0d23", 144, 38),
    "Microsoft-Windows-DotNETRuntime/Loader/ModuleLoad": ("e13c0d23", 152, 33),
    "Microsoft-Windows-DotNETRuntime/Loader/ModuleUnload": ("e13c0d23", 153, 34),
    "Microsoft-Windows-DotNETRuntimeRundown/Loader/ModuleDCStop": ("a669021c", 154, 36),
}


@pytest.fixture
def dump(tool, tmp_path):
    def dump(name, mode):
        with zipfile.ZipFile(shared_file(f"etl/{name}.etl.zip")) as archive:
            [member] = (member for member in archive.namelist() if member.endswith(".etl"))
            text = run(tool("etl_dump"), mode, archive.extract(member, tmp_path)).stdout
        return [line.split("\t") for line in text.splitlines()]

    return dump


def baseline(name):
    return shared_file(f"etl/{name}.baseline.txt").read_text(errors="replace")


def baseline_counts(name):
    rows = re.findall(r"^COUNT (.*):(\d+)", baseline(name), re.M)
    return {kind: int(count) for kind, count in rows}


def is_in_baseline(row):
    """It leaves out the load of a method that is neither dynamic nor compiled by the JIT."""
    return row[:2] != ["e13c0d23", "143"] or bytes.fromhex(row[3])[32] & 0b1001


@pytest.mark.parametrize("name", [X64, X86])
def test_each_kind_of_event_is_as_frequent_as_in_the_baseline(dump, name):
    rows = filter(is_in_baseline, dump(name, "records"))
    records = Counter((row[0], int(row[1]), int(row[2])) for row in rows)
    expected = baseline_counts(name)
    assert {kind: records[key] for kind, key in KINDS.items()} == {
        kind: expected[kind] for kind in KINDS
    }


@pytest.mark.parametrize("name", [X64, X86])
def test_the_samples_that_the_baseline_spells_out(dump, name):
    pattern = r"EVENT ([\d,.]+): .*/Sample PID=(\d+); TID=(\d+);.* InstructionPointer=0x0*(\w+)"
    expected = re.findall(pattern, baseline(name))
    samples = [row for row in dump(name, "events") if row[0] == "sample"]
    assert len(expected) >= 5
    for (time, pid, tid, address), row in zip(expected, samples):
        assert float(time.replace(",", "")) == pytest.approx(int(row[1]) / 1e6, abs=0.001)
        assert [pid, tid, address] == [row[2], row[3], f"{row[4]} {row[5]}".split()[0]]


@pytest.mark.parametrize("name", [X64, X86])
def test_the_disk_requests_that_the_baseline_spells_out(dump, name):
    pattern = r"DiskIO/(?:Read|Write) PID=(\d+); TID=(\d+);.* TransferSize=([\d,]+);.* "
    pattern += r"ElapsedTimeMSec=([\d.]+);.* FileName=(.*?)(?:\.\.\.)?;"
    expected = re.findall(pattern, baseline(name))
    requests = [row for row in dump(name, "events") if row[0] == "request"]
    assert len(expected) >= 10
    for pid, tid, size, milliseconds, path in expected:
        assert any(
            [row[2], row[3], row[13]] == [pid, tid, size.replace(",", "")]
            and int(row[7]) / 1e6 == pytest.approx(float(milliseconds), abs=0.001)
            and row[14].startswith(path)
            for row in requests
        ), (tid, milliseconds, path)


@pytest.mark.parametrize("name", [X64, X86])
def test_disk_reads_and_writes_match_the_baseline(imported, name):
    recording = imported(shared_file(f"etl/{name}.etl.zip"))
    io = recording.report("--view", "io", "--limit", 0)
    counts = baseline_counts(name)
    assert io["disk_reads"] == counts["Windows Kernel/DiskIO/Read"]
    assert io["disk_writes"] == counts["Windows Kernel/DiskIO/Write"]
    assert recording.summary["analysis"] == "hotspots"


def test_a_compressed_trace_with_stacks_by_key(imported):
    recording = imported(shared_file(f"etl/{X64}.etl.zip"))
    assert recording.summary["samples"] == 6320
    assert baseline_counts(X64)["Windows Kernel/PerfInfo/Sample"] == 6320
    assert recording.summary["warnings"] == []
    clock = recording.stacks.through(r"System\.DateTime\.get_Now_\[j\]")
    clock.expect_whole()
    assert clock.total > 4000


def test_a_trimmed_trace_invents_nothing(imported):
    """It lacks the events that delete stack keys, and the switches between other processes."""
    recording = imported(shared_file("etl/filtrace.etl"))
    rows = recording.report("--view", "modules", "--process", 40356, "--limit", 0)["rows"]
    found = {row["module"]: row["self_samples"] for row in rows}
    assert [found[name] for name in ("clr.dll", "clrjit.dll", "ntdll.dll")] == [44, 38, 13]
    summary = recording.summary
    assert summary["running_seconds"] == approx_total(0.755, 755)
    assert summary["switch_gaps"] >= 564 and summary["cut_stacks"]["lost_key"] > 500


def test_a_32_bit_program_on_the_net_framework(imported, dump):
    recording = imported(shared_file(f"etl/{X86}.etl.zip"))
    assert recording.summary["samples"] == 4854
    assert recording.summary["warnings"] == []
    assert dump(X86, "events")[-1] == dump(X86, "live")[-1] == ["totals", "4854", "4678", "0"]
    # 2,270 have a user half with their own time. The others share one with an earlier sample.
    assert 2270 <= recording.stacks.through(r"Test\.Main_\[j\]").total <= 2280
    rows = recording.report("--view", "modules", "--limit", 0)["rows"]
    modules = {row["module"]: row for row in rows}
    assert modules["Ntfs.sys"]["self_samples"] == 52
    assert recording.folded("--module", "mpfilter.sys").total > 0
    assert "names from mscorlib.ni.pdb in the archive" in recording.log()
    precompiled = recording.folded("--module", "mscorlib.ni.dll")
    assert precompiled.through(r"System\..*").total > 50
    assert not precompiled.through(r"mscorlib\.ni\.dll\+.*").total


def count_gc_suspensions(dump, name):
    """Their reason is a collection, or the preparation for one."""
    begins = [row for row in dump(name, "records") if row[:2] == ["e13c0d23", "9"]]
    return sum(bytes.fromhex(row[3])[0] in (1, 6) for row in begins)


@pytest.mark.parametrize("name", [X64, X86])
def test_the_gc_pauses_that_the_baseline_spells_out(imported, dump, name):
    recording = imported(shared_file(f"etl/{name}.etl.zip"))
    view = recording.report("--view", "gc")
    assert view["pauses"] == count_gc_suspensions(dump, name)
    pattern = r"EVENT ([\d,.]+): .*/SuspendEEStart .*SuspendForGC;"
    pattern += r"(?:.*\n)+?EVENT ([\d,.]+): .*/RestartEEStop"
    spans = [[float(time.replace(",", "")) / 1000 for time in pair]
             for pair in re.findall(pattern, baseline(name))][:3]
    assert len(spans) == 3
    for (start, end), row in zip(spans, view["rows"]):
        assert row["seconds"] == pytest.approx(end - start, abs=2e-6)
        assert row["start_seconds"] - view["rows"][0]["start_seconds"] == pytest.approx(
            start - spans[0][0], abs=3e-6)
        assert row["kind"] == "gen 0 (AllocSmall)"
    thrown = baseline_counts(name).get("Microsoft-Windows-DotNETRuntime/Exception/Start")
    assert recording.report("--view", "exceptions")["count"] == thrown


def test_a_trace_of_garbage_collections_without_samples(imported, dump):
    recording = imported(shared_file("etl/gc-server-2022.etl.zip"), has_samples=False)
    assert "only --view gc and exceptions show anything" in recording.result.stderr
    view = recording.report("--view", "gc")
    assert view["pauses"] == count_gc_suspensions(dump, "gc-server-2022") > 100
    assert all(row["kind"].startswith("gen ") for row in view["rows"] if row["kind"])


def test_one_process_of_a_real_trace(imported):
    trace = shared_file(f"etl/{X86}.etl.zip")
    whole, part = imported(trace), imported(trace, "--process", "test")
    assert part.summary["samples"] > 2000
    assert part.folded().total == whole.folded("--process", "test").total
