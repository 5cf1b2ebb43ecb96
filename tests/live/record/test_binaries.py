"""Whole stacks from programs however they were compiled, linked and loaded."""

import os
import shutil
import sys

import pytest

from support import full, require, run
from support.bounds import max_count
from support.chains import CHAIN, using_plugin
from support.fixtures import both_widths
from support.stacks import CUT, MAIN, RARE, THREAD, down, libc

DEBUG_FRAME = ["-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


def sections(program):
    return run(require("readelf"), "--sections", "--wide", program).stdout.split()


def expect_chain(recording):
    recording.stacks.expect(CHAIN)
    recording.stacks.expect_share(recording.stacks.through("spin"), 0.3)


def expect_no_guessing(recording):
    expect_chain(recording)
    assert recording.summary["guessed_stacks"] <= max_count(RARE, recording.summary["samples"])


@pytest.mark.parametrize(
    "compiler, flags",
    [
        pytest.param("gcc", [], id="pie"),
        full("gcc", ["-no-pie", "-fno-pie"], id="no-pie"),
        full("gcc", ["-fuse-ld=lld"], id="lld"),
        pytest.param("clang", ["-fuse-ld=lld", "-no-pie"], id="clang-lld-no-pie"),
        pytest.param("gcc", ["-static-pie"], id="static-pie"),
    ],
)
def test_layouts(build, launch, record, bits, compiler, flags):
    expect_chain(record(launch(build("chain.c", *flags, bits=bits, compiler=compiler))))


@both_widths
def test_odd_frames_on_the_perf_engine(build, launch, record, bits):
    expect_chain(record(launch(build("chain.c", bits=bits)), engine="perf"))


def test_static_without_an_index_of_its_unwind_table(build, launch, record, bits):
    program = build("chain.c", "-static", "-Wl,--no-eh-frame-hdr", bits=bits)
    assert ".eh_frame_hdr" not in sections(program)
    expect_chain(record(launch(program)))


def test_debug_frame_only(build, launch, record, bits):
    program = build("chain.c", *DEBUG_FRAME, bits=bits)
    assert ".debug_frame" in sections(program)
    recording = record(launch(program))
    expect_no_guessing(recording)


@pytest.mark.parametrize("found_by", ["debuglink", full("build-id")])
def test_debug_frame_in_a_compressed_debug_file(build, launch, record, scratch, bits, found_by):
    flags = [*DEBUG_FRAME, "-Wl,--build-id=0x0102030405060708"]
    program = shutil.copy(build("chain.c", *flags, bits=bits), scratch)
    store = scratch / "symbols"
    in_store = store / ".build-id" / "01" / "02030405060708.debug"
    in_store.parent.mkdir(parents=True)
    debug = scratch / "chain.debug" if found_by == "debuglink" else in_store
    run(require("objcopy"), "--only-keep-debug", "--compress-debug-sections", program, debug)
    link = [f"--add-gnu-debuglink={debug}"] if found_by == "debuglink" else []
    run(require("objcopy"), "--strip-all", *link, program)
    assert not {".debug_frame", ".symtab"} & set(sections(program))
    recording = record(launch(program), "--symbols", store)
    expect_no_guessing(recording)


def test_goroutines(build, launch, record, bits):
    program = build("goroutines.go", bits=bits)
    assert ".eh_frame" not in sections(program)
    stacks = record(launch(program), seconds=0.6).stacks
    stacks.expect_whole(cut=0.006)  # the scheduler's own stacks, and its signals
    spinning = stacks.matching(r".*main\.spin")
    spinning.expect(r"runtime\.goexit(?:\.abi0)?;main\.worker;main\.handle;main\.spin")
    stacks.expect_share(spinning, 0.85)


@pytest.mark.parametrize("flags", [[], full(["-static"])], ids=["dynamic", "static"])
@pytest.mark.parametrize("mode", [full("sort"), "sort-thread"])
def test_musl(build, launch, record, flags, mode):
    root = MAIN if mode == "sort" else THREAD
    stacks = record(launch(build("calls.c", *flags, compiler="musl-gcc"), mode)).stacks
    inner = libc("trinkle|sift|cycle|wrapper_cmp|_*memcpy(?:_fwd)?|pntz|sh[lr]")
    # qsort jumps to qsort_r, and so leaves no frame below it.
    sorting = f"_*qsort_r(?:;{inner}){{0,4}}(?:;compare)?"
    stacks.expect(down(root, "sort_numbers", f"(?:qsort|qsort@plt|{sorting})"))
    assert stacks.through("compare").total > 0


def test_vdso(build, launch, record, bits, engine):
    recording = record(launch(build("calls.c", bits=bits), "clock"), engine=engine)
    inner = libc(r"\w*clock_gettime\w*|__kernel_vsyscall|\[vdso\]\+0x\w+")
    stub = r"\S*@plt|calls\+0x\w+"
    recording.stacks.expect(f"{MAIN};read_clock(?:;(?:{stub})|(?:;{inner}){{0,5}})")
    recording.stacks.expect_share(recording.folded("--module", "[vdso]"), 0.35)


STUB = r"(?:[^;]*plt[^;]*|stubs\+0x\w+)"


@pytest.fixture(params=["bfd", full("lld")])
def stubs(request, build, bits):
    library = build("plugin.c", "-shared", "-fPIC", bits=bits, name="libplugin.so")
    return build("stubs.c", library, f"-fuse-ld={request.param}", "-Wl,-z,lazy", bits=bits)


def test_plt_stubs(launch, record, stubs):
    stacks = record(launch(stubs)).stacks
    stacks.expect(down(MAIN, "call_library", f"(?:{STUB}|plugin_nothing)"))
    stacks.matching(f".*;{STUB}").expect(f"{MAIN};call_library;{STUB}", samples=5, cut=0)


def test_lazy_binding(launch, record, stubs):
    recording = record(launch(stubs, env={"LD_BIND_NOT": "1"}), rate=9999)
    resolver = r"(?:_dl_runtime_resolve\w*|ld-linux[^;]*)(?:;(?!main|call_library)[^;]+)*"
    recording.stacks.expect(down(MAIN, "call_library", f"(?:{STUB}|plugin_nothing|{resolver})"))
    recording.stacks.expect_share(recording.stacks.matching(f".*;{resolver}"), 0.6)
    # Few samples fall between a stub's pushes, so a bound on all cut stacks would not miss them.
    assert not recording.stacks.matching(f"{CUT}.*;{STUB}").total


def plugin(build, name, padding, bits):
    flags = ["-shared", "-fPIC", f"-DWORK={name}_work", f"-DPADDING={padding}"]
    return build("plugin.c", *flags, bits=bits, name=f"lib{name}.so")


def test_a_library_loaded_late(build, launch, record, bits, engine):
    loader = launch(build("loader.c", bits=bits), plugin(build, "first", 256, bits))
    stacks = record(loader, engine=engine).stacks
    stacks.expect(using_plugin("first", "first_work"))
    stacks.expect_share(stacks.through("first_work"), 0.95)


@pytest.mark.parametrize("bits, mode", [(64, []), full(32, []), full(64, ["crowded"])],
                         ids=["64-bit", "32-bit", "crowded"])
def test_libraries_that_take_turns_at_one_address(build, launch, record, bits, mode, engine):
    libraries = plugin(build, "first", 256, bits), plugin(build, "second", 1024, bits)
    loader = launch(build("loader.c", bits=bits), *libraries, *mode)
    stacks = record(loader, engine=engine, seconds=1 if mode else 0.5).stacks
    loader.expect("same address")
    names = ("first", "second")
    # Cut stacks come a turn at a time, as when the ptrace engine misses the very first load.
    stacks.expect("|".join(using_plugin(name, f"{name}_work") for name in names), cut=0.01)
    for name in names:
        stacks.expect_share(stacks.through(f"{name}_work"), 0.35)


@pytest.mark.full
@pytest.mark.parametrize("engine", ["bpf", "perf"])
def test_libraries_that_take_turns_while_records_are_lost(build, launch, attach, engine):
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    libraries = plugin(build, "first", 256, 64), plugin(build, "second", 1024, 64)
    loader = launch(*pinned, build("loader.c"), *libraries)
    recorder = attach("-p", loader.pid, "--engine", engine, "-F", 2999, "--max-stack", "16K")
    loader.go()
    recorder.suspend()
    flood = "import mmap\nfor _ in range(9000): mmap.mmap(-1, 1, prot=mmap.PROT_EXEC).close()"
    run(*pinned, sys.executable, "-c", flood)
    loader.work(0.2 if engine == "bpf" else 1.5)
    recorder.resume()
    loader.work(0.4)
    recording = recorder.stop()
    chains = "|".join(using_plugin(name, f"{name}_work") for name in ("first", "second"))
    recording.stacks.expect(chains, cut=1)
    if engine == "bpf":
        assert recording.summary["lost_mapping_records"] > 1000
        assert recording.summary["cut_stacks"]["lost_mappings"] > 300
        assert "none lost" not in recording.result.stdout
    else:
        assert recording.summary["lost_samples"] > 1000
        assert recording.summary["unsampled_seconds"] > 1


@pytest.mark.parametrize("caller", ["enter", "enter_framed"])
def test_generated_code_gets_no_invented_callers(build, launch, record, bits, caller):
    workload = launch(build("generated.c", bits=bits), caller.removeprefix("enter_"))
    recording = record(workload)
    own = recording.stacks.matching(f"{MAIN};{caller}(?:;bait)*")
    generated = recording.stacks.where(lambda stack: stack not in own.stacks)
    generated.expect(rf"(?:{CUT}|{MAIN};{caller});[^;]*0x[^;]*", cut=0)
    assert recording.summary["unnamed_frames"]["jit"] > 0
