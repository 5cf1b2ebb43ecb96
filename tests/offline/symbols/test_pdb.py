"""Names from PDBs: functions, inlined calls, lines and public symbols."""

import random
import re
import shutil
import struct
import zipfile
from collections import Counter, defaultdict

import pytest

from support import ROOT, run, shared_file
from support.conda import WINDOWS_PYTHON, conda_prefix
from support.symbols.naming import as_input, symbolize
from support.symbols.pdb_listing import list_procedures
from support.symbols.pe_naming import TARGETS, Image, build_library, read_streams, write_streams

DBI = 3


@pytest.fixture(scope="module")
def python():
    image = Image(conda_prefix(WINDOWS_PYTHON) / "python312.dll")
    return image, unfolded(list_procedures(image))


@pytest.fixture
def library(tmp_path):
    return build_library(tmp_path, TARGETS[0])


def unfolded(procedures):
    procedures = list(procedures)
    counts = Counter(procedure.start for procedure in procedures)
    return [procedure for procedure in procedures if counts[procedure.start] == 1]


def every_place(procedures):
    return [(one, one.start + offset) for one in procedures for offset in range(one.size)]


def some_places(procedures, count):
    generator = random.Random(1)
    chosen = generator.sample(procedures, count)
    return [(one, one.start + generator.randrange(one.size)) for one in chosen]


def check_against_llvm(tool, image, places):
    """Returns the names."""
    addresses = [address for _, address in places]
    names, log = image.name(tool, addresses)
    assert log == f"info: {image.path}: names from {image.pdb}\n"
    same_lines = []
    for (procedure, address), name, llvm in zip(places, names, image.ask_llvm(addresses)):
        assert name.start == procedure.start
        assert name.locations[-1] == (procedure.name, *procedure.line_at(address)), hex(address)
        calls = procedure.calls_at(address)
        assert [line for _, _, line in name.locations[:-1]] == [line for _, line in calls]
        assert all(call in function for (call, _), function in zip(calls, name.functions))
        assert llvm.functions == name.functions[-len(llvm.functions):]
        if name.lines[-1]:
            same_lines.append(name.lines[-1] == llvm.lines[-1])
    assert sum(same_lines) > 0.98 * len(same_lines)
    return names


@pytest.mark.parametrize("target", TARGETS)
def test_clang_build_agrees_with_llvm(tool, tmp_path, target):
    image = build_library(tmp_path, target)
    names = check_against_llvm(tool, image, every_place(unfolded(list_procedures(image))))
    chains = {tuple(name.functions) for name in names}
    for inner in ("shop::Tag::stamp", "shop::Basket<char,3>::weigh"):
        assert (inner, "shop::till::total", "`anonymous namespace'::hidden") in chains
    files = {file for name in names for _, file, _ in name.locations[:-1]}
    assert files == {str(ROOT / "tests" / "workloads" / "symbols" / "windows.cpp")}


def test_msvc_build_agrees_with_llvm(tool, python):
    image, procedures = python
    names = check_against_llvm(tool, image, some_places(procedures, 1500))
    assert sum(len(name.locations) > 2 for name in names) > 50
    names, _ = image.name(tool, [procedure.start for procedure in procedures])
    assert [name.function for name in names] == [procedure.name for procedure in procedures]


def test_export_never_names_another_function(tool, python):
    image, procedures = python
    exported = set(image.exports.values())
    places = some_places(procedures, 5000)
    names, log = image.name(tool, [address for _, address in places], pdb=False)
    assert re.search(r"names from its exports; it needs .*python312.pdb with the id \w{33}$", log)
    named = [procedure.start for (procedure, _), name in zip(places, names) if name.function]
    assert named == [name.start for name in names if name.function]
    assert len(named) > 0.9 * sum(procedure.start in exported for procedure, _ in places)
    starts = [one.start == name.start for (one, _), name in zip(places, names) if not name.function]
    assert sum(starts) > 0.7 * len(starts)


@pytest.mark.parametrize("target", TARGETS)
def test_public_symbol_names_only_its_own_code(tool, tmp_path, target):
    procedures = unfolded(list_procedures(build_library(tmp_path, target)))
    image = build_library(tmp_path, target, debug=False)
    places = every_place(procedures)
    names, _ = image.name(tool, [address for _, address in places])
    for (procedure, _), name in zip(places, names):
        if re.search("hidden|lambda|after_export", procedure.name):
            assert name.cause == "no_symbol"
        else:
            assert name.start == procedure.start
            assert "::" in procedure.name or name.function.startswith(procedure.name.split("<")[0])


