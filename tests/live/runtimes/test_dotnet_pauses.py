"""GC pauses of .NET 6 to 10, against GC.GetTotalPauseDuration and GC.GetGCMemoryInfo."""

import os

import pytest

from support import full
from support.dotnet_pauses import expect_pauses, run_round
from support.runtimes import DOTNET_SETTINGS, build_csharp, build_single_file, dotnet

SETTINGS = DOTNET_SETTINGS | {"DOTNET_EnableDiagnostics": "0"}
SERVER = {"DOTNET_gcServer": "1"}


@pytest.fixture(scope="session")
def program(public):
    return build_csharp(public / "pauses", "Pauses.cs")


@pytest.fixture
def compare(attach):
    def compare(process, *arguments):
        threads = os.listdir(f"/proc/{process.pid}/task")
        recorder = attach("-p", process.pid, *arguments)
        assert set(os.listdir(f"/proc/{process.pid}/task")) <= set(threads)
        view = run_round(process, recorder)
        return view, *expect_pauses(view, process)

    return compare


@pytest.mark.parametrize("version, settings", [
    (8, {}),
    *(full(version, {}) for version in (6, 7, 9, 10)),
    *(full(version, SERVER) for version in (6, 7, 8, 9, 10)),
    full(8, {"DOTNET_gcConcurrent": "0"}),
    full(9, {"DOTNET_GCName": "libclrgc.so"}),
], ids=str)
def test_a_steady_load(launch, compare, program, version, settings):
    compare(launch(dotnet(version), program, "steady", env=SETTINGS | settings))


@pytest.mark.full
@pytest.mark.parametrize("version", [6, 8, 10])
@pytest.mark.parametrize("settings", [{}, SERVER], ids=["workstation", "server"])
@pytest.mark.parametrize("mode", ["single", "background"])
def test_each_pause_has_its_own_figures(launch, compare, program, version, settings, mode):
    view, own, named = compare(launch(dotnet(version), program, mode, env=SETTINGS | settings))
    assert any(not row["is_sum"] for row in view["rows"])
    if mode == "single" and view["pauses"] == own.total():
        assert named <= own


@pytest.mark.full
@pytest.mark.parametrize("analysis", ["hotspots", "waits", "hardware"])
def test_a_process_that_has_never_collected(launch, compare, program, analysis):
    compare(launch(dotnet(8), program, "steady", "fresh", env=SETTINGS), "-a", analysis)


@pytest.mark.full
def test_a_single_file_program(launch, compare, scratch):
    compare(launch(build_single_file(scratch, "Pauses.cs"), "steady", env=SETTINGS))
