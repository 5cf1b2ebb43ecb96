"""What reports do differently for a recording from Windows."""

import json

import pytest

from support.synthetic.made_up import MILLISECOND, Module, Recording, Thread, frame

PROGRAM = Module(r"D:\Shop\Orders.exe", size=4096)
FRAMEWORK = r"C:\Windows\Microsoft.NET\Framework\v4.0.30319"
SYSTEM = {
    r"C:\WINDOWS\System32\ws2_32.dll": True,
    r"\Device\HarddiskVolume2\Windows\SysWOW64\user32.dll": True,
    r"\SystemRoot\System32\win32u.dll": True,
    r"\??\E:\winnt\system32\rpcrt4.dll": True,
    r"D:\Shop\VCRUNTIME140.dll": True,
    r"D:\Shop\msvcr120.dll": True,
    r"Z:\wine\ntdll.dll": True,
    FRAMEWORK + r"\clr.dll": True,
    r"C:\Windows\assembly\NativeImages_v4.0.30319_32\System.Web\1f\System.Web.ni.dll": True,
    r"C:\Windows\assembly\GAC_MSIL\Shop.Core\1.0\Shop.Core.dll": False,
    FRAMEWORK + r"\Temporary ASP.NET Files\shop\App_Web_x.dll": False,
    r"C:\Windows\Temp\setup.exe": False,
    r"D:\src\windows\tool.dll": False,
    r"C:\WindowsApps\tool.dll": False,
    r"D:\Shop\msvcrules.dll": False,
}


@pytest.fixture
def rows(stackout, tmp_path):
    def read(recording, view, *flags):
        path = recording.save(tmp_path / "made.stackout")
        result = stackout("report", path, "--view", view, "--format", "json", *flags)
        return json.loads(result.stdout)["rows"]
    return read


def test_system_code(rows):
    recording = Recording()
    for path in SYSTEM:
        recording.add([frame("work", Module(path, size=4096))])
    assert {row["path"]: row["system"] for row in rows(recording, "modules")} == SYSTEM


def test_a_path_in_two_letter_cases_is_one_module(rows):
    recording = Recording()
    recording.add([frame("work", PROGRAM)])
    recording.add([frame("work", PROGRAM._replace(path=PROGRAM.path.upper()))])
    (row,) = rows(recording, "modules", "--module", PROGRAM.path.lower())
    assert row["self_samples"] == 2


@pytest.mark.parametrize("name, pids", [
    ("w3wp", {1, 2, 3}), ("W3wp.Exe", {1, 2, 3}), ("W3*", {1, 2, 3, 4}), ("2", {2}),
])
def test_process_names(rows, name, pids):
    recording = Recording()
    for pid, process in enumerate(["w3wp.exe", "W3WP.EXE", "w3wp", "w3wphost.exe", "a.exe"], 1):
        recording.add([frame("work", PROGRAM)], thread=Thread(pid, pid, "", process))
    assert {row["pid"] for row in rows(recording, "threads", "--process", name)} == pids


def test_linux_process_names_stay_exact(stackout, tmp_path):
    recording = Recording()
    recording.add(["work"], thread=Thread(1, 1, "", "w3wp.exe"))
    path = recording.save(tmp_path / "made.stackout")
    assert "no process matches" in stackout("report", path, "--process", "w3wp", check=False).stderr


def test_source_paths_and_approximate_stacks(stackout, tmp_path):
    recording = Recording()
    recording.add([frame("work", PROGRAM, r"D:\build\src\orders.cpp", 12, guessed=True)])
    path = recording.save(tmp_path / "made.stackout")
    assert " orders.cpp:12 " in stackout("report", path, "--view", "lines").stdout
    summary = " ".join(stackout("report", path).stdout.split())
    assert "those stacks are approximate" in summary and "32-bit" not in summary


def test_shares_follow_weights_and_not_counts(stackout, rows, tmp_path):
    recording = Recording()
    main = frame("main", PROGRAM)
    recording.add([main, frame("heavy", PROGRAM)], 4, weight=15 * MILLISECOND)
    recording.add([main, frame("light", PROGRAM)], 160, Thread(1, 2, "b", "b"), weight=250_000)
    recording.add([main, frame("idle", PROGRAM)], 500, Thread(1, 3, "c", "c"), weight=0)
    for view, key in (("bottom-up", "self_percent"), ("lines", "self_percent"),
                      ("threads", "percent")):
        assert [row[key] for row in rows(recording, view)][:3] == [60, 40, 0], view
    assert [row["total_percent"] for row in rows(recording, "top-down")] == [100, 60, 40, 0]
    callees = rows(recording, "callers", "--function", "main")
    assert [row["percent"] for row in callees if row["relation"] == "callee"] == [60, 40, 0]
    folded = stackout("export", tmp_path / "made.stackout", "--format", "folded").stdout
    assert folded == "b;main;light 40\nshop;main;heavy 60\n"
