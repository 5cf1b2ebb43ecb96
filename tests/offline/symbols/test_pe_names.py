"""Names from a PE image's own symbols, and how decorated symbols are read."""

import random
import re

import pytest

from support import require, run
from support.conda import WINDOWS_PYTHON, conda_prefix
from support.symbols.naming import SAMPLES
from support.symbols.pdb_listing import list_procedures
from support.symbols.pe_naming import TARGETS, Image, build_library, read_symbols


@pytest.fixture(scope="module")
def msvc_symbols():
    libraries = ["msvcp140", "concrt140", "vcamp140", "vccorlib140"]
    images = [Image(conda_prefix(WINDOWS_PYTHON) / f"{name}.dll") for name in libraries]
    return sorted({name for image in images for name in image.exports if name.startswith("?")})


@pytest.mark.parametrize("target", TARGETS)
def test_export_names_only_its_own_code(tool, tmp_path, target):
    image = build_library(tmp_path, target)
    found = set()
    places = [(one, one.start + at) for one in list_procedures(image) for at in range(one.size)]
    names, _ = image.name(tool, [address for _, address in places], pdb=False)
    for (procedure, _), name in zip(places, names):
        if name.function:
            assert name.start == procedure.start
            found.add(name.function)
        else:
            assert procedure.name != "leaf" and name.cause == "no_symbol"
    assert found - {"twin_too"} == {"open_shop", "leaf", "standard", "fast", "twin"}


@pytest.mark.parametrize("machine", ["x86_64", "i686"])
def test_coff_symbols_agree_with_dwarf(tool, tmp_path, machine):
    image = Image(tmp_path / "shop.dll")
    flags = ["-O2", "-g", "-fno-rtti", "-fno-exceptions", "-fno-sized-deallocation", "-shared"]
    run(require(f"{machine}-w64-mingw32-gcc"), *flags, "-Wl,--image-base=0x10000000", "-o",
        image.path, SAMPLES / "windows.cpp")
    listing = run(require("llvm-dwarfdump"), "--debug-frame", image.path).stdout
    extents = [
        [int(word, 16) - 0x10000000 for word in pair]
        for pair in re.findall(r"FDE .*pc=(1\w{7})\.+(\w+)", listing)
    ]
    names, log = image.name(tool, [end - 1 for _, end in extents])
    assert "names from its symbol table; it was linked without a PDB" in log
    assert [name.start for name in names] == [start for start, _ in extents]
    assert {name.function for name in names} >= {
        "standard",
        "fast",
        "after_export",
        "(anonymous namespace)::hidden",
        "carry<103>",
        "DllMainCRTStartup",
    }


@pytest.mark.parametrize("machine", ["x86_64", "i686"])
def test_an_export_that_is_only_a_label_is_not_the_function_before_it(tool, tmp_path, machine):
    prefix = "_" if machine == "i686" else ""
    (tmp_path / "thunk.s").write_text(f"""
        .def {prefix}before; .scl 3; .type 32; .endef
        {prefix}before: ret
        label: nop; ret
        .section .edata, "dr"
        .long 0, 0, 0, 0, 1, 1, 1
        .rva addresses, names, indexes
        addresses: .rva label
        names: .rva name
        indexes: .short 0
        name: .asciz "_thunk"
    """)
    image = Image(tmp_path / "thunk.dll")
    flags = ["-shared", "-nostdlib", "-Wl,--entry=0", "-o", image.path]
    run(require(f"{machine}-w64-mingw32-gcc"), *flags, tmp_path / "thunk.s")
    start = image.exports["_thunk"]
    names, _ = image.name(tool, [start - 1, start, start + 1], pdb=False)
    assert [name.function for name in names] == ["before", "_thunk", "_thunk"]


def test_decorated_names_agree_with_llvm(tool, tmp_path, msvc_symbols):
    symbols = list(msvc_symbols)
    for target in TARGETS[:2]:
        build_library(tmp_path, target)
        listing = run(require("llvm-nm"), tmp_path / "shop.obj").stdout
        symbols += re.findall(r" [Tt] (\?.*)", listing)
    options = ["--no-calling-convention"]
    answers = run(require("llvm-undname"), *options, input="\n".join(symbols), check=False).stdout

    def plain(text):
        text = re.sub(r"\b(class|struct|union|enum|__cdecl|__thiscall)\b", "", text)
        return re.sub(r"(?:(c)onstruc|(d)estruc)tor", r"\1\2tor", text).replace(" ", "")

    expected = dict(re.findall(r"^(\?.*)\n(.+)\n", answers, re.M))
    assert len(expected) > 1500
    for symbol, name in zip(expected, read_symbols(tool, expected), strict=True):
        if re.search(r"'::`|relay<", name):
            continue  # LLVM gives the types of the functions inside these too
        pattern = re.escape(plain(name)) + r"($|[(`{)\[])"
        assert re.search(pattern, plain(expected[symbol])), (symbol, name, expected[symbol])


@pytest.mark.parametrize(
    "x86, cases",
    [
        (True, {"_f": "f", "_f@8": "f", "@f@8": "f", "f@@16": "f", "__f": "_f", "_": "_"}),
        (True, {"_f.part.0@8": "f", "_f@8.cold": "f", "__ZN1a1fEi@4": "a::f"}),
        (False, {"_f": "_f", "_f@8": "f", "f@8": "f", "_ZN1a1fEi@4": "a::f", "@": "@"}),
        (False, {"main.(*T).run": "main.(*T).run", "[COLD] A.B(C){shared}$##6": "A.B"}),
        (
            False,
            {
                "?f@?A0x1f@a@@YAXXZ": "a::`anonymous namespace'::f",
                "??R<lambda_1>@?1??main@@9@QEBA@H@Z": "`main'::`2'::<lambda_1>::operator()",
                "?fin$0@?0??detach@@YAH_N@Z@4HA": "`detach'::`1'::fin$0",
                "??__Ex@a@@YAXXZ": "a::`dynamic initializer for 'x''",
                "??__F?x@A@@2HA@@YAXXZ": "`dynamic atexit destructor for 'A::x''",
                "??$?0H@A@@QEAA@H@Z": "A::A<int>",
                "??$relay@$1?f@a@@YAXXZ@@YAXXZ": "relay<&a::f>",
                "??_9A@@$BA@AA": "A::`vcall'",
                "??1?$v@V?$w@H@s@@@s@@QEAA@XZ": "s::v<s::w<int> >::~v<s::w<int> >",
            },
        ),
    ],
)
def test_spelling(tool, x86, cases):
    assert read_symbols(tool, cases, x86) == list(cases.values())


def test_unreadable_symbol_stays_as_it_is(tool):
    doubling = "H"
    for _ in range(60):
        doubling = f"V?$a@{doubling}V1@@@"
    symbols = ["?", "?f@", "?f@@", "?5@@YAXXZ", "??@0123456789abcdef@", "??0@QEAA@XZ"]
    symbols += [f"??$f@{part}@@YAXXZ" for part in (doubling, "PEA" * 1000 + "H", "V?$" * 1000)]
    assert read_symbols(tool, symbols) == symbols


def test_damaged_symbols_cause_no_crash(tool, msvc_symbols):
    generator = random.Random(1)
    symbols = []
    for symbol in generator.choices(msvc_symbols, k=10000):
        at = generator.randrange(1, len(symbol))
        middle = "".join(generator.choices("?$@_0168ABEPQVYZ", k=generator.randrange(4)))
        symbols.append(symbol[:at] + middle + generator.choice([symbol[at + 1:], symbol, ""]))
    assert len(read_symbols(tool, symbols)) == len(symbols)
