"""How a command line is split, what is ignored, and what is refused."""

import re

import pytest

from support import ROOT
from support.synthetic import made_up


def test_each_spelling_gives_the_same_report(vtune):
    vtune.save(made_up.shop())
    expected = vtune("-report hotspots -result-dir r000hs -group-by module").stdout
    assert expected.startswith("Module ")
    for line in [
        "--report hotspots --result-dir r000hs --group-by module",
        "-report=hotspots --result-dir=r000hs -group-by=module",
        "-r r000hs/ -R hotspots -group-by module",
        "-R hotspots -res-dir r000hs -g-b module",
        "-R hotspots -result r000hs -group module",
        "-R hotspots \N{EN DASH}group-by Module",
        "-q -R hotspots -r r@@@{at} -group-by module",
        "-R hotspots -r r000hs/recording.stackout -group-by module",
        "-R hotspots -r r000hs/r000hs.vtune -group-by module",
        "-R hotspots -r r000hs/r000hs.amplxe -group-by module",
        "-R hotspots -r r@0hs -group-by module",
    ]:
        assert vtune(line).stdout == expected, line


def test_ignored_flags_get_a_notice_unless_quiet(vtune):
    vtune.save(made_up.shop())
    line = ("-R summary -source-search-dir /src -report-width 60 -report-knob show-issues=false "
            "-loop-mode function-only -search-dir all:r=missing")
    result = vtune(line)
    for name in ("-source-search-dir", "-report-width", "show-issues", "-loop-mode", "missing"):
        assert f"{name} has no effect: " in result.stderr
    assert "not searched recursively" in vtune("-R summary -search-dir sym:rp=.").stderr
    assert "recursively" not in vtune("-R summary -search-dir src=.").stderr
    quiet = vtune(f"{line} -quiet")
    assert (quiet.stdout, quiet.stderr) == (vtune("-R summary").stdout, "")


@pytest.mark.parametrize("line, message", [
    ("-collect memory-access -- app", "not supported\n  the nearest is -collect uarch-exploration"),
    ("-collect io -d 5", "the nearest is -collect threading"),
    ("-collect hotspot -- app", "did you mean hotspots?"),
    ("-collect", "-collect needs a value"),
    ("-collect hotspots", "there is no target"),
    ("-collect hotspots -r -- app", "-result-dir needs a value"),
    ("-collect hotspots -target-pid -duration 5", "-target-pid needs a value"),
    ("-collect hotspots -target-pid 1 -- app", "give one target"),
    ("-collect hotspots -target-pid app", "-target-pid takes a whole number"),
    ("-collect hotspots -report summary app", "-collect and -report are two actions"),
    ("-collect hotspots -limit 5 app", "-limit does not go with -collect"),
    ("-collect hotspots -target 5", "-target could be -target-pid or"),
    ("-collect hotspots -duraton 5 app", "unknown flag -duraton\n  did you mean -duration?"),
    ("-collect hotspots -d 0 app", "more than 0, or unlimited"),
    ("-collect hotspots -d 5 -resume-after 5 app", "would be over before -resume-after"),
    ("-collect hotspots -cpu-mask 0-3 app", "not supported\n  collect on all CPUs"),
    ("-collect hotspots -ring-buffer 10 app", "-time-filter"),
    ("-collect hotspots -target-system ssh:me@box app", "run stackout on that machine"),
    ("-collect hotspots -call-stack-mode user app", "takes all, user-only or user-plus-one"),
    ("-collect hotspots -knob sampling-mode app", "takes NAME=VALUE"),
    ("-collect hotspots -knob sampling-mode=fast app", "it may be sw,hw"),
    ("-collect hotspots -knob sampling-interval=0.001 app", "from 0.05 to 1000"),
    ("-collect hotspots -knob sampling-interval=10ms -d 1m30s -knob x=1 app", "knob x"),
    ("-collect hotspots -knob sampling-intervl=1 app", "the nearest is sampling-interval"),
    ("-collect ah -knob collection-detail=stack-and-callcount app", "--analysis calls"),
    ("-collect hotspots -knob event-config=page-faults app", "goes with -collect-with runsa"),
    ("-command cancel", "use -command stop"),
    ("-command halt", "-command takes pause, resume, stop"),
    ("-import a.perf", "stackout import"),
    ("-report timeline", "the nearest is the timeline of: stackout view"),
    ("--report a.stackout", "did you mean: stackout report a.stackout"),
    ("-R hotspots r000hs", "a result goes after -r"),
    ("-R hotspots -r a -r b", "stackout diff"),
    ("-R hotspots -group-by cpuid", "the nearest is thread"),
    ("-R hotspots -source-object function=parse", "-group-by source-line"),
    ("-R hotspots -filter module", "takes NAME=VALUE or NAME!=VALUE"),
    ("-R hotspots -time-filter 5:2", "TO must be later"),
    ("-R hotspots -column Spin", "it has Function, CPU Time, Module"),
    ("-R hotspots -sort-desc Spin", "names no column"),
    ("-R hotspots -format xml", "-format takes text or csv"),
    ("-R summary -format html", "for a page: stackout view"),
    ("-R hotspots -csv-delimiter '\"'", "cannot hold a quote"),
    ("-R hotspots -report-output r000hs/recording.stackout", "it is the recording being read"),
    ("-R top-down -group-by thread", "does not go with -report top-down"),
])
def test_wrong_usage_names_the_nearest_thing_and_leaves_nothing(vtune, line, message):
    vtune.save(made_up.shop())
    assert message in vtune.fails(line, 2)
    assert [path.name for path in vtune.folder.iterdir()] == ["r000hs"]


def test_our_own_flags_stay_ours(vtune):
    assert vtune("-version").stdout == vtune("--version").stdout
    assert vtune("--help report").stdout.startswith("Usage: stackout report FILE")
    assert "expected a command before -d" in vtune.fails("-d 5 -- app -c", 2)


def test_the_help_fits_and_the_page_has_every_flag(vtune):
    texts = [vtune(f"-help {topic}").stdout for topic in ("", "collect", "report", "command")]
    assert vtune("--help collect").stdout == vtune("-collect hotspots -help").stdout == texts[1]
    for line in ("-collect /?", "-collect hotspots /?", "-collect hotspots -?"):
        assert vtune(line).stdout == texts[1]
    assert "-target-pid" in texts[1] and "-group-by" not in texts[1] and "-group-by" in texts[2]
    assert max(len(line) for text in texts for line in text.splitlines()) <= 80
    page = (ROOT / "docs" / "vtune.md").read_text()
    flags = re.findall(r'\{"([a-z-]+)", (?:0|\'.\'),', (ROOT / "src/vtune/flags.c").read_text())
    assert len(flags) > 50
    assert [flag for flag in flags if not re.search(f"`-(no-)?{flag}[` ]", page)] == []
