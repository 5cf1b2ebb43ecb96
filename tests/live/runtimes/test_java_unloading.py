"""HotSpot frees classes and code, and gives their memory to others."""

import re

import pytest

from support.runtimes import chain_of


@pytest.mark.parametrize("version, batch", [(8, 2), (None, 2), (None, 60), (25, 2), (25, 60)])
def test_constant_unloading_gives_no_wrong_name(java, profile, version, batch):
    flags = ["-XX:ReservedCodeCacheSize=3m", "-XX:+UseSerialGC", "-Xmx32m", "-Xbatch"]
    recording = profile(java(version, *flags, "Churn", batch), seconds=2.5)
    named = 0
    for stack in recording.stacks:
        chain = chain_of(stack)
        jobs = set(re.findall(r"Job\d{4}", chain))
        named += stack.weight * bool(jobs)
        assert len(jobs) <= 1, chain
        for via, job in re.findall(r"via(\d);.*Job\d{3}(\d)", chain):
            assert via == job, chain
    summary = recording.summary
    print(named, summary["samples"], summary["cut_stacks"], summary["unnamed_frames"])
    assert "replaced" in summary["cut_stacks"] | summary["unnamed_frames"]
    assert named or batch == 2
