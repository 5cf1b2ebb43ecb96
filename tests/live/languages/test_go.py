"""Go's names and stacks, in each kind of binary and with each toolchain."""

import json
import re

import pytest

from support import full, require, run
from support.bounds import approx_share
from support.languages.go import NEWEST, OLDEST, STRIPPED, VERSIONS
from support.languages.go import C_LEAF, IN_GO, MAIN, NESTED, OTHER, SWITCHES, UNDER_GO
from support.languages.go import SOURCES, compile_go, remove_section_headers, shares_command
from support.replay.samples import read_samples
from support.stacks import THREAD, libc

BUILDS = ["debian", full(OLDEST), full(NEWEST)]
ENDS = [("debian", 64), *(full(build, bits) for build in (OLDEST, NEWEST) for bits in (64, 32))]
TOOLCHAINS = [("debian", 64), *(full(build, bits) for build in VERSIONS for bits in (64, 32))]
C_MAIN = rf"_start;(?:{libc('_*libc_start_[a-z_]+')};)+main"


def expect_only(stacks, chain, part, share, cut=0.001):
    """Every whole stack has the chain or is the runtime's own, and `part` is reached often."""
    __tracebackhide__ = True
    whole = stacks.where(lambda stack: not stack.is_cut)
    wrong = whole.where(lambda stack: not re.fullmatch(f"{chain}|{OTHER}", stack.chain))
    assert not wrong.total, wrong
    stacks.expect_whole(cut=cut)
    stacks.expect_share(whole.matching(part), share)


def expect_shares(recording):
    stacks = recording.stacks
    work = rf"{MAIN};main\.(?:fifty|thirty|twenty)"
    expect_only(stacks, rf"{MAIN}(?:;main\.(?:fifty|thirty|twenty))?{IN_GO}", work, 0.8)
    assert recording.summary["guessed_stacks"] == 0
    stacks = stacks.matching(work)
    for name, share in [("fifty", 0.5), ("thirty", 0.3), ("twenty", 0.2)]:
        inlining = stacks.through(rf"main\.{name}").through(r"main\.spin_\[i\]")
        assert inlining.total / stacks.total == approx_share(share, stacks.samples)


@pytest.mark.parametrize("build", BUILDS)
def test_shares_of_a_stripped_program(launch, record, scratch, build):
    # 7,000 samples make the bound 3 points.
    expect_shares(record(launch(*shares_command(scratch, build)), rate=9999, seconds=0.8))


@pytest.mark.full
@pytest.mark.parametrize("build, bits, mode, linker", [
    ("debian", 64, "exe", "bfd"), ("debian", 64, "pie", "bfd"), ("debian", 64, "pie", "lld"),
    ("debian", 32, "pie", "bfd"), ("1.22", 64, "pie", None), (NEWEST, 64, "pie", None),
    (NEWEST, 64, "pie", "lld")])
@pytest.mark.parametrize("has_sections", [True, False], ids=["sections", "no sections"])
def test_each_way_to_link(launch, profile, scratch, build, bits, mode, linker, has_sections):
    linking = f" -linkmode=external -extldflags=-fuse-ld={linker}" if linker else ""
    program = compile_go(scratch, "switches.go", f"-buildmode={mode}", STRIPPED + linking,
                         build=build, bits=bits, env={"CGO_ENABLED": "1"} if linker else {})
    if not has_sections:
        remove_section_headers(program)
    stacks = profile(launch(program, "system"), seconds=0.3).stacks
    expect_only(stacks, *SWITCHES["system"])
    assert stacks.through(r"runtime\.Callers_\[i\]").total


@pytest.mark.parametrize("build, bits", TOOLCHAINS)
@pytest.mark.parametrize("mode", ["system", "clock"])
def test_the_offsets_of_each_toolchain_lead_off_the_system_stack(
    launch, profile, scratch, build, bits, mode
):
    program = compile_go(scratch, "switches.go", STRIPPED, build=build, bits=bits)
    expect_only(profile(launch(program, mode), seconds=0.3).stacks, *SWITCHES[mode])


@pytest.mark.parametrize("build, bits", ENDS)
@pytest.mark.parametrize(
    "mode", ["growth", "panics", *map(full, ["preemption", "scheduler", "threads"])])