@pytest.mark.parametrize("debug", [True, False])
def test_folded_functions_are_marked_as_shared(tool, tmp_path, debug):
    image = build_library(tmp_path, TARGETS[0], debug)
    assert image.exports["twin"] == image.exports["twin_too"]
    for pdb, function in ((True, "[shared] twin or twin_too"), (False, "twin")):
        (name,), _ = image.name(tool, [image.exports["twin_too"] + 1], pdb)
        assert name.functions == [function]


@pytest.mark.full
def test_functions_that_msvc_folded_are_marked_as_shared(tool):
    image = Image(conda_prefix(WINDOWS_PYTHON) / "Library" / "bin" / "openssl.exe")
    groups = defaultdict(set)
    for procedure in list_procedures(image):
        groups[procedure.start].add(procedure.name)
    groups = {start: sorted(group) for start, group in groups.items() if len(group) > 1}
    assert groups
    for name, group in zip(image.name(tool, list(groups))[0], groups.values()):
        *listed, last = name.function.removeprefix("[shared] ").split(" or ")
        assert listed == group[:len(listed)]
        assert last in (group[-1], f"{len(group) - len(listed)} more")


def name_without_image(tool, pdb, size, addresses):
    return symbolize(tool("symbolize_pe"), pdb, addresses, "-s", pdb.parent, "-z", size)


def test_scattered_pdb_needs_no_image(tool, library):
    addresses = [address for _, address in every_place(list_procedures(library))]
    expected, _ = library.name(tool, addresses)
    write_streams(library.pdb, read_streams(library.pdb))
    assert name_without_image(tool, library.pdb, library.size, addresses)[0] == expected


def test_age_is_that_of_the_dbi_stream(tool, library):
    streams = read_streams(library.pdb)
    streams[1][8] += 1
    write_streams(library.pdb, streams)
    assert f"names from {library.pdb}" in library.name(tool, [0])[1]
    streams[DBI][8] += 1
    write_streams(library.pdb, streams)
    assert "names from its exports" in library.name(tool, [0])[1]


def test_omap_leads_to_where_code_was_linked(tool, library):
    """As if a tool had moved the code up by 0x300, and put code of its own before it."""
    addresses = [address for _, address in every_place(list_procedures(library))]
    expected, _ = library.name(tool, addresses)
    streams = read_streams(library.pdb)
    numbers = list(struct.unpack("<11H", streams[DBI][-22:]))
    numbers[3:6], numbers[10] = [len(streams), len(streams) + 1, 0xFFFF], numbers[5]
    streams[DBI][-22:] = struct.pack("<11H", *numbers)
    streams += [struct.pack("<4I", 0x1000, 0, 0x1300, 0x1000), struct.pack("<2I", 0x1000, 0x1300)]
    write_streams(library.pdb, streams)
    moved = [0x1010] + [address + 0x300 for address in addresses]
    names, _ = name_without_image(tool, library.pdb, library.size, moved)
    assert names[0].cause == "no_symbol"
    assert names[1:] == [name._replace(start=name.start + 0x300) for name in expected]


def test_separated_code_has_its_parents_name(tool, library):
    """Only MSVC's profile-guided builds split functions, so one record is rewritten as a part."""
    part, parent = (library.exports[name] for name in ("fast", "standard"))
    streams = read_streams(library.pdb)
    (match,) = (
        match
        for stream in streams
        for match in re.finditer(rb"\x10\x11\0{4}(.{4})\0{4}(.{4}).{19}fast\0", stream, re.S)
    )
    places = struct.pack("<3I2H", 0, part - 0x1000, parent - 0x1000, 1, 1)
    record = b"\x32\x11" + bytes(4) + match[1] + match[2] + places
    match.string[match.start():match.start() + len(record)] = record
    write_streams(library.pdb, streams)
    (name,), _ = library.name(tool, [part + 1])
    assert (name.function, name.start) == ("standard", parent)


