"""The owners of .NET's locks, for threads that stay blocked."""

import json
from pathlib import Path

import pytest

from support import full, require
from support.dotnet_owners import build_owners, expect_owners
from support.processes import wait_until
from support.replay.samples import read_samples
from support.runtimes import DOTNET_SETTINGS, build_csharp, build_single_file, dotnet

OPTIMISED = {"DOTNET_TieredCompilation": "0"}


@pytest.fixture
def record_blocked(attach):
    def record_blocked(pid, *arguments):
        def sleeps():
            tasks = Path(f"/proc/{pid}/task").glob("*/stat")
            return all(task.read_text().rpartition(") ")[2][0] == "S" for task in tasks)

        wait_until(sleeps, "every thread to block")
        return attach("-p", pid, "-a", "waits", "-d", 0.2, *arguments).finish()

    return record_blocked


@pytest.fixture
def blocked(record_blocked, tool):
    return lambda *arguments: read_samples(tool("list_samples"), record_blocked(*arguments).path)


@pytest.mark.parametrize("version, settings", [
    (10, {}), *(full(version, {}) for version in (6, 7, 8, 9)),
    *(full(version, OPTIMISED) for version in (6, 8, 10)),
    full(8, {"DOTNET_gcServer": "1"}), full(10, {"DOTNET_ReadyToRun": "0"}),
])
def test_owners(launch, blocked, stackout, tmp_path, version, settings):
    program = build_owners(tmp_path, version)
    process = launch(dotnet(version), program, env=DOTNET_SETTINGS | settings)
    expect_owners(blocked(process.pid), version, has_dac_table=version > 6)
    dump = json.loads(stackout("dump", "-p", process.pid, "--format", "json").stdout)
    cycles = sorted(sorted(t["name"] for t in cycle["threads"]) for cycle in dump["deadlocks"])
    by_lock = [["lock0", "lock1"]] if version >= 9 else []
    assert cycles == [*by_lock, ["pair0", "pair1"], ["trio0", "trio1", "trio2"]]


@pytest.mark.full
@pytest.mark.parametrize("version", [7, 10])
def test_in_a_pid_namespace(launch, blocked, tmp_path, version):
    wrap = [require("unshare"), "--pid", "--fork", "--mount-proc"]
    process = launch(*wrap, dotnet(version), build_owners(tmp_path, version), env=DOTNET_SETTINGS)
    [pid] = process.descendants()
    expect_owners(blocked(pid), version)


@pytest.mark.full
def test_a_single_file(launch, record_blocked, tool, tmp_path):
    """The program's native code is the runtime's, and so never the place of a wait."""
    process = launch(build_single_file(tmp_path, "Owners.cs"), env=DOTNET_SETTINGS)
    recording = record_blocked(process.pid)
    expect_owners(read_samples(tool("list_samples"), recording.path), 8)
    rows = recording.report("--view", "waits", "--limit", 0)["rows"]
    busy = {row["function"] for row in rows if not row["idle"] and row["seconds"] > 0.1}
    assert "Owners.Transfer" in busy and all(name.startswith("Owners") for name in busy)


@pytest.mark.full
def test_the_perf_engine(launch, blocked, tmp_path):
    process = launch(dotnet(8), build_owners(tmp_path, 8), env=DOTNET_SETTINGS)
    expect_owners(blocked(process.pid, "--engine", "perf"), 8)


@pytest.mark.parametrize("version", [full(6), full(8), full(10)])
def test_a_pause_for_the_collector_is_not_a_monitor(launch, attach, tmp_path, version):
    process = launch(dotnet(version), build_csharp(tmp_path, "Litter.cs"), env=DOTNET_SETTINGS)
    recorder = attach("-p", process.pid, "-a", "waits")
    process.go()
    process.expect("done")
    recording = recorder.stop()
    rows = recording.report("--view", "waits", "--limit", 0)["rows"]
    blocked = [row for row in rows if row["kind"] in ("condition", "gc")]
    assert "Litter.Allocate" in {row["function"] for row in blocked}
    locks = {row["lock"] for row in recording.report("--view", "locks", "--limit", 0)["rows"]}
    assert {name for name in locks if name.startswith("monitor in Litter")} == {
        "monitor in Litter.Count"}


@pytest.mark.full
def test_an_idle_web_server_has_only_idle_waits(launch, stackout, tmp_path):
    program = build_csharp(tmp_path, "Web.cs", "Microsoft.AspNetCore.App", version=8)
    process = launch(dotnet(8), program, env=DOTNET_SETTINGS, cwd=tmp_path)

    def is_at_rest():
        dump = json.loads(stackout("dump", "-p", process.pid, "--format", "json").stdout)
        assert not dump["findings"]
        return {thread["state"] for thread in dump["threads"]} == {"idle"}

    wait_until(is_at_rest, "every thread to be idle")
