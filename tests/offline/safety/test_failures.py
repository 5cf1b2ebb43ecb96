"""Ways to fail that need no process. Each gives the true cause, a remedy and its exit code."""

import os
import re

import pytest

from support.processes import unique_name

RECORD = "record -d 0.3 -o out"

# The arguments, the exit code, the cause and the remedy.
WAYS = {
    "no such pid": (f"{RECORD} -p 2147483647", 1, "no such process", "stackout ps"),
    "no such name": (f"{RECORD} --process {{unique}}", 1, "no such process", "stackout ps"),
    "no such cgroup": (f"{RECORD} --cgroup /{{unique}}", 1, "{unique}", "cgroup"),
    "no such command": (f"{RECORD} -- {{unique}}", 1, "no such program", "full path"),
    "a pool on Linux": (f"{RECORD} --app-pool Shop", 2, "only on Windows", "--service"),
    "no overhead at all": (f"{RECORD} -p {{pid}} --max-overhead 0", 2, "more than 0", "--help"),
    "too small a size": (f"{RECORD} -p {{pid}} --max-size 1K", 2, "--max-size", "--help"),
    "not a recording": ("report notes", 1, "not a stackout recording", "stackout record"),
    "not a trace": ("import notes -o out", 1, "not an ETW trace", "etl"),
}


def expect_failure(result, code, cause, remedy):
    __tracebackhide__ = True
    assert (result.returncode, result.stdout) == (code, ""), result.stderr
    message = result.stderr[result.stderr.rindex("stackout: "):]
    assert re.search(cause, message), message
    assert re.search(remedy, message.partition("\n")[2]), message
    assert "success" not in message.lower()


@pytest.mark.parametrize("way", WAYS)
def test_a_way_to_fail(stackout, tmp_path, way):
    arguments, code, cause, remedy = WAYS[way]
    fields = {"unique": unique_name(), "pid": os.getpid()}
    (tmp_path / "notes").write_text("neither a recording nor a trace\n" * 50)
    result = stackout(*arguments.format(**fields).split(), check=False, cwd=tmp_path)
    expect_failure(result, code, cause.format(**fields), remedy)
