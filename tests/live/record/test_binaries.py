"""Each engine reports the code that a program loads, and the registers that its tables need.

tests/replay/test_stepped_elf.py covers the ways to compile and link it.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support import full, require, run
from support.bounds import max_count
from support.chains import CHAIN, using_plugin
from support.processes import on_first_cpu, wait_until
from support.stacks import MAIN, RARE, libc


def sections(program):
    return run(require("readelf"), "--sections", "--wide", program).stdout.split()


def expect_chain(recording):
    recording.stacks.expect(CHAIN)
    recording.stacks.expect_share(recording.stacks.through("spin"), 0.3)


@pytest.mark.parametrize(
    "engine, bits", [("bpf", 64), full("bpf", 32), full("perf", 64), ("perf", 32)]
)
def test_each_engine_gives_the_registers_of_odd_frames(build, launch, record, engine, bits):
    expect_chain(record(launch(build("chain.c", bits=bits)), engine=engine))


def test_debug_frame_is_loaded_from_a_folder_of_symbols(build, launch, record, scratch):
    flags = ["-g", "-fno-asynchronous-unwind-tables", "-Wl,--build-id=0x0102030405060708"]
    program = shutil.copy(build("chain.c", *flags), scratch)
    debug = scratch / "symbols" / ".build-id" / "01" / "02030405060708.debug"
    debug.parent.mkdir(parents=True)
    run(require("objcopy"), "--only-keep-debug", program, debug)
    run(require("objcopy"), "--strip-all", program)
    assert not {".debug_frame", ".symtab"} & set(sections(program))
    recording = record(launch(program), "--symbols", scratch / "symbols")
    expect_chain(recording)
    assert recording.summary["guessed_stacks"] <= max_count(RARE, recording.summary["samples"])


def test_goroutines(build, launch, record, bits):
    program = build("goroutines.go", bits=bits)
    assert ".eh_frame" not in sections(program)
    stacks = record(launch(program), seconds=0.6).stacks
    stacks.expect_whole()
    spinning = stacks.matching(r".*main\.spin")
    spinning.expect(r"runtime\.goexit;main\.worker;main\.handle;main\.spin")
    stacks.expect_share(spinning, 0.85)


def test_vdso(build, launch, record, bits, engine):
    recording = record(launch(build("calls.c", bits=bits), "clock"), engine=engine)
    inner = libc(r"\w*clock_gettime\w*|__kernel_vsyscall|\[vdso\]\+0x\w+")
    stub = r"\S*@plt|calls\+0x\w+"
    recording.stacks.expect(f"{MAIN};read_clock(?:;(?:{stub})|(?:;{inner}){{0,5}})")
    recording.stacks.expect_share(recording.folded("--module", "[vdso]"), 0.35)


def plugin(build, name, padding, bits):
    flags = ["-shared", "-fPIC", f"-DWORK={name}_work", f"-DPADDING={padding}"]
    return build("plugin.c", *flags, bits=bits, name=f"lib{name}.so")


@pytest.mark.full
def test_a_library_loaded_late(build, launch, record, bits, engine):
    loader = launch(build("loader.c", bits=bits), plugin(build, "first", 256, bits))
    stacks = record(loader, engine=engine).stacks
    stacks.expect(using_plugin("first", "first_work"))
    stacks.expect_share(stacks.through("first_work"), 0.95)


@pytest.fixture
def among_many(build, launch, attach, scratch):
    """Attaches to a loader that has mapped 600 libraries, and will run the one that it returns."""

    def among_many(descriptors, **options):
        copies = [Path(shutil.copy(plugin(build, "first", 256, 64), scratch / f"lib{number}.so"))
                  for number in range(600)]
        chosen = copies[300]
        loader = launch(build("loader.c"), chosen, env={"LD_PRELOAD": ":".join(map(str, copies))},
                        user=options.get("user"))
        recorder = attach("-p", loader.pid, "-F", 2999, **options,
                          wrap=(require("prlimit"), f"--nofile={descriptors}"))

        def holds_all():
            held = run("ls", "-l", f"/proc/{recorder.pid}/fd", check=False).stdout
            held += Path(f"/proc/{recorder.pid}/maps").read_text()
            return all(str(copy) in held for copy in copies)

        wait_until(holds_all, "the libraries to be opened")
        return loader, recorder, chosen

    return among_many


@pytest.mark.parametrize("descriptors, is_root", [(4096, True), (256, True), full(256, False)])
def test_a_library_is_read_only_once_sampled_even_if_deleted_by_then(
    among_many, unprivileged, descriptors, is_root
):
    loader, recorder, library = among_many(descriptors, **({} if is_root else unprivileged))
    smaps = Path(f"/proc/{recorder.pid}/smaps").read_text()
    mapped = re.findall(rf"{library}\nSize: +(\d+)(?s:.*?)\nRss: +(\d+)", smaps)
    assert all(resident == "0" and (size == "4" or not is_root) for size, resident in mapped)
    library.unlink()
    loader.go()
    loader.work(0.2)
    recording = recorder.stop()
    recording.stacks.expect(using_plugin("first", "first_work"))
    recording.stacks.expect_share(recording.stacks.through("first_work"), 0.95)
    assert recording.log().count(f"{library}: names from") == 1


def test_a_library_that_is_overwritten_before_its_first_sample_is_not_trusted(among_many):
    loader, recorder, library = among_many(4096)
    with library.open("r+b") as file:
        file.seek(-8, os.SEEK_END)  # in the section table, which the loader does not use
        file.write(b"changed!")
    loader.go()
    loader.work(0.2)
    recording = recorder.stop()
    assert not recording.stacks.through("first_work").total
    assert recording.summary["cut_stacks"]["no_file"] > 300
    assert "overwritten in place" in recording.log()


@pytest.mark.parametrize("bits, mode", [(64, []), full(32, []), full(64, ["many-mappings"])],
                         ids=["64-bit", "32-bit", "many-mappings"])
def test_libraries_that_take_turns_at_one_address(build, launch, record, bits, mode, engine):
    libraries = plugin(build, "first", 256, bits), plugin(build, "second", 1024, bits)
    # Here the ptrace engine drops each sample during which it lost the CPU to other work.
    wrap = ("nice", "-n", -15) if engine == "ptrace" else ()
    loader = launch(*wrap, build("loader.c", bits=bits), *libraries, *mode)
    stacks = record(loader, engine=engine, seconds=1 if mode else 0.5, wrap=wrap).stacks
    loader.expect("same address")
    names = ("first", "second")
    # Cut stacks come a turn at a time, as when the ptrace engine misses the very first load.
    stacks.expect("|".join(using_plugin(name, f"{name}_work") for name in names), cut=0.01)
    for name in names:
        stacks.expect_share(stacks.through(f"{name}_work"), 0.35)


@pytest.mark.full
@pytest.mark.parametrize("engine", ["bpf", "perf"])
def test_libraries_that_take_turns_while_records_are_lost(build, launch, attach, engine):
    pinned = on_first_cpu()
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
def test_generated_code_gets_its_true_callers(build, launch, record, bits, caller):
    workload = launch(build("generated/spinning.c", bits=bits), caller.removeprefix("enter_"))
    recording = record(workload)
    own = recording.stacks.matching(f"{MAIN};{caller}(?:;bait)*")
    generated = recording.stacks.where(lambda stack: stack not in own.stacks)
    generated.expect(rf"{MAIN};{caller};[^;]*0x[^;]*", cut=0)
    assert recording.summary["unnamed_frames"]["jit"] > 0
