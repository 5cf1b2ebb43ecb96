"""Names from symbol tables and the PLT, and the extents of functions that have no name."""

import lzma
import re
import struct
from pathlib import Path

import pytest

from support import require, run
from support.symbols.naming import (
    address_of,
    addresses_in,
    bare,
    compile_c,
    fdes_of,
    functions_of,
    symbolize,
)


def stripped_copy(binary):
    copy = binary.with_name("stripped")
    run(require("strip"), "-o", copy, binary)
    return copy


def remove_section_headers(binary):
    image = bytearray(binary.read_bytes())
    # e_shoff, and e_shnum with e_shstrndx, in each class of file.
    for offset, size in {1: [(32, 4), (48, 4)], 2: [(40, 8), (60, 4)]}[image[4]]:
        struct.pack_into(f"{size}x", image, offset)
    binary.write_bytes(image)


def name_symbols(tool, folder, symbols):
    """What each symbol is called, in a library that has one byte of code for each."""
    lines = [f'.type "{name}", @function\n"{name}": nop\n.size "{name}", 1\n' for name in symbols]
    (folder / "names.s").write_text("".join(lines))
    binary = compile_c(folder / "names", "-shared", "-nostdlib", sources=[folder / "names.s"])
    start = min(symbol.start for symbol in functions_of(binary))
    names, _ = symbolize(tool("symbolize"), binary, range(start, start + len(symbols)))
    return [name.function for name in names]


@pytest.mark.parametrize("has_headers", [True, False])
@pytest.mark.parametrize("flags", ["-m64", "-m32", "-Wl,--hash-style=sysv", "-fuse-ld=lld"])
def test_stripped_function_has_its_own_start_and_no_name(tool, tmp_path, flags, has_headers):
    whole = compile_c(tmp_path / "whole", "-rdynamic", "-fno-toplevel-reorder", flags)
    binary = stripped_copy(whole)
    exported = {symbol.name for symbol in functions_of(binary)}
    assert "exported_before" in exported
    if not has_headers:
        remove_section_headers(binary)
    symbols = [symbol for symbol in functions_of(whole) if "get_pc" not in symbol.name]
    starts = {fde.start for fde in fdes_of(whole)}
    symbols = [symbol for symbol in symbols if symbol.start in starts]
    assert any(symbol.name.startswith("hidden_after") for symbol in symbols)
    names, _ = symbolize(tool("symbolize"), binary, [s.start + s.size - 1 for s in symbols])
    assert [(name.start, name.function or name.cause) for name in names] == [
        (start, name if name in exported else "no_symbol") for start, _, name in symbols
    ]


@pytest.mark.parametrize("bits", ["-m64", "-m32"])
def test_extents_without_a_search_table(tool, tmp_path, bits):
    binary = compile_c(tmp_path / "static", bits, "-static", "-s", "-Wl,--no-eh-frame-hdr")
    assert "GNU_EH_FRAME" not in run(require("readelf"), "-l", binary).stdout
    fdes = [fde for fde in fdes_of(binary) if fde]
    names, log = symbolize(tool("symbolize"), binary, [fde[-1] for fde in fdes] + [1 << 40])
    assert [name.start for name in names] == [fde.start for fde in fdes] + [1 << 40]
    assert log == f"info: {binary}: it has no symbols, and no debug file was found\n"


