"""The reports, on made-up recordings whose answers are known."""

import csv
import io
import re

import pytest

from support.synthetic import made_up
from support.synthetic.event_recordings import shop as counted_shop
from support.vtune import table


@pytest.fixture
def shop(vtune):
    """Gives the CSV of a report on 100 samples of a millisecond, as lists without the titles."""
    vtune.save(made_up.shop())

    def rows(line):
        return list(csv.reader(io.StringIO(vtune(f"-format csv -R {line}").stdout)))[1:]

    return rows


def milliseconds(rows):
    return [(row[0], round(float(row[1]) * 1000)) for row in rows]


def test_hotspots_as_text_and_csv(vtune, shop):
    assert vtune("-report hotspots -limit 3").stdout == """\
Function          CPU Time  Module     Function (Full)   Source File  Start Address
----------------  --------  ---------  ----------------  -----------  -------------
parse               0.045s  shop       parse             parse.c      0x1000
hash                0.020s  shop       hash              hash.h       0x1000
libz.so.1+0x2000    0.016s  libz.so.1  libz.so.1+0x2000  [Unknown]    0x2000
"""
    vtune("-report hotspots -limit 1 -format csv -report-output out.csv")
    assert (vtune.folder / "out.csv").read_text() == (
        "Function,CPU Time,Module,Function (Full),Source File,Start Address\n"
        "parse,0.045000,shop,parse,parse.c,0x1000\n")


@pytest.mark.parametrize("mode, frames", [
    ("", "user-plus-one"), ("-call-stack-mode user-only", "user"), ("-call-stack-mode=all", "all"),
])
def test_times_equal_those_of_our_own_report(vtune, shop, mode, frames):
    ours = vtune.ours(f"r000hs --view bottom-up --frames {frames}")["rows"]
    expected = {row["function"]: row["self_seconds"] for row in ours if row["self_samples"]}
    assert vtune.functions(mode) == expected


@pytest.mark.parametrize("options, expected", [
    ("-group-by module -limit 3", [("shop", 65), ("libz.so.1", 16), ("libc.so.6", 15)]),
    ("-group-by process", [("shop", 96), ("helper", 4)]),
    ("-group-by thread -limit 2", [("shop (TID: 100)", 75), ("compression-wor (TID: 101)", 21)]),
    ("-group-by source-file -filter module=shop", [("parse.c", 45), ("hash.h", 20)]),
    ("-filter module=SHOP", [("parse", 45), ("hash", 20)]),
    ("-filter module!=shop -filter process=shop", [("libz.so.1+0x2000", 16), ("fwrite", 15)]),
    ("-filter function=hash -filter function=fw*", [("hash", 20), ("fwrite", 15)]),
    ("-filter thread=compression-wor -filter function=parse", [("parse", 5)]),
    ("-filter thread-id=101 -limit 1", [("libz.so.1+0x2000", 16)]),
    ("-time-filter 1.5:3.5", [("hash", 20), ("fwrite", 15)]),
    ("-inline-mode off -limit 2", [("parse", 65), ("libz.so.1+0x2000", 16)]),
    ("-sort-asc 'CPU Time:Self' -limit 2", [("[no frames]", 1), ("[system]", 3)]),
    ("-S Module,Function -limit 2", [("parse", 45), ("hash", 20)]),
    ("-cumulative-threshold-percent 60", [("parse", 45), ("hash", 20)]),
    ("-show-as percent -limit 1", [("parse", 45_000)]),
    ("-show-as samples -filter function=hash", [("hash", 20_000)]),
])
def test_groups_filters_and_order(shop, options, expected):
    assert milliseconds(shop(f"hotspots {options}")) == expected


def test_grouping_columns_come_first(vtune, shop):
    line = "-R hotspots -format csv -group-by process,process-id,module,function -limit 1"
    assert vtune(line).stdout == (
        "Process,PID,Module,Function,CPU Time,Module Path,Function (Full),Source File,"
        "Start Address\nshop,100,shop,parse,0.045000,/usr/bin/shop,parse,parse.c,0x1000\n")
    assert shop("hotspots -group-by source-line -limit 1") == [
        ["parse.c", "7", "0.045000", "/src/parse.c"]]


def test_a_question_mark_lists_the_values(vtune, shop):
    names = vtune("-R hotspots group-by=?").stdout.split()
    assert "sync-obj" in names
    assert len(shop(f"hotspots -group-by {','.join(names)} -limit 2")) == 2
    assert vtune("-R top-down -column=?").stdout.startswith("Function Stack\nCPU Time:Total\n")


def test_a_filter_that_matches_nothing_is_an_error(vtune, shop):
    assert "function=main matches no sample" in vtune.fails("-R summary -filter function=main")


