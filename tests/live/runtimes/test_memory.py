"""stackout's memory follows a runtime's live code, and its names last from file to file."""

import re
from pathlib import Path

import pytest

from support import ROOT, full, require
from support.processes import wait_until
from support.recorder import STARTED, Recording
from support.runtimes import DOTNET_SETTINGS, WORKLOADS, build_csharp, dotnet, expect_chain

# The sanitizers keep what is freed.
OPTIMISED = ROOT / "build" / "linux" / "stackout"


def peak_megabytes(process):
    """Without the files and the kernel's buffers that it has mapped."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    sizes = {key: int(size) / 1024 for key, size in re.findall(r"(\w+):\s+(\d+) kB", status)}
    return sizes["VmHWM"] - sizes["RssFile"] - sizes["RssShmem"]


@pytest.fixture
def agent(stackout, launch, tmp_path):
    """Starts one, with a file each second. Its `next_file()` gives one that begins later."""

    def agent(process, program=stackout.path):
        folder = tmp_path / "profiles"
        options = ["--dir", folder, "--interval", "1s", "-F", 999]
        started = launch(program, "agent", "-p", process.pid, *options, ready=STARTED)

        def files():
            return sorted(folder.glob("*Z-*.stackout"))

        def next_file():
            count = len(files())
            wait_until(lambda: len(files()) >= count + 3, "more recordings")
            return Recording(stackout, files()[count + 1])

        started.next_file = next_file
        return started

    return agent


def test_the_dead_lines_of_a_map_cost_no_memory(launch, attach, remove_map, jit, scratch):
    """Half are of one address, and half of memory that is no longer mapped."""
    process = launch(jit, "none", cwd=scratch)
    start = process.outputs()[0].split()[1]
    with remove_map(process).open("w") as file:
        for number in range(300_000):
            file.write(f"{start} 40 job {number}\n{(1 << 32) + number * 256:x} 80 gone {number}\n")
        file.write(f"{start} 40 last job\n")
    recorder = attach("-p", process.pid, program=OPTIMISED)
    recorder.wait_for_samples("--function", "last job")
    assert peak_megabytes(recorder) < 48
    expect_chain(recorder.stop().stacks.through(r".*(?:job|gone).*"), "main;run_[a-z]+;last job")


@pytest.mark.full
def test_the_agent_beside_a_node_that_keeps_compiling(launch, agent, remove_map, scratch):
    flags = ["--perf-basic-prof", "--no-turbo-inlining"]
    process = launch(require("node"), *flags, WORKLOADS / "garbage.js", cwd=scratch)
    path = remove_map(process)
    running = agent(process, OPTIMISED)
    running.next_file()
    before = peak_megabytes(running)
    goal = path.stat().st_size + (20 << 20)
    wait_until(lambda: path.stat().st_size > goal, "the map to grow")
    assert running.next_file().stacks.through(r"lasting_\[j\]").total > 10
    assert peak_megabytes(running) < before + 16


@pytest.mark.parametrize("runtime", ["map", full("java"), full("dotnet")])
def test_later_files_have_their_names(request, launch, agent, remove_map, scratch, runtime):
    """By then the names of the first files have been freed."""
    if runtime == "map":
        process, function = launch(request.getfixturevalue("jit"), "none", cwd=scratch), "the job"
        remove_map(process).write_text(f"{process.outputs()[0].split()[1]} 40 {function}\n")
    elif runtime == "java":
        process, function = request.getfixturevalue("java")(21, "Churn", 1000), r"Churn\.main"
    else:
        program = build_csharp(scratch, "Shop.cs")
        process, function = launch(dotnet(8), program, env=DOTNET_SETTINGS), r"Shop\.Checkout"
    recording = agent(process).next_file()
    assert recording.stacks.through(rf"{function}(?:_\[j\])?").total > 10
    assert "pending" not in str(recording.summary)
