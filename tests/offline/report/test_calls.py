"""A counted function with samples and no calls, in each view and export."""

import gzip
import json

import pytest

from support.synthetic.call_recordings import missed_calls


@pytest.fixture
def path(tmp_path):
    missed_calls().save(tmp_path / "calls.stackout", analysis="calls")
    return tmp_path / "calls.stackout"


@pytest.mark.parametrize("filters, marked", [
    ([], {"serve", "parse"}),
    (["--process", "shop"], {"serve"}),
    (["--time", "4:6"], {"serve", "exact"}),
])
def test_the_view_and_the_summary_mark_it(stackout, path, filters, marked):
    def report(*options):
        return json.loads(stackout("report", path, "--format=json", *filters, *options).stdout)

    rows = [row for row in report("--view", "calls")["rows"] if row["relation"] == "function"]
    notes = {row["function"]: row["note"] for row in rows if row["lower_bound"]}
    assert notes == dict.fromkeys(marked, "no call seen")
    assert report()["lower_bound_functions"] == len(marked)


@pytest.mark.parametrize("name", ["folded", "pprof", "callgrind", "firefox", "chrome"])
def test_exports_name_it(stackout, path, tmp_path, name):
    output = tmp_path / "exported"
    result = stackout("export", path, "--format", name, "--metric", "calls", "-o", output)
    content = output.read_bytes()
    content = gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content
    for text in [result.stderr.encode()] + [content] * (name != "folded"):
        assert b"serve (lower bound)" in text and b"parse (lower bound)" in text
        assert b"exact (lower" not in text and b"idle (lower" not in text
