"""Things that happen to a target while it is recorded."""

import re
import shutil
from pathlib import Path

import pytest

from support import full, require
from support.chains import SERVICE
from support.fixtures import engines
from support.processes import children, status, wait_until
from support.stacks import MAIN, THREAD, call

FORKING = call("fork", "wait", "_exit", "pthread_create", "join")
STORM = f"{THREAD};(?:endure|flicker)(?:;spin)?|{MAIN}(?:;flicker(?:;spin)?|;{FORKING})?"
# The perf engine cuts some stacks in the first and last moments of a program.
CUT_BY_CHURN = 0.01


@engines("ptrace")
def test_it_is_stopped_and_continued(build, launch, attach, engine):
    service = launch(build("service.c"))
    recorder = attach("-p", service.pid, "--engine", engine, "-F", 4999)
    for _ in range(20):
        service.suspend()
        service.resume()
        service.work(0.02)
    service.suspend()
    recorder.stop().stacks.expect(SERVICE)
    assert status(service.pid)[0] == "T"


def debug(launch, service):
    launch(require("gdb"), "-nx", "-batch", "-p", service.pid, "-ex",
           "handle SIGSTOP nostop nopass", "-ex", "continue", ready=None)
    path = Path(f"/proc/{service.pid}/status")
    wait_until(lambda: re.search(r"(?s)State:\tR.*TracerPid:\t[1-9]", path.read_text()), "gdb")


@pytest.mark.full
def test_it_is_under_a_debugger(build, launch, attach, engine):
    service = launch(build("service.c"))
    debug(launch, service)
    recorder = attach("-p", service.pid, "--engine", engine, "-F", 999, wait=engine != "ptrace")
    service.work(0.3)
    if engine == "ptrace":
        result = recorder.wait(check=False)
        assert result.returncode == 1 and "gdb (pid" in result.stderr
    else:
        recorder.stop().stacks.expect(SERVICE)


@pytest.mark.full
def test_a_debugger_comes_later(build, launch, attach):
    service = launch(build("service.c"))
    service.suspend()
    recorder = attach("-p", service.pid, "--engine", "ptrace")
    debug(launch, service)
    recorder.expect(f"pid {service.pid} is not being sampled: gdb (pid")


@engines("bpf")
@pytest.mark.parametrize("kind", [full("threads"), "forks"])
def test_a_storm(build, launch, record, engine, kind):
    storm = launch(build("storm.c"), kind)
    recording = record(storm, engine=engine, seconds=0.7, rate=2999)
    recording.stacks.expect(STORM, cut=CUT_BY_CHURN)
    recording.stacks.through("endure").expect(f"{THREAD};endure;spin", samples=100, cut=0)
    assert storm.running()


@pytest.mark.full
def test_another_process_reuses_its_pid(build, launch, attach, stackout, scratch, engine):
    """In a PID namespace of our own, where the next id can be chosen, while stackout is stopped.
    The change of rate that follows makes the perf engine open its timers again, and a child keeps
    the recording going."""
    script = """
        ticks() { cut -d " " -f 14 "/proc/$1/stat"; }
        work() { goal=$(($(ticks $1) + $2)); while (($(ticks $1) < goal)); do sleep 0.02; done; }
        (sleep 600 & echo $! >"$5.child"; exec "$1") & old=$!
        work $old 1
        "$3" record -p $old --engine "$4" -F 999 --max-overhead 0.1 -o "$5" 2>"$5.log" &
        recorder=$!
        until grep -qs "stackout: recording" "$5.log"; do sleep 0.005; done
        work $old 5; kill -STOP $recorder; work $old 50; kill $old; wait $old; sleep 0.05
        echo $((old - 1)) >/proc/sys/kernel/ns_last_pid
        "$2" & ((old == $!)) || exit 9
        work $old 20; kill -CONT $recorder; work $old 100; kill "$(<"$5.child")"; wait $recorder
    """
    own_pids = [require("unshare"), "--pid", "--fork", "--mount-proc"]
    path = scratch / "old.stackout"
    launch(*own_pids, "bash", "-c", script, "bash", build("service.c"), build("chain.c"),
           stackout.path, engine, path).wait()
    folded = stackout("export", path, "--format", "folded").stdout
    assert "serve" in folded and "plain" not in folded and "chain" not in folded
    assert "exited, so the recording ends" in path.with_suffix(".stackout.log").read_text()


@pytest.mark.full
def test_it_runs_one_exec_after_another(build, launch, record, scratch, engine):
    script = scratch / "again"
    script.write_text(f'#!{shutil.which("sh")}\ni=0; while [ $i -lt 2000 ]; do i=$((i+1)); done\n'
                      'exec "$0"\n')
    script.chmod(0o755)
    workload = launch(script, ready=None)
    recording = record(workload, engine=engine, seconds=1)
    recording.stacks.expect_whole(cut=CUT_BY_CHURN)
    assert workload.running()


def test_the_tracer_leaves_when_the_target_does(build, launch, attach):
    service = launch(build("service.c"))
    recorder = attach("-p", service.pid, "--engine", "ptrace", "-F", 9999)
    [tracer] = children(recorder.pid)
    service.work(0.2)
    service.kill()
    recorder.finish().stacks.expect(SERVICE)
    wait_until(lambda: not status(tracer), "the tracer to leave")
