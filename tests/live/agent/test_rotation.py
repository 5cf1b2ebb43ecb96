"""One recording for each interval, within bounds."""

import os
import re
import shlex
import shutil
import signal
import time
from pathlib import Path

import pytest

from support.chains import SERVICE
from support import ROOT, require, run
from support.cgroups import Cgroup
from support.processes import unique_name, wait_until
from support.recorder import STARTED, Recording
from support.runtimes import DOTNET_SETTINGS, build_csharp, dotnet, expect_chain
from support.steal import CpuMeter


def test_each_file_stands_alone_and_none_loses_time(agent, service, folder, engine):
    service.suspend()
    running = agent("-p", service.pid, "--engine", engine, "-F", 499)
    meter = CpuMeter(service)
    service.resume()
    folder.wait_for_more(4)
    service.suspend()
    running.stop()
    for recording in folder.each()[:4]:
        assert (recording.summary["duration_seconds"], recording.summary["damage"]) == (1, None)
        recording.stacks.expect(SERVICE, share=0.97)
    assert folder.summary["cpu_seconds"] == meter.approx(0.1)
    assert (folder.summary["lost_samples"], folder.summary["paused_seconds"]) == (0, 0)
    assert len(folder.threads()) == 1


def test_it_sees_what_an_unbroken_recording_sees(agent, service, folder, launch, stackout, scratch):
    service.suspend()
    flags = ["-p", service.pid, "-F", 4999]
    recorder = launch(stackout.path, "record", *flags, "-o", scratch / "all", ready=STARTED)
    running = agent(*flags)
    service.resume()
    folder.wait_for_more(4)
    service.suspend()
    running.stop()
    os.kill(recorder.pid, signal.SIGINT)
    recorder.wait()
    unbroken = Recording(stackout, scratch / "all").summary["samples"]
    assert folder.summary["samples"] == pytest.approx(unbroken, rel=0.01)


def test_it_waits_for_its_target_and_follows_restarts(agent, build, launch, folder, engine):
    name = unique_name()
    running = agent("--process", name, "--engine", engine, ready="waiting for it to start")
    pids = set()
    for pause in (0, 6 if engine == "bpf" else 0):
        time.sleep(pause)
        pids.add((process := launch(build("service.c", name=name))).pid)
        running.expect(STARTED)
        process.work(1.5)
        process.kill()
    assert "at 99 Hz" in running.stop()
    assert folder.pids() == pids
    folder.stacks.through("serve").expect(SERVICE, share=0.97)


def test_it_follows_a_unit_into_its_new_cgroup(agent, build, launch, folder, cleanup):
    group = cleanup.enter_context(Cgroup("cgroup2"))
    first = launch(*group.wrap(), build("service.c"))
    running = agent("--service", group.path.name)
    first.work(0.5)
    first.kill()
    group.remove()
    folder.wait_for_more(1)
    second = launch(*group.wrap(), build("service.c"))
    second.work(2)
    running.stop()
    assert folder.pids() == {first.pid, second.pid}


def test_names_that_come_late_reach_their_files(agent, launch, scratch, folder):
    shop = launch(dotnet(8), build_csharp(scratch, "Shop.cs"), env=DOTNET_SETTINGS)
    running = agent("-p", shop.pid, "-F", 999)
    folder.wait_for_more(3)
    running.stop()
    for recording in folder.each()[:3]:
        expect_chain(recording.stacks.through(r"Shop\.Tax_\[j\]"),
                     "Shop.Main;Shop.Checkout;Shop.Tax$", samples=20)


def test_it_lets_go_of_binaries_that_are_out_of_use(agent, build, launch, folder, scratch):
    name = unique_name()
    keeper = launch(build("service.c", name=name))
    running = agent("--process", name)
    old = shutil.copy(build("service.c", name=name), scratch)
    process = launch(require("unshare"), "--mount", old)
    process.work(0.3)
    process.kill()
    keeper.suspend()

    def held():
        descriptors = Path(f"/proc/{running.pid}/fd").iterdir()
        roots = sum(os.path.realpath(descriptor) == "/" for descriptor in descriptors)
        return old in Path(f"/proc/{running.pid}/maps").read_text(), roots

    assert held() == (True, 2)
    time.sleep(55)
    wait_until(lambda: held() == (False, 1), "the agent to let go")
    keeper.resume()
    keeper.work(1)
    running.stop()
    folder.folded("--since", "5s").expect(SERVICE, share=0.97)


def test_age_takes_only_its_own_files(agent, service, folder):
    running = agent("-p", service.pid, "--keep", "2s")
    folder.wait_for_more(1)
    first = folder.files()[0]
    strangers = [shutil.copy(first, folder.path / name)
                 for name in ("notes.txt", "mine.stackout", re.sub(r"^\d{4}", "1999", first.name))]
    for path in strangers:
        os.utime(path, (0, 0))
    wait_until(lambda: not first.exists(), "the first to go")
    running.stop()
    later = folder.files()[1:]
    assert 2 <= len(later) <= 5
    running = agent("-p", service.pid, "--keep", "1s")
    wait_until(lambda: not any(path.exists() for path in later), "the earlier run's to go")
    running.stop()
    assert all(path.exists() for path in strangers)


