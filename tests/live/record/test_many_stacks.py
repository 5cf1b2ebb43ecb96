"""Stacks that never repeat, up to the writer's real budget. The unit tests use a small one."""

import functools

import pytest

from support import require, run
from support.processes import wait_until
from support.recorder import Recording


@pytest.mark.full
def test_the_recording_goes_on_and_every_report_fits_in_2_gb(build, launch, attach, optimised,
                                                             scratch):
    workload = launch(build("unique_stacks.c"), 20)
    recorder = attach("-p", workload.pid, "-F", 2999, program=optimised)
    path = recorder.recording.path
    recording = Recording(functools.partial(run, optimised), path)

    def count_cut():
        workload.work(2)
        assert recorder.running(), recorder.outputs()[1]
        return recording.report()["cut_stacks"].get("too_many_stacks", 0)

    wait_until(lambda: count_cut() > 5000, "the budget to cut stacks")
    result = recorder.stop().result
    workload.kill()
    assert "too many distinct stacks" in result.stdout
    summary = recording.summary
    assert not summary["damage"] and summary["whole_stacks"] > 6000
    assert summary["whole_stacks"] + sum(summary["cut_stacks"].values()) == summary["samples"]
    rows = recording.report("--view", "bottom-up")["rows"]
    assert not any(row["self_samples"] for row in rows if row["function"] == "[truncated]")

    commands = [["report"], ["report", "--frames", "user"], ["report", "--since", "1d"], ["view"],
                ["diff", path], ["diff", path, "--format", "html"]]
    commands += [["export", "--format", name] for name in ("folded", "pprof", "callgrind")]
    for verb, *flags in commands:
        run(require("time"), "--format=%M", "--output", scratch / "peak",
            optimised, verb, path, *flags, "-o", scratch / "result")
        assert int((scratch / "peak").read_text()) * 1024 < 2e9, (verb, flags)
        (scratch / "result").unlink()
