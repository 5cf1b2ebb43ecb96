"""One recording for each interval, within bounds."""

import os
import re
import shlex
import shutil
import signal
import time
from pathlib import Path

import pytest

from support import ROOT, full, require, run, steal
from support.bounds import DEVIATIONS, approx_total
from support.cgroups import Cgroup
from support.chains import SERVICE, expect_cut_off
from support.processes import unique_name, wait_until
from support.recorder import STARTED, Recording
from support.runtimes import (
    DOTNET_SETTINGS, SHOP_CHAIN, build_csharp, dotnet, expect_chain, of_shop)
from support.steal import CpuMeter


def wait_for_samples(folder, process):
    wait_until(lambda: folder.folded("--process", process.pid, check=False).total >= 20,
               "its samples", pause=0.2)


@pytest.mark.parametrize("engine", ["bpf", full("perf"), full("ptrace")])
def test_each_file_stands_alone_and_none_loses_time(agent, service, folder, engine):
    service.suspend()
    running = agent("-p", service.pid, "--engine", engine, "-F", 1999)
    meter = CpuMeter(service)
    service.resume()
    folder.wait_for_more(3)
    service.suspend()
    running.stop()
    for recording in folder.each()[:3]:
        assert (recording.summary["duration_seconds"], recording.summary["damage"]) == (1, None)
        recording.stacks.expect(SERVICE)
    assert folder.summary["cpu_seconds"] == meter.approx(DEVIATIONS / folder.stacks.samples**0.5)
    assert (folder.summary["lost_samples"], folder.summary["paused_seconds"]) == (0, 0)
    assert len(folder.threads()) == 1


@pytest.mark.full
def test_it_sees_what_an_unbroken_recording_sees(agent, service, folder, launch, stackout, scratch):
    service.suspend()
    flags = ["-p", service.pid, "-F", 4999]
    recorder = launch(stackout.path, "record", *flags, "-o", scratch / "all", ready=STARTED)
    running = agent(*flags)
    stolen = steal.read().stolen
    service.resume()
    folder.wait_for_more(4)
    service.suspend()
    running.stop()
    os.kill(recorder.pid, signal.SIGINT)
    recorder.wait()
    unbroken = Recording(stackout, scratch / "all").summary["cpu_seconds"]
    # Two timers differ only at the ends of the service's turns on a CPU, by a sample at most.
    # The differences do not cancel, because each timer wakes the reader that ends a turn.
    status = Path(f"/proc/{service.pid}/status").read_text()
    turns = sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", status)))
    error = turns / 4999 + steal.read().stolen - stolen
    assert folder.summary["cpu_seconds"] == pytest.approx(unbroken, abs=error)


@pytest.mark.parametrize("engine, absence", [
    ("bpf", 0), full("bpf", 6), full("perf", 0), full("ptrace", 0)])
def test_it_waits_for_its_target_and_follows_restarts(
    agent, build, launch, folder, engine, absence
):
    name = unique_name()
    running = agent("--process", name, "--engine", engine, ready="waiting for it to start")
    pids = set()
    for pause in (0, absence):
        time.sleep(pause)
        pids.add((process := launch(build("service.c", name=name))).pid)
        running.expect(STARTED)
        wait_for_samples(folder, process)
        process.kill()
    assert "at 99 Hz" in running.stop()
    assert folder.pids() == pids
    folder.stacks.expect(SERVICE, samples=30)


@pytest.mark.full
def test_it_follows_a_unit_into_its_new_cgroup(agent, build, launch, folder, cleanup):
    group = cleanup.enter_context(Cgroup("cgroup2"))
    first = launch(*group.wrap(), build("service.c"))
    running = agent("--service", group.path.name)
    wait_for_samples(folder, first)
    first.kill()
    group.remove()
    folder.wait_for_more(1)
    second = launch(*group.wrap(), build("service.c"))
    wait_for_samples(folder, second)
    running.stop()
    assert folder.pids() == {first.pid, second.pid}


@pytest.mark.full
def test_names_that_come_late_reach_their_files(agent, launch, scratch, folder):
    shop = launch(dotnet(8), build_csharp(scratch, "Shop.cs"), env=DOTNET_SETTINGS)
    running = agent("-p", shop.pid, "-F", 999)
    folder.wait_for_more(3)
    running.stop()
    for recording in folder.each()[:3]:
        expect_chain(of_shop(recording), SHOP_CHAIN, samples=20)
        assert recording.stacks.through(r"Shop\.Tax_\[j\]").total


