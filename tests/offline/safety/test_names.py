"""Names that a target chose stay text in every output."""

import csv
import io
import json
import re

import pytest

from support.synthetic.export_recordings import HOSTILE, hostile
from support.synthetic.made_up import Thread

FORMULA = "=cmd|' /C calc'!A0"
VIEWS = """summary bottom-up top-down callers modules threads lines waits locks io bursts calls
    log""".split()


def expect_text(output, form="text"):
    """Its bytes are UTF-8 without control characters, and its cells are no formulas."""
    assert not re.search("[\0-\t\v\f\x0e-\x1f\x7f\udc80-\udcff]", output)
    if form == "json":
        json.loads(output)
    elif form == "csv":
        rows = list(csv.reader(io.StringIO(output)))
        assert len({len(row) for row in rows}) == 1 and len(rows) == output.count("\n")
        assert not any(cell.startswith("=") for row in rows for cell in row)
    else:
        assert not re.search("^(lines|calls=)", output, re.M)


@pytest.mark.parametrize("form", ["text", "csv", "json"])
def test_reports_and_diff(stackout, tmp_path, form):
    recording = hostile()
    recording.add([FORMULA], 50, Thread(99, 99, FORMULA, FORMULA))
    for name in (*HOSTILE, FORMULA):
        recording.log(0, 1, name)
        recording.wait([name], "lock", 2, 1, address=0x10, waker=(Thread(9, 9, name, name), [name]))
    path = recording.save(tmp_path / "made", target="".join(HOSTILE), analysis="waits")
    commands = [("report", path, "--view", view, "--limit", 0) for view in VIEWS[1:]]
    for command in [*commands, ("report", path), ("diff", path, path, "--all")]:
        result = stackout(*command, "--format", form)
        expect_text(result.stdout, form)
        expect_text(result.stderr)
