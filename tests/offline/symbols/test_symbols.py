"""Inlined calls, files and lines from DWARF, against addr2line and llvm-symbolizer.

GNU addr2line judges gcc's DWARF 2 to 4, and llvm-symbolizer the rest. Where the DWARF is split,
shared or holds dropped functions, the judge reads a plain build of the same code.
"""

import os
import re
import shutil
from itertools import product
from pathlib import Path

import pytest

from support import CACHE, require, run, unavailable
from support.symbols.naming import (
    SAMPLES,
    addresses_in,
    ask_addr2line,
    ask_llvm,
    bare,
    build_id_of,
    compile_c,
    functions_of,
    symbolize,
)


def compare(tool, binary, judge, reference=None, symbols=None, options=(), spell=bare):
    """Checks addresses all over the functions. `reference` is the same code for the judge."""
    reference = reference or binary
    symbols = symbols or functions_of(reference)
    addresses = addresses_in(symbols)
    ours, log = symbolize(tool("symbolize"), binary, addresses, *options)
    theirs = judge(reference, addresses)
    assert "warning" not in log
    spelled = spell([s.name for s in symbols] + [f for name in theirs for f in name.functions])
    aliases = {}
    for symbol in symbols:
        aliases.setdefault(symbol.start, set()).add(spelled[symbol.name])
    for address, our, their in zip(addresses, ours, theirs, strict=True):
        context = f"{address:#x}: {our} against {their}"
        if our.function.startswith("[shared] "):  # rustc merges functions
            listed = our.function.removeprefix("[shared] ").split(" or ")
            assert len(set(listed[:2]) & aliases[our.start]) == 2, context
            continue
        assert our.lines == their.lines, context
        assert our.function in aliases[our.start], context
        for name, judged in zip(our.functions[:-1], their.functions):
            # The judges do not qualify a function that has no linkage name.
            assert name == spelled[judged] or name.endswith(f"::{judged}"), context
    assert any(len(name.locations) > 1 for name in ours)
    return ours


def chains(names):
    return {tuple(name.functions) for name in names}


@pytest.mark.parametrize(
    "compiler, flags, judge",
    [
        ("gcc", "-gdwarf-2", ask_addr2line),
        ("gcc", "-gdwarf-3", ask_addr2line),
        ("gcc", "-gdwarf-4", ask_addr2line),
        ("gcc", "-gdwarf-4 -m32", ask_addr2line),
        ("gcc", "-gdwarf-5", ask_llvm),
        ("gcc", "-gdwarf-5 -m32", ask_llvm),
        ("gcc", "-gdwarf-5 -gdwarf64", ask_llvm),
        ("gcc", "-g -no-pie -gz=zlib", ask_llvm),
        ("gcc", "-g -flto", ask_llvm),
        ("clang", "-gdwarf-4", ask_llvm),
        ("clang", "-gdwarf-5 -fuse-ld=lld", ask_llvm),
        ("clang", "-gdwarf-5 -m32 -ffunction-sections", ask_llvm),
        ("clang", "-g -flto=thin -fuse-ld=lld", ask_llvm),
        ("clang", "-gline-tables-only", ask_llvm),
    ],
)
def test_c(tool, tmp_path, compiler, flags, judge):
    binary = compile_c(tmp_path / "calls", *flags.split(), compiler=compiler)
    assert ("mix", "mix_twice", "hidden_after") in chains(compare(tool, binary, judge))


def test_units_of_two_compilers(tool, tmp_path):
    second = compile_c(tmp_path / "second.o", "-g", "-c", compiler="clang", sources=["second.c"])
    binary = compile_c(tmp_path / "calls", "-g", second, sources=["calls.c"])
    assert ("mix", "mix_twice", "second_unit") in chains(compare(tool, binary, ask_llvm))


def test_old_kind_of_compression(tool, tmp_path):
    plain = compile_c(tmp_path / "plain", "-g")
    run(require("objcopy"), "--compress-debug-sections=zlib-gnu", plain, tmp_path / "packed")
    assert b".zdebug_info" in (tmp_path / "packed").read_bytes()
    compare(tool, tmp_path / "packed", ask_llvm, plain)


def test_zstd_is_read_or_explained(tool, tmp_path):
    plain, packed = compile_c(tmp_path / "plain", "-g"), tmp_path / "packed"
    run(require("objcopy"), "--compress-debug-sections=zstd", plain, packed)
    addresses = addresses_in(functions_of(plain))
    expected, _ = symbolize(tool("symbolize"), plain, addresses)
    names, log = symbolize(tool("symbolize"), packed, addresses)
    assert [name.function for name in names] == [name.function for name in expected]
    assert names == expected or "compressed with zstd" in log


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("compiler, version", [("gcc", 4), ("gcc", 5), ("clang", 5)])
def test_dropped_function_leaves_no_trace(tool, tmp_path, linker, compiler, version):
    flags = [f"-gdwarf-{version}", "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}"]
    clean = compile_c(tmp_path / "clean", *flags, compiler=compiler)
    binary = compile_c(tmp_path / "dropped", *flags, "-DWITH_DROPPED", compiler=compiler)
    assert functions_of(clean) == functions_of(binary)
    compare(tool, binary, ask_llvm, clean)