def test_top_down_by_the_recipe_for_flame_graphs(vtune, shop):
    vtune('-R top-down -call-stack-mode all -column="CPU Time:Self","Module" -report-out r.csv '
          '-filter "Function Stack" -format csv -csv-delimiter comma')
    titles, total, *lines = (vtune.folder / "r.csv").read_text().splitlines()
    assert (titles, total) == ("Function Stack,CPU Time:Self,Module", "Total,0.0,[Unknown]")
    stack, folded = [], {}
    for line in lines:
        indent, name, seconds = re.match(r"( +)(.*?),([\d.]+),", line).groups()
        stack[len(indent) - 1:] = [name]
        folded[";".join(stack)] = round(float(seconds) * 1000)
    expected = {}
    for line in vtune("export r000hs --format folded").stdout.splitlines():
        names, count = re.sub(r"_\[.\]", "", line).rsplit(" ", 1)
        expected[names.partition(";")[2] or "[no frames]"] = int(count)
    assert {key: count for key, count in folded.items() if count} == expected


def test_top_down_totals_are_shares_unless_values_are_asked_for(vtune, shop):
    assert vtune("-R top-down -limit 3 -column CPU").stdout == """\
Function Stack  CPU Time:Total  CPU Time:Self
--------------  --------------  -------------
Total                   100.0%             0s
 main                    75.0%             0s
  serve                  65.0%             0s
"""
    rows = shop("top-down -show-as values -limit 2")
    assert milliseconds(rows) == [("Total", 100), (" main", 75)]


def test_a_limit_keeps_the_costliest_calls(vtune):
    made = made_up.Recording()
    for stack, count in [(["main", "a"], 60), (["main", "a", "rare"], 1), (["main", "b"], 39)]:
        made.add(stack, count)
    vtune.save(made)
    rows = table(vtune("-R top-down -limit 4 -format csv -show-as samples").stdout)
    assert [(row["Function Stack"], row["CPU Time:Total"]) for row in rows] == [
        ("Total", "100"), (" main", "100"), ("  a", "61"), ("  b", "39")]


def test_callstacks(shop):
    assert [row[:3] for row in shop("callstacks -group-by callstack -limit 2")] == [
        ["parse", "", "0.045000"],
        ["", "serve", "0.030000"], ["", "main", "0.0"],
        ["", "walk", "0.010000"], ["", "walk", "0.0"], ["", "walk", "0.0"], ["", "main", "0.0"],
        ["hash", "", "0.020000"],
        ["", "parse", "0.020000"], ["", "serve", "0.0"], ["", "main", "0.0"],
    ]


def test_gprof_cc(vtune, shop):
    graph, index = vtune("-R gprof-cc").stdout.split(" \nIndex by function name\n\n")
    titles, _, body = graph.split("\n", 2)
    assert re.split("  +", titles) == ["Index", "% CPU Time:Total", "CPU Time:Self",
                                       "CPU Time:Children", "Name", "Index"]
    entries = [[" ".join(line.split()) for line in entry.splitlines()]
               for entry in body.split(" \n")]
    assert entries[1] == [
        "0.030 0.020 serve [3]", "0.010 0.0 walk [8]", "0.005 0.0 [truncated] [9]",
        "[2] 65.000 0.045 0.020 parse [2]", "0.020 0.0 hash [4]"]
    assert "[8] 10.000 0.0 0.010 walk [8]" in entries[7]
    assert index.startswith("Index  Function\n") and len(index.splitlines()) == 2 + len(entries)


def test_summary(vtune, shop):
    text = vtune("-report summary -limit 2").stdout
    assert text.startswith("""\
Elapsed Time: 10.000s
    CPU Time: 0.100s
    Total Thread Count: 3
    Paused Time: 0s

Top Hotspots
Function  Module  CPU Time  % of CPU Time(%)
--------  ------  --------  ----------------
parse     shop      0.045s             45.0%
hash      shop      0.020s             20.0%
[Others]  N/A       0.035s             35.0%
Collection and Platform Info
""")
    assert "    Collection stop time: 22:13:30 14/11/2023 UTC\n" in text
    assert "    Whole Stacks: 95.0%\n" in text
    assert vtune("-report summary -format csv").stdout.startswith(
        "Hierarchy Level,Metric Name,Metric Value\n0,Elapsed Time,10.000000\n1,CPU Time,0.100000\n")


def test_waits(vtune):
    made = made_up.Recording()
    made.add(["main", "parse"], 10)
    made.wait(["main", "flush"], "disk", 1, 2, file="/data/log")
    made.wait(["main", "flush"], "disk", 4, 1, file="/data/log")
    made.wait(["main", "parse"], "preempted", 6, 1)
    vtune.save(made, "r000tr", analysis="waits")
    rows = table(vtune("-R hotspots -format csv").stdout)
    assert [[row[key] for key in ("Function", "CPU Time", "Wait Time", "Wait Count")]
            for row in rows] == [
        ["parse", "0.010000", "0.0", "0"], ["flush", "0.0", "3.000000", "2"]]
    assert re.search(r"Top Waiting Objects\n.*\n.*\n/data/log +3.000s +100.0%\n",
                     vtune("-R summary").stdout)
    assert vtune.functions("-cumulative-threshold-percent 80") == {"parse": 0.01}
    assert vtune.functions("-cumulative-threshold-percent 80 -S 'Wait Time'") == {"flush": 0}


