"""Real recordings of a program that was rebuilt."""

import pytest


from offline.diff.conftest import findings


def test_a_planted_regression_comes_first_and_a_rebuild_alone_fails_no_gate(
        stackout, diff, build, tmp_path):
    def record(name, flags, orders, extra):
        path = tmp_path / f"{name}.stackout"
        program = build("orders.c", *flags)
        stackout("record", "-F", 4999, "-o", path, "--", program, "flat", orders, extra)
        return path

    rebuilt = ["-no-pie", "-fno-toplevel-reorder"]
    before = record("before", [], 8000, 0)
    stackout("diff", before, record("same", rebuilt, 6000, 0), "--fail-above", 2)
    result = diff(before, record("slower", rebuilt, 12_000, 10))
    assert findings(result)[0] == ("price", "grew")
    assert result["rows"][0]["growth_percent"] == pytest.approx(10, abs=5)