@pytest.mark.full
def test_it_lets_go_of_binaries_that_are_out_of_use(agent, build, launch, folder, scratch):
    name = unique_name()
    keeper = launch(build("service.c", name=name))
    running = agent("--process", name)
    old = shutil.copy(build("service.c", name=name), scratch)
    process = launch(require("unshare"), "--mount", old)
    wait_for_samples(folder, process)
    process.kill()
    keeper.suspend()

    def held():
        descriptors = Path(f"/proc/{running.pid}/fd").iterdir()
        roots = sum(os.path.realpath(descriptor) == "/" for descriptor in descriptors)
        return old in Path(f"/proc/{running.pid}/maps").read_text(), roots

    assert held() == (True, 2)
    time.sleep(60)  # it takes up to three sweeps, 30 s apart, which is beyond a test's patience
    wait_until(lambda: held() == (False, 1), "the agent to let go")
    resumed = int(time.time())
    keeper.resume()
    keeper.work(1)
    running.stop()
    folder.folded("--since", f"@{resumed}").expect(SERVICE)


def test_age_takes_only_its_own_files(agent, service, folder):
    running = agent("-p", service.pid, "--keep", "2s")
    folder.wait_for_more(1)
    first = folder.files()[0]
    strangers = [shutil.copy(first, folder.path / name)
                 for name in ("notes.txt", "mine.stackout", re.sub(r"^\d{4}", "1999", first.name))]
    for path in strangers:
        os.utime(path, (0, 0))
    wait_until(lambda: not first.exists(), "the first to go")
    assert re.search(rf"deleted .*{re.escape(str(first))}( to \S+)?, as older than --keep",
                     running.stop())
    later = folder.files()[1:]
    assert 2 <= len(later) <= 5
    running = agent("-p", service.pid, "--keep", "1s")
    wait_until(lambda: not any(path.exists() for path in later), "the earlier run's to go")
    running.stop()
    assert all(path.exists() for path in strangers)


@pytest.mark.parametrize("sign", [1, full(-1)])
def test_a_step_of_the_clock_deletes_nothing(agent, service, folder, preloading, tmp_path, sign):
    env = preloading("stepped_clock.c") | {"CLOCK_STEP": str(link := tmp_path / "step")}
    step = sign * 800 * 24 * 3600
    running = agent("-p", service.pid, env=env)
    link.symlink_to(str(step))
    year = time.strftime("%Y", time.gmtime(time.time() + step))
    wait_until(lambda: list(folder.path.glob(f"{year}*")), "a recording after the step")
    log = running.stop()
    files = set(folder.files())
    for path in folder.path.glob(f"{year}*"):
        os.utime(path, (time.time() + step,) * 2)
    assert any(not path.name.startswith(year) for path in files)
    for between_runs in (env, None):
        log += agent("-p", service.pid, env=between_runs).stop()
    assert files <= set(folder.files()) and "deleted" not in log


@pytest.mark.full
def test_the_folder_never_outgrows_its_size(agent, build, launch, folder):
    workload = launch(build("unique_stacks.c"))
    running = agent("-p", workload.pid, "--max-size", "64K", "-F", 499, interval=60)
    seen, sizes = set(), []

    def has_turned_over():
        files = list(folder.path.glob("*.stackout*"))
        seen.update(path.name.removesuffix(".part") for path in files)
        listing = run("stat", "--format=%s", *files, check=False).stdout
        sizes.append(sum(map(int, listing.split())))
        return len(seen) > len(files) + 2

    wait_until(has_turned_over, "old files to go")
    assert re.search("deleted .*, to stay within --max-size", running.stop())
    assert 32 << 10 < max(sizes) <= 64 << 10
    assert not folder.summary["damage"]


def test_after_a_kill_the_last_file_opens(agent, service, folder):
    running = agent("-p", service.pid, interval=600)
    wait_until(lambda: folder.folded(check=False).matching(SERVICE).total >= 20,
               "named samples in the open file", pause=0.2)
    assert not folder.files() and not folder.summary["damage"]
    assert "another agent does" in agent("-p", service.pid, ready=None).wait(check=False).stderr
    running.kill()
    agent("-p", service.pid).stop()
    expect_cut_off(folder.each()[0].stacks, samples=20)


@pytest.mark.full
def test_it_outlasts_a_full_disk(agent, service, folder):
    folder.path.mkdir(parents=True)
    mount = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=256k none "$0" && exec "$@"']
    running = agent("-p", service.pid, "-F", 499, wrap=[*mount, folder.path])
    folder.path = Path(f"/proc/{running.pid}/root{folder.path}")
    run("cp", "/dev/zero", folder.path / "filler", check=False)
    running.expect("No space left on device")
    time.sleep(2)  # two more intervals
    (folder.path / "filler").unlink()
    folder.wait_for_more(3)
    folder.each()[-1].stacks.expect(SERVICE, samples=20)
    summary = folder.summary
    assert summary["lost_seconds"] >= 2 and summary["lost_samples"] > 100
    assert summary["paused_seconds"] < 0.5
    assert "could not write to its folder" in folder.stackout("report", folder.path).stdout
    messages = running.stop()
    assert "--dir" in messages and messages.count("No space left") == 1


