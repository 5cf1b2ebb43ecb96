"""stackout.exe doctor --self-test. Each part must pass on a sound machine, and fail on a faulty
one. What Wine cannot do, the fake plays."""

import re

import pytest

from support import full, require, run
from support.processes import wait_until
from support.synthetic import etl
from support.synthetic.shop_trace import APP, NTDLL, ROOT, TID, Shop
from support.wine import windows_path

from .test_ngen import framework  # noqa: F401

WOW64, NGEN, JIT = 0x78000000, 0x60000000, 0x20000000


def verdicts(printed):
    return dict(re.findall(r"^(\S.*): (passed|FAILED|unavailable)$", printed, re.M))


def wrong(printed):
    return set(re.findall(r"^  wrong  (\S+)", printed, re.M))


@pytest.fixture
def self_test(wine, etw, cleanup, tmp_path):
    """Runs one part for the etw engine. `stage` is given each workload's pid, and returns the trace
    that it is to make."""

    def self_test(part, stage=None, runs=1, **variables):
        etw.set(stages_workload=bool(stage), workload_pid=0, staged=0)
        temporary = tmp_path / "temporary"
        temporary.mkdir()
        command = [etw.program, "doctor", "--self-test", "--engine", "etw", "--only", part]
        doctor = wine.start(*command, env=etw.env | variables | {"TMP": windows_path(temporary)})
        cleanup.callback(doctor.close)
        for _ in range(runs if stage else 0):
            text, staged = (etw.folder / "workload_pid").read_text, str(etw.get("staged"))
            wait_until(lambda: text() not in ("", staged), "the workload")
            pid = etw.get("workload_pid")
            stage(pid).write(etw.folder / "script.etl")
            etw.set(staged=pid)
        result = doctor.wait(check=False)
        assert result.returncode == bool(wrong(result.stdout)), result.stdout + result.stderr
        assert etw.sessions() == [] and not list(temporary.iterdir())
        return result.stdout

    return self_test


@pytest.mark.parametrize("part", ["basic", full("x86"), full("waits"), "kill"])
def test_the_parts_that_wine_can_run(wine, stackout_exe, cleanup, part):
    doctor = wine.start(stackout_exe, "doctor", "--self-test", "--only", part)
    cleanup.callback(doctor.close)
    printed = doctor.wait(check=False).stdout
    assert "under Wine" in printed.splitlines()[0] and "Wine has no ETW" in printed
    assert list(verdicts(printed).values()) == ["unavailable", "passed"], printed


@pytest.mark.full
def test_the_whole_of_it_leaves_nothing_behind(wine, stackout_exe, ps, tmp_path):
    variables = {"TMP": windows_path(tmp_path)}
    printed = wine(stackout_exe, "doctor", "--self-test", env=variables, check=False).stdout
    assert verdicts(printed)["suspend, 64-bit .NET Framework"] == "unavailable"
    # Wine ignores the sampler's priority, so on busy CPUs it cannot keep its rate.
    assert len(verdicts(printed)) == 7 and wrong(printed) <= {"rate"}, printed
    assert not list(tmp_path.iterdir())
    assert not [row for row in ps() if "--run-known-work" in (row["command"] or "")]


def test_an_unknown_part(wine, stackout_exe):
    result = wine(stackout_exe, "doctor", "--self-test", "--only", "disk", check=False)
    assert result.returncode == 2 and "it has basic, processes, x86, driver" in result.stderr


@pytest.mark.parametrize(
    "fault, found",
    [({}, set()), full({"skips_frame": 1}, {"calls"}), full({"true_interval": 20000}, {"time"})],
    ids=["sound", "skips a frame", "slow timer"],
)
def test_the_basic_trial(etw, self_test, fault, found):
    etw.set(samples_children=1, **fault)
    assert wrong(self_test("basic")) - {"shares"} == found


@pytest.mark.full
@pytest.mark.parametrize("is_joined, found", [(True, set()), (False, {"calls", "stacks"})])
def test_32_bit_code(self_test, is_joined, found):
    def stage(pid):
        shop = Shop(pid, is_wow64=True)
        shop.image(pid, APP, 0x10000, r"C:\Windows\SysWOW64\cmd.exe")
        shop.image(pid, WOW64, 0x10000, r"C:\Windows\System32\wow64cpu.dll")
        wide_half = [WOW64 + 0x10, NTDLL + 0x11]
        shop.sample(pid, TID, wide_half + (ROOT if is_joined else []), count=39)
        shop.sample(pid, TID, [WOW64 + 0x20], count=11)  # on its way into a system call
        return shop

    assert wrong(self_test("x86", stage)) == found


@pytest.mark.parametrize(
    "fault, found",
    [(None, set()), full("no driver", {"kernel"}), full("no user half", {"calls", "stacks"})],
)
def test_kernel_frames(etw, self_test, fault, found):
    def stage(pid):
        shop = Shop(pid)
        shop.image(pid, APP, 0x10000, windows_path(etw.program))
        kernel = [shop.driver + (0x20000 if fault == "no driver" else 0x30)]
        shop.sample(pid, TID, [] if fault == "no user half" else ROOT, kernel, count=50)
        return shop

    printed = self_test("driver", stage)
    assert wrong(printed) == found and ("filter.sys" in printed) == (fault != "no driver")


