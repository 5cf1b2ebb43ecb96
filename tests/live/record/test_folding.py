"""Code that several functions share is named by its call site, or else marked as shared."""

import gzip
import re
import shutil

import pytest

from support import full, require, run
from support.recorder import Recording
from support.stacks import MAIN
from support.workloads import SOURCES

SOURCE = SOURCES / "symbols" / "folded.c"
CHECKSUMS = "[shared] checksum_invoice or checksum_password or checksum_receipt"
HASHES = "[shared] hash_order or hash_token"
# What DWARF can tell. `dispatch` calls through a pointer.
KNOWN = {
    "login;checksum_password",
    "relogin;verify_password;checksum_password",
    "sign_up;checksum_password",
    "authorize;hash_token",
    f"dispatch;{HASHES}",
    "mix",
}


def folding(linker):
    return ["-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all", "-Wl,--build-id"]


@pytest.fixture
def compile_folded(build):
    def compile_folded(*flags, compiler="gcc"):
        if "-Wl,--icf=all" in flags:  # or the compiler would get there first
            flags += ("-fno-ipa-icf" if compiler == "gcc" else "-fno-inline",)
        return build(SOURCE, SOURCE.with_name("folded_other.c"), *flags, compiler=compiler)

    return compile_folded


def expect_chains(stacks, chains):
    """Each occurs below main, and nothing else does but their starts."""
    __tracebackhide__ = True
    found = {re.sub(rf"{MAIN};?", "", stack.chain) for stack in stacks}
    starts = {";".join(chain.split(";")[:count]) for chain in chains for count in range(4)}
    assert chains <= found <= starts


@pytest.mark.parametrize(
    "compiler, linker, dwarf",
    [("gcc", "lld", "-g"), full("gcc", "gold", "-g"), full("gcc", "mold", "-g"),
     full("clang", "lld", "-g"), full("gcc", "gold", "-gdwarf-4"), full("gcc", "lld", "-gdwarf-4")],
)
def test_the_call_site_chooses(compile_folded, launch, record, compiler, linker, dwarf):
    require(f"ld.{linker}")
    recording = record(launch(compile_folded(dwarf, *folding(linker), compiler=compiler)))
    expect_chains(recording.stacks, KNOWN)
    lines = SOURCE.read_text().splitlines()
    own_line = lines.index("LOCAL long checksum_password(long count)") + 1
    places = [(row["function"], row["file"], row["line"])
              for row in recording.report("--view", "lines")["rows"] if row["line"]]
    offsets = {line - own_line for name, _, line in places if name == "checksum_password"}
    assert offsets and offsets <= {0, 1, 2, 3}
    assert {file for name, file, _ in places if name == "hash_token"} == {
        str(SOURCE.with_name("folded_other.c"))}


@pytest.mark.full
@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_static_functions_that_the_linker_folded(compile_folded, launch, record, linker):
    """gold keeps the symbol of only one of them."""
    require(f"ld.{linker}")
    program = compile_folded("-g", "-DLOCAL=static __attribute__((noinline))", *folding(linker))
    stacks = record(launch(program)).stacks.where(lambda stack: stack.frames[-1] != "sign_up")
    expect_chains(stacks, KNOWN - {"sign_up;checksum_password"})


@pytest.mark.parametrize(
    "flags, chains",
    [(["-DLOCAL=static"], {"login;checksum_password", "relogin;verify_password;checksum_password"}),
     # Within the unit, GCC's call sites name the function that kept the code.
     full([], {f"login;{CHECKSUMS}", f"relogin;verify_password;{CHECKSUMS}",
               "sign_up;checksum_password"})],
    ids=["aliases", "jumps"],
)
def test_functions_that_gcc_folded(compile_folded, launch, record, flags, chains):
    stacks = record(launch(compile_folded("-g", *flags))).stacks
    others = {"authorize;hash_token", "dispatch;hash_token", "mix"}
    expect_chains(stacks.where(lambda stack: stack.frames[-1] != "sign_up"), chains | others)


def test_a_debug_file_chooses_afterwards(stackout, compile_folded, launch, record, scratch):
    program, folder = compile_folded("-g", *folding("lld")), scratch / "recordings"
    run(require("objcopy"), "--strip-debug", program, scratch / "shipped")
    (scratch / "debug").mkdir()
    shutil.copy(program, scratch / "debug")
    recording = record(launch(scratch / "shipped"))
    verifiers = "[shared] verify_invoice or verify_password"
    # Without DWARF, a strong alias looks like a folded function. A weak one does not.
    expect_chains(recording.stacks, {
        f"login;{CHECKSUMS}", f"relogin;{verifiers};{CHECKSUMS}", f"sign_up;{CHECKSUMS}",
        f"authorize;{HASHES}", f"dispatch;{HASHES}", "[shared] blend_thoroughly or mix"})
    rows = recording.report("--view", "shared")["rows"]
    assert {row["candidate"] for row in rows if row["function"] == CHECKSUMS} == {
        "checksum_invoice", "checksum_password", "checksum_receipt"}

    expect_chains(recording.folded("--symbols", scratch / "debug"), KNOWN)
    stackout("symbolize", recording.path, "--symbols", scratch / "debug")
    expect_chains(recording.folded(), KNOWN)

    folder.mkdir()
    shutil.copy(recording.path, folder / "first.stackout")
    shutil.copy(record(launch(program)).path, folder / "second.stackout")
    merged = Recording(stackout, folder)
    assert merged.summary["samples"] > recording.summary["samples"]
    expect_chains(merged.stacks, KNOWN)


@pytest.mark.full
def test_every_export_has_the_same_names(stackout, compile_folded, launch, record, scratch):
    recording = record(launch(compile_folded("-g", *folding("lld"))))
    for form in ("pprof", "firefox", "chrome", "callgrind"):
        stackout("export", recording.path, "--format", form, "-o", scratch / form)
        data = (scratch / form).read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        assert HASHES.encode() in data and b"checksum_password" in data, form
        assert b"checksum_invoice" not in data, form


@pytest.mark.full
def test_calls_are_counted_for_the_shared_code(compile_folded, launch, record):
    workload = launch(compile_folded("-g", *folding("lld")))
    recording = record(workload, "-a", "calls", "--functions", "checksum_password")
    rows = recording.report("--view", "calls")["rows"]
    counted = [row for row in rows if row["relation"] == "caller" and row["calls"]]
    assert {row["function"] for row in counted} == {CHECKSUMS}
    assert all(row["total_seconds"] for row in counted) and len(counted) == 3