@pytest.mark.parametrize("layout", ["", "-ffunction-sections"])
@pytest.mark.parametrize(
    "compiler, version, packed",
    # llvm-dwp 14 never finishes packing gcc's DWARF 5.
    [case for case in product(["gcc", "clang"], [4, 5], [False, True]) if case != ("gcc", 5, True)],
)
def test_split_dwarf(tool, tmp_path, compiler, version, packed, layout):
    flags = f"-gdwarf-{version} {layout}"
    whole = compile_c(tmp_path / "whole", *flags.split(), compiler=compiler)
    binary = compile_c(tmp_path / "split", *flags.split(), "-gsplit-dwarf", compiler=compiler)
    parts = list(tmp_path.glob("*.dwo"))
    assert len(parts) == 2
    if packed:
        run(require("llvm-dwp"), *parts, "-o", f"{binary}.dwp")
        for part in parts:
            part.unlink()
    compare(tool, binary, ask_llvm, whole)


@pytest.mark.parametrize("link", ["shared.debug", None], ids=["relative", "absolute"])
def test_dwz(tool, tmp_path, link):
    whole = compile_c(tmp_path / "whole", "-g", compiler="g++", sources=["shapes.cpp"])
    copies = [shutil.copy(whole, tmp_path / name) for name in ("one", "two")]
    shared = tmp_path / "shared.debug"
    run(require("dwz"), "-m", shared, "-M", link or shared, *copies)
    assert b".gnu_debugaltlink" in copies[0].read_bytes()
    assert compare(tool, copies[0], ask_llvm, whole) == compare(tool, whole, ask_llvm)


@pytest.mark.parametrize(
    "compiler, flags", [("g++", "-g"), ("g++", "-g -flto"), ("g++", "-g -m32"), ("clang++", "-g")]
)
def test_cpp(tool, tmp_path, compiler, flags):
    binary = compile_c(tmp_path / "a", *flags.split(), compiler=compiler, sources=["shapes.cpp"])
    found = chains(compare(tool, binary, ask_llvm))
    assert ("geometry::(anonymous namespace)::Scale::apply", "geometry::Square::area") in found
    functions = {function for chain in found for function in chain}
    assert {"geometry::largest<long>", "non-virtual thunk to geometry::Square::area"} <= functions
    assert any(re.fullmatch(r"geometry::Square::area.*::operator\(\)", f) for f in functions)


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust(tool, tmp_path, flags):
    binary = tmp_path / "counter"
    run(require("rustc"), "-O", "-g", *flags, "-o", binary, SAMPLES / "counter.rs")
    own = [symbol for symbol in functions_of(binary) if "7counter" in symbol.name]
    found = chains(compare(tool, binary, ask_llvm, symbols=own))
    counter = "<counter::tally::Counter>" if flags else "counter::tally::Counter"
    assert any(chain[-2:] == (f"{counter}::step", f"{counter}::run") for chain in found)
    names = compare(tool, binary, ask_llvm)
    functions = {function for name in names for function in name.functions}
    assert not [name for name in functions if re.search(r"^_[ZR]|::h[0-9a-f]{16}$", name)]


@pytest.mark.parametrize("architecture", ["amd64", "386"])
def test_go(tool, tmp_path, architecture):
    binary, plain = tmp_path / "counter", tmp_path / "plain"
    settings = {"GOARCH": architecture, "CGO_ENABLED": "0", "GOPATH": str(tmp_path)}
    settings["GOCACHE"] = str(CACHE / "go")
    run(require("go"), "build", "-o", binary, SAMPLES / "counter.go", env=os.environ | settings,
        timeout=600)
    run(require("objcopy"), "--decompress-debug-sections", binary, plain)
    as_they_are = {"spell": lambda symbols: {symbol: symbol for symbol in symbols}}
    own = [symbol for symbol in functions_of(binary) if symbol.name.startswith("main.")]
    found = chains(compare(tool, binary, ask_llvm, plain, own, **as_they_are))
    assert {("main.step", "main.(*counter).run"), ("main.cold",), ("main.init.0",)} <= found
    compare(tool, binary, ask_llvm, plain, **as_they_are)


def test_libc_with_its_debug_package(tool):
    libc = Path(run(require("gcc"), "-print-file-name=libc.so.6").stdout.strip()).resolve()
    build_id = build_id_of(libc)
    debug = Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    if not debug.exists():
        unavailable("libc6-dbg is not installed: run scripts/setup")
    symbols = functions_of(debug)
    addresses = addresses_in(symbols)
    ours, _ = symbolize(tool("symbolize"), libc, addresses)

    def places(name):
        # libc's paths are relative, and llvm-symbolizer repeats their first folder.
        return [place and (os.path.basename(place[0]), place[1]) for place in name.lines]

    assert [places(name) for name in ours] == [places(n) for n in ask_llvm(debug, addresses)]
    spelled = bare(symbol.name for symbol in symbols)
    known = {(symbol.start, spelled[symbol.name]) for symbol in symbols}
    assert {(name.start, name.function) for name in ours} <= known
