"""A counted function with samples and no calls, in each view and export."""

import gzip
import json

import pytest

from support.synthetic import made_up
from support.synthetic.call_recordings import BEGINS, FLAGS, missed_calls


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


def test_the_time_per_call_comes_from_one_read_of_a_pipe(stackout, tmp_path):
    made, dropped = made_up.Recording(), 4
    for second in range(6):
        made.add(["main", "parse"], 10, seconds=second)
    made.add(["main", "parse"], kind=made_up.CALL, weight=4, seconds=3)
    for second, flag in ((2, BEGINS), (4, dropped)):
        made.add(["parse"], kind=made_up.CALL, weight=0, seconds=second, attributes=(FLAGS, flag))
    data = made.save(tmp_path / "calls.stackout", analysis="calls").read_bytes()
    report = stackout("report", "/dev/stdin", "--view=calls", "--format=json", input=data,
                      text=False)
    row = next(row for row in json.loads(report.stdout)["rows"] if row["relation"] == "function")
    assert (row["function"], row["seconds_per_call"]) == ("parse", 0.005)
