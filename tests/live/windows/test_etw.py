"""The etw engine, in a build whose calls to Windows' tracing go to a fake."""

import re
import shutil
import struct
import zipfile
from pathlib import Path

import pytest

from support import full, require, run, shared_file
from support.recorder import Recording
from support.synthetic.shop_trace import APP, CHAIN, JIT, Shop
from support.wine import windows_path

from .fake_etw import KERNEL_LOGGER, PROFILE_FLAG, USUAL_INTERVAL

HEADER_FIELDS = ("ImageBase", "SizeOfImage")


@pytest.fixture
def target(build, launch):
    """It is idle, so its samples are those that a test replays."""
    return launch(build("rates.c"), "idle").windows_pid


@pytest.fixture
def start(attach, etw, target):
    return lambda *words, **options: attach(
        "-p", target, *words, program=etw.program, env=etw.env, **options
    )


def work(pid, count=30):
    shop = Shop(pid)
    shop.work(APP + 0x10, count)
    return shop


def test_samples_of_the_target_with_their_drivers(etw, target, start):
    opening = Shop(target)
    opening.write(etw.folder / "opening.etl")
    recorder = start()
    assert "with the etw engine at 1000 Hz" in recorder.outputs()[1]
    assert etw.sessions() == ["stackout-1"]
    opening.records.clear()
    opening.work(APP + 0x10, count=30, in_driver=True)
    opening.sample(target + 4, 9000, [APP + 0x20], count=30)
    etw.replay(opening.write)
    # Windows delivers the last buffers only after the session has stopped.
    opening.records.clear()
    opening.work(APP + 0x30, count=5)
    opening.write(etw.folder / "closing.etl")
    stacks = recorder.stop().stacks
    assert {";".join(stack.frames): stack.weight for stack in stacks} == {
        f"{CHAIN};app.exe+0x10;filter.sys+0x40_[k];filter.sys+0x30_[k]": 30,
        f"{CHAIN};app.exe+0x30": 5,
    }
    assert etw.sessions() == []


def test_a_program_that_was_updated_keeps_its_own_names(build, launch, attach, etw, tmp_path):
    """The rundown gives no time stamp, and the two builds have the same size."""
    old, new = (
        build("rates.c", flags=(f"-Wl,-Xlink=-timestamp:{time}", f"-Dlarge={name}"))
        for time, name in ((1, "old_name"), (2, "new_name"))
    )
    program = Path(shutil.copy(old, tmp_path))
    pid = launch(program, "idle").windows_pid
    Path(shutil.copy(new, tmp_path / "update")).replace(program)
    headers = run(require("llvm-readobj"), "--file-headers", old).stdout
    base, size = (int(re.search(rf"{key}: (\w+)", headers)[1], 0) for key in HEADER_FIELDS)
    shop = Shop(pid)
    shop.image(pid, base, size, windows_path(program))
    for offset in range(0x1400, 0x2000, 16):
        shop.work(base + offset)
    recorder = attach("-p", pid, program=etw.program, env=etw.env)
    etw.replay(shop.write)
    stacks = recorder.stop().stacks
    assert stacks.through("old_name").total and not stacks.through("new_name").total


def swap_pid(trace, old, new):
    """Gives a process of a real, uncompressed trace another id, in the kernel's own records."""
    places = {3: 8, 5: 0, 0x14: 16, 0x18: 8}  # by group: processes, threads, images and stacks
    trace = bytearray(trace)
    for start in range(0, len(trace), 65536):
        at, end = start + 72, start + struct.unpack_from("<I", trace, start + 48)[0]
        while at < end and trace[at + 3] != 0xFF:
            first, kind, size, opcode, group = struct.unpack_from("<HBxHBB", trace, at)
            head = {1: 32, 2: 32, 3: 24, 4: 24, 16: 16, 17: 16}.get(kind)
            if head and group in places:
                place = at + head + (16 if (group, opcode) == (3, 10) else places[group])
                (pid,) = struct.unpack_from("<I", trace, place)
                struct.pack_into("<I", trace, place, {old: new, new: old}.get(pid, pid))
            at += ((size if head else first) + 7) & ~7
    return trace


def test_real_buffers_give_what_import_gives(etw, target, start, stackout, tmp_path):
    with zipfile.ZipFile(shared_file("etl/net.4.5.x86.etl.zip")) as archive:
        trace = tmp_path / "real.etl"
        trace.write_bytes(swap_pid(archive.read("PerfViewData.etl"), 1980, target))
    recorder = start("--no-children")
    etw.replay(lambda path: path.hardlink_to(trace))
    live = recorder.stop()
    stackout("import", trace, "-o", tmp_path / "imported")

    def samples_by_image(recording):
        rows = recording.report("--view", "modules", "--limit", 0, "--process", target)["rows"]
        return {row["module"].lower(): row["total_samples"] for row in rows}

    expected = samples_by_image(Recording(stackout, tmp_path / "imported"))
    assert expected["clr.dll"] > 2000 and expected["ntoskrnl.exe"] > 20
    assert samples_by_image(live) == expected


def test_the_rate_is_set_and_put_back(etw, target, start):
    recorder = start("-F", 4000)
    assert etw.interval() == 2500
    etw.replay(work(target).write)
    assert recorder.stop().summary["cpu_seconds"] == 30 / 4000
    assert etw.interval() == USUAL_INTERVAL


