"""The name that a process chose stays text in every output."""

import os
import shutil

from offline.safety.test_names import expect_text


def test_a_living_process(stackout, build, launch, record, scratch):
    name = os.fsdecode(b'=";\nlines\x1b[2J\xff')
    service = launch(shutil.copy(build("service.c", "-s"), scratch / name))
    result = record(service).result
    expect_text(result.stdout + result.stderr)
    for form in ("text", "csv", "json"):
        for command in (["ps"], ["doctor", "--engine", "bpf", "-p", service.pid]):
            output = stackout(*command, "--format", form).stdout
            expect_text(output, form)
            assert "[2J" in output
