"""Names from the metadata in a stripped binary that NativeAOT compiled."""

import re
import struct

import pytest

from support import full, require, run
from support.runtimes import aot_library
from support.symbols.naming import fdes_of, symbolize
from support.symbols.pe_naming import Image

every_version = pytest.mark.parametrize("version", [full(8), full(9), 10])
# In the library's source, this method has the attribute that exports it.
EXPORT = "napi_register_module_v1"
METHOD = "Microsoft.JavaScript.NodeApi.DotNetHost.NativeHost.InitializeModule"


def address_of_export(library):
    listing = run(require("nm"), "--dynamic", library).stdout
    return int(re.search(rf"(\w+) T {EXPORT}", listing)[1], 16)


def header_of(image):
    return re.search(rb"(?s)RTR\0.{10}\x18\x01", image).start()


@every_version
def test_the_methods_of_an_elf_file(tool, version):
    library = aot_library(version)
    sections = run(require("readelf"), "--wide", "--sections", library).stdout
    first = int(re.search(r"__managedcode +\w+ +(\w+)", sections)[1], 16)
    entry = address_of_export(library)
    starts = sorted(fde.start for fde in fdes_of(library) if fde.start >= first)
    names = dict(zip(starts, symbolize(tool("symbolize"), library, starts)[0]))
    # Its catch block follows it, as a function of its own.
    handler = starts[starts.index(entry) + 1]
    assert {(names[at].function, names[at].start) for at in (entry, handler)} == {(METHOD, entry)}
    functions = [name.function for name in names.values() if name.function]
    assert len(functions) > 0.9 * len(starts)
    assert {
        "System.Collections.Generic.Dictionary`2.TryInsert",
        "Internal.StackTraceMetadata.StackTraceMetadata+PerModuleMethodNameResolver..ctor",
        "System.FlagsAttribute..ctor",  # only the tables for reflection have it
    } <= set(functions)


@every_version
def test_the_methods_of_a_pe_image(tool, version):
    image = Image(aot_library(version, "win"))
    [name], _ = image.name(tool, [image.exports[EXPORT] + 20], pdb=False)
    assert (name.function, name.start) == (METHOD, image.exports[EXPORT])


def name_export(tool, folder, image):
    (folder / "changed").write_bytes(image)
    entry = address_of_export(aot_library(10))
    [name], log = symbolize(tool("symbolize"), folder / "changed", [entry])
    return name.function, log


def test_pointers_that_are_only_in_relocations(tool, tmp_path):
    """That is how LLD leaves them."""
    image = bytearray(aot_library(10).read_bytes())
    header = header_of(image)
    for row in range(struct.unpack_from("<H", image, header + 12)[0]):
        struct.pack_into("<QQ", image, header + 24 + 24 * row, 0, 0)
    assert name_export(tool, tmp_path, image)[0] == METHOD


def test_a_later_version_keeps_its_symbols_and_the_log_says_why(tool, tmp_path):
    image = bytearray(aot_library(10).read_bytes())
    struct.pack_into("<H", image, header_of(image) + 4, 99)
    function, log = name_export(tool, tmp_path, image)
    assert function == EXPORT and "NativeAOT, but not of .NET 8 to 10" in log
