"""Which processes a pool, a name, a pid and a command stand for."""

import re

import pytest

from support.wine import windows_path


@pytest.fixture
def worker(build, launch):
    """Starts a stand-in for a worker, with the arguments that IIS gives to one."""

    def worker(pool, bits=64):
        program = build("orders.c", name="w3wp.exe", bits=bits)
        rest = ["-v", "v4.0", "-l", "webengine4.dll", "-a", r"\\.\pipe\iisipm1", "-w", "", "-m", 0]
        return launch(program, "-ap", pool, *rest)

    return worker


@pytest.mark.full
def test_a_pool_through_an_overlapping_recycle(worker, attach, ps):
    old = worker("Shop front")
    worker("Shop front 2")
    recorder = attach("--app-pool", "shop FRONT")
    recorder.wait_for(20, "--process", old.windows_pid)
    new = worker("Shop front", bits=32)
    listed = {row["pid"]: row["bits"] for row in ps(pool="Shop front")}
    assert listed == {old.windows_pid: 64, new.windows_pid: 32}
    recorder.wait_for(20, "--process", new.windows_pid)
    old.kill()
    recorder.wait_for(80, "--process", new.windows_pid)
    assert recorder.stop().pids() == {old.windows_pid, new.windows_pid}


def test_an_idle_pool_is_waited_for(worker, attach, iis):
    iis('<add name="Läden &amp; Co" managedRuntimeVersion="v4.0"><cpu limit="0" /></add>')
    recorder = attach("--app-pool", "Läden & Co")
    assert "has no worker; waiting for a request" in recorder.outputs()[1]
    first = worker("Läden & Co")
    recorder.wait_for(20)
    assert recorder.stop().pids() == {first.windows_pid}


@pytest.mark.full
def test_a_name_covers_later_processes_and_a_path_only_its_own(build, launch, attach):
    program = build("orders.c")
    first = launch(program)
    by_name = attach("--process", "ORDERS")
    by_path = attach("--process", program)
    second = launch(build("orders.c", bits=32))
    by_name.wait_for(20, "--process", second.windows_pid)
    by_path.wait_for(20)
    assert by_name.stop().pids() == {first.windows_pid, second.windows_pid}
    assert by_path.stop().pids() == {first.windows_pid}


def test_a_pid_covers_its_children_unless_told_not_to(build, actions, launch, attach, ps):
    child = launch(actions, "parent", build("orders.c")).windows_pid
    [parent] = ps(name="actions.exe")
    alone = attach("-p", parent["pid"], "--no-children")
    family = attach("-p", parent["pid"])
    family.wait_for(20)
    assert family.stop().pids() == {child}
    assert "no samples from actions.exe" in alone.stop(check=False).result.stderr


def test_a_recording_ends_with_its_process(build, launch, attach):
    process = launch(build("orders.c"))
    recorder = attach("-p", process.windows_pid)
    recorder.wait_for(20)
    process.kill()
    assert "exited, so the recording ends" in recorder.finish().result.stderr


def test_a_command_gets_its_arguments_unchanged(actions, attach):
    words = ["", "a b", 'say "x"', "C:\\a b\\", '\\"', "*", "%PATH%", "Köln 東京 🙂"]
    found_by = {"WINEPATH": windows_path(actions.parent)}
    recording = attach("--", "actions", "echo", *words, env=found_by).finish()
    assert re.findall(r"^\[(.*)\]\r$", recording.result.stdout, re.M)[: len(words)] == words
    assert "actions exited with status 3" in recording.result.stderr
    assert recording.folded("--module", "actions.exe").total > 0


@pytest.mark.full
def test_a_script_is_followed_into_its_programs(actions, attach, tmp_path):
    script = tmp_path / "night job.cmd"
    script.write_text(f"@{windows_path(actions)} echo %1\r\n")
    recording = attach("--", script, "a&b").finish()
    assert "[a&b]" in recording.result.stdout
    assert recording.folded("--module", "actions.exe").total > 0


def test_ps_knows_a_runtime_by_its_library(build, actions, launch, ps):
    library = build("orders.c", name="coreclr.dll", flags=("-shared",))
    process = launch(actions, "load", library)
    [row] = ps(pid=process.windows_pid)
    assert row["runtime"] == "dotnet"
    assert row["command"].endswith(f"load {windows_path(library)}")
