"""Real programs whose generated code keeps no frame pointer, or has callees without tables."""

import pytest

from support import full, require
from support.conda import conda_prefix
from support.stacks import MAIN
from support.workloads import SOURCES

FOLDER = SOURCES / "generated"
ANONYMOUS = r"\[jit\]\+0x[0-9a-f]+_\[j\]"
UNNAMED = r"luajit[^;]*\+0x[0-9a-f]+"


@pytest.mark.parametrize("mode", ["plain", full("coroutine")])
def test_luajit_traces_have_the_callers_of_the_interpreter(launch, profile, mode):
    stacks = profile(launch(require("luajit"), FOLDER / "traces.lua", mode)).stacks
    # Debian's build is stripped. The frames are the interpreter, pmain and docall.
    interpreter = rf";{UNNAMED}" if mode == "coroutine" else ""
    chain = rf"{MAIN};lua_cpcall(?:;{UNNAMED}){{2,4}};lua_pcall{interpreter};{ANONYMOUS}(?:;.*)?"
    in_traces = stacks.through(ANONYMOUS)
    in_traces.expect(chain, samples=500, cut=0)
    assert in_traces.through("_*cbrt.*").total > 20


@pytest.mark.full
@pytest.mark.parametrize("version", ["3.12", "3.13"])
def test_python_with_its_trampolines(launch, profile, remove_map, version, kernel_engine):
    """With the perf engine the names are its map's. With any, each function is there once."""
    python = conda_prefix(f"python={version}", "linux-64") / "bin/python3"
    process = launch(python, "-X", "perf", FOLDER / "service.py")
    remove_map(process)
    stacks = profile(process, "--engine", kernel_engine).stacks
    stacks.expect_whole(samples=500)
    names = ("<module>", "outer", "inner")
    chains = {tuple(frame for frame in stack.frames if frame in names) for stack in stacks}
    assert names in chains and all(chain == names[: len(chain)] for chain in chains)


@pytest.mark.parametrize("flags", [[], full(["--jitless"])], ids=["compiled", "interpreted"])
def test_v8s_builtins(launch, profile, flags):
    """The perf engine copies no frames, so Node.js's own walker is not used."""
    process = launch(require("node"), *flags, FOLDER / "builtins.js")
    stacks = profile(process, "--engine", "perf").stacks
    stacks.expect_whole(samples=500, cut=0.005)
    assert not stacks.through(r"Builtins_.*").where(
        lambda stack: not stack.is_cut and "Builtins_JSEntry" not in stack.frames).total


@pytest.mark.full
def test_a_regular_expression_that_pcre_has_compiled(launch, profile):
    search = r"""echo ready; yes '12 34 56 78 90 12 34' | grep -cP '(\d+) (?:\d+ )*?\1x'"""
    stacks = profile(launch("sh", "-c", search), seconds=1).stacks.through(ANONYMOUS)
    stacks.expect(rf"[^[]+;pcre2_jit_match_8;[^;]+(?:;{ANONYMOUS}){{1,2}}", samples=100)
