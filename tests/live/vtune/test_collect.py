"""-collect, and the result folders that it makes."""

import os
import pwd
import re
import resource
import shutil

import pytest

from support import full
from support.processes import unique_name, wait_until
from support.synthetic import made_up

from .conftest import both_systems, work

PHASES = {"first", "second", "third"}


@both_systems
def test_a_command_from_start_to_report(shell):
    result = shell("-collect hotspots -knob sampling-mode=hw -knob enable-stack-collection=true "
                   f"-knob sampling-interval=2 -data-limit=0 {shell.phases} alone")
    assert "third is done" in result.stdout and "Elapsed Time: " in result.stdout
    assert "-data-limit has no effect" in result.stderr
    assert os.listdir(shell.folder / "r000hs") == ["recording.stackout"]
    assert PHASES <= set(shell.functions())
    summary = shell.ours("r000hs")
    assert (summary["nominal_rate_hz"], summary["analysis"]) == (500, "hotspots")
    assert sum(shell.functions().values()) == pytest.approx(summary["cpu_seconds"], abs=0.001)


def test_a_command_gets_its_folder_and_gives_its_exit_code(shell):
    (shell.folder / "there").mkdir()
    shutil.copy(shell.phases, shell.folder)
    result = shell("-c hs -app-working-dir there -return-app-exitcode -no-summary -r out/deep/run "
                   f"-call-stack-mode all -- ./{shell.phases.name} alone", check=False)
    assert result.returncode == 3, result.stderr
    assert result.stdout.splitlines()[0].endswith("there") and "Elapsed" not in result.stdout
    plain = "-R top-down -user-data-dir out -r deep/run"
    assert shell(plain).stdout == shell(f"{plain} -call-stack-mode all").stdout
    assert shell(plain).stdout != shell(f"{plain} -call-stack-mode user-only").stdout


@pytest.mark.parametrize("name, folder, analysis", [
    full("-collect advanced-hotspots", "r000ah", "hotspots"),
    full("-collect lightweight-hotspots", "r000lh", "hotspots"),
    ("-collect threading", "r000tr", "waits"),
    full("-collect locksandwaits", "r000lw", "waits"),
    full("-collect ue", "r000ue", "hardware"),
    full("-collect general-exploration", "r000ge", "hardware"),
    ("-collect-with runsa -knob event-config=page-faults:sa=1000", "r000runsa", "hardware"),
])
def test_each_analysis(linux, name, folder, analysis):
    linux(f"{name} -- {linux.phases} alone")
    summary = linux.ours(folder)
    assert summary["analysis"] == analysis
    if analysis == "hardware":
        rows = linux("-R hw-events -group-by process -column page-faults -format csv").stdout
        assert sum(int(row.split(",")[1]) for row in rows.splitlines()[1:]) == \
            summary["events"]["page-faults"] > 0


def test_a_process_by_name_is_left_running(linux):
    name = unique_name()
    workload = linux.start(shutil.copy(linux.phases, linux.folder / name)).expect("ready")
    collector = linux.collect(f"-collect hotspots -target-process {name} -duration unlimited")
    work(workload, "first")
    linux("-command stop")
    assert "first" in collector.wait().stdout
    work(workload, "second")


def test_the_duration_ends_a_command(linux):
    collector = linux.collect("-collect hotspots -duration 0.5 -- sh -c 'while :; do :; done'")
    collector.wait()
    wait_until(lambda: not collector.living(), "the command to end")
    assert linux.ours("r000hs")["duration_seconds"] >= 0.5


def test_a_failure_of_ours_leaves_a_command_running(linux):
    collector = linux.collect("-collect hotspots -- sh -c 'while :; do :; done'")
    resource.prlimit(collector.pid, resource.RLIMIT_FSIZE, (1, 1))
    assert collector.wait(check=False).returncode == 1
    collector.work(0.2)


@pytest.mark.parametrize("order, survives", [("stop", False), ("detach", True)])
def test_only_detach_leaves_a_command_running(shell, order, survives):
    collector = shell.collect(f"-collect hotspots -- {shell.phases}")
    work(collector, "first")
    pid = int(re.search(r"ready (\d+)", collector.outputs()[0])[1])

    def is_listed():
        return f"\n{pid}," in shell("ps --format csv").stdout

    assert is_listed()
    shell(f"-command {order}")
    collector.wait()
    if survives:
        collector.go()
        wait_until(lambda: "second is done" in collector.outputs()[0], "the command to go on")
        collector.popen.stdin.close()
    wait_until(lambda: not is_listed(), "the command to end")


def test_the_system_beside_a_command_or_a_process_or_alone(linux, in_namespace):
    in_namespace("""
        sh -c 'while :; do :; done' &
        $1 -collect hotspots -analyze-system -r command -- $2 alone
        $1 -collect hotspots -duration 0.3 -r alone
        mkfifo input; $2 <input >/dev/null & pid=$!; exec 3>input
        $1 -collect hotspots -analyze-system -target-pid $pid -r process 3>&- & collector=$!
        until $1 -command status -r process; do sleep 0.05; done
        printf '\\n\\n\\n\\n' >&3; wait $collector""")
    for result, processes in [("command", {"sh", "phases"}), ("alone", {"sh"}),
                              ("process", {"sh", "phases"})]:
        rows = linux.ours(f"{result} --view threads")["rows"]
        assert processes <= {row["process"] for row in rows}, result


def test_numbers_run_on_across_analyses_and_the_latest_is_the_default(shell):
    for name in ("r007tr", "r003hs"):
        (shell.folder / name).mkdir()
        made_up.shop().save(shell.folder / name / "recording.stackout", target=name)
    assert "Target: r007tr" in shell("-report summary").stdout
    assert "Target: r003hs" in shell("-report summary -r r@@@hs").stdout
    shell(f"-collect hotspots -- {shell.phases} alone")
    assert "r008hs" in shell("-report summary").stderr
    assert "has nothing to do" in shell("-finalize -r r008hs").stderr


def test_a_result_is_never_replaced_and_a_failure_leaves_no_folder(shell):
    (shell.folder / "old").mkdir()
    before = made_up.shop().save(shell.folder / "old" / "recording.stackout").read_bytes()
    assert "already holds a result" in shell.fails(f"-c hotspots -r old -- {shell.phases} alone")
    assert (shell.folder / "old" / "recording.stackout").read_bytes() == before
    assert "no such program" in shell.fails("-c hotspots -- ./missing")
    assert os.listdir(shell.folder) == ["old"]
    assert "there is no result r@@@{at}" in shell.fails("-report summary")
    (shell.folder / "theirs").mkdir()
    assert "cannot read VTune's own results" in shell.fails("-report summary -r theirs")


def test_a_folder_or_a_link_of_another_account_is_refused(linux):
    nobody = pwd.getpwnam("nobody").pw_uid
    for name in ("ours", "theirs"):
        (linux.folder / name).mkdir()
    (linux.folder / "link").symlink_to("ours")
    for name in ("theirs", "link"):
        os.chown(linux.folder / name, nobody, -1, follow_symlinks=False)
        assert "belongs to another account" in linux.fails(f"-c hs -r {name} {linux.phases} alone")
        assert os.listdir(linux.folder / name) == []
    linux(f"-c hs -r ours {linux.phases} alone")
