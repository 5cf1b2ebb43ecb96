"""The Windows build gives the names that the Linux build does."""

import re

from support import require, run
from support.conda import WINDOWS_PYTHON, conda_prefix
from support.symbols.naming import as_input


def test_names_from_a_pdb(wine, windows_tool, tool):
    image = conda_prefix(WINDOWS_PYTHON) / "python312.dll"
    arguments, text = ["-s", image.parent, image], as_input(range(0x1000, 0x2F0000, 3001))
    expected = run(tool("symbolize_pe"), *arguments, input=text).stdout
    assert "_PyEval_EvalFrameDefault" in expected
    assert wine(windows_tool("symbolize_pe"), *arguments, input=text).stdout == expected


def test_symbols_of_gcc(wine, windows_tool, tool):
    compiler = require("x86_64-w64-mingw32-g++-win32")
    library = run(compiler, "-print-file-name=libstdc++.a").stdout.strip()
    symbols = sorted(set(re.findall(r" T (_Z\w+)$", run(require("llvm-nm"), library).stdout, re.M)))
    assert len(symbols) > 3000
    text = "\n".join(symbols)
    expected = run(tool("symbolize_pe"), "-d", input=text).stdout.splitlines()
    names = wine(windows_tool("symbolize_pe"), "-d", input=text).stdout.splitlines()
    assert [row for row in zip(symbols, names, expected, strict=True) if row[1] != row[2]] == []
