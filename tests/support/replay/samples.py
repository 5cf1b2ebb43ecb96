"""The exact samples of a recording, as tests/tools/list_samples.c prints them."""

import json
from typing import NamedTuple

from support import run

CPU, WAIT, STATE = 0, 1, 8  # of enum sample_kind


class Frame(NamedTuple):
    module: str
    offset: int  # for a caller, that of the return address less one
    guessed: bool
    kind: str  # of its code, or why it has no name
    locations: tuple  # (function, file, line), the innermost inlined call first

    @property
    def function(self):
        """The one that holds the code, or None."""
        return self.locations[-1][0] if self.locations else None


class Sample(NamedTuple):
    kind: int
    time: int  # nanoseconds since the recording began, to the microsecond
    weight: int
    pid: int
    tid: int
    thread: str
    process: str
    end: str  # "whole", or why the stack is cut
    waker: int  # its tid, or 0
    flags: int  # of a wait
    target: str  # its lock, file or peer, or ""
    frames: tuple  # leaf first
    waker_frames: tuple

    @property
    def functions(self):
        return [frame.function for frame in self.frames]


def read_samples(list_samples, recording, states=False):
    """Either the threads' states, or all the other samples."""
    listing = json.loads(run(list_samples, recording).stdout)
    frames = [row and Frame(*row[:4], tuple(map(tuple, row[4]))) for row in listing["frames"]]
    return [
        Sample(*row[:-2], *(tuple(frames[number] for number in stack) for stack in row[-2:]))
        for row in listing["samples"] if (row[0] == STATE) == states
    ]
