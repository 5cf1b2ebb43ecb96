"""Generated code is single-stepped, and the walk from each instruction must give its true callers.

It has no table, mostly keeps no frame pointer, and runs over stale return addresses.
"""

import pytest

from support.replay.stepper import GENERATED, Stepper

FRAMED = ["-fno-omit-frame-pointer"]


@pytest.fixture
def steps(build, replay):
    """Gives the true places and the sample of each step with generated code on its stack."""

    def steps(flags, *words):
        stepper = Stepper(build("generated/shapes.c", "-no-pie", "-fno-pie", *flags), *words)
        pairs = zip(stepper.steps, replay(stepper.capture), strict=True)
        return [
            (step.places, sample)
            for step, sample in pairs
            if any(place.module == GENERATED for place in step.places)
        ]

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
