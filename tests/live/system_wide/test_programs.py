"""Frames in BPF programs."""

import re


def test_each_program_has_its_own_name(build, launch, attach, engine):
    workload = launch(build("filters.c"))
    recorder = attach("-p", workload.pid, "--engine", engine)
    workload.go()
    workload.expect("done")
    recording = recorder.stop()
    for name in ("early", "second", "third"):
        stacks = recording.folded("--module", "[bpf]", "--function", f"run_{name}")
        own = stacks.through(rf"bpf_prog_[0-9a-f]{{16}}_{name}_\[k\]")
        assert own.total > 50, stacks
        found = re.findall(r"bpf_prog_\w{16}_(early|second|third)", str([s.frames for s in stacks]))
        assert set(found) == {name}
