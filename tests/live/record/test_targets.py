"""Each way to name a target, and following it as it starts threads and processes."""

import os
import re
import shutil

import pytest

from support import full, require
from support.chains import CHAIN, FAMILY, IN_CHILD, PARENT, SERVICE, expect_spawned
from support.fixtures import engines, every_engine
from support.processes import on_first_cpu, status, unique_name, wait_until
from support.stacks import THREAD, call, down

IN_THREAD = down(f"{THREAD};in_thread", f"(?:spin|{call('pthread_setname_np')})")


def expect_child(stacks):
    stacks.expect(FAMILY)
    stacks.expect_share(stacks.matching(IN_CHILD), 0.95)


def test_a_process_outside_the_target_never_appears(build, launch, record, engine):
    program = build("service.c")
    pinned = on_first_cpu()
    launch(*pinned, program)
    service = launch(*pinned, program)
    assert record(service, engine=engine).pids() == {service.pid}


@pytest.mark.parametrize("form", ["{} -p {}", "{},{}", "{}_{}"], ids=["twice", "comma", "space"])
def test_several_pids(build, launch, record, form):
    service, chain = launch(build("service.c")), launch(build("chain.c"))
    words = [word.replace("_", " ") for word in form.format(service.pid, chain.pid).split()]
    recording = record(service, target=["-p", *words], seconds=0.2)
    assert recording.pids() == {service.pid, chain.pid}
    recording.stacks.expect(f"{SERVICE}|{CHAIN}")


@pytest.mark.parametrize("mode", ["thread", full("orphan")])
def test_a_new_thread(build, launch, record, engine, mode):
    stacks = record(launch(build("family.c"), mode), engine=engine).stacks
    named = stacks.where(lambda stack: stack.thread == "latecomer")
    named.expect(IN_THREAD)
    stacks.expect_share(named, 0.95)


def test_a_process_whose_first_thread_is_already_gone(build, launch, attach, engine):
    family = launch(build("family.c"), "orphan")
    family.go()
    wait_until(lambda: status(family.pid)[0] == "Z", "the first thread to exit")
    recorder = attach("-p", family.pid, "--engine", engine)
    family.work(0.3)
    recorder.stop().stacks.expect(IN_THREAD)


def test_a_new_child(build, launch, record, engine):
    expect_child(record(launch(build("family.c"), "fork"), engine=engine).stacks)


def test_a_new_child_whose_parent_exits_at_once(build, launch, record, kernel_engine):
    expect_child(record(launch(build("family.c"), "daemon"), engine=kernel_engine).stacks)


def test_a_child_from_before_the_attach(build, launch, attach, engine):
    family = launch(build("family.c"), "fork")
    family.go()
    wait_until(family.descendants, "the fork")
    recorder = attach("-p", family.pid, "--engine", engine)
    family.work(0.3)
    expect_child(recorder.stop().stacks)


def test_no_children(build, launch, attach, engine):
    """The shell has one child before the attach and one after it, and then gets busy itself."""
    script = '"$0" & read -r line; "$0" & exec "$1"'
    parent = launch("sh", "-c", script, build("chain.c"), build("service.c"))
    recorder = attach("-p", parent.pid, "--no-children", "--engine", engine)
    parent.go()
    wait_until(lambda: parent.outputs()[0].count("ready") == 3, "all three to start")
    recorder.wait_for_samples()
    assert recorder.stop().pids() == {parent.pid}


@every_engine
@pytest.mark.parametrize("before, after", [(64, 32), full(32, 64)])
def test_exec(build, launch, record, engine, before, after):
    family = launch(build("family.c", bits=before), "exec", build("service.c", bits=after))
    stacks = record(family, engine=engine, seconds=0.5).stacks
    stacks.expect(f"{PARENT}|{SERVICE}")
    stacks.expect_share(stacks.through("serve"), 0.97)
    assert stacks.through("serve").threads() == {"service"}


@engines("perf")
def test_exec_of_a_setuid_program(build, launch, record, scratch, engine):
    program = shutil.copy(build("service.c"), scratch)
    shutil.chown(program, "daemon")
    os.chmod(program, 0o4755)
    family = launch(build("family.c"), "exec", program)
    record(family, engine=engine, seconds=0.5).stacks.expect(f"{PARENT}|{SERVICE}")