def test_hw_events(vtune):
    vtune.save(counted_shop(), "r000ue", analysis="hardware")
    line = "-R hw-events -format csv -column=INST_RETIRED. -sort-desc=INST_RETIRED.ANY -limit 2"
    assert vtune(line).stdout == (
        "Function,Hardware Event Count:INST_RETIRED.ANY\nparse,8000000\nlookup,2000000\n")
    totals = vtune.ours("r000ue")["events"]
    summary = vtune("-R summary").stdout
    assert f"    Clockticks: {totals['cycles']:,}\n" in summary
    assert f"    CPI Rate: {totals['cycles'] / totals['instructions']:.3f}\n" in summary
    vtune.save(made_up.shop(), "r001hs")
    assert "holds no events" in vtune.fails("-R hw-events")


def test_a_time_filter_counts_the_pauses(vtune):
    made = made_up.shop()
    made.sections[made_up.LOG] += made_up.numbers(1_500_000_000, 0, 0, 2, 60 * 10**9, 0)
    vtune.save(made)
    assert vtune.functions("-time-filter 61.9:62.1") == {"hash": 0.02}
    assert vtune.functions("-time-filter :30") == {"parse": 0.03}
    assert "paused all through" in vtune.fails("-R hotspots -time-filter 2:60")
    ours, theirs = re.findall(r"from (\S+) to (\S+)", vtune.fails("-R hotspots -time-filter 90:"))
    assert [float(b) - float(a) for a, b in zip(ours, theirs)] == pytest.approx([0, 60])
    assert vtune("-R summary").stdout.startswith("Elapsed Time: 70.000s\n")
    summary = vtune.ours("r000hs")
    assert (summary["duration_seconds"], summary["paused_seconds"]) == (10, 60)


NAMES = ["a,=1+1", 'say "x";y', "std::map<a, b>::find", "a|b c.d", "tab\there\nline", "=cmd()"]
SHOWN = [*NAMES[:4], r"tab\x09here\x0aline", "'=cmd()"]


@pytest.mark.parametrize("name, delimiter", [
    ("comma", ","), ("tab", "\t"), ("colon", ":"), ("semicolon", ";"), ("'|'", "|"), ("' '", " "),
    (".", "."), ("x", "x"),
])
def test_names_stay_text_with_any_delimiter(vtune, name, delimiter):
    made = made_up.Recording()
    for count, function in enumerate(NAMES):
        made.add([function, function], 10 - count, made_up.Thread(1, 1, function, function))
    vtune.save(made, target=NAMES[0])

    def parse(report):
        text = vtune(f"-R {report} -format csv -csv-delimiter {name}").stdout
        return list(csv.reader(io.StringIO(text), delimiter=delimiter, strict=True))

    assert [row[:2] for row in parse("hotspots -group-by process,function")[1:]] == [
        [shown, shown] for shown in SHOWN]
    for report in ("top-down", "callstacks", "gprof-cc"):
        rows = parse(report)
        assert {len(row) for row in rows} == {len(rows[0])}
        assert not [cell for row in rows for cell in row if cell.lstrip().startswith("=")]
    assert ["1", "Target", NAMES[0]] in parse("summary")


def test_a_longer_delimiter_cannot_be_completed_by_a_name(vtune):
    made = made_up.Recording()
    made.add(["operator|"])
    vtune.save(made)
    text = vtune("-R hotspots -format csv -csv-delimiter '||' -column Time").stdout
    assert text == 'Function||CPU Time\n"operator|"||0.001000\n'


def test_both_builds_give_the_same_reports(vtune, windows):
    vtune.save(made_up.shop())
    for report in ("summary", "hotspots -format csv", "top-down", "callstacks", "gprof-cc"):
        assert windows(f"-R {report}").stdout.replace("\r", "") == vtune(f"-R {report}").stdout


def test_a_time_filter_reads_a_pipe_once(vtune, stackout):
    made = made_up.shop()
    for seconds in (1.5, 2.5):
        made.sections[made_up.LOG] += made_up.numbers(int(seconds * 1e9), 0, 0, 2, 60 * 10**9, 0)
    ranges = ["-time-filter=:1.2", "-time-filter=5:6", "-time-filter=122.9:123.1"]
    report = stackout("-R", "hotspots", "-r", "/dev/stdin", "-format=csv", *ranges,
                      "-call-stack-mode=all", input=vtune.save(made).read_bytes(), text=False)
    assert [row["Function"] for row in table(report.stdout.decode())] == ["parse", "sys_write"]
    assert b"warning" not in report.stderr


def test_a_pause_that_follows_later_samples_gets_a_warning(vtune):
    path = vtune.save(made_up.shop())
    pause = made_up.numbers(1_500_000_000, 0, 0, 2, 60 * 10**9, 0)
    with path.open("ab") as file:
        file.write(made_up.chunk(2, made_up.numbers(made_up.LOG, len(pause)) + pause))
    assert "gives a pause only after" in vtune("-R hotspots -time-filter :30").stderr
    assert "warning" not in vtune("-R hotspots").stderr
