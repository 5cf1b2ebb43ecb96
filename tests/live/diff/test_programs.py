"""Real recordings of a program that was rebuilt."""

import math

import pytest


from offline.diff.conftest import findings
from support.bounds import DEVIATIONS


@pytest.mark.full
def test_a_planted_regression_comes_first_and_a_rebuild_alone_fails_no_gate(
        stackout, diff, build, tmp_path):
    def record(name, flags, orders, extra):
        path = tmp_path / f"{name}.stackout"
        program = build("orders.c", *flags)
        stackout("record", "-F", 19999, "-o", path, "--", program, "flat", orders, extra)
        return path

    rebuilt = ["-no-pie", "-fno-toplevel-reorder"]
    before = record("before", [], 8000, 0)
    stackout("diff", before, record("same", rebuilt, 6000, 0), "--fail-above", 2)
    result = diff(before, record("slower", rebuilt, 12_000, 10))
    assert findings(result)[0] == ("price", "grew")
    row = result["rows"][0]
    # The standard error of an odds ratio, since the growth is measured against the other code.
    error = math.sqrt(sum(1 / row[f"{side}_samples"] / (1 - row[f"{side}_percent"] / 100)
                          for side in ("before", "after")))
    assert row["growth_percent"] == pytest.approx(10, abs=DEVIATIONS * 110 * error)
