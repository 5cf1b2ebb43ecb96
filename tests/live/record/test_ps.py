"""`stackout ps` describes the processes that can be profiled."""

import csv
import io
import json
import shutil

import pytest

from support.cgroups import Cgroup

COLUMNS = ["pid", "name", "account", "bits", "runtime", "service", "command"]


def rows(listing):
    [table] = json.loads(listing.stdout).values()
    return {row["pid"]: row for row in table}


@pytest.fixture
def describe(stackout):
    return lambda process: rows(stackout("ps", "--format", "json"))[process.pid]


def test_a_native_process(build, launch, describe, bits):
    program = build("family.c", bits=bits)
    process = launch(program, "exit", user="daemon")
    row = describe(process)
    assert list(row) == COLUMNS
    del row["service"]  # whichever the tests themselves run in
    assert row.pop("command") == f"{program} exit"
    assert list(row.values()) == [process.pid, "family", "daemon", bits, "native"]


def test_runtimes(build, launch, describe):
    python = launch("/usr/bin/python3", "-c", "print('ready', flush=True); input()")
    assert describe(python)["runtime"] == "python"
    assert describe(launch(build("goroutines.go", bits=64)))["runtime"] == "go"


def test_a_runtime_that_is_linked_in(build, launch, describe):
    exports = {"DotNetRuntimeInfo": "dotnet", "DotNetRuntimeDebugHeader": "dotnet-aot"}
    for symbol, runtime in exports.items():
        program = build("family.c", f"-Wl,--defsym={symbol}=main,--export-dynamic")
        assert describe(launch(program, "exit"))["runtime"] == runtime


@pytest.mark.parametrize("library, runtime", [("libjvm.so", "java"), ("libcoreclr.so", "dotnet")])
def test_a_runtime_that_another_program_hosts(build, launch, describe, library, runtime):
    preload = {"LD_PRELOAD": str(build("plugin.c", "-shared", "-fPIC", name=library))}
    assert describe(launch(build("family.c"), "exit", env=preload))["runtime"] == runtime


@pytest.mark.parametrize("kind", ["cgroup2", "cgroup"], ids=["v2", "v1"])
def test_the_service(build, launch, describe, cleanup, kind):
    unit = cleanup.enter_context(Cgroup(kind))
    process = launch(*unit.wrap("inner"), build("family.c"), "exit")
    assert describe(process)["service"] in (unit.path.name, unit.path.stem)


def test_hostile_names_stay_text(build, launch, stackout, describe, scratch):
    name = '=a,"b\n\x1b[2J) R'
    process = launch(shutil.copy(build("family.c"), scratch / name), "exit")
    assert describe(process)["name"] == name

    table = list(csv.reader(io.StringIO(stackout("ps", "--format", "csv").stdout)))
    assert table[0] == COLUMNS
    [row] = [row for row in table if row[0] == str(process.pid)]
    assert len(row) == len(COLUMNS) and not row[1].startswith("=")

    text = stackout("ps").stdout
    assert "\x1b" not in text
    assert all(line.split()[0].isdigit() for line in text.splitlines()[1:])


def test_a_user_without_root_sees_their_own_processes(build, launch, unprivileged):
    own = launch(build("family.c"), "exit", user="nobody")
    lister = launch(unprivileged["program"], "ps", "--format", "json", user="nobody", ready=None)
    row = rows(lister.wait())[own.pid]
    assert (row["account"], row["bits"]) == ("nobody", 64)


def test_a_wrong_format(stackout):
    result = stackout("ps", "--format", "yaml", check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert "json" in result.stderr
