"""Compares the names that stackout reads from a .NET process with those of the runtime's events."""

import bisect
from pathlib import Path

# Methods.cs runs each of these, and so an event must list it.
KINDS = [
    "Läger.Shelves.Pair`2+Slot`1[System.Int32,System.__Canon,"
    "System.Collections.Generic.KeyValuePair`2[System.Int64,System.__Canon]].ToString",
    "System.Collections.Generic.List`1[Läger.Shelves.Item]..ctor",
    "Läger.Shelves.IPriced.Price",
    "IL_STUB_ReversePInvoke",
    "lambda_method1",
    r"Lasting.Odd\[name\]\+.Emitted0",
    r"Passing.Odd\[name\]\++Inner.Emitted9",
]


def listed_methods(process):
    """The first and the last byte of each method that Methods.cs has printed, with its name."""
    methods = {}
    for line in process.outputs()[0].splitlines()[:-1]:
        start, size, kind, module, name = line.split("\t")
        name = name.removeprefix("dynamicClass.")
        kind = "stub" if name.startswith("IL_STUB_") else kind
        # A search for precompiled code that finds none is listed with the address 0.
        if kind != "helper" and int(start):
            for address in (int(start), int(start) + int(size) - 1):
                methods.setdefault(address, (name, module, kind))
    return methods


def sites(addresses, pid=None):
    """The input of the tool name_dotnet. Without a pid, all memory passes for anonymous."""
    rows = [line.split() for line in Path(f"/proc/{pid}/maps").open()] if pid else [["0", "", "0"]]
    starts = [int(row[0].split("-")[0], 16) for row in rows]
    lines = []
    for address in addresses:
        index = bisect.bisect(starts, address) - 1
        offset = address - starts[index] + int(rows[index][2], 16)
        lines.append(f"{address:x} {offset:x} {' '.join(rows[index][5:])}\n")
    return "".join(lines)


def expect_same_names(methods, output):
    __tracebackhide__ = True
    assert not set(KINDS) - {name for name, _, _ in methods.values()}
    assert {"Renamed.dll", "Methods", "Lasting"} <= {module for _, module, _ in methods.values()}
    wrong = []
    for (name, module, kind), line in zip(methods.values(), output.splitlines(), strict=True):
        read = line.split("\t")
        if read != [name, read[1] if module == "?" and read[1:] else module, kind]:
            wrong.append((name, module, kind, read))
    assert not wrong, f"{len(wrong)} of {len(methods)}: {wrong[:10]}"
