"""Node.js under Wine. Its node.exe exports no layouts, and has no symbols."""

import json
import re
from pathlib import Path

import pytest

from support import require, run
from support.bounds import approx_share
from support.languages.node import TOP_LEVEL, WORKLOADS
from support.languages.node import calls_of, expect_only, stacks_of, windows_program
from support.replay.samples import CPU, WAIT, read_samples
from support.stacks import down
from support.wine import windows_path
from support.workloads import SOURCES

pytestmark = pytest.mark.full
every_build = pytest.mark.parametrize("version", ["20", "22"])


@pytest.fixture
def node(launch):
    """Wine's prefix gives a version of Windows that Node.js does not support."""
    env = {"NODE_SKIP_PLATFORM_CHECK": "1"}
    return lambda version, *words: launch(windows_program(version), *words, env=env, ready="ready")


@pytest.fixture
def samples_of(tool):
    return lambda recording, kind=CPU: [
        sample for sample in read_samples(tool("list_samples"), recording.path)
        if sample.kind == kind and sample.functions != ["[unsampled]"]]


@every_build
def test_shares(node, attach, etw, samples_of, version):
    node(version, WORKLOADS / "shares.cjs").work(0.3)
    # ETW works in this build, and must be passed over all the same.
    recorder = attach("--process", "node", "-F", 499, program=etw.program, env=etw.env)
    recording = recorder.gather(500).stop()
    assert recording.summary["engine"] == "suspend" and "JavaScript" in recording.log()
    stacks = stacks_of(samples_of(recording))
    stacks.expect_whole(samples=500, cut=0.01)
    stacks = stacks.through("main")
    expect_only(stacks, down(TOP_LEVEL, "main", "round", "(?:fifty|thirty|twenty)", "spin"))
    assert stacks.through("fifty").total / stacks.total == approx_share(0.5, stacks.total)


@every_build
def test_builtins(node, attach, samples_of, version):
    node(version, SOURCES / "generated/builtins.js")
    recording = attach("--process", "node", "-F", 499).gather(500).stop()
    stacks = stacks_of(samples_of(recording), also="Builtins_.*")
    stacks.expect_whole(samples=500, cut=0.01)
    stacks.limit_cut(stacks.through(r"\?"), 0.01)
    assert stacks.through("work").through("Builtins_ArrayFrom").total


@every_build
@pytest.mark.parametrize("tier", ["baseline", "turbofan"])
def test_a_blocked_thread_has_v8s_own_backtrace(node, attach, samples_of, tmp_path, version, tier):
    output = tmp_path / "backtrace.json"
    script = WORKLOADS / "backtrace.cjs"
    node(version, "--allow-natives-syntax", "--sparkplug", script, output, tier)
    expected = [(frame["file"], frame["line"]) for frame in json.loads(output.read_text())[::-1]
                if frame["line"]]
    recording = attach("--process", "node", "-a", "waits", "-d", 1).finish()
    [wait, *_] = [sample for sample in samples_of(recording, WAIT) if calls_of(sample.frames)][::-1]
    assert [call[1:] for call in calls_of(wait.frames) if call[1]] == expected
    assert wait.end == "whole" and expected[-1][0] == windows_path(script)


def test_an_unknown_version_has_whole_stacks(node, attach, samples_of):
    process = node("22", SOURCES / "generated/builtins.js")
    exports = run(require("x86_64-w64-mingw32-objdump"), "-p", windows_program("22")).stdout
    number = re.search(r"\[ *(\d+)\] \?major_@Version@internal@v8@", exports)[1]
    offset = re.search(rf"\[ *{number}\] \+base\[ *\d+\] (\w+) Export", exports)[1]
    for pid in process.members():
        if image := re.search(r"(\w+)-.*/node\.exe", Path(f"/proc/{pid}/maps").read_text()):
            with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
                memory.seek(int(image[1], 16) + int(offset, 16))
                memory.write(bytes([99]))
    recording = attach("--process", "node", "-F", 499).gather(500).stop()
    assert "its V8 is 99." in recording.log()
    stacks_of(samples_of(recording)).expect_whole(samples=500, cut=0.01)