@pytest.mark.parametrize(
    "fault, found",
    [
        (None, set()),
        full("no wakeups", {"wakers"}),
        full("no file", {"disk"}),
        full("a lost switch", {"gaps"}),
    ],
)
def test_switches_wakers_and_disks(etw, self_test, fault, found):
    """The fake replays it a hundred times as fast."""

    def stage(pid):
        waiter, holder, writer = (etw.get(f"fact_{index}") for index in range(3))
        shop = Shop(pid)
        for tid in (waiter, holder, writer):
            shop.thread(pid, tid)
        if fault != "no file":
            shop.file_name(0x500, rf"\Device\HarddiskVolume1\Temp\stackout-trial-{pid}.tmp")
        for turn in range(20):
            shop.resume(APP + 0x20, holder, old=4 if turn == 19 and fault == "a lost switch" else 0)
            if fault != "no wakeups":
                shop.walk(shop.ready(waiter), holder, APP + 0x20)
            shop.resume(APP + 0x10, waiter, old=holder, reason=etl.DELAY)
            shop.resume(APP + 0x30, writer, old=waiter, reason=etl.ALERT)
            shop.file_call(etl.WRITE, writer, 0x70, 0x600, 0x500)
            shop.walk(shop.issue(writer, 0x80, opcode=13), writer, APP + 0x30)
            shop.stall(APP + 0x30, 0.5, etl.EXECUTIVE, writer)
            shop.complete(writer, 0x80, 0x500, 65536, 0.005, writes=True)
            shop.file_call_end(0x70)
            shop.switch(writer, 0, etl.DELAY)
            shop.wait(7)
        return shop

    assert wrong(self_test("waits", stage)) == found


@pytest.mark.full
@pytest.mark.parametrize("lag, found", [(300, set()), (3000, {"order"})])
def test_the_order_of_events(etw, self_test, lag, found):
    trace = etl.Trace()
    for trace.cpu in (1, 0):
        trace.process(9000 + 4 * trace.cpu, "other.exe")
        trace.wait(5)
    trace.write(etw.folder / "closing.etl")
    etw.set(samples_children=1, lag_milliseconds=lag)
    printed = self_test("order")
    assert wrong(printed) & {"order"} == found
    assert re.search(rf"1 came out of order, by up to 0\.050 s, and {len(found)} too late", printed)


def test_a_killed_stackout(self_test):
    assert verdicts(self_test("kill")) == {"etw, a killed stackout": "passed"}


@pytest.mark.full
def test_a_session_that_outlives_a_kill(wine, etw):
    etw.set(stop_error=5)
    command = [etw.program, "doctor", "--self-test", "--only", "kill"]
    assert wrong(wine(*command, env=etw.env, check=False).stdout) == {"cleaner"}


@pytest.mark.full
@pytest.mark.parametrize("is_known, found", [(True, set()), (False, {"process"})])
def test_processes_that_are_never_read(build, launch, etw, self_test, is_known, found):
    pid = launch(build("rates.c", name="lsass.exe"), "idle").windows_pid
    etw.set(kernel_only_pid=0 if is_known else pid)
    printed = self_test("processes")
    assert wrong(printed) == found and "known to hold credentials" in printed


@pytest.mark.parametrize(
    "fault, found",
    [
        (None, set()),
        full("no rundown", {"JIT"}),
        full("no ngen", {"NGen"}),
        full("no tables", {"calls", "NGen", "stacks"}),
        full("time for one image only", set()),
        full("not precompiled", set()),
    ],
)
def test_the_framework(build, etw, self_test, framework, tmp_path, fault, found):  # noqa: F811
    """A 64-bit stand-in plays both PowerShells."""
    net = framework()
    assembly, method = "System", "RegexRunner_Scan"
    if fault == "time for one image only":
        assembly, method = "mscorlib", "ThreadHelper_ThreadStart"
    image = net.install(assembly, flags=(f"-Dcompute={method}",))
    if fault == "no ngen":
        (net.folder / "fail").touch()
    headers = run(require("llvm-readobj"), "--file-headers", image).stdout
    size = int(re.search(r"SizeOfImage: (\w+)", headers)[1], 0)
    symbols = run(require("llvm-pdbutil"), "dump", "--symbols", f"{image}.names").stdout
    scan = 0x1001 + int(re.search(rf"`{method}`\s+.*addr = 0001:(\d+)", symbols)[1])
    callers = {
        "no tables": [],
        "time for one image only": [NGEN + size + 0x10, NGEN + scan, *ROOT],
        "not precompiled": [JIT + 0x49, *ROOT],
    }.get(fault, [NGEN + scan, *ROOT])

    def stage(pid):
        rundown = etl.Trace()
        if fault != "no rundown":
            rundown.method(pid, JIT, 0x40, "dynamicClass.Go1", etl.CLOSING_RUNDOWN)
            rundown.method(pid, JIT + 0x40, 0x40, "RegexRunner.Scan", etl.CLOSING_RUNDOWN)
        rundown.end_rundown(pid)
        rundown.write(etw.folder / f"rundown_{pid}.etl")
        etw.set(**{f"runtime_{pid}": 4})
        shop = Shop(pid)
        shop.image(pid, NGEN, size, windows_path(image))
        shop.image(pid, NGEN + size, 0x1000, r"C:\elsewhere\System.ni.dll")
        shop.sample(pid, TID, [JIT + 9, *callers], count=50)
        return shop

    library = build("idle_runtime.c", name="clr.dll", flags=("-shared",))
    stand_in = {"STAND_IN": build("managed.c"), "STAND_IN_ARGUMENT": library}
    variables = {name: windows_path(path) for name, path in stand_in.items()}
    assert wrong(self_test("framework", stage, runs=2, **variables)) == found