def test_signals_growth_and_the_scheduler(launch, profile, scratch, build, bits, mode):
    program = compile_go(scratch, "switches.go", STRIPPED, build=build, bits=bits)
    expect_only(profile(launch(program, mode), seconds=0.3).stacks, *SWITCHES[mode])


@pytest.mark.parametrize("build, bits", [*ENDS, full("1.21", 64), full("1.23", 64)])
def test_go_and_c_call_each_other(launch, profile, scratch, build, bits):
    program = compile_go(scratch, "cgo", build=build, bits=bits)
    start = rf"{MAIN};main\.nested;main\._Cfunc_c_outer;{UNDER_GO}_c_outer;c_outer"
    stacks = profile(launch(program, "nested")).stacks
    expect_calls(stacks, start)


def expect_calls(stacks, start):
    """Each stack in a callback has all of its callers."""
    __tracebackhide__ = True
    stacks.expect_whole()
    for inner, callers in [("crosscall2", f"{start};goOuter;crosscall2"),
                           ("c_inner", f"{start};{NESTED}"),
                           ("c_leaf", f"{start};{NESTED};{C_LEAF}")]:
        found = stacks.through(inner).where(lambda stack: not stack.is_cut)
        assert found.matching(f"{callers}(?:;.*)?").total == found.total, found
    stacks.expect_share(stacks.through("c_leaf"), 0.05)
    stacks.expect_share(stacks.through("c_inner").through(r"runtime\.systemstack"), 0.03)


@pytest.mark.full
@pytest.mark.parametrize("build", BUILDS)
def test_a_thread_of_c_calls_go(launch, profile, scratch, build):
    program = compile_go(scratch, "cgo", build=build)
    expect_calls(profile(launch(program, "thread")).stacks, f"{THREAD};c_thread;c_outer")


@pytest.mark.full
@pytest.mark.parametrize("build, bits", [("debian", 64), ("debian", 32), (NEWEST, 64)])
def test_a_c_program_calls_a_go_library(launch, profile, scratch, build, bits):
    library = compile_go(scratch, "cgo", "-buildmode=c-shared", build=build, bits=bits,
                         name="libcalls.so")
    run(require("gcc"), f"-m{bits}", "-O2", SOURCES / "host.c", library, "-o", scratch / "host")
    expect_calls(profile(launch(scratch / "host")).stacks, f"{C_MAIN};c_outer")


@pytest.mark.full
def test_the_race_detector_borrows_the_system_stack(launch, profile, scratch):
    program = compile_go(scratch, "switches.go", "-race", env={"CGO_ENABLED": "1"})
    stacks = profile(launch(program, "scheduler")).stacks
    stacks.expect_whole()
    checking = stacks.through(r"__tsan\w+")
    assert 0 < checking.matching(rf"{MAIN};main\.run;.*").total == checking.total, checking


@pytest.mark.full
def test_a_goroutine_that_is_deeper_than_the_copy(launch, profile, scratch):
    process = launch(compile_go(scratch, "switches.go"), "deep")
    summary = profile(process, "--max-stack", "64K").summary
    assert set(summary["cut_stacks"]) == {"copy_limit"}
    profile(process).stacks.expect_whole()


@pytest.mark.full
@pytest.mark.parametrize("mode", ["system", "clock"])
def test_the_ptrace_engine(launch, attach, scratch, bits, mode):
    process = launch(compile_go(scratch, "switches.go", STRIPPED, bits=bits), mode)
    stacks = attach("-p", process.pid, "--engine", "ptrace").gather(600).stop().stacks
    chain, part, share = SWITCHES[mode]
    expect_only(stacks, chain, part, share / 2, cut=0.01)


def test_the_perf_engine_cuts_only_at_the_system_stack(launch, profile, scratch):
    process = launch(compile_go(scratch, "switches.go", STRIPPED), "growth")
    recording = profile(process, "--engine", "perf")
    assert recording.result.stderr.count("the perf engine cannot copy the Go callers") == 1
    stacks = recording.stacks
    own = r".*main\.(?:recurse|growth|newStack).*"
    expect_only(stacks, SWITCHES["growth"][0], own, 0.03, cut=1)
    switches = r"\[truncated\];(?:runtime\.(?:systemstack|morestack|nanotime1)|gogo)(?:;.*)?"
    others = stacks.cut().where(lambda stack: not re.fullmatch(switches, stack.chain))
    stacks.limit_cut(others, 0.001)
    assert stacks.cut().total


