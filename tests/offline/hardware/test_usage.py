"""The flags that choose events."""

import os

import pytest


@pytest.mark.parametrize(("words", "message"), [
    ("-a hardware --events page-fualts", "did you mean page-faults"),
    ("-a hardware --events nonsense", "--list-events"),
    ("-a hardware --events cycles,,cs", "one comma"),
    ("-a hardware --events cs:period=5", "stackout chooses the period"),
    ("--events cycles", "goes with --analysis hardware"),
])
def test_wrong_usage(stackout, words, message):
    result = stackout("record", *words.split(), "--", "true", check=False)
    assert result.returncode == 2
    assert message in result.stderr


def test_list(stackout):
    environment = os.environ | {"LIBPFM_FORCE_PMU": "skl"}
    lines = stackout("record", "--list-events", env=environment).stdout.splitlines()
    assert {"cycles", "topdown", "UOPS_ISSUED:ANY"} <= {line.split()[0] for line in lines}
