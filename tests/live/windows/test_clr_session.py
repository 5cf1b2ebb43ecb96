"""The CLR's providers: names for the .NET Framework, and Windows' walks through 64-bit .NET. The
fake ETW plays the runtimes, by the rules in its clr.h."""

import struct

import pytest

from support import full
from support.processes import wait_until
from support.runtimes import expect_chain
from support.stacks import down
from support.synthetic.etl import BEGIN, CLOSING_RUNDOWN, CLR, Trace, method_payload, wide
from support.synthetic.shop_trace import ROOT, TID, Shop

CODE = 0x20000000
METHODS = [(CODE, "Shop.Checkout"), (CODE + 0x100, "Shop.Tax")]
LIBRARIES = {2: "mscorwks.dll", 4: "clr.dll", 8: "coreclr.dll", 10: "coreclr.dll"}
NAMED = r"app\.exe[^;]*;Shop\.Checkout;Shop\.Tax"


class Runtime:
    """A process that has loaded a runtime's library, and what the fake has asked of it."""

    def __init__(self, etw, process, version, bits):
        self.etw, self.process, self.version, self.bits = etw, process, version, bits
        self.pid = process.windows_pid
        trace = Trace()
        if version == 2:
            for start, name in METHODS:
                trace.manifest(CLR, 140, self.pid, method_payload(start, 0x40, name))
            trace.manifest(CLR, 150, self.pid, struct.pack("<Q16x", 1) + wide(r"C:\Shop.dll"))
            trace.manifest(CLR, 136, self.pid, b"")
        else:
            for start, name in METHODS:
                trace.method(self.pid, start, 0x40, name, CLOSING_RUNDOWN)
            trace.assembly(self.pid, r"C:\shop\Shop.dll")
            trace.end_rundown(self.pid)
        trace.write(etw.folder / f"rundown_{self.pid}.etl")

    def register(self, ignored_requests=0):
        self.etw.set(**{f"starting_{self.pid}": ignored_requests})
        self.etw.set(**{f"runtime_{self.pid}": self.version})
        return self

    def count(self, what):
        path = self.etw.folder / f"{what}_{self.pid}"
        return int(path.exists() and path.read_text() or 0)

    def compile(self):
        trace = Trace()
        for start, name in METHODS:
            trace.method(self.pid, start, 0x40, name, BEGIN)
        self.etw.replay(trace.write, "clr.etl")

    def work(self, count=30):
        shop = Shop(self.pid, is_wow64=self.bits == 32)
        shop.sample(self.pid, TID, [CODE + 0x109, CODE + 9, *ROOT], count=count)
        self.etw.replay(shop.write)


@pytest.fixture
def runtime(build, launch, etw):
    def runtime(version=4, bits=64, name="managed.exe", source="idle_runtime.c", registers=True):
        library = build(source, name=LIBRARIES[version], bits=bits, flags=("-shared",))
        program = build("managed.c", name=name, bits=bits, flags=("-fno-omit-frame-pointer",))
        made = Runtime(etw, launch(program, library), version, bits)
        return made.register() if registers else made

    return runtime


@pytest.fixture
def start(attach, etw):
    return lambda *arguments: attach(*arguments, program=etw.program, env=etw.env)


def test_64_bit_dotnet_has_published_its_tables_before_the_first_sample(runtime, start, etw):
    target, bystander = runtime(8), runtime(8)
    recorder = start("-p", target.pid)
    assert (target.count("published"), etw.get("awaited_enables")) == (1, 1)
    target.work()
    recording = recorder.stop()
    assert recording.summary["engine"] == "etw"
    recording.stacks.expect_whole(samples=30, cut=0)
    assert target.count("rundowns") == bystander.count("published") == 0
    assert etw.sessions() == []


@pytest.mark.parametrize("version, bits", [(4, 64), (2, 32), full(4, 32)])
def test_the_framework_under_the_etw_engine(runtime, start, version, bits):
    target, bystander = runtime(version, bits), runtime(version, bits)
    recorder = start("-p", target.pid)
    assert target.count("rundowns") == 1
    target.work()
    recording = recorder.stop()
    expect_chain(recording.stacks, NAMED, samples=30, cut=0)
    assert recording.folded("--module", "Shop.dll").total == 30
    assert (target.count("rundowns"), bystander.count("rundowns")) == (1, 0)
    assert "did not finish" not in recording.log()


@pytest.mark.full
def test_only_the_framework_is_asked_for_its_gc_pauses(runtime, start, etw):
    target, bystander, core = runtime(), runtime(), runtime(8)
    recorder = start("-p", target.pid)
    trace = Trace()
    for pid, reason in ((target.pid, 1), (bystander.pid, 1), (target.pid, 4)):
        trace.suspension(pid, 2, reason, collection=(1, 1, 0, 0))
    etw.replay(trace.write, "clr.etl")
    target.work()
    view = recorder.stop().report("--view", "gc")
    assert [row["kind"] for row in view["rows"]] == ["gen 1 (AllocSmall)"]
    assert view["pause_seconds"] == pytest.approx(0.02, abs=1e-5)  # the fake replays faster
    assert view["processes"][0]["collector"] == ".NET Framework"
    start("-p", core.pid).stop(check=False)
    assert [one.count("collections") for one in (target, bystander, core)] == [1, 0, 0]


