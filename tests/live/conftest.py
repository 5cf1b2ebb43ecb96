"""These tests profile real processes, and so need root."""

import re

import pytest

from support.fixtures import (  # noqa: F401
    attach, engine, kernel_engine, launch, preloading, record, root)


@pytest.fixture
def profile(attach):
    """Records a process while it uses that much CPU time."""

    def profile(process, *arguments, seconds=0.5, pid=None, **options):
        recorder = attach("-p", pid or process.pid, "-F", 1999, *arguments, **options)
        process.work(seconds)
        return recorder.stop()

    return profile


@pytest.fixture
def survive_garbage(profile, preloading):
    """Records a process while some reads of its memory, after the first `intact`, give garbage."""

    def survive_garbage(process, seed, intact):
        env = preloading("runtimes/garble.c") | {"GARBLE": f"{seed} {intact}"}
        recording = profile(process, env=env)
        assert re.search(r"garbled [1-9]\d* reads", recording.result.stderr)
        assert recording.stacks.total > 100 and process.running()

    return survive_garbage