@pytest.mark.parametrize("program", ["nginx", "redis-server"])
def test_stripped_service(tool, tmp_path, program):
    # With no build id and no link, no debug package on this machine can change the answers.
    binary = tmp_path / program
    run(require("objcopy"), "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", "-R", ".symtab",
        Path(require(program)).resolve(), binary)
    symbols = functions_of(binary, "--dyn-syms")
    spelled, exported = bare(symbol.name for symbol in symbols), {}
    for symbol in symbols:
        exported.setdefault(symbol.start, set()).add(spelled[symbol.name])
    fdes = [fde for fde in fdes_of(binary) if fde]
    names, _ = symbolize(tool("symbolize"), binary, [fde[len(fde) // 2] for fde in fdes])
    pairs = [pair for pair in zip(fdes, names) if not (pair[1].function or "").endswith("@plt")]
    assert len(pairs) > 1000
    for fde, name in pairs:
        assert name.start == fde.start
        assert name.function in exported.get(fde.start, {None})


def test_assembly_labels(tool, tmp_path):
    whole = compile_c(tmp_path / "labels", "-shared", "-nostdlib", sources=["labels.s"])
    start = address_of(whole, "sized")

    def names_in(binary):
        names, _ = symbolize(tool("symbolize"), binary, range(start, start + 84))
        return [name.function for name in names]

    tail = [None] * 8 + ["unsized"] * 16 + [None] * 16 + ["bare_label"]
    assert names_in(whole) == (
        ["sized"] * 16 + ["nested"] * 4 + ["sized"] * 4 + tail + ["bare_label"] * 15 + [None] * 4
    )
    assert names_in(stripped_copy(whole)) == ["sized"] * 24 + tail + [None] * 19


@pytest.mark.parametrize("bits", ["-m64", "-m32"])
def test_mini_debug_info(tool, tmp_path, bits):
    whole = compile_c(tmp_path / "whole", bits)
    binary, inner = stripped_copy(whole), tmp_path / "inner"
    run(require("objcopy"), "--only-keep-debug", whole, inner)
    inner.write_bytes(lzma.compress(inner.read_bytes()))
    run(require("objcopy"), f"--add-section=.gnu_debugdata={inner}", binary)
    addresses = addresses_in(functions_of(whole))
    names, log = symbolize(tool("symbolize"), binary, addresses)
    assert names == symbolize(tool("symbolize"), whole, addresses)[0]
    assert "hidden_after" in {name.function for name in names} and "MiniDebugInfo" in log


def test_mini_debug_info_is_bounded(tool, tmp_path):
    binary, inner = compile_c(tmp_path / "calls", "-s"), tmp_path / "inner"
    inner.write_bytes(lzma.compress(bytes(65 << 20), preset=0))
    run(require("objcopy"), f"--add-section=.gnu_debugdata={inner}", binary)
    assert "more than 64 MB" in symbolize(tool("symbolize"), binary, [0x1000])[1]


def test_vdso(tool):
    names, _ = symbolize(tool("symbolize"), "[vdso]", range(0x4000))
    assert {"clock_gettime", "gettimeofday", "time"} <= {name.function for name in names}


@pytest.mark.parametrize("bits", ["-m64", "-m32"])
@pytest.mark.parametrize(
    "flags",
    ["-pie", "-no-pie -fno-pie", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld",
     "-fuse-ld=lld -fcf-protection -Wl,-z,force-ibt"],
)
def test_plt(tool, tmp_path, bits, flags):
    binary = compile_c(tmp_path / "calls", bits, *flags.split())
    listing = run(require("objdump"), "-d", binary).stdout
    entries = re.findall(r"^(\w+) <(\w+@plt)>:", listing, re.M)
    if not entries:
        listing = run(require("llvm-objdump"), "-d", binary).stdout
        entries = re.findall(r"^(\w+) <(\w+@plt)>:", listing, re.M)
    assert "puts@plt" in dict(entries).values()
    starts = [int(start, 16) for start, _ in entries]
    names, _ = symbolize(tool("symbolize"), binary, [start + 5 for start in starts])
    assert [(name.start, name.function) for name in names] == [
        (start, name) for start, (_, name) in zip(starts, entries)
    ]


@pytest.mark.parametrize("flags", ["-m64", "-m32", "-fuse-ld=lld"])
def test_plt_entry_of_an_indirect_function(tool, tmp_path, flags):
    binary = compile_c(tmp_path / "static", "-static", flags)
    listing = run(require("objdump"), "--disassemble=with_cold_part", binary).stdout
    callees = [int(address, 16) for address in re.findall(r"call +(\w+) ", listing)]
    names, _ = symbolize(tool("symbolize"), binary, callees)
    # Where libc has a plain strlen, as it does for i386, the call needs no entry.
    is_indirect = re.search(r" i strlen$", run(require("nm"), binary).stdout, re.M)
    assert ("strlen@plt" if is_indirect else "strlen") in {name.function for name in names}


@pytest.mark.parametrize("bits", ["-m64", "-m32"])
@pytest.mark.parametrize("has_debug_file", [True, False])
def test_aliases_in_libc(tool, tmp_path, bits, has_debug_file):
    libc = Path(run(require("gcc"), bits, "-print-file-name=libc.so.6").stdout.strip()).resolve()
    if not has_debug_file:
        run(require("objcopy"), "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", libc,
            tmp_path / "libc")
        libc = tmp_path / "libc"
    wanted = "malloc free calloc realloc write read close open poll epoll_wait send recv " \
        "nanosleep printf snprintf fopen puts raise strtol pthread_mutex_lock __libc_start_main"
    starts = {symbol.name.split("@@")[0]: symbol.start for symbol in functions_of(libc)}
    names, _ = symbolize(tool("symbolize"), libc, [starts[name] + 1 for name in wanted.split()])
    assert [name.function for name in names] == wanted.split()


def test_names_are_bare(tool, tmp_path):
    cases = {
        "parse.cold": "parse",
        "parse.constprop.0.isra.0": "parse",
        "parse.part.0.cold": "parse",
        "parse.llvm.1234567": "parse",
        "parse.lto_priv.0": "parse",
        "__x86.get_pc_thunk.bx": "__x86.get_pc_thunk.bx",
        "_ZN3net6Socket4sendEPKcm.cold": "net::Socket::send",
        "_ZNK3BoxIiEclEv": "Box<int>::operator()",
        "_Z3maxIlET_S0_S0_": "max<long>",
        "_ZThn8_NK6Square4areaEi": "non-virtual thunk to Square::area",
        "_ZN4core3fmt5write17h0123456789abcdefE.llvm.99": "core::fmt::write",
        "_ZN3app10$LT$T$GT$a3run17h0123456789abcdefE": "app::<T>a::run",
        "_RNvNtCs1234_3app3net4send": "app::net::send",
        "_Znonsense": "_Znonsense",
        "_Z2000" + "n" * 2000 + "v": "n" * 2000,
    }
    assert name_symbols(tool, tmp_path, list(cases)) == list(cases.values())


def test_hostile_names_are_bounded(tool, tmp_path):
    # Each argument is a pair of the argument before it, so the text doubles 34 times.
    digits = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"
    doubling = "_Z1fI1pIiiE" + "".join(f"S0_IS{digit}_S{digit}_E" for digit in digits)
    # A function type with 62 ** 10 lifetimes, in a part of the symbol that is not printed.
    silent = "_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE"
    deep = "_Z1fI" + "P" * 4000 + "iEvv"
    names = name_symbols(tool, tmp_path, [doubling + "Evv", silent, deep, "x" * 100_000, "_Z1fv"])
    assert names[0].startswith("f<p<int, int>, p<p<int, int>") and names[0].endswith("...")
    assert names[1] == silent or names[1].startswith("a::b")
    assert max(map(len, names)) < 4200 and names[-1] == "f"
