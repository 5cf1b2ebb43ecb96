"""Each format's real reader finds the costs that `report` gives."""

import json

import pytest


from support.consumers import export_readers as readers
from support.consumers.export_readers import FORMATS, chart_costs, expect, reported, slack_of
from support.synthetic import export_recordings as recordings
from support.synthetic.export_recordings import HOSTILE
from support.synthetic.made_up import partly_sampled

TIMES = [
    "",
    "--frames user --process shop --time 0.2:1 --time 2:",
    "--frames user-plus-one --module libc.so.6 --function main --thread shop",
    "--metric wait",
    "--metric wait --no-idle --frames user --time 3:3.6 --time 3.7:4.5",
]
COUNTS = ["--metric page-faults --time 1: --frames user"]


@pytest.mark.parametrize("flags", TIMES + COUNTS)
@pytest.mark.parametrize("form", FORMATS)
def test_costs(stackout, export, mixed, form, flags):
    found = FORMATS[form](export(mixed, form, *flags.split()))
    expect(found, reported(stackout, mixed, *flags.split()), 0 if flags in COUNTS
           else slack_of(form))


@pytest.mark.parametrize("form", FORMATS)
def test_unsampled_time(stackout, export, tmp_path, form):
    path = partly_sampled().save(tmp_path / "made.stackout")
    expected = reported(stackout, path)
    assert "[unsampled]" in expected
    expect(FORMATS[form](export(path, form)), expected, slack_of(form))


def test_costs_of_flame_charts(stackout, export, mixed):
    paths = [export(mixed, "chrome", *flags.split()) for flags in TIMES]
    for flags, imported in zip(TIMES, readers.speedscope(*paths), strict=True):
        found, expected = chart_costs(imported), reported(stackout, mixed, *flags.split())
        expect(found, expected, slack_of("chrome", 30))
        whole = sum(own for own, _ in expected.values())
        assert sum(own for own, _ in found.values()) == pytest.approx(whole, abs=500)


def test_speedscope_reads_pprof_and_callgrind(stackout, export, mixed):
    flags = ["--function", "serve"]
    expected = reported(stackout, mixed, *flags)
    pprof, callgrind = readers.speedscope(export(mixed, "pprof", "--frames", "user", *flags),
                                          export(mixed, "callgrind", *flags))
    found = readers.speedscope_costs(pprof)
    assert sum(own for own, _ in found.values()) == sum(own for own, _ in expected.values())
    # Callgrind's format has no stacks, so speedscope shares the costs out, and rounds them.
    callgrind["profiles"] = callgrind["profiles"][:1]
    found = readers.speedscope_costs(callgrind)
    del found["[root]"]
    expect(found, expected, 100)


@pytest.mark.parametrize("form", FORMATS)
def test_counted_calls(stackout, export, mixed, form):
    rows = json.loads(stackout("report", mixed, "--view", "calls", "--format",
                               "json").stdout)["rows"]
    counted = {row["function"]: row["calls"] for row in rows
               if row["relation"] == "function" and row["calls"]}
    assert counted == {"parse": 1000, "fwrite": 80, "walk": 70, "flush": 9}
    found = FORMATS[form](export(mixed, form, "--metric", "calls"))
    assert {name: own for name, (own, _) in found.items() if own} == counted


def spelled(name, form):
    name = name.replace("\udcff", "\\xff")
    if form in ("pprof", "callgrind"):
        name = "".join(f"\\x{ord(letter):02x}" if letter < " " else letter for letter in name)
    return "\\x20" if (name, form) == (" ", "callgrind") else name


@pytest.mark.parametrize("form", [*FORMATS, "chrome"])
def test_names_stay_text(export, tmp_path, form):
    recording = recordings.hostile().save(tmp_path / "x", target=HOSTILE[-1], analysis="waits")
    path = export(recording, form)
    found = FORMATS[form](path) if form in FORMATS else chart_costs(*readers.speedscope(path))
    expected = {spelled(name, form): ((index + 1) * 1e6,) * 2 for index, name in enumerate(HOSTILE)}
    expect(found, expected | {"main": (len(HOSTILE) * 1e6,) * 2})
