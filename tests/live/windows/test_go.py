"""Go's PE images, with the suspend engine."""

import pytest

from support.bounds import max_count
from support.languages.go import MAIN, STRIPPED, compile_go
from support.replay.samples import read_samples

pytestmark = pytest.mark.full


@pytest.mark.parametrize("bits", [64, 32])
def test_names_and_the_system_stack(launch, attach, tool, tmp_path, bits):
    program = compile_go(tmp_path, "switches.go", STRIPPED, bits=bits, system="windows",
                         name="switches.exe")
    launch(program, "system", ready="ready")
    recorder = attach("--process", "switches", "--engine", "suspend", "-F", 499)
    recording = recorder.gather(400).stop()
    # The plan is set once the image has been read, which is after the first samples.
    samples = read_samples(tool("list_samples"), recording.path)
    calling = [sample for sample in samples if "runtime.systemstack" in sample.functions]
    planned = min(sample.time for sample in calling if sample.end == "whole")
    ends = [sample.end for sample in samples if sample.frames and sample.time >= planned]
    assert len(ends) >= 100 and len(ends) - ends.count("whole") <= max_count(0.005, len(ends))
    stacks = recording.stacks.through(r"runtime\.callers\.func1")
    whole = stacks.where(lambda stack: not stack.is_cut)
    whole.expect(rf"{MAIN};main\.run;main\.system;runtime\.callers;runtime\.systemstack;.*")
