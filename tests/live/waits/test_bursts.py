"""One slow request among hundreds, in a workload whose answers are known."""

import pytest

from support import full


@pytest.fixture
def record_rare(build, launch, attach):
    def record_rare(mode, *flags):
        workload = launch(build("blocking/rare.c"), mode)
        recorder = attach("-p", workload.pid, "--engine", "bpf", *flags)
        workload.go()
        workload.expect("done")
        return recorder.stop()

    return record_rare


def bursts_in(recording):
    return [finding["functions"] for finding in recording.summary["findings"]
            if finding["kind"] == "burst"]


@pytest.mark.parametrize("analysis", ["hotspots", full("waits")])
def test_a_burst(record_rare, analysis):
    recording = record_rare("compute", "-a", analysis)
    row = recording.report("--view", "bursts", "--function", "rebuild_index")["rows"][0]
    # On a shared CPU the number of ticks that find it is a matter of chance.
    assert 0.09 < row["seconds"] < 0.22 and row["stretches"] == 1
    assert [functions[0] for functions in bursts_in(recording)] == ["rebuild_index"]


@pytest.mark.full
@pytest.mark.parametrize("mode, expected", [
    ("sleep", [["refresh_token"]]),
    ("lock", [["sync_journal", "append_journal", "checkpoint"]]),
    ("condition", [["sync_journal", "append_journal", "checkpoint"]]),
    ("steady", []),
])
def test_a_stall(record_rare, mode, expected):
    assert bursts_in(record_rare(mode, "-a", "waits")) == expected
