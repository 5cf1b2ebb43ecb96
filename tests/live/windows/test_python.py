"""CPython's own builds for Windows, under Wine."""

import json
import subprocess

import pytest

from support import full
from support.languages.python import WINDOWS_PACKAGES, WORKLOADS, windows_interpreter
from support.languages.python_stacks import expect_shapes, interpreted, samples_in
from support.replay.samples import WAIT

OTHERS = [full(name) for name in WINDOWS_PACKAGES if name != "3.12"]


@pytest.fixture
def python(launch):
    """Gives what the script prints until it is ready. Under Wine, it cannot print to a file."""

    def python(version, script):
        process = launch(windows_interpreter(version), "-B", WORKLOADS / script, ready=None,
                         stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        lines = []
        while (line := process.popen.stdout.readline()) != "ready\n":
            assert line, lines
            lines.append(line)
        return lines

    return python


@pytest.mark.parametrize("version", ["3.12", *OTHERS])
def test_frames_in_their_order(python, attach, etw, tool, version):
    python(version, "shapes.py")
    # ETW works in this build, and must be passed over all the same.
    recorder = attach("--process", "python", "-F", 199, program=etw.program, env=etw.env)
    recording = recorder.gather(150).stop()
    assert recording.summary["engine"] == "suspend" and "cannot copy Python" in recording.log()
    expect_shapes(samples_in(recording, tool), version)
    assert recording.folded("--frames", "user").through("(?:BaseEventLoop.)?run_forever").total == 0


@pytest.mark.parametrize("version", [full("3.12"), *OTHERS])
def test_a_blocked_thread_has_pythons_own_backtrace(python, attach, tool, version):
    expected = [tuple(frame) for frame in json.loads(python(version, "blocked.py")[-1])]
    recorder = attach("--process", "python", "-a", "waits", "--engine", "suspend", "-d", 1)
    backtraces = {
        tuple(frame.locations[0] for frame in interpreted(sample.frames))
        for sample in samples_in(recorder.finish(), tool)
        if sample.kind == WAIT and "work" in sample.functions}
    assert backtraces == {tuple(expected)}
