"""Our unwinder against gdb's and elfutils', on a process that stays under one chain of calls."""

import re

import pytest

from support import require, run
from support.chains import CHAIN_FRAMES


def eu_stack(pid):
    """The name of each frame, root first. It is empty where the code has none."""
    listing = run(require("eu-stack"), "-p", pid, "-1", "-n", 0, "-r").stdout
    return re.findall(r"^#\d+ +0x\w+ *(\S*)", listing, re.M)[::-1]


def gdb(pid):
    """The same from gdb, which unlike eu-stack gets past the realigned frames of 32-bit code."""
    commands = ["set backtrace past-main on", "set backtrace past-entry on", "backtrace"]
    # Without libc's debug file, it adds no inlined frames.
    options = ["-nx", "-batch", "-iex=set debug-file-directory"]
    options += [f"-ex={command}" for command in commands]
    listing = run(require("gdb"), *options, "-p", pid).stdout
    return re.findall(r"^#\d+ +0x\w+ in (\w*)", listing, re.M)[::-1]


def same_function(ours, theirs):
    """The others keep versions and clone suffixes, and may choose another alias in libc."""
    if not theirs:
        return "+0x" in ours or ours.startswith("__libc_")
    decoration = re.compile(r"^_+|_impl$|[@.].*")
    return decoration.sub("", ours) == decoration.sub("", theirs)


def expect_same(ours, theirs):
    assert len(ours) == len(theirs) and all(map(same_function, ours, theirs)), (ours, theirs)


def commonest(stacks):
    return max(stacks, key=lambda stack: stack.weight).chain.split(";")


@pytest.mark.parametrize(
    "source, arguments, leaves",
    [
        ("chain.c", ["stay"], CHAIN_FRAMES),
        ("deep.c", [300, "filled"], ["filled", "bottom"]),
    ],
    ids=["odd-frames", "deep"],
)
def test_against_gdb(build, launch, record, bits, source, arguments, leaves):
    workload = launch(build(source, bits=bits), *arguments)
    ours = commonest(record(workload, rate=499).stacks)
    workload.suspend()
    theirs = gdb(workload.pid)
    assert set(leaves) < set(theirs)
    expect_same(ours[: ours.index(leaves[-1])], theirs[: theirs.index(leaves[-1])])


def test_a_real_interpreter_against_eu_stack(launch, record):
    """Python sums forever, in C, below a comparison, a sort, a generator and a few calls."""
    program = """if True:
        import functools, itertools, signal
        def compare(left, right):
            print("ready", flush=True)
            return sum(itertools.repeat(0))
        signal.alarm(600)
        list(map(lambda row: sorted((x for x in row), key=functools.cmp_to_key(compare)), [[1, 2]]))
    """
    python = launch("/usr/bin/python3", "-c", program)
    stacks = record(python, engine="perf").stacks  # which leaves the interpreter's loop in place
    python.suspend()
    # The two innermost frames depend on the instant of the stop.
    theirs = eu_stack(python.pid)[:-2]
    assert len(theirs) > 15
    stacks.expect_whole()
    for stack in stacks.where(lambda stack: not stack.is_cut):
        expect_same(stack.chain.split(";")[: len(theirs)], theirs)
