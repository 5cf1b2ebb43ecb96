import pytest

from .stage import Stage


@pytest.fixture
def stage(launch, build, attach, stackout, cleanup):
    return Stage(launch, build, attach, stackout, cleanup)
