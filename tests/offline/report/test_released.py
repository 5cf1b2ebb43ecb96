"""What users recorded with a released version opens whole. These files are never written again."""

import pytest

from support import ROOT, shared_file
from support.recorder import Recording

FORMAT_1 = ROOT / "tests" / "data" / "format-1"


@pytest.fixture
def released(stackout):
    def released(name):
        file = f"{name}.stackout"
        # That one was imported from others' trace, so the checkout does not hold it.
        path = shared_file(f"released/{file}") if name == "windows" else FORMAT_1 / file
        return Recording(stackout, path)

    return released


@pytest.mark.parametrize("name, metric, total", [
    ("hotspots", "cpu", 277),
    ("waits", "cpu", 285),
    ("waits", "wait", 3_703_009),
    ("calls", "calls", 1710),
    ("hardware", "page-faults", 13_856),
    ("windows", "cpu", 4854),
])
def test_its_totals(released, name, metric, total):
    assert released(name).folded("--metric", metric).total == total


@pytest.mark.parametrize("name, view, function", [
    ("hotspots", "bottom-up", "price"),
    ("waits", "waits", "checkout"),
    ("calls", "calls", "checkout"),
    ("hardware", "events", "__memset_avx2_unaligned_erms"),
    ("windows", "bottom-up", "clr.dll+0xd7f34"),
])
def test_it_is_whole_and_keeps_its_names(stackout, released, name, view, function):
    recording = released(name)
    assert recording.summary["damage"] is None
    assert recording.report("--view", view)["rows"][0]["function"] == function
    assert "<script" in stackout("view", recording.path, "-o", "-").stdout