@pytest.mark.full
def test_replaced_workers(build, launch, record, engine):
    recording = record(launch(build("family.c"), "workers"), engine=engine, seconds=0.6)
    recording.stacks.expect(FAMILY)
    recording.stacks.through("spin").expect(IN_CHILD, cut=0)
    assert len(recording.pids()) >= 5


def test_children_that_exit_before_they_can_be_scanned(build, launch, record, engine):
    family = launch(build("family.c"), "spawn", build("service.c"), 2)
    recording = record(family, engine=engine, seconds=0.6)
    expect_spawned(recording.stacks)
    assert len(recording.pids()) >= 10


@engines("bpf")
def test_by_name_with_a_replacement(build, launch, attach, scratch, engine):
    name = unique_name()
    program = shutil.copy(build("service.c"), scratch / name)
    launch(shutil.copy(program, scratch / f"{name}x"))
    first = [launch(program), launch(program)]
    recorder = attach("--process", name, "--engine", engine)
    for process in first:
        process.work(0.1)
        process.kill()
    second = launch(program)
    recorder.wait_for_samples("--process", second.pid)
    recording = recorder.stop()
    assert recording.pids() == {first[0].pid, first[1].pid, second.pid}
    recording.stacks.through("serve").expect(SERVICE, cut=0)


def test_by_a_name_longer_than_the_kernel_keeps(build, launch, record, scratch):
    stem = f"{unique_name()}-service-"
    launch(shutil.copy(build("service.c"), scratch / f"{stem}two"))
    service = launch(shutil.copy(build("service.c"), scratch / f"{stem}one"))
    assert record(service, target=["--process", f"{stem}one"]).pids() == {service.pid}


@pytest.mark.full
def test_by_name_ends_when_no_replacement_comes(build, launch, attach, scratch):
    name = unique_name()
    service = launch(shutil.copy(build("service.c"), scratch / name))
    recorder = attach("--process", name)
    service.work(0.2)
    service.kill()
    recorder.finish().stacks.through("serve").expect(SERVICE)


def test_a_command_from_its_start_to_its_exit(build, attach, engine):
    recording = attach("--engine", engine, "--", build("service.c"), 150).finish()
    recording.stacks.through("serve").expect(SERVICE)
    recording.stacks.expect_share(recording.stacks.through("serve"), 0.95)
    assert recording.result.stdout.startswith("ready\n")


def test_a_commands_exit_status_is_not_ours(build, attach):
    recording = attach("--", "sh", "-c", '"$0" 100; exit 7', build("service.c")).finish()
    recording.stacks.through("serve").expect(SERVICE)


def test_a_command_that_outlives_the_duration_is_left_running(build, attach):
    recorder = attach("-d", 0.5, "--", build("service.c"))
    recording = recorder.finish()
    [pid] = recording.pids()
    assert re.search(rf"\b{pid}\b", recording.result.stderr.partition("\n")[2])
    assert status(pid)[0] == "R"


def test_a_command_that_puts_itself_in_the_background(build, attach):
    recorder = attach("-d", 600, "--", build("family.c"), "daemon")
    recorder.go()
    recorder.wait_for_samples()
    recorder.stop().stacks.through("spin").expect(IN_CHILD)


def test_a_command_inherits_nothing_of_ours(build, attach, launch):
    probe = 'ls /proc/$$/fd; ulimit -n; grep -E "^Sig(Blk|Ign)" /proc/self/status; "$0" 50'
    command = ["sh", "-c", probe, build("service.c")]
    wrap = [require("prlimit"), "--nofile=512:"]
    alone = launch(*wrap, *command).wait().stdout
    assert attach("--", *command, wrap=wrap).finish().result.stdout[: len(alone)] == alone


@engines("perf")
def test_a_pinned_target_that_moves(build, launch, attach, engine):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("this machine has one CPU")
    pinned = [require("taskset"), "-c", cpus[-1]]
    family = launch(*pinned, build("family.c"), "exec", build("service.c"))
    recorder = attach("-p", family.pid, "--engine", engine)
    os.sched_setaffinity(family.pid, {cpus[0]})
    family.go()
    recorder.wait_for_samples()
    recorder.stop().stacks.through("serve").expect(SERVICE)


@engines("perf")
def test_stackout_pinned_to_another_cpu_than_its_target(build, launch, record, engine):
    cpus = sorted(os.sched_getaffinity(0))
    service = launch(require("taskset"), "-c", cpus[-1], build("service.c"))
    wrap = [require("taskset"), "-c", cpus[0]]
    record(service, engine=engine, wrap=wrap).stacks.expect(SERVICE)
