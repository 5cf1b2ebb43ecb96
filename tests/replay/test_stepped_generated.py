"""Generated code is single-stepped, and the walk from each instruction must give its true callers.

It has no table, mostly keeps no frame pointer, and runs over stale return addresses.
"""

import pytest

from support import require
from support.replay.stepper import GENERATED, Stepper

FRAMED = ["-fno-omit-frame-pointer"]


def through_generated_code(stepper, replay):
    """The true places and the sample of each step with generated code on its stack."""
    samples = sorted(replay(stepper.capture), key=lambda sample: sample.time)
    return [
        (step.places, sample)
        for step, sample in zip(stepper.steps, samples, strict=True)
        if any(place.module == GENERATED for place in step.places)
    ]


@pytest.fixture
def steps(build, replay):
    def steps(flags, *words):
        program = build("generated/shapes.c", "-no-pie", "-fno-pie", *flags)
        return through_generated_code(Stepper(program, *words), replay)

    return steps


def places_of(sample):
    return tuple((frame.module, frame.offset) for frame in sample.frames)


def faults_in(pairs):
    return [
        f"{sample.end}: {sample.functions} at {[hex(place.offset) for place in places[:3]]}"
        for places, sample in pairs
        if places_of(sample) != places or sample.end != "whole"
    ]


@pytest.mark.parametrize("flags", [[], FRAMED], ids=["optimised", "framed"])
def test_the_shapes_of_real_compilers(steps, flags):
    pairs = steps(flags)
    assert faults_in(pairs) == []
    callers = set()
    for _, sample in pairs:
        for callee, caller in zip(sample.frames, sample.frames[1:]):
            if callee.module == GENERATED:
                assert caller.guessed
                callers.add(caller.function)
    assert callers == {"run", "run_trace", None}


def test_code_that_is_rewritten_is_read_again(steps):
    pairs = steps([], "rewritten")
    assert faults_in(pairs) == [] and len(pairs) > 10


LUA = """
jit.opt.start("hotloop=3", "hotexit=2")
local function work()
  local a, b, c, d = 1, 2, 3, 4
  for i = 1, 30 do
    a, b, c = math.sin(a) + b, b + c % 7, math.cos(c + d)
    if i % 3 == 0 then d = d + 1 end
  end
  return a + b + c
end
table.sort({2, 1}, function(left, right) return work() and left < right end)
coroutine.wrap(work)()
work()
"""


@pytest.mark.full
def test_luajit(replay):
    stepper = Stepper(require("luajit"), "-e", LUA, repeats=1)
    pairs = through_generated_code(stepper, replay)
    assert len(pairs) > 500
    assert faults_in(pairs) == []


@pytest.mark.full
def test_a_regular_expression_that_pcre_has_compiled(replay, scratch):
    (scratch / "text").write_text("12 34 56 34x\n")
    stepper = Stepper(require("grep"), "-qP", r"(\d+) (?:\d+ )*?\d+x", scratch / "text", repeats=1)
    pairs = through_generated_code(stepper, replay)
    assert len(pairs) > 100
    assert faults_in(pairs) == []
