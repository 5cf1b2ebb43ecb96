"""Code that no function record covers: thunks, assembly, and x86 functions without a PDB."""

import re

import pytest

from support import require, run
from support.conda import WINDOWS_PYTHON, conda_prefix
from support.symbols.naming import symbolize
from support.symbols.pe_naming import Image

FIRST_THUNK = 0x1005


@pytest.fixture(scope="module")
def crypto():
    """Linked incrementally by MSVC, with assembly from NASM."""
    return Image(conda_prefix(WINDOWS_PYTHON) / "Library" / "bin" / "libcrypto-3-x64.dll")


def assemble(folder, target, source, *flags):
    (folder / "code.s").write_text(source)
    run(require("clang"), f"--target={target}-windows-msvc", "-c", "code.s", cwd=folder)
    run(require("lld-link"), "/dll", "/noentry", "/debug", "/safeseh:no", *flags, "/out:code.dll",
        "code.o", cwd=folder)
    return Image(folder / "code.dll")


def test_thunks_are_named_after_their_targets(tool, crypto, tmp_path):
    thunk = crypto.exports["EVP_DigestUpdate"]
    (tmp_path / crypto.pdb.name).symlink_to(crypto.pdb)
    options = ["-s", tmp_path, "-z", crypto.size]
    alone = symbolize(tool("symbolize_pe"), crypto.pdb, [thunk + 4], *options)
    for (name,), _ in (alone, *(crypto.name(tool, [thunk + 4], pdb) for pdb in (True, False))):
        assert (name.function, name.start) == ("EVP_DigestUpdate@ilt", thunk)
    names, _ = crypto.name(tool, range(FIRST_THUNK, thunk, 13))
    assert len(names) > 100 and all(name.function.endswith("@ilt") for name in names)


def test_exports_name_the_code_behind_their_thunks(tool, crypto):
    addresses = range(0x20000, 0x300000, 1511)
    (truths, _), (names, _) = (crypto.name(tool, addresses, pdb) for pdb in (True, False))
    starts = [(name.start, truth.start) for name, truth in zip(names, truths) if name.function]
    assert len(starts) > 200
    assert [pair for pair in starts if pair[0] != pair[1]] == []


def test_assembly_is_named_by_its_publics_and_labels(tool, crypto):
    public = r"`sha256_block_data_order`\n *flags = none, addr = 0001:(\d+)"
    start = 0x1000 + int(re.search(public, crypto.pdbutil("--publics"))[1])
    names, log = crypto.name(tool, range(start, start + 18000, 50))
    functions = [name.function for name in names if name.function]
    variants = {function.removeprefix("sha256_block_data_order") for function in functions}
    assert variants >= {"", "_shaext", "_ssse3", "_avx", "_avx2"} and "damaged" not in log
    assert not re.search(r"\$|shortcut", " ".join(variants))
    assert len(functions) > 0.98 * len(names)


def test_a_public_reaches_into_a_listed_function_only_through_moves(tool, tmp_path):
    body = """.seh_proc {0}
        {0}: push %rbx; .seh_pushreg %rbx; .seh_endprologue; pop %rbx; ret
        .seh_endproc"""
    image = assemble(tmp_path, "x86_64", f"""
        .globl hash, table
        hash: mov %rdi, 8(%rsp); mov %rsp, %rax
        {body.format("listed")}
        table: .long 0, 0
        {body.format("after_table")}
    """, "/export:hash", "/export:table,DATA")
    for pdb in (True, False):
        names, _ = image.name(tool, [image.exports[name] + 9 for name in ("hash", "table")], pdb)
        assert [name.function for name in names] == ["hash", None]


def test_x86_functions_are_told_apart(tool, tmp_path):
    """Only `die` and `other` are called. Each of the static functions follows an export."""
    image = assemble(tmp_path, "i686", """
        .globl _choose, _throw, _forward
        _choose: push %esi; test %eax, %eax; jz 1f; pop %esi; ret
        1: jmp *3f(, %eax, 4)
        2: call other; pop %esi; ret
        3: .long 2b, 2b
        callback: xor %eax, %eax; ret
        _throw: push %eax; call die
        landing: mov %eax, %ebx; ret
        _forward: inc %eax; jmp tail
        tail: dec %eax; ret
        die: push %eax; call die
        other: ret
    """, "/export:choose", "/export:throw", "/export:forward")
    choose, throw, forward = (image.exports[name] for name in ("choose", "throw", "forward"))
    expected = {
        choose + 20: ("choose", choose),
        throw - 1: (None, throw - 3),
        throw + 5: ("throw", throw),
        throw + 8: (None, throw + 6),
        forward + 2: ("forward", forward),
        forward + 4: (None, forward + 3),
    }
    names, _ = image.name(tool, expected, pdb=False)
    assert [(name.function, name.start) for name in names] == list(expected.values())


def test_x86_starts_agree_with_the_frame_table(tool, tmp_path):
    compiler = require("i686-w64-mingw32-g++-win32")
    whole = Image(run(compiler, "-print-file-name=libstdc++-6.dll").stdout.strip())
    image = Image(tmp_path / "stripped.dll")
    run(require("i686-w64-mingw32-strip"), "-o", image.path, whole.path)
    base = int(re.search(r"ImageBase: (\w+)", image.readobj("-h"))[1], 16)
    listing = run(require("i686-w64-mingw32-objdump"), "--dwarf=frames", whole.path).stdout
    places = [
        (int(start, 16) - base, address - base)
        for start, end in re.findall(r"FDE .*pc=(\w+)\.+(\w+)", listing) if int(start, 16) > base
        for address in range(int(start, 16), int(end, 16), 23)
    ]
    names, _ = image.name(tool, [address for _, address in places], pdb=False)
    wrong = [name for (start, _), name in zip(places, names) if name.start != start]
    assert len(places) > 30000 and len(wrong) < 0.05 * len(places)
    assert [name for name in wrong if name.function] == []
    assert sum(bool(name.function) for name in names) > len(names) / 2


def test_a_public_variable_among_code_names_none(tool, tmp_path):
    """The record is an S_GDATA32, as an assembler writes for a table."""
    image = assemble(tmp_path, "x86_64", """
        .globl hash, table
        hash: inc %eax; ret
        table: .long 1, 2
        unlabelled: dec %eax; ret
        .section .debug$S, "dr"
        .long 4, 0xf1, 20
        .short 18, 0x110d; .long 0x22; .secrel32 table; .secidx table; .asciz "table"
    """, "/export:hash")
    names, _ = image.name(tool, [image.exports["hash"] + offset for offset in (1, 12)])
    assert [name.function for name in names] == ["hash", None]
