"""The services of the incidents give no false finding, whether idle or under their usual load."""

import pytest

from support.selection import full

from .services import SERVICES, bank


def faults(findings):
    return [finding for finding in findings if finding["kind"] != "hot"]


@pytest.mark.parametrize("start, rounds", [
    pytest.param(bank, 1, id="once"), *(full(start, 5, id=start.__name__) for start in SERVICES)])
def test_no_false_finding(stage, start, rounds):
    """Five rounds make 20 recordings: half of them idle, and half of them with waits."""
    start_load = start(stage)
    for is_loaded in (False, True):
        if is_loaded:
            start_load()
        assert faults(stage.dump()) == []
        for _ in range(rounds):
            assert faults(stage.record(seconds=1)) == []
            assert faults(stage.record_waits(seconds=1)) == []
