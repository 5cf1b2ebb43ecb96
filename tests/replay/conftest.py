"""These tests replay captures, and compare exact frames. They need no root and no timing."""

import pytest

from support.replay.capture import Capture
from support.replay.fixtures import replay  # noqa: F401

from .staging import PID, Program
from .tracing import trace  # noqa: F401


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """Two for one address. The names and the unwind rules of each are wrong for the other."""
    folder = tmp_path_factory.mktemp("staged")
    return Program(folder, "old", 8), Program(folder, "new", 24)


@pytest.fixture
def running(programs):
    """A capture in which PID has started the first program."""
    capture = Capture()
    capture.exec(PID, "service")
    programs[0].map(capture)
    return capture
