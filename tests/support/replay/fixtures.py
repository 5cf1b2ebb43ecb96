"""The fixture that replays a capture."""

import itertools

import pytest

from support import run

from .capture import Capture
from .samples import read_samples


@pytest.fixture
def replay(tool, scratch):
    """Replays a Capture or a capture's file, and gives its samples. `symbols` are folders of debug
    files. `replay.recording` is then the recording's path, and `replay.warnings` what it warned of.
    With `workers` it is a full load, of which `replay.counts` has the figures.
    """
    numbers = itertools.count()

    def replay(capture, strict=False, symbols=(), program=None, workers=None, **options):
        replay.recording = scratch / f"replay-{next(numbers)}.stackout"
        path = capture
        if isinstance(capture, Capture):
            path = replay.recording.with_suffix(".capture")
            path.write_bytes(bytes(capture))
        command = [program or tool("replay_capture"), *["--strict"] * strict]
        command += [] if workers is None else ["--full-load", workers]
        result = run(*command, path, replay.recording, *symbols, **options)
        replay.warnings = result.stderr.splitlines()
        words = result.stdout.split()
        replay.counts = dict(zip(words[::2], map(float, words[1::2])))
        return read_samples(tool("list_samples"), replay.recording)

    return replay
