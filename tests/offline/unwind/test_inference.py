"""Rules that are inferred from machine code, checked against the unwind tables of real programs."""

import collections

import pytest

from support import require, run


@pytest.mark.parametrize("program", ["nginx", "redis-server"])
def test_inferred_frame_sizes_match_the_compilers_table(tool, program):
    lines = run(tool("compare_inference"), require(program), 97).stdout.splitlines()
    results = collections.Counter((line.split()[0], line.split()[2]) for line in lines)
    for kind, least in (("leaf", 1000), ("return", 80)):
        total = sum(results[kind, result] for result in ("right", "wrong", "none"))
        assert total >= least
        assert results[kind, "right"] >= 0.97 * total, results
        # A wrong rule is caught later, when the word that it finds follows no call.
        assert results[kind, "wrong"] <= 0.02 * total, results
