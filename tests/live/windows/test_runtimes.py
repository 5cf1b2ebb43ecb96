"""Java and .NET under Wine. No 32-bit .NET and no Framework runs there, so those have stand-ins."""

import json
import re

import pytest

from support.dotnet_owners import build_owners, expect_owners
from support.java_locks import expect_locks
from support.replay.samples import read_samples
from support.runtimes import DOTNET_SETTINGS, HELPERS, JNI_CHAIN, POOLED_CHAIN, SHOP_CHAIN
from support.runtimes import WORKLOADS
from support.runtimes import build_csharp, build_java, build_single_file, dotnet, expect_chain, jdk
from support.runtimes import of_shop
from support.stacks import down
from support.symbols.dotnet_names import expect_same_names, listed_methods, sites
from support.synthetic.clr_memory import ClrMemory
from support.virtual_threads import expect_routes
from support.wine import build_windows

LOADS_ASSEMBLIES = {"WINEDLLOVERRIDES": "mscoree=b"}
CODE = 0x20000000
METHODS = [(CODE, "Shop.Checkout"), (CODE + 0x100, "Shop.Tax")]
STAND_IN = down("main", r"Shop\.Checkout", r"Shop\.Tax")


@pytest.fixture
def profile(attach):
    """Samples of .NET reach the file only with their names, seconds later, so it does not wait for
    them but for the process to use CPU time."""

    def profile(process, *arguments, seconds=0.3, rate=499, **options):
        recorder = attach(*arguments, "-F", rate, **options)
        with recorder.wine.urgent(recorder, needed=False):
            process.work(seconds)
            return recorder.stop()

    return profile


def expect_module(recording):
    """Both go through a filter, as the rounding of a stack's weight depends on what is listed."""
    in_module = recording.folded("--module", "Shop.dll")
    assert in_module.stacks == recording.folded("--function", "Shop.*").stacks != []


def test_java_calls_cpp_which_calls_back(launch, attach, etw, tmp_path):
    build_java(tmp_path, "Server.java")
    flags = ("-shared", "-fno-exceptions", "-fno-threadsafe-statics")
    library = build_windows(tmp_path / "codec.dll", WORKLOADS / "codec.cpp", flags=flags)
    java = jdk(17, "win-64") / "bin/java.exe"
    launch(java, "-cp", tmp_path, "shop.Server", library, ready="ready")
    # ETW works in this build, and must be passed over all the same.
    recorder = attach("--process", "java", "-F", 499, program=etw.program, env=etw.env)
    recording = recorder.gather(200).stop()
    assert recording.summary["engine"] == "suspend" and "cannot walk Java" in recording.log()
    expect_chain(recording.folded("--thread", "Bestellungen für Köln, 東京"), JNI_CHAIN)


@pytest.mark.full
@pytest.mark.parametrize("version", [21, 24])
def test_virtual_threads_have_their_older_frames(launch, attach, tool, tmp_path, version):
    build_java(tmp_path, "Virtual.java")
    java = jdk(version, "win-64") / "bin/java.exe"
    launch(java, "-cp", tmp_path, "Virtual", "rough", ready="ready")
    recording = attach("--process", "java", "-F", 499).gather(300).stop()
    expect_routes(read_samples(tool("list_samples"), recording.path), cut=0.1)


def test_dotnet(launch, profile, tmp_path):
    program = build_csharp(tmp_path, "Shop.cs")
    settings = DOTNET_SETTINGS | LOADS_ASSEMBLIES
    process = launch(dotnet(8, "win-64"), program, env=settings, ready="ready")
    recording = profile(process, "--process", "dotnet", seconds=1, rate=199)
    stacks = of_shop(recording)
    expect_chain(stacks, SHOP_CHAIN, samples=50)
    stacks.expect_share(stacks.through(r"Shop\.Tax_\[j\]"), 2 / 3)
    expect_module(recording)


@pytest.mark.full
def test_single_file_dotnet(launch, profile, ps, etw, tmp_path):
    # Wine cannot map an assembly in parts, which the runtime does unless it is compressed.
    program = build_single_file(tmp_path, "Pooled.cs", "win-64", compressed=True)
    process = launch(program, env=DOTNET_SETTINGS | LOADS_ASSEMBLIES, ready="ready")
    assert [row["runtime"] for row in ps(name="pooled.exe")] == ["dotnet"]
    options = {"program": etw.program, "env": etw.env}
    recording = profile(process, "--process", "pooled", seconds=1, rate=199, **options)
    assert recording.summary["engine"] == "suspend" and "single-file" in recording.log()
    expect_chain(recording.stacks.through(r"Pooled\.Work.*"), POOLED_CHAIN, samples=50)


@pytest.fixture
def name_dotnet(wine, windows_tool):
    def name_dotnet(process, addresses):
        return wine(windows_tool("name_dotnet"), process.windows_pid, input=sites(addresses)).stdout

    return name_dotnet


@pytest.mark.full
@pytest.mark.parametrize("version", [8, 9])
def test_every_kind_of_dotnet_method(launch, name_dotnet, tmp_path, version):
    program = build_csharp(tmp_path, "Methods.cs")
    process = launch(dotnet(version, "win-64"), program, env=DOTNET_SETTINGS | LOADS_ASSEMBLIES)
    methods = listed_methods(process)
    expect_same_names(methods, name_dotnet(process, methods))