def traceback_of(dump, state):
    """(function, file, line) for the goroutine in that state, leaf first."""
    [goroutine] = [part for part in dump.split("\n\n") if f"[{state}]:" in part]
    calls = re.findall(r"^(?!created by)(\S+)\(.*\)\n\t(\S+):(\d+)", goroutine, re.M)
    return [(function, file, int(line)) for function, file, line in calls]


@pytest.mark.parametrize("build, bits", TOOLCHAINS)
def test_a_blocked_goroutine_is_as_its_traceback_says(launch, attach, tool, scratch, build, bits):
    process = launch(compile_go(scratch, "blocked.go", STRIPPED, build=build, bits=bits))
    expected = traceback_of(process.outputs()[0], "syscall")
    assert len(expected) > 20
    recording = attach("-p", process.pid, "--analysis", "waits", "-d", 0.2).finish()
    [sample] = [sample for sample in read_samples(tool("list_samples"), recording.path)
                if "main.serve" in sample.functions][:1]
    assert sample.end == "whole"
    *found, root = [location for frame in sample.frames if frame.module != "[kernel]"
                    for location in frame.locations]
    assert root[0] == "runtime.goexit"
    # Go gives the place at which the goroutine told the scheduler, just before the call itself.
    inner, (first, *outer) = found[:-len(expected)], found[-len(expected):]
    assert outer == expected[1:] and first[:2] == expected[0][:2]
    assert all("Syscall6" in function for function, _, _ in inner)


def test_the_runtime_is_system_code_and_its_threads_are_idle(launch, attach, scratch):
    process = launch(compile_go(scratch, "blocked.go", STRIPPED))
    recording = attach("-p", process.pid, "--analysis", "waits", "-d", 0.2).finish()
    rows = recording.report("--view", "waits")["rows"]
    sites = {row["function"]: row for row in rows if row["kind"] not in ("run_queue", "preempted")}
    assert (sites["main.block"]["module"], sites["main.block"]["kind"]) == ("blocked", "pipe")
    assert sites["runtime.sysmon"]["idle_cause"] == "pool"
    assert all(row["idle"] for row in sites.values() if row["module"] == "[go]")
    assert not {"runtime.goexit", "runtime.mcall", "runtime.mstart"} & set(sites)


def test_ps_knows_it(stackout, launch, scratch):
    process = launch(*shares_command(scratch))
    rows = json.loads(stackout("ps", "--format", "json").stdout)["processes"]
    assert [row["runtime"] for row in rows if row["pid"] == process.pid] == ["go"]


@pytest.mark.full
def test_an_older_go_has_its_native_stacks_and_one_line(launch, profile, scratch):
    recording = profile(launch(compile_go(scratch, "shares.go", build="1.17")))
    assert recording.result.stderr.count("a Go older than 1.18") == 1
    recording.stacks.expect_share(recording.stacks.matching(r".*main\.main;main\.fifty"), 0.4)


@pytest.mark.full
def test_a_table_of_an_unknown_format_gives_one_line(launch, profile, scratch):
    program = compile_go(scratch, "shares.go")
    # The runtime checks the header's magic number, but reads none of the offsets after it.
    data = bytearray(program.read_bytes())
    header = re.search(rb"[\xf0\xf1]\xff\xff\xff\0\0\x01\x08", data).start()
    data[header + 32:header + 72] = b"\xff" * 40
    program.write_bytes(data)
    recording = profile(launch(program), seconds=0.2)
    assert len(re.findall(r"from go1\S+ is damaged or of an unknown", recording.result.stderr)) == 1
    recording.stacks.expect_share(recording.stacks.matching(r".*main\.main;main\.fifty"), 0.4)


@pytest.mark.full
def test_a_debug_file_names_the_c_code_and_leaves_the_rest(launch, profile, scratch):
    whole = compile_go(scratch, "cgo", env={"CGO_LDFLAGS": "-Wl,--build-id"})
    (folder := scratch / "symbols").mkdir()
    run(require("objcopy"), "--only-keep-debug", whole, folder / "cgo.debug")
    run(require("objcopy"), "--strip-all", whole)
    recording = profile(launch(whole, "thread"))
    before, after = recording.stacks, recording.folded("--symbols", folder)
    assert not before.through("c_thread").total and after.through("c_thread").total

    def without_c(stacks):
        return {tuple(name for name in stack.frames if "." in name) for stack in stacks}

    assert without_c(after) == without_c(before)
