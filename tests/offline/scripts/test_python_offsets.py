"""The table of CPython's offsets is what its script makes of the headers."""

import importlib.util

import pytest

from support import ROOT

SCRIPT = ROOT / "scripts/python_offsets.py"
specification = importlib.util.spec_from_file_location("offsets", SCRIPT)
offsets = importlib.util.module_from_spec(specification)
specification.loader.exec_module(offsets)
TABLE = (ROOT / "src/runtime/python/offsets.c").read_text()


def test_the_rows_of_one_version():
    assert offsets.row(12, offsets.RELEASES[12], "win-64", 8) in TABLE


@pytest.mark.full
def test_the_whole_table():
    assert offsets.table(offsets.RELEASES) == TABLE


@pytest.mark.full
@pytest.mark.parametrize(
    "release", ["3.8.0", "3.9.0", "3.10.0", "3.11.0", "3.12.0", "3.13.0", "3.14.0", "3.15.0"])
def test_the_first_release_of_each_version_has_the_same_layout(release):
    assert offsets.row(int(release.split(".")[1]), release, "linux-64", 8) in TABLE
