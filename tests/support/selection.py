"""Which tests only `scripts/test --full` runs: those marked `full`, and all of tests/system."""

import pytest

from .programs import ROOT


def full(*values, id=None):
    """A case of `parametrize` that only --full runs."""
    return pytest.param(*values, id=id, marks=pytest.mark.full)


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the slow tests")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if ROOT / "tests" / "system" in item.path.parents:
            item.add_marker("full")
    if not config.getoption("full"):
        slow = [item for item in items if item.get_closest_marker("full")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not item.get_closest_marker("full")]
