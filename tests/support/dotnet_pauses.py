"""Compares a recording's GC pauses with the figures that Pauses.cs takes from its runtime."""

from collections import Counter

import pytest

from .processes import wait_until


def run_round(process, recorder):
    """It waits for the first poll, since a sum of pauses from before the start is left out."""

    def is_polled():
        recording = recorder.recording
        return ".NET" in recording.stackout("report", recording.path, "--view", "gc",
                                            check=False).stdout

    wait_until(is_polled, "the collector's mark", pause=0.1)
    process.go()
    process.expect("done")
    return recorder.stop().report("--view", "gc")


def expect_pauses(view, process):
    __tracebackhide__ = True
    lines = [line.split() for line in process.outputs()[0].splitlines()]
    [(total, count)] = [map(int, words[1:3]) for words in lines if words[0] == "total"]
    assert count and view["pause_seconds"] == pytest.approx(total / 1e6, rel=0.01), (total, view)
    # A background collection has two pauses.
    assert count <= view["pauses"] <= 2 * count, view
    # Where the machine delays a poll, some become part of a sum.
    own = Counter((words[1], int(words[2])) for words in lines if words[0] == "pause")
    named = Counter((row["kind"][4], round(row["seconds"] * 1e6)) for row in view["rows"]
                    if row["kind"])
    assert not own or own & named, (own, view)
    return own, named
