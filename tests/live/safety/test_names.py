"""The name that a process chose stays text in every output."""

import os
import shutil

import pytest

from offline.safety.test_names import expect_text
from support import full, require, run


@pytest.mark.parametrize("form", ["text", full("csv"), full("json")])
def test_a_living_process(stackout, build, launch, record, scratch, form):
    """It has a PID namespace of its own, so that `ps` lists no other process."""
    name = os.fsdecode(b'=";\nlines\x1b[2J\xff')
    program = shutil.copy(build("service.c", "-s"), scratch / name)
    service = launch(require("unshare"), "--pid", "--fork", "--mount-proc", program)
    [pid] = service.descendants()
    result = record(service, target=("-p", pid), seconds=0.1).result
    expect_text(result.stdout + result.stderr)
    inside = [require("nsenter"), "--target", pid, "--pid", "--mount"]
    ps, doctor = [*inside, stackout.path, "ps"], [stackout.path, "doctor", "--engine", "bpf"]
    for command in (ps, [*doctor, "-p", pid]):
        output = run(*command, "--format", form).stdout
        expect_text(output, form)
        assert "[2J" in output
