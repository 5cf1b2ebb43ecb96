"""What the tracker does with a Go program's samples, where the order of events decides."""

import re

from support import require, run
from support.languages.go import STRIPPED, compile_go
from support.replay.capture import MILLISECOND, Capture, stack
from support.replay.samples import CPU

from .staging import PID, STACK


def test_a_sample_from_before_the_table_was_read_is_kept(replay, scratch):
    program = compile_go(scratch, "shares.go", STRIPPED)
    headers = run(require("readelf"), "--wide", "--segments", program).stdout
    entry = int(re.search(r"Entry point (\w+)", headers)[1], 16)
    start, size = (int(word, 16) for word in
                   re.search(r"LOAD +0x0+ (\w+) \w+ (\w+) \w+ R E", headers).groups())
    capture = Capture()
    capture.process(PID, "service")
    capture.status(PID, "service")
    capture.maps(PID, f"{start:x}-{start + size:x} r-xp 00000000 00:01 1 {program}\n")
    # The scan reads the clock that often. It takes no time, and whatever follows it a long one.
    for _ in range(3):
        capture.answer("now 0", capture.time)
    capture.answer("now 0", capture.time + 100 * MILLISECOND)
    capture.attach(PID)
    capture.sample(PID, stack({"ip": entry, "sp": STACK}, [(STACK, bytes(8))]))
    assert [sample.functions for sample in replay(capture) if sample.kind == CPU] == [
        ["_rt0_amd64_linux"]]