@pytest.mark.parametrize("windows", [full(7), 10])
def test_the_framework_under_the_suspend_engine(runtime, start, etw, windows):
    etw.set(version=windows)
    target = runtime(bits=32, source="orders.c")
    recorder = start("-p", target.pid, "--engine", "suspend", "-F", 499)
    with recorder.wine.urgent(recorder, needed=False):
        target.process.work(0.3)
        recording = recorder.stop()
    expect_chain(recording.stacks, down("main", r"Shop\.Checkout", r"Shop\.Tax"), samples=40, cut=0)
    assert target.count("rundowns") == 1 and etw.sessions() == []


@pytest.mark.parametrize("windows", [full(8), 10])
def test_a_recycled_worker_is_served_from_its_start_without_a_rundown(runtime, start, etw, windows):
    etw.set(version=windows)
    old = runtime(name="worker.exe")
    recorder = start("--process", "worker")
    new = runtime(name="worker.exe")
    new.compile()
    new.work()
    recorder.wait_for(30)
    expect_chain(recorder.stop().stacks, NAMED, samples=30, cut=0)
    assert (old.count("rundowns"), new.count("rundowns")) == (1, 0)


@pytest.mark.full
def test_an_idle_pool_s_first_worker_is_expected(runtime, start, iis):
    iis('<add name="Shop" />')
    recorder = start("--app-pool", "Shop")
    worker, other = runtime(name="w3wp.exe"), runtime()
    wait_until(lambda: worker.count("published"), "the worker's tables")
    recorder.stop(check=False)
    assert other.count("published") == worker.count("rundowns") == 0


@pytest.mark.full
def test_more_processes_than_a_filter_takes_share_one_session(runtime, start, etw):
    targets = [runtime(name="many.exe") for _ in range(10)]
    bystander = runtime()
    recorder = start("--process", "many")
    for target in targets:
        target.work(count=3)
    assert etw.sessions() == ["stackout-1", "stackout-clr-1"]
    expect_chain(recorder.stop().stacks, NAMED, samples=30, cut=0)
    assert [target.count("rundowns") for target in [*targets, bystander]] == [1] * 10 + [0]


@pytest.mark.full
def test_with_system_all_publish_and_only_the_sampled_list_their_methods(runtime, start):
    busy, idle = runtime(), runtime()
    recorder = start("--system")
    assert busy.count("published") == idle.count("published") == 1
    busy.work()
    expect_chain(recorder.stop().stacks.through(r"Shop\..*"), NAMED, samples=30, cut=0)
    assert (busy.count("rundowns"), idle.count("rundowns")) == (1, 0)


@pytest.mark.full
def test_a_runtime_that_was_still_starting_is_asked_again(runtime, start):
    target = runtime(registers=False)
    recorder = start("-p", target.pid, "--engine", "etw")
    target.register(ignored_requests=1)
    wait_until(lambda: target.count("published"), "its tables")
    target.work()
    expect_chain(recorder.stop().stacks, NAMED, samples=30, cut=0)
    assert (target.count("starting"), target.count("rundowns")) == (0, 1)


@pytest.mark.full
def test_a_worker_that_has_exited_keeps_its_names(runtime, start):
    runtime(name="brief.exe")
    target = runtime(name="brief.exe")
    recorder = start("--process", "brief")
    target.work()
    target.process.close()
    expect_chain(recorder.stop().stacks, NAMED, samples=30, cut=0)


@pytest.mark.full
def test_stacks_without_tables_count_as_cut_and_one_line_says_why(runtime, start, etw):
    etw.set(enable_error=1450)
    target = runtime(8)
    recorder = start("-p", target.pid)
    target.work()
    recording = recorder.stop()
    assert recording.stacks.cut().total == 30
    assert recording.result.stderr.count("eight sessions may have them at once") == 1


@pytest.mark.full
def test_the_session_of_a_killed_run_is_stopped(runtime, start, etw):
    recorder = start("-p", runtime().pid, "--engine", "suspend")
    assert etw.sessions() == ["stackout-clr-1"]
    recorder.kill()
    start("-p", runtime().pid).stop(check=False)
    assert etw.sessions() == []


@pytest.mark.parametrize(
    "windows, version, bits, registers, reason",
    [
        full(7, 4, 64, True, "before Windows 8"),
        full(7, 4, 32, True, None),
        full(8, 4, 64, True, None),
        (10, 2, 64, True, "2.0 to 3.5 gives Windows no unwind tables"),
        full(10, 4, 64, False, "has ETW turned off"),
    ],
)
def test_the_engine_is_one_that_can_walk_dotnet(runtime, start, etw, windows, version, bits,
                                                registers, reason):
    etw.set(version=windows, DisablePagingExecutive=1)
    recorder = start("-p", runtime(version, bits, registers=registers).pid)
    assert f"with the {'suspend' if reason else 'etw'} engine" in recorder.outputs()[1]
    assert (reason or "") in recorder.outputs()[1]


@pytest.mark.full
def test_signing_out_during_a_rundown(runtime, start, etw, wine, windows_tool, children):
    target = runtime(registers=False).register(ignored_requests=1000)
    recorder = start("-p", target.pid)
    assert len(etw.sessions()) == 2
    pid = etw.owner()
    wine("taskkill", "/f", "/pid", *children(pid, "cmd.exe"))
    wine(windows_tool("end_session"), pid)
    recorder.wait(check=False)
    assert etw.sessions() == []