def test_ngen_pdb_gives_bare_managed_names(tool, tmp_path):
    trace = shared_file("etl/net.4.5.x86.etl.zip")
    image = Image(tmp_path / "mscorlib.ni.dll")
    with zipfile.ZipFile(trace) as archive:
        (member,) = (name for name in archive.namelist() if name.endswith(image.pdb.name))
        image.pdb.write_bytes(archive.read(member))
    publics = re.findall(r"`(.*)`\n.*addr = 0003:(\d+)", image.pdbutil("--publics"))
    counts = Counter(offset for _, offset in publics)
    publics = [row for row in publics if counts[row[1]] == 1 and "System.S" in row[0][:16]]
    # The trace gives the image's size, and the sections before the code add up to this address.
    size, code = 0xFBF000, 0x2B4000
    addresses = [code + int(offset) + 1 for _, offset in publics]
    names, _ = name_without_image(tool, image.pdb, size, addresses)
    functions = [name.function for name in names]
    assert functions == [symbol.removeprefix("[COLD] ").split("(")[0] for symbol, _ in publics]
    assert "System.String.Concat" in functions

    names, log = name_without_image(tool, image.pdb, size + 0x1000, addresses[:1])
    assert not names[0].function and "where its sections lie" in log


@pytest.mark.parametrize(
    "start, cause",
    [
        (b"BSJB", "portable PDB"),
        (b"Microsoft C/C++ program database 2.00\r\n\x1aJG", "version 2.0"),
        (b"<html>", "not a PDB"),
        (None, "cut short"),
    ],
)
def test_unreadable_pdb_has_a_cause(tool, library, start, cause):
    data = library.pdb.read_bytes()
    library.pdb.write_bytes(start + data[len(start):] if start else data[:-1])
    (name,), log = library.name(tool, [library.exports["leaf"]])
    assert cause in log and name.function == "leaf"


def test_partial_pdb_says_what_to_do(tool, tmp_path):
    """As /DEBUG:FASTLINK leaves it: with its feature code, and no records of functions."""
    (static,) = (one for one in list_procedures(build_library(tmp_path, TARGETS[0]))
                 if one.name == "after_export")
    image = build_library(tmp_path, TARGETS[0], debug=False)
    streams = read_streams(image.pdb)
    streams[1] += b"MINI"
    write_streams(image.pdb, streams)
    names, log = image.name(tool, [image.exports["leaf"], static.start])
    assert (names[0].function, names[1].cause) == ("leaf", "partial_pdb")
    assert log.count("/DEBUG:FASTLINK") == 1 and "mspdbcmf" in log


@pytest.mark.parametrize("part", ["file", "list", "module"])
def test_damaged_pdb_says_what_to_do(tool, library, part):
    (static,) = (one for one in list_procedures(library) if one.name == "after_export")
    streams = read_streams(library.pdb)
    if part == "list":
        del streams[DBI][100:]
    else:
        (module,) = (one for one in streams if one[:4] == b"\4\0\0\0" and b"after_export" in one)
        module[40:] = bytes(len(module) - 40)
    write_streams(library.pdb, streams)
    if part == "file":
        library.pdb.write_bytes(library.pdb.read_bytes()[:3000])
    names, log = library.name(tool, [static.start, library.exports["leaf"]])
    assert (names[0].cause, names[1].function) == ("damaged_pdb", "leaf")
    assert log.count("copy it again") == 1


def damage(generator, data):
    data = bytearray(data)
    if generator.random() < 0.1:
        return data[:generator.randrange(len(data) + 1)]
    for _ in range(len(data) // 200 + 1 if data else 0):
        at = generator.randrange(len(data))
        value = generator.choice([b"\0" * 4, b"\xff" * 4, generator.randbytes(1)])
        data[at:at + len(value)] = value[:len(data) - at]
    return data


@pytest.mark.parametrize("target", TARGETS[::3])
def test_damage_causes_no_crash(tool, tmp_path, target):
    whole = build_library(tmp_path, target)
    copy = Image(tmp_path / "damaged" / whole.path.name)
    copy.path.parent.mkdir()
    streams, generator = read_streams(whole.pdb), random.Random(target)
    addresses = as_input(range(0xFF0, 0x1500, 3))
    for turn in range(60):
        shutil.copy(whole.path, copy.path)
        if turn % 3 == 0:
            copy.path.write_bytes(damage(generator, whole.path.read_bytes()))
            copy.pdb.unlink(missing_ok=True)
        else:
            rest = [damage(generator, stream) for stream in streams[2:]]
            rest[DBI - 2][:12] = streams[DBI][:12]
            write_streams(copy.pdb, streams[:2] + rest)
        if turn % 6 == 1:
            copy.pdb.write_bytes(damage(generator, copy.pdb.read_bytes()))
        result = run(tool("symbolize_pe"), "-s", copy.path.parent, copy.path, input=addresses,
                     check=False, timeout=20)
        assert result.returncode in (0, 3)