def test_another_tool_keeps_its_session_and_its_rate(etw, start):
    etw.start_other_session("WPR_initiated", PROFILE_FLAG)
    etw.start_other_session("stackout-1")
    recorder = start("-F", 4000)
    assert "sampling at 1000 Hz, not 4000 Hz: the machine has one rate" in recorder.outputs()[1]
    recorder.stop(check=False)
    assert (etw.sessions(), etw.interval()) == (["WPR_initiated", "stackout-1"], USUAL_INTERVAL)


def test_two_stackouts_at_once(etw, start):
    first, second = start(), start()
    assert etw.sessions() == ["stackout-1", "stackout-2"]
    second.stop(check=False)
    assert etw.sessions() == ["stackout-1"] and first.running()


def test_lost_events_are_counted(etw, target, start):
    recorder = start()
    etw.replay(work(target, 1000).write)
    etw.set(lost_events=400, lost_buffers=0)
    recording = recorder.stop()
    assert "Windows dropped 400 events" in recording.result.stderr
    assert 100 < recording.summary["lost_samples"] <= 201


def work_on_two_cpus(pid):
    """One CPU loads a plugin and samples it, and the other samples it too."""
    shop = Shop(pid)
    shop.cpu = 1
    shop.image(pid, JIT, 0x10000, r"C:\shop\plugin.dll")
    shop.work(JIT + 0x10, 20)
    shop.cpu = 0
    shop.work(JIT + 0x20, 30)
    return shop


def test_events_that_come_out_of_order(etw, target, start):
    recorder = start()
    etw.set(lag_milliseconds=300)
    etw.replay(work_on_two_cpus(target).write)
    recording = recorder.stop()
    assert {stack.frames[-1]: stack.weight for stack in recording.stacks} == {
        "plugin.dll+0x10": 20,
        "plugin.dll+0x20": 30,
    }
    assert recording.summary["lost_samples"] == 0


@pytest.mark.full
def test_events_that_come_too_late_are_counted(etw, target, start):
    recorder = start()
    etw.set(lag_milliseconds=4000)
    etw.replay(work_on_two_cpus(target).write)
    recording = recorder.stop()
    assert "41 events, of all processes, came too late" in recording.result.stderr
    assert recording.stacks.total == 30 and recording.summary["lost_samples"]


def test_a_time_in_the_future_makes_no_event_late(wine, windows_tool):
    assert wine(windows_tool("reorder_events")).stdout.strip() == "0 late, 100 released"


@pytest.mark.parametrize("cause", ["another program stopped", "reading the trace session failed"])
def test_a_session_that_ends_early_is_a_failure_that_keeps_its_samples(etw, target, start, cause):
    recorder = start()
    etw.replay(work(target).write)
    if "stopped" in cause:
        etw.stop_session("stackout-1")
    else:
        etw.set(process_error=1450)
    recording = recorder.finish(check=False)
    assert recording.result.returncode == 1 and cause in recording.result.stderr
    assert recording.stacks.total == 30 and etw.sessions() == []


def test_a_session_that_will_not_stop_is_named(etw, start):
    recorder = start()
    etw.set(stop_error=5)
    assert 'logman stop "stackout-1" -ets' in recorder.stop(check=False).result.stderr


OBSTACLES = [
    full({"timer_taken": 1}, "no sample of a busy thread", "antivirus"),
    full({"no_stacks": 1}, "gives no stack", "--engine suspend"),
    full({"silent": 1}, "delivers no event", "logman query"),
    ({"not_elevated": 1}, "SeSystemProfilePrivilege", "Run as administrator"),
    full({"privilege_withheld": 1}, "SeSystemProfilePrivilege", "secpol.msc"),
    full({"version": 6}, "cannot walk the stacks", "Server 2008 R2"),
    ({"version": 7}, "never paged out", "DisablePagingExecutive"),
    full({"start_error": 5}, "(error 5)", "secpol.msc"),
    ({"start_error": 1450}, "(error 1450)", "8 kernel sessions"),
    full({"start_error": 112}, "(error 112)", "200 MB"),
    full({"start_error": 50}, "(error 50)", "container"),
    ({"walk_error": 50}, "turning stack walks on", "--engine suspend"),
    ({"open_error": 5}, "listening to the trace session", "(error 5)"),
]


@pytest.mark.parametrize("settings, cause, remedy", OBSTACLES, ids=lambda value: str(value)[:30])
def test_it_falls_back_and_says_why(etw, start, settings, cause, remedy):
    etw.set(**settings)
    recorder = start("-F", 2000)
    warning, announcement = recorder.outputs()[1].splitlines()[:2]
    assert "using the suspend engine, not etw" in warning and cause in warning and remedy in warning
    assert "with the suspend engine" in announcement
    assert (etw.sessions(), etw.interval()) == ([], USUAL_INTERVAL)


def test_a_named_engine_does_not_fall_back(etw, start):
    etw.set(version=7, DisablePagingExecutive=1)
    etw.start_other_session(KERNEL_LOGGER, mode=0)
    recording = start("--engine", "etw", wait=False).finish(check=False)
    assert recording.result.returncode == 1 and not recording.path.exists()
    assert "another tool is using it" in recording.result.stderr
    assert etw.sessions() == [KERNEL_LOGGER]
