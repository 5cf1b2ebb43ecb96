"""Compares the Python frames of samples with what the workloads do."""

import re

from ..replay.samples import CPU, WAIT, read_samples
from ..stacks import Stack, Stacks


def samples_in(recording, tool):
    """Without the records that only add up time."""
    return [sample for sample in read_samples(tool("list_samples"), recording.path)
            if sample.kind in (CPU, WAIT) and sample.functions != ["[unsampled]"]]


def is_qualified(build):
    return build not in ("3.8", "3.9", "3.10")


def interpreted(frames):
    """Root first."""
    return [frame for frame in frames[::-1] if frame.module == "[python]"]


def python_stacks(samples, also=None):
    """Only the Python frames of each sample, and the native ones that match `also`."""
    stacks = []
    for sample in samples:
        names = [frame.function or "?" for frame in sample.frames[::-1]
                 if frame.module == "[python]" or also and re.fullmatch(also, frame.function or "")]
        stacks.append(Stack("", ["[truncated]"] * (sample.end != "whole") + names, 1))
    return Stacks(stacks)


def expect_only(stacks, chain, cut=0.01):
    """Every stack has the chain, or is cut and has its end. `cut` is the share that may be."""
    wrong = stacks.where(lambda stack: not (
        re.fullmatch(chain, stack.chain) or stack.chain == "[truncated]" or stack.is_end_of(chain)))
    assert not wrong.total, wrong
    stacks.expect_whole(cut=cut)


def expect_shapes(samples, build):
    stacks = python_stacks(samples, also="ffi_call|qsort|qsort_r")
    owner = "Größe\\." if is_qualified(build) else ""
    ways = ["inner", "generators;delegate;numbers", f"{owner}__init__", f"{owner}計算",
            "callbacks;(?:ffi_call;)*(?:qsort\\w*;)+compare"]
    loop = "<module>;(?:[\\w.]*run\\w*;)+outer"
    spinning = stacks.through("spin")
    expect_only(spinning, f"{loop};(?:{'|'.join(ways)});spin")
    assert all(spinning.matching(f"{loop};{way};spin").total for way in ways), spinning
    stacks.expect_whole(cut=0.01)
