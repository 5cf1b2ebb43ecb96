"""HotSpot frees classes and code, and gives their memory to others."""

import re
from collections import Counter

import pytest

from support import full
from support.runtimes import chain_of


@pytest.mark.parametrize("version, batch", [
    (8, 2), full(None, 2), (None, 60), (25, 2), full(25, 60)])
def test_constant_unloading_gives_no_wrong_name(java, profile, version, batch):
    flags = ["-XX:ReservedCodeCacheSize=3m", "-XX:+UseSerialGC", "-Xmx32m", "-Xbatch"]
    recording = profile(java(version, *flags, "Churn", batch), seconds=3)
    named = Counter()  # samples whose name was checked, by the job's number
    for stack in recording.stacks:
        chain = chain_of(stack)
        assert len(set(re.findall(r"Job\d{4}", chain))) <= 1, chain
        for via, number, due in re.findall(r"via(\d);.*Job(\d{3})(\d)", chain):
            assert via == due, chain
            named[int(number)] += stack.weight
    summary = recording.summary
    print(named.total(), sorted(named), summary["cut_stacks"], summary["unnamed_frames"])
    assert named.total() >= 500
    assert len({(number - 1) // batch for number in named}) > 1, "no name followed an unloading"
    # With a collection only every 60 jobs, each may happen to fall just after a read.
    if batch == 2:
        assert "replaced" in summary["cut_stacks"] | summary["unnamed_frames"]
