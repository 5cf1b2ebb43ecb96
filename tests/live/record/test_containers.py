"""Targets, and stackout itself, in other mount and PID namespaces."""

import os
import re
import shutil
import signal

import pytest

from support import full, require, run
from support.chains import SERVICE, expect_spawned
from support.fixtures import every_engine


def install(program, root, path):
    """Puts the program at `path` below `root`, with the libraries that it needs."""
    libraries = re.findall(r"(/\S+) \(0x", run(require("ldd"), program).stdout)
    for source, place in [(program, path), *zip(libraries, libraries)]:
        destination = root / os.path.relpath(place, "/")
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, destination)


@pytest.fixture(params=["pivot_root", full("chroot")])
def container(request, build, launch, scratch):
    """Runs family.c in a root that the host cannot see, with service.c as its command. At the
    service's path the host has another program, whose names must not be used."""
    image, root, path = scratch / "image", scratch / "root", scratch / "service"
    root.mkdir()
    shutil.copy(build("chain.c"), path)
    install(build("family.c"), image, "/family")
    install(build("service.c"), image, path)
    enter = {
        "pivot_root": f'cd "$1" && mkdir up && {require("pivot_root")} . up && shift && exec "$@"',
        "chroot": f'exec {require("chroot")} "$@"',
    }[request.param]
    script = f'mount -t tmpfs none "$1" && cp -a "$0"/. "$1" && {enter}'
    unshare = [require("unshare"), "--mount", "--pid", "--fork"]

    def start(mode, *arguments):
        return launch(*unshare, "sh", "-c", script, image, root, "/family", mode, path, *arguments)

    return start


@every_engine
def test_a_running_container(container, attach, engine):
    outer = container("exec")
    outer.go()
    outer.work(0.05)
    [pid] = outer.descendants()
    recorder = attach("-p", pid, "--engine", engine)
    outer.work(0.3)
    recording = recorder.stop()
    recording.stacks.expect(SERVICE)
    assert recording.pids() == {pid}


def test_short_lived_programs_in_a_container(container, record, engine):
    stacks = record(container("spawn", 2), engine=engine, seconds=0.5).stacks
    expect_spawned(stacks)


def test_programs_that_exit_before_their_files_are_opened(container, attach, engine):
    family = container("spawn", 20)
    recorder = attach("-p", family.pid, "--engine", engine, "-F", 499)
    family.go()
    family.work(0.1)
    os.kill(recorder.pid, signal.SIGSTOP)
    family.work(0.4)
    os.kill(recorder.pid, signal.SIGCONT)
    recording = recorder.stop()
    if recording.summary["lost_mapping_records"]:
        pytest.skip("other processes filled the ring of mappings while stackout was stopped")
    expect_spawned(recording.stacks)


@pytest.fixture
def own_pids():
    return [require("unshare"), "--pid", "--fork", "--mount-proc"]


def test_stackout_inside_a_pid_namespace(build, launch, attach, own_pids, engine):
    launch(build("chain.c"))
    outer = launch(*own_pids, build("service.c"))
    [pid] = outer.descendants()
    enter = [require("nsenter"), "--target", pid, "--pid", "--mount"]
    recorder = attach("-p", 1, "--engine", engine, wrap=enter)
    outer.work(0.3)
    [inner] = recorder.descendants()
    recording = recorder.stop(pid=inner)
    recording.stacks.expect(SERVICE)
    assert recording.pids() == {1}


def test_a_command_in_a_namespace_within_ours(build, attach, own_pids, engine):
    command = [*own_pids, build("service.c"), 150]
    recording = attach("--engine", engine, "--", *command, wrap=own_pids).finish()
    recording.stacks.through("serve").expect(SERVICE)
    recording.stacks.expect_share(recording.stacks.through("serve"), 0.9)
    assert max(recording.pids()) < 20


@pytest.mark.parametrize("offset", [1000, full(-20)])
def test_stackout_inside_a_time_namespace(build, attach, engine, offset):
    wrap = [require("unshare"), "--time", f"--monotonic={offset}"]
    command = [build("service.c"), 100]
    recording = attach("--engine", engine, "-F", 999, "--", *command, wrap=wrap).finish()
    recording.stacks.through("serve").expect(SERVICE)
    assert recording.folded("--time", "0:15").total == recording.stacks.total
