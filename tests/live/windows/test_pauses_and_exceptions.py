"""GC pauses and exceptions under Wine."""

import shutil

import pytest

from support import require, run
from support.conda import WINDOWS_PYTHON, conda_prefix
from support.dotnet_pauses import expect_pauses, run_round
from support.runtimes import DOTNET_SETTINGS, build_csharp, dotnet
from support.throws import ask_times, times_since
from support.workloads import SOURCES

from .test_runtimes import LOADS_ASSEMBLIES

pytestmark = pytest.mark.full
SETTINGS = DOTNET_SETTINGS | LOADS_ASSEMBLIES


@pytest.mark.parametrize("version", [6, 8, 9])
@pytest.mark.parametrize("server", "01")
def test_dotnet_pauses(launch, attach, tmp_path, version, server):
    process = launch(dotnet(version, "win-64"), build_csharp(tmp_path, "Pauses.cs"), "steady",
                     env=SETTINGS | {"DOTNET_gcServer": server}, ready="ready")
    expect_pauses(run_round(process, attach("--process", "dotnet")), process)


def record_throws(attach, process, name):
    """Under Wine the programs have no clock of their CPU time, so their shares are rough."""
    before = ask_times(process)
    recorder = attach("--process", name, "-F", 199)
    with recorder.wine.urgent(recorder, needed=False):
        process.work(1.5)
        view = recorder.stop().report("--view", "exceptions")
    times = times_since(process, before)
    share = (times.parsing + times.checking) / times.total
    assert view["exception_seconds"] / view["cpu_seconds"] == pytest.approx(share, abs=0.3), view
    return view, times


def test_dotnet_exceptions(launch, attach, tmp_path):
    """Before .NET 9 the first exception hangs under Wine, with or without stackout."""
    program = build_csharp(tmp_path, "../exceptions/Throws.cs")
    process = launch(dotnet(9, "win-64"), program, env=SETTINGS, ready="ready")
    view, times = record_throws(attach, process, "dotnet")
    assert view["rows"][0]["function"] == "Throws.ParseQty" and 0 < view["count"] <= times.count


def test_mingw_exceptions(launch, attach, tmp_path):
    run(require("x86_64-w64-mingw32-g++-win32"), "-O2", "-static", "-o", tmp_path / "throws.exe",
        SOURCES / "exceptions/throws.cpp")
    view, _ = record_throws(attach, launch(tmp_path / "throws.exe", ready="ready"), "throws")
    assert view["rows"][0]["function"] == "parse_qty"


def test_a_catch_block_of_msvc_is_not_counted(launch, attach, tmp_path):
    """Clang compiles for Microsoft's ABI, and the runtime is Microsoft's own."""
    shutil.copy(conda_prefix(WINDOWS_PYTHON) / "vcruntime140.dll", tmp_path)
    imports = {"vcruntime140": "_CxxThrowException __CxxFrameHandler3",
               "kernel32": "GetStdHandle WriteFile"}
    link = [require("lld-link"), "/machine:x64"]
    for name, functions in imports.items():
        (tmp_path / "own.def").write_text(f"LIBRARY {name}.dll EXPORTS {functions}")
        run(*link, "/def:own.def", f"/out:{name}.lib", cwd=tmp_path)
    run(require("clang++"), "--target=x86_64-pc-windows-msvc", "-O2", "-g", "-gcodeview", "-c",
        SOURCES / "exceptions/catches.cpp", "-o", tmp_path / "catches.obj")
    run(*link, "/entry:start", "/subsystem:console", "/debug", "/nodefaultlib", "catches.obj",
        *(f"{name}.lib" for name in imports), cwd=tmp_path)
    launch(tmp_path / "catches.exe", env={"WINEDLLOVERRIDES": "vcruntime140=n"}, ready="ready")
    recording = attach("--process", "catches", "-F", 499).gather(300).stop()
    view = recording.report("--view", "exceptions")
    assert (view["rows"][0]["function"], view["rows"][0]["step"]) == ("check_stock", "throw")
    assert view["rows"][0]["handler"] in (None, "reserve")
    assert recording.count_samples("--function", "recover") > 0
    assert recording.report("--view", "exceptions", "--function", "recover")["rows"] == []
