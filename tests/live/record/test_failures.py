"""A failure names what could not be done, the cause and the remedy, and has the right exit code."""

import re
import shutil
from pathlib import Path

import pytest

from support.processes import status, unique_name, wait_until
from support.recorder import STARTED


def expect_message(result, *patterns, code=1, lines=3):
    assert result.returncode == code, result.stderr
    message = result.stderr[result.stderr.rindex("stackout: "):].splitlines()
    assert len(message) >= lines, result.stderr
    assert all(line.startswith("  ") for line in message[1:]), result.stderr
    for pattern in patterns:
        assert re.search(pattern, "\n".join(message)), result.stderr


@pytest.fixture
def refused(attach):
    """Runs a recording that must not begin, and so must leave nothing."""

    def refused(*arguments, **options):
        recording = attach(*arguments, wait=False, **options).finish(check=False)
        assert STARTED not in recording.result.stderr
        assert recording.result.stdout == ""
        assert not recording.path.exists()
        return recording.result

    return refused


def test_no_such_pid(refused):
    pid = Path("/proc/sys/kernel/pid_max").read_text().strip()
    expect_message(refused("-p", pid), pid, "stackout ps")


@pytest.mark.parametrize("flag", ["--process", "--service", "--cgroup"])
def test_no_such_name(refused, flag):
    name = unique_name()
    expect_message(refused(flag, name), name)


def test_a_process_that_has_exited_but_is_not_reaped(build, launch, refused):
    zombie = launch(build("family.c"), "exit")
    zombie.go()
    wait_until(lambda: status(zombie.pid)[0] == "Z", "the exit")
    expect_message(refused("-p", zombie.pid), "exit")


def test_no_such_command(refused, scratch):
    expect_message(refused("--", scratch / "absent"), "absent", "No such file")


def test_no_permission(build, launch, refused, unprivileged):
    service = launch(build("service.c"), user="daemon")
    result = refused("-p", service.pid, **unprivileged)
    expect_message(result, rf"service \(pid {service.pid}\)", "daemon", "nobody", "sudo")


def test_naming_an_engine_turns_the_fallback_off(build, launch, refused, unprivileged):
    service = launch(build("service.c"), user="nobody")
    expect_message(refused("-p", service.pid, "--engine", "bpf", **unprivileged), "bpf", "sudo")


def test_an_unwritable_output(build, launch, refused, scratch):
    path = scratch / "absent" / "out.stackout"
    result = refused("-p", launch(build("service.c")).pid, path=path)
    expect_message(result, re.escape(str(path)), "No such file", "-o")


def test_an_unwritable_output_does_not_run_the_command(refused, scratch):
    refused("--", "touch", scratch / "ran", path=scratch / "absent" / "out.stackout")
    assert not (scratch / "ran").exists()


def test_an_existing_file_is_kept(build, launch, attach, scratch):
    path = scratch / "precious"
    path.write_text("precious")
    exists = attach("-p", launch(build("service.c")).pid, path=path, wait=False).wait(check=False)
    expect_message(exists, "precious", "--force", lines=2)
    no_target = attach("--process", unique_name(), "--force", path=path, wait=False)
    assert no_target.wait(check=False).returncode == 1
    assert path.read_text() == "precious"


@pytest.mark.parametrize("command", ["./folder", "folder", "./text", "text"])
def test_a_command_that_cannot_run_keeps_the_old_recording(attach, scratch, command):
    (scratch / "folder").mkdir()
    path = scratch / "text"
    path.write_text("precious")
    place = {"cwd": scratch, "env": {"PATH": str(scratch)}}
    result = attach("--force", "--", command, path=path, wait=False, **place).wait(check=False)
    expect_message(result, f"cannot run {command}", "execute")
    assert path.read_text() == "precious"


def test_a_command_that_puts_itself_out_of_reach(build, attach, scratch, unprivileged):
    program = Path(shutil.copy(build("service.c"), scratch))
    program.chmod(0o711)
    recorder = attach("--", program, **unprivileged)
    recorder.expect("privileges that you lack")


@pytest.mark.parametrize("state", ["idle", "stopped", "exited"])
def test_no_samples(build, launch, attach, engine, state):
    workload = launch(build("family.c"), "exit")
    wait_until(lambda: status(workload.pid)[0] == "S", "the workload to block")
    if state == "stopped":
        workload.suspend()
    # At one sample a second, the exit itself goes unseen.
    duration = 600 if state == "exited" else 0.3
    recorder = attach("-p", workload.pid, "-F", 1, "-d", duration, "--engine", engine)
    if state == "exited":
        workload.kill()
    recording = recorder.finish(check=False)
    expect_message(recording.result, state)
    log = recording.stackout("report", recording.path, "--view", "log", check=False)
    assert engine in log.stdout


@pytest.mark.parametrize(
    "arguments, mention",
    [
        ("", "-p"),
        ("--", "-p|command"),
        ("-p", "-p"),
        ("-p 0", "0"),
        ("-p -1", "-1"),
        ("-p 12x", "12x"),
        ("-p 99999999999999999999", "9999"),
        ("-p PID stray", "stray"),
        ("-p PID --bogus", "--bogus"),
        ("-p PID --process other", "target"),
        ("-p PID -- true", "target"),
        ("-p PID -d 0", "-d"),
        ("-p PID -d -1", "-d"),
        ("-p PID -d nan", "-d"),
        ("-p PID -d soon", "soon"),
        ("-p PID -F 0", "-F"),
        ("-p PID -F 20001", "20000"),
        ("-p PID --engine steam", "bpf"),
        ("-p PID -a everything", "hotspots"),
        ("-p PID --max-frames 0", "--max-frames"),
        ("-p PID --max-stack 1Q", "--max-stack"),
    ],
)
def test_wrong_usage(build, launch, refused, arguments, mention):
    pid = launch(build("family.c"), "exit").pid
    expect_message(refused(*arguments.replace("PID", str(pid)).split()), mention, code=2, lines=2)