def test_a_command_ends_it(agent, build, folder):
    agent("-F", 999, "--", build("service.c"), 100).wait()
    folder.stacks.expect(SERVICE)


@pytest.mark.full
def test_the_whole_system_of_a_namespace(agent, build, folder):
    script = '"$0" & exec "$@"'
    own_pids = [require("unshare"), "--pid", "--fork", "--mount-proc"]
    agent("--system", "-F", 499, wrap=[*own_pids, "sh", "-c", script, build("service.c")])
    folder.wait_for_more(2)
    for recording in folder.each()[:2]:
        recording.folded("--process", "service").expect(SERVICE, samples=20)


@pytest.mark.full
def test_a_trigger(agent, service, folder):
    service.suspend()
    running = agent("-p", service.pid, "--trigger-cpu", 5, "--trigger-after", 4, "--keep", "1s",
                    "--trigger-duration", 2, "--max-overhead", 50)
    service.resume()
    service.work(0.2)
    service.suspend()
    folder.wait_for_more(4)
    assert not folder.files("triggered")
    service.resume()
    running.expect("999 Hz")
    [child] = running.descendants()
    assert b"--max-overhead\x0050" in Path(f"/proc/{child}/cmdline").read_bytes()
    assert not running.expect("saved in").outputs()[0]
    folder.wait_for_more(5)  # longer than --trigger-after, but within --trigger-rest
    running.stop()
    [path] = folder.files("triggered")
    detailed = Recording(folder.stackout, path)
    assert (detailed.summary["analysis"], detailed.summary["rate_hz"]) == ("waits", 999)
    detailed.stacks.expect(SERVICE)
    assert folder.summary["rate_hz"] == 99


@pytest.mark.full
def test_the_unit(stackout, service, launch, folder, tmp_path):
    unit = (ROOT / "packaging" / "stackout-agent@.service").read_text()
    unit = unit.replace("ExecStart=stackout", f"ExecStart={stackout.path}")
    (path := tmp_path / "stackout-agent@shop.service").write_text(unit)
    verdict = run(require("systemd-analyze"), "verify", "--man=no", path).stderr
    assert "stackout-agent" not in verdict
    settings = {"TARGET": f"-p {service.pid}", "OPTIONS": "--interval 1",
                "STATE_DIRECTORY": shlex.quote(str(folder.path))}
    launch("sh", "-c", re.search("ExecStart=(.*)", unit)[1], env=settings, ready=STARTED)
    folder.wait_for_more(1)


@pytest.mark.full
def test_it_leaves_the_last_of_a_disk_to_others(agent, service, folder):
    folder.path.mkdir(parents=True)
    script = 'mount -t tmpfs -o size=20m none "$0" && fallocate -l 19500K "$0/data" && exec "$@"'
    running = agent("-p", service.pid, wrap=["unshare", "-m", "sh", "-c", script, folder.path])
    folder.path = Path(f"/proc/{running.pid}/root{folder.path}")
    running.expect("No space left on device")
    service.work(2)
    assert not folder.files()
    (folder.path / "data").unlink()
    folder.wait_for_more(2)


@pytest.mark.full
def test_the_next_agent_states_what_the_last_could_not_write(agent, service, folder, launch):
    folder.path.mkdir(parents=True)
    script = 'mount -t tmpfs -o size=1m none "$0" && echo ready && read _'
    holder = launch("unshare", "-m", "sh", "-c", script, folder.path)
    inside = ["nsenter", "--mount", "--target", holder.pid]
    disk = Path(f"/proc/{holder.pid}/root{folder.path}")
    running = agent("-p", service.pid, wrap=inside)
    wait_until(lambda: list(disk.glob("*.stackout")), "a recording")
    run("cp", "/dev/zero", disk / "filler", check=False)
    running.expect("No space left on device")
    service.work(1)
    assert "could not be written" in running.stop()
    (disk / "filler").unlink()
    running = agent("-p", service.pid, wrap=inside)
    service.work(0.5)
    assert "could not be written" not in running.stop()
    folder.path = disk
    assert folder.summary["lost_seconds"] >= 1 and folder.summary["lost_samples"] > 50


@pytest.mark.full
def test_each_file_has_the_systems_count_of_its_own_time(agent, service, folder):
    process = agent("-p", service.pid, "-F", 999, interval=2)
    folder.wait_for_more(3)
    process.stop()
    for recording in folder.each()[:-1]:
        summary = recording.summary
        assert summary["system_cpu_seconds"] == approx_total(summary["cpu_seconds"],
                                                             summary["samples"])