def expect_monitor(attach, process, program, callers, waiter, sleeper):
    recorder = attach("--process", program, "--analysis", "waits", "-F", 99)
    with recorder.wine.urgent(recorder, needed=False):
        process.go()
        process.expect("done")
    recording = recorder.stop()
    rows = recording.report("--view", "waits", "--limit", 0)["rows"]
    seconds = {(row["function"], row["kind"]): row["seconds"] for row in rows}
    # The holder sleeps for 40 times 20 ms, and the waiter waits through at least a few of those.
    assert seconds[waiter, "lock"] > 0.05 and seconds[sleeper, "sleep"] > 0.4
    stacks = recording.folded("--metric", "wait").through(rf"{waiter}(_\[j\])?")
    expect_chain(stacks, f"{callers};{re.escape(waiter)}{HELPERS}", cut=0)


@pytest.mark.full
def test_a_java_monitor_that_is_waited_for(launch, attach, tmp_path):
    build_java(tmp_path, "Monitors.java")
    process = launch(jdk(17, "win-64") / "bin/java.exe", "-cp", tmp_path, "Monitors", ready="ready")
    made = r"Monitors\$\$Lambda[^;]*"
    callers = rf"java\.lang\.Thread\.run;{made};Monitors\.lambda\$repeat\$0;{made}"
    expect_monitor(attach, process, "java", callers, "Monitors.checkout", "Monitors.pause")


@pytest.mark.full
@pytest.mark.parametrize("version", [17, 24])
def test_the_owners_of_java_locks(launch, wine, stackout_exe, tmp_path, version):
    build_java(tmp_path, "locks/Deadlocks.java")
    java = jdk(version, "win-64") / "bin/java.exe"
    launch(java, "-Xbatch", "-Xmx64m", "-cp", tmp_path, "Deadlocks", ready="ready")
    dump = wine(stackout_exe, "dump", "--process", "java", "--format", "json")
    expect_locks(json.loads(dump.stdout))


@pytest.mark.full
def test_a_dotnet_monitor_that_is_waited_for(launch, attach, tmp_path):
    program = build_csharp(tmp_path, "Monitors.cs")
    settings = DOTNET_SETTINGS | LOADS_ASSEMBLIES
    process = launch(dotnet(8, "win-64"), program, env=settings, ready="ready")
    callers = r"Monitors\+<>c__DisplayClass\w+\.<Repeat>\w+"
    expect_monitor(attach, process, "dotnet", callers, "Monitors.Checkout", "Monitors.Restock")


@pytest.mark.full
@pytest.mark.parametrize("version", [6, 8, 9, 10])
def test_the_owners_of_dotnet_locks(launch, attach, tool, tmp_path, version):
    program = build_owners(tmp_path, version)
    settings = DOTNET_SETTINGS | LOADS_ASSEMBLIES
    launch(dotnet(version, "win-64"), program, env=settings, ready="ready")
    recording = attach("--process", "dotnet", "-F", 20, "-d", 0.5).finish(check=False)
    expect_owners(read_samples(tool("list_samples"), recording.path), version, version > 6)


@pytest.mark.full
def test_the_locks_of_a_single_file_program(launch, attach, tool, tmp_path):
    program = build_single_file(tmp_path, "Owners.cs", "win-64", compressed=True)
    launch(program, env=DOTNET_SETTINGS | LOADS_ASSEMBLIES, ready="ready")
    recording = attach("--process", "owners", "-F", 20, "-d", 0.5).finish(check=False)
    expect_owners(read_samples(tool("list_samples"), recording.path), 8)
    functions = {name for finding in recording.summary["findings"] for name in finding["functions"]}
    assert "Owners.Transfer" in functions and not any("owners.exe" in name for name in functions)


@pytest.fixture
def managed(build, launch):
    def managed(library, *memory, bits=32):
        runtime = build("orders.c", name=library, bits=bits, flags=("-shared",))
        program = build("managed.c", bits=bits, flags=("-fno-omit-frame-pointer",))
        return launch(program, runtime, *memory)

    return managed


def test_32_bit_dotnet_has_names(managed, profile, name_dotnet, tmp_path):
    memory = ClrMemory(CODE - 0x10000, 4)
    memory.put(CODE, bytes(0x200))
    for (start, _), method in zip(METHODS, (memory.checkout, memory.tax)):
        memory.add_header(start, method)
    (tmp_path / "memory").write_bytes(memory.data)
    process = managed("coreclr.dll", tmp_path / "memory")
    recording = profile(process, "-p", process.windows_pid)
    stacks = recording.stacks.through("main")
    expect_chain(stacks, STAND_IN, samples=40, cut=0)
    expect_module(recording)
    assert name_dotnet(process, memory.names).splitlines() == list(memory.names.values())


@pytest.mark.full
def test_without_etw_the_framework_has_no_names_and_one_line(managed, profile):
    process = managed("clr.dll")
    recording = profile(process, "-p", process.windows_pid, "--engine", "suspend")
    outer, inner = (rf"\[dotnet\]\+0x{start >> 8:x}\w\w" for start, _ in METHODS)
    expect_chain(recording.stacks, down("main", outer, inner), samples=40, cut=0)
    assert "cannot name the .NET frames of managed.exe" in recording.result.stderr
