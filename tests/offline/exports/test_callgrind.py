"""What callgrind_annotate finds beside the costs: lines and counts of calls."""

import re

import pytest

from support.synthetic.made_up import Recording

from support.consumers import export_readers as readers
from support.synthetic.export_recordings import LIBC, at, count_calls


def calls(path):
    """{(caller, callee): count}"""
    found = {}
    for block in readers.annotate(path, "--auto=no", "--tree=calling").split("\n\n"):
        caller = re.search(r"\*  [^:]*:(.*) \[", block)
        for callee, count in re.findall(r">   [^:]*:(.*) \(([\d,]+)x\)", block):
            found[caller[1], callee] = int(count.replace(",", ""))
    return found


COUNTED = {("serve", "parse"): 1000, ("serve", "fwrite"): 80, ("walk", "walk"): 70,
           ("serve", "flush"): 9}


@pytest.mark.parametrize("flags, counted", [
    ("", COUNTED),
    ("--metric calls", COUNTED),
    ("--thread 101", {("walk", "walk"): 70}),
    ("--time :1.5", {("serve", "parse"): 500, ("serve", "fwrite"): 40}),
    ("--function hash", {("serve", "parse"): 1000}),
    ("--frames user", {pair: count for pair, count in COUNTED.items() if "fwrite" not in pair}),
])
def test_counted_calls_have_their_count_and_the_others_one(export, mixed, flags, counted):
    found = calls(export(mixed, "callgrind", *flags.split()))
    assert {pair: count for pair, count in found.items() if count != 1} == counted
    assert found["main", "serve"] == 1


def test_calls_from_hidden_code_still_count(export, tmp_path):
    recording = Recording()
    recording.add(["main", at(1, "qsort", LIBC), "compare"])
    count_calls(recording, [at(1, "qsort", LIBC), "compare"], 12)
    path = export(recording.save(tmp_path / "x"), "callgrind", "--frames", "user")
    assert calls(path) == {("[root]", "main"): 1, ("main", "compare"): 1,
                           ("[system]", "compare"): 12}


def test_source_is_annotated(export, tmp_path):
    source, other = tmp_path / "shop.c", tmp_path / "other.c"
    recording = Recording(period=1)
    main = at(0x10, "main", file=str(source), line=2)
    recording.add([main], 3)
    recording.add([at(0x20, "main", file=str(other), line=1)], 4)
    recording.add([main, at(0x30, "sum", file=str(source), line=4)], 5)
    for file in (source, other):
        file.write_text("".join(f"{file.stem} {line}\n" for line in range(1, 5)))
    text = readers.annotate(export(recording.save(tmp_path / "x"), "callgrind"), "--show=Samples")
    assert re.search(r"\n *3 +shop 2\n *5 +=> \S*shop.c:sum \(1x\)\n *\. +shop 3\n *5 +shop 4\n",
                     text)
    assert re.search(r"\n *4 +other 1\n", text)
    assert re.search(r"\n *12 +PROGRAM TOTALS\n", text)


def test_an_events_name_fits_the_grammar(export, mixed):
    text = export(mixed, "callgrind", "--metric", "PAGE-faults").read_text()
    assert "\nevent: PageFaults: page-faults\nevents: PageFaults Samples\n" in text