def test_the_folder_never_outgrows_its_size(agent, build, launch, folder):
    running = agent("-p", launch(build("maze.c")).pid, "--max-size", "64K", "-F", 199, interval=60)
    seen, sizes = set(), []

    def has_turned_over():
        files = list(folder.path.glob("*.stackout*"))
        seen.update(path.name.removesuffix(".part") for path in files)
        listing = run("stat", "--format=%s", *files, check=False).stdout
        sizes.append(sum(map(int, listing.split())))
        return len(seen) > len(files) + 2

    wait_until(has_turned_over, "old files to go")
    running.stop()
    assert 32 << 10 < max(sizes) <= 64 << 10
    assert not folder.summary["damage"]


def test_after_a_kill_the_last_file_opens(agent, service, folder):
    running = agent("-p", service.pid, interval=60)
    wait_until(lambda: folder.folded(check=False).total > 50, "samples in the open file")
    assert not folder.files() and not folder.summary["damage"]
    assert "another agent does" in agent("-p", service.pid, ready=None).wait(check=False).stderr
    running.kill()
    agent("-p", service.pid).stop()
    folder.each()[0].stacks.expect(SERVICE, share=0.97)


def test_it_outlasts_a_full_disk(agent, service, folder):
    folder.path.mkdir(parents=True)
    mount = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=256k none "$0" && exec "$@"']
    running = agent("-p", service.pid, wrap=[*mount, folder.path])
    folder.path = Path(f"/proc/{running.pid}/root{folder.path}")
    run("cp", "/dev/zero", folder.path / "filler", check=False)
    running.expect("No space left on device")
    (folder.path / "filler").unlink()
    folder.wait_for_more(3)
    folder.each()[-1].stacks.expect(SERVICE, share=0.9, samples=20)
    assert "--dir" in running.stop()


def test_a_command_ends_it(agent, build, folder):
    agent("--", build("service.c"), 500).wait()
    folder.stacks.through("serve").expect(SERVICE, share=0.97, samples=10)


def test_the_whole_system_of_a_namespace(agent, build, folder):
    script = '"$0" & exec timeout -s INT 4 "$@"'
    own_pids = [require("unshare"), "--pid", "--fork", "--mount-proc"]
    agent("--system", wrap=[*own_pids, "sh", "-c", script, build("service.c")]).wait(check=False)
    for recording in folder.each()[:2]:
        recording.folded("--process", "service").expect(SERVICE, share=0.9, samples=10)


def test_a_trigger(agent, service, folder):
    service.suspend()
    running = agent("-p", service.pid, "--trigger-cpu", 20, "--trigger-after", 4, "--keep", 1,
                    "--trigger-duration", 2, "--max-overhead", 50)
    service.resume()
    time.sleep(0.7)
    service.suspend()
    folder.wait_for_more(4)
    assert not folder.files("triggered")
    service.resume()
    running.expect("999 Hz")
    [child] = running.descendants()
    assert b"--max-overhead\x0050" in Path(f"/proc/{child}/cmdline").read_bytes()
    assert not running.expect("saved in").outputs()[0]
    time.sleep(4)
    running.stop()
    [path] = folder.files("triggered")
    detailed = Recording(folder.stackout, path)
    assert (detailed.summary["analysis"], detailed.summary["rate_hz"]) == ("waits", 999)
    detailed.stacks.expect(SERVICE, share=0.97)
    assert folder.summary["rate_hz"] == 99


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


@pytest.mark.parametrize("flags, code, cause", [
    ("--system", 2, "with --dir"),
    ("--dir d", 2, "no target"),
    ("-p 1 --dir d --interval 0.1", 2, "at least 1 s"),
    ("-p 1 --dir d --tenant a", 2, "goes with --push"),
    ("-p 1 --dir d --trigger-after 3", 2, "goes with --trigger-cpu"),
    ("-p 1 --dir d --trigger-cpu nan", 2, "percentage of one CPU"),
    ("-p 1 --dir d --push 127.0.0.1:4040", 2, "such as http://"),
    ("-p 1 --dir d --push http://a:b@127.0.0.1", 2, "--password-file"),
    ("-p 1 --dir d --push http://127.0.0.1 --label a=b,c=d", 2, "no comma"),
    ("-p 1 --dir d --push http://127.0.0.1 --name 'a{b=c}'", 2, "--name takes"),
    ("-p 1 --dir d --push http://127.0.0.1 --tenant 'a\r\nB: c'", 2, "--tenant takes"),
    ("-p 1 --dir d --push http://127.0.0.1 --user me", 2, "both --user and"),
    ("-p 1 --dir d --push http://127.0.0.1 --token-file absent", 1, "cannot read absent"),
    ("-p 1 --dir d --push http://127.0.0.1 --token-file /etc/passwd", 1, "on one line"),
    ("--service a --dir d --install", 2, "systemctl enable"),
    ("-p 1 --dir /etc/passwd", 1, "cannot keep recordings in /etc/passwd"),
    ("-p 2147483647 --dir d", 1, "no such process"),
])
def test_a_refusal(stackout, service, tmp_path, flags, code, cause):
    words = shlex.split(flags.replace("-p 1 ", f"-p {service.pid} "))
    result = stackout("agent", *words, check=False, cwd=tmp_path)
    assert result.returncode == code and cause in result.stderr, result.stderr
    assert not list(tmp_path.iterdir())
