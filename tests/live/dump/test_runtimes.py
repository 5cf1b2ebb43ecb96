"""In every runtime, a dump has the frames of a blocked thread and of a running one."""

import pytest

from support import full, require
from support.dumps import functions_of, line_in, marked_line
from support.languages import node, php, python, ruby
from support.processes import wait_until
from support.runtimes import DOTNET_SETTINGS, build_csharp, build_java, dotnet
from support.workloads import SOURCES

FOLDER = SOURCES / "dump"
# The source, and the names of its functions that block and spin.
RUNTIMES = {
    "python": ("two.py", "hold", "spin"),
    "ruby": ("two.rb", "hold", "spin"),
    "php": ("two.php", "hold", "spin"),
    "node": ("two.cjs", "hold", "spin"),
    "go": ("two.go", "main.hold", "main.spin"),
    "java": ("Two.java", "Two.hold", "Two.spin"),
    "dotnet": ("Two.cs", "Two.Hold", "Two.Spin"),
}


def command_for(runtime, source, build, folder):
    return {
        "python": lambda: [python.DEBIAN, source],
        "ruby": lambda: [ruby.ruby(), source],
        "php": lambda: [php.program("debian"), "-n", source],
        "node": lambda: [*node.command(), source],
        "go": lambda: [build(source)],
        "java": lambda: [require("java"), "-cp", build_java(folder, source), "Two"],
        "dotnet": lambda: [dotnet(8), build_csharp(folder, source)],
    }[runtime]()


@pytest.mark.parametrize("runtime", [r if r == "python" else full(r) for r in RUNTIMES])
def test_blocked_and_running_threads_have_their_lines(build, launch, dump, scratch, runtime):
    name, hold, spin = RUNTIMES[runtime]
    source = FOLDER / name
    process = launch(*command_for(runtime, source, build, scratch), env=DOTNET_SETTINGS)
    process.work(0.1)

    def once_blocked():
        found = dump(process)
        assert [thread["cut"] for thread in found["threads"] if thread["cut"]] == []
        # Another thread may have just taken an interpreter's lock from either.
        holder, spinner = found.only(hold), found.only(spin)
        is_in_place = holder["waits_for"] and holder["waits_for"]["seconds"] > 0.05
        return is_in_place and spinner["state"] == "running" and (holder, spinner)

    holder, spinner = wait_until(once_blocked, "the thread to block")
    assert spin not in functions_of(holder) and hold not in functions_of(spinner)
    if runtime != "dotnet":
        assert line_in(holder, hold) == marked_line(source, "BLOCKED")
        assert line_in(spinner, spin) == marked_line(source, "RUNNING")
    if runtime == "java":
        assert holder["name"] == "a thread with a long name"
