"""The views of `stackout report`, on recordings whose every sample is known."""

import csv
import io
import json
import random
from collections import Counter

import pytest

from support.synthetic import made_up
from support.synthetic.made_up import LIBC, LIBZ, PROGRAM, Module, Recording, Thread, frame

VIEWS = ["summary", "bottom-up", "top-down", "callers", "modules", "threads", "lines", "log"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "made.stackout"


@pytest.fixture
def shop(path):
    return made_up.shop().save(path, lost=25)


@pytest.fixture
def rows(stackout, path):
    """Gives the named columns of a view of the recording at `path`."""
    def read(view, columns, *flags):
        result = stackout("report", path, "--view", view, "--format", "json", *flags)
        return [tuple(row[key] for key in columns.split())
                for row in json.loads(result.stdout)["rows"]]
    return read


def test_summary_as_text(stackout, shop):
    assert stackout("report", shop, "--limit", "4").stdout == f"""\
No fault        none was found; record with -a waits to check locks, I/O and pools too
Hottest         parse takes 45.0% of the CPU time (0.045 s).
                see: stackout report {shop} --view callers --function parse

 Self  Self time  Total  Module     Function
45.0%    0.045 s  65.0%  shop       parse
20.0%    0.020 s  20.0%  shop       hash
16.0%    0.016 s  16.0%  libz.so.1  libz.so.1+0x2000
15.0%    0.015 s  15.0%  [kernel]   sys_write
The other 4.0% is in 2 more; see --view bottom-up.

Target          shop (pid 100) on web-1
Recorded        2023-11-14 22:13:20 UTC for 10.000 s, at 1,000 Hz with the bpf engine
CPU time        0.100 s: 81.0% user, 18.0% kernel
Counted         50,000,000 calls of 1 function; --view calls shows them
  most called   main: 50,000,000
Collected       100 samples; 25 more lost (20.0%)
Whole stacks    95.0%
  cut           5.0% (5): more frames than --max-frames
Guessed frames  9.5%, in 10.0% of stacks: found without an unwind table
                those stacks are approximate: a caller may be missing
Quality         94.9% named frames
Warning         libz.so.1 has no symbols
"""


def test_good_quality_takes_one_line(stackout, path):
    recording = Recording()
    recording.add(["main", "parse"], 9999)
    recording.add(["rare"], end=made_up.FRAME_LIMIT)
    assert stackout("report", recording.save(path)).stdout.endswith("""
CPU time        10.000 s: 100.0% user, 0.0% kernel
Quality         10,000 samples, none lost, 99.9% whole stacks, 100.0% named frames
""")


def test_quality_in_full(stackout, shop):
    assert stackout("report", shop, "--view", "quality").stdout == """\
Target          shop (pid 100) on web-1
Recorded        2023-11-14 22:13:20 UTC for 10.000 s, at 1,000 Hz with the bpf engine
Collected       100 samples; 25 more lost (20.0%)
CPU time        0.100 s: 81.0% user, 18.0% kernel
Hypervisor      not recorded, nor are stolen time and CPU quotas
Whole stacks    95.0%
  cut           5.0% (5): more frames than --max-frames
Named frames    94.9%
  unnamed       5.1% (16): no symbol covers them
  unnamed in    libz.so.1 (5.1%)
                for libz.so.1, record a build that is not stripped: without a build id, no debug
                file can match
Guessed frames  9.5%, in 10.0% of stacks: found without an unwind table
                those stacks are approximate: a caller may be missing
Warning         libz.so.1 has no symbols
"""


def test_summary_as_json(stackout, shop):
    assert json.loads(stackout("report", shop, "--format", "json", "--limit", "1").stdout) == {
        "view": "summary", "damage": None, "target": "shop (pid 100)", "host": "web-1",
        "system": "Linux 6.1.0 x86_64", "producer": "stackout 0.1.0", "analysis": "hotspots",
        "engine": "bpf", "start_time": "2023-11-14T22:13:20Z", "rate_hz": 1000,
        "nominal_rate_hz": 1000, "lowest_rate_hz": 1000,
        "duration_seconds": 10, "paused_seconds": 0, "lost_seconds": 0,
        "unsampled_seconds": 0, "system_cpu_seconds": None, "explained_cpu_seconds": None,
        "lost_mapping_records": 0, "switch_gaps": 0, "switch_gap_seconds": 0,
        "file_bytes": shop.stat().st_size, "recorded_samples": 100,
        "lost_samples": 25, "samples": 100, "cpu_seconds": 0.1, "user_percent": 81,
        "kernel_percent": 18, "whole_stacks": 95, "whole_stacks_percent": 95,
        "cut_stacks": {"frame_limit": 5}, "frames": 315, "named_frames": 299,
        "named_frames_percent": 94.9206, "unnamed_frames": {"no_symbol": 16},
        "unnamed_modules": {LIBZ.path: 16}, "guessed_frames": 30, "guessed_stacks": 10,
        **dict.fromkeys("hypervisor stolen_seconds stolen_percent stolen_note throttled_seconds "
                        "quota_periods throttled_periods quota_note".split()),
        "distortions": [], "calls": 50_000_000, "counted_functions": 1, "lower_bound_functions": 0,
        "estimated_functions": 0,
        "warnings": ["libz.so.1 has no symbols"], "omitted": 5,
        "findings": [{"kind": "hot", "text": "parse takes 45.0% of the CPU time (0.045 s).",
                      "seconds": 0.045, "functions": ["parse"],
                      "evidence": "--view callers --function parse"}],
        "functions": [{"self_percent": 45, "self_seconds": 0.045, "self_samples": 45,
                       "total_percent": 65, "total_seconds": 0.065, "total_samples": 65,
                       "kind": None, "module": "shop", "function": "parse"}],
    }


def test_summary_as_csv_follows_the_filters(stackout, shop):
    result = stackout("report", shop, "--format", "csv", "--thread", "101")
    facts = dict(csv.reader(io.StringIO(result.stdout)))
    expected = {"key": "value", "samples": "21", "recorded_samples": "100", "frames": "37",
                "cut_stacks.frame_limit": "5", "guessed_frames": "0"}
    assert {key: facts[key] for key in expected} == expected


def test_summary_fits_a_screen_however_much_there_is(stackout, path):
    recording = Recording()
    for index in range(50):
        recording.add([frame(f"f{index}" + "x" * 500, Module("/" + "m" * 200))])
        recording.log(1, made_up.WARNING, "word " * 500)
    recording.log(2, made_up.ERROR, "the disk is full")
    lines = stackout("report", recording.save(path)).stdout.splitlines()
    # A command stays on one line, so that it can be pasted.
    assert len(lines) <= 32 and max(len(line) for line in lines if " see: " not in line) <= 100
    assert "Error           the disk is full" in lines


def test_only_everything_is_100_percent(stackout, path):
    recording = Recording()
    recording.add(["main"], 9999)
    recording.add(["rare"], end=made_up.FRAME_LIMIT, weight=1)
    text = stackout("report", recording.save(path), "--view", "quality").stdout
    assert "Whole stacks    99.9%\n  cut           <0.1% (1)" in text
    functions = json.loads(stackout("report", path, "--format", "json").stdout)["functions"]
    assert [row["self_percent"] for row in functions] == [99.9999, 0.0001]


def test_bottom_up_as_text(stackout, shop):
    result = stackout("report", shop, "--view", "bottom-up", "--limit", "2", "--process", "shop")
    assert result.stdout == """\
96 of 100 samples, 0.096 s of CPU time

 Self  Self time  Total  Module  Function
46.9%    0.045 s  67.7%  shop    parse
                                   31.3% <- serve <- main
                                   10.4% <- walk <- main
                                    5.2% <- [truncated]
20.8%    0.020 s  20.8%  shop    hash
                                   20.8% <- parse <- serve <- main

Showing 2 of 11 functions; --limit 0 shows all.
"""


def test_functions_are_told_apart_by_module_and_name(rows, path):
    recording = Recording()
    recording.add([frame("init", line=1)], 1)
    recording.add([frame("init", line=2)], 2)
    recording.add([frame("init", LIBZ)], 4)
    recording.save(path)
    assert rows("bottom-up", "module self_samples") == [("libz.so.1", 4), ("shop", 3)]


def test_top_down_keeps_the_costliest_calls(stackout, shop):
    assert stackout("report", shop, "--view", "top-down", "--limit", "5").stdout == """\
100 samples, 0.100 s of CPU time

Total  Total time   Self  Module  Function
75.0%     0.075 s   0.0%  shop    main
65.0%     0.065 s   0.0%  shop      serve
50.0%     0.050 s  30.0%  shop        parse
20.0%     0.020 s  20.0%  shop          hash (inlined)
16.0%     0.016 s   0.0%  shop    work

Showing 5 of 17 calls, the costliest; --limit 0 shows all.
"""


@pytest.mark.usefixtures("shop")
def test_callers_count_recursion_once(rows):
    columns = "function relation other_function samples"
    assert rows("callers", columns, "--function", "walk") == [
        ("walk", "total", None, 10), ("walk", "caller", "main", 10), ("walk", "caller", "walk", 10),
        ("walk", "self", None, 0), ("walk", "callee", "parse", 10), ("walk", "callee", "walk", 10)]
    assert rows("callers", columns, "--limit", "1") == [
        ("parse", "total", None, 65), ("parse", "caller", "serve", 50),
        ("parse", "caller", "walk", 10), ("parse", "caller", "[truncated]", 5),
        ("parse", "self", None, 45), ("parse", "callee", "hash", 20)]


def test_callers_of_a_hidden_function(stackout, shop):
    flags = ["--view", "callers", "--function", "write", "--frames", "user"]
    result = stackout("report", shop, *flags, check=False)
    assert result.returncode == 1 and "--frames hides every function" in result.stderr


@pytest.mark.usefixtures("shop")
def test_modules(rows):
    assert rows("modules", "module self_samples total_samples system") == [
        ("shop", 65, 96, False), ("[kernel]", 18, 18, True), ("libz.so.1", 16, 16, False),
        (None, 1, 1, False), ("libc.so.6", 0, 15, True)]


@pytest.mark.usefixtures("shop")
def test_threads(rows):
    assert rows("threads", "pid tid process thread samples") == [
        (100, 100, "shop", "shop", 75), (100, 101, "shop", "compression-wor", 21),
        (200, 200, "helper", "helper", 4)]


@pytest.mark.usefixtures("shop")
def test_lines_give_hidden_time_to_the_calling_line(rows):
    assert rows("lines", "file line function self_samples", "--frames", "user", "--limit", "4") == [
        ("/src/parse.c", 7, "parse", 45), ("/src/hash.h", 3, "hash", 20),
        (None, None, "libz.so.1+0x2000", 16), ("/src/main.c", 20, "serve", 15)]


@pytest.mark.usefixtures("shop")
def test_log(rows):
    entries = [(0, "info", "attached"), (4.5, "warning", "libz.so.1 has no symbols")]
    assert rows("log", "seconds level message") == entries
    assert rows("log", "seconds level message", "--time", "1:") == entries[1:]


@pytest.mark.parametrize("view", VIEWS[1:])
def test_csv_holds_what_json_does(stackout, shop, view):
    def spelled(value):
        return "" if value is None else value if isinstance(value, str) else json.dumps(value)

    as_json, as_csv = (stackout("report", shop, "--view", view, "--format", name).stdout
                       for name in ("json", "csv"))
    assert list(csv.DictReader(io.StringIO(as_csv))) == [
        {key: spelled(value) for key, value in row.items()} for row in json.loads(as_json)["rows"]]


@pytest.mark.parametrize("form", ["text", "csv", "json"])
@pytest.mark.parametrize("view", VIEWS)
def test_names_cannot_reach_the_terminal(stackout, path, view, form):
    name = "a\x1b[2J\r\n\x9b\u202e\udcff\udced\udca0\udc80\udcc0\udcafz"
    recording = Recording()
    recording.add([frame(name, Module(name), name, 1)] * 2, thread=Thread(1, 1, name, name))
    recording.log(0, made_up.WARNING, name)
    recording.save(path, target=name)
    text = stackout("report", path, "--view", view, "--format", form, text=False).stdout.decode()
    assert "\\u009b\\u202e" in text
    assert all(line.isprintable() for line in text.split("\n"))


def test_names_in_csv_and_json(stackout, rows, path):
    names = ["=1+1", "+x", "-x", " @x", 'a,"b"', "c\\d\te", "größe", "\udcff"]
    recording = Recording()
    for index, name in enumerate(names):
        recording.add([name], len(names) - index)
    result = stackout("report", recording.save(path), "--view", "bottom-up", "--format", "csv")
    assert [row["function"] for row in csv.DictReader(io.StringIO(result.stdout))] == [
        "'=1+1", "'+x", "'-x", "' @x", 'a,"b"', "c\\d\\x09e", "größe", "\\xff"]
    assert [name for name, in rows("bottom-up", "function")] == [*names[:-1], "\\xff"]


def test_recording_without_samples_gives_its_cause(stackout, rows, path):
    recording = Recording()
    recording.log(0, made_up.INFO, "attached")
    recording.log(1, made_up.ERROR, "the target exited")
    result = stackout("report", recording.save(path), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "holds no CPU samples\n  the target exited\n  see: " in result.stderr
    assert rows("log", "message") == [("attached",), ("the target exited",)]


def test_damaged_recording_reports_its_intact_part(stackout, path):
    made_up.shop().save(path, complete=False)
    path.write_bytes(path.read_bytes() + made_up.chunk(2, bytes(100))[:50])
    result = stackout("report", path, "--format", "json")
    summary = json.loads(result.stdout)
    assert summary["samples"] == 100
    assert result.stderr.startswith("stackout: warning: ") and summary["damage"] in result.stderr


def test_weights_that_overflow_are_refused(stackout, path):
    recording = Recording()
    recording.add(["main"], 2, weight=2**63)
    result = stackout("report", recording.save(path), check=False)
    assert result.returncode == 1 and "years of CPU time" in result.stderr


def test_deep_stacks(stackout, rows, path):
    depth = 20_000
    recording = Recording()
    node = 0
    for level in range(depth):
        node = recording.add([("even", "odd")[level % 2]], under=node)
    recording.save(path)
    assert rows("bottom-up", "function total_samples") == [("even", depth), ("odd", depth - 1)]
    assert rows("top-down", "depth total_samples")[-1] == (depth - 1, 1)
    lines = stackout("report", path, "--view", "top-down", "--limit", "0").stdout.splitlines()
    assert lines[-1].endswith(f" [{depth - 1}] odd") and max(map(len, lines)) < 100


def random_recording(generator):
    """Returns it with the samples of each stack of names."""
    recording, stacks = Recording(), Counter()
    for _ in range(200):
        names, frames = [], []
        for _ in range(generator.randint(1, 8)):
            module = generator.choice([PROGRAM, LIBC])
            chain = [f"{module.path[-1]}{generator.randrange(4)}"
                     for _ in range(generator.choice([1, 1, 2, 3]))]
            inlined = [(name, "x.h", 1) for name in reversed(chain[1:])]
            frames.append(frame(chain[0], module, "x.c", generator.randrange(3), inlined))
            names += chain
        end, count, tid = generator.choice([0, 0, 2, 5]), *generator.choices(range(1, 6), k=2)
        recording.add(frames, count, Thread(1, tid, "t", "p"), generator.random(), end)
        stacks[("[truncated]",) * bool(end) + tuple(names)] += count
    return recording, stacks


def folded_stacks(text):
    stacks = Counter()
    for line in text.replace("_[i]", "").splitlines():
        stack, weight = line.split(" ")
        stacks[tuple(stack.split(";")[1:])] += int(weight)
    return stacks


@pytest.mark.parametrize("seed, frames", enumerate(["all", "all", "user", "user-plus-one"]))
def test_views_agree_with_each_other_and_with_folded_stacks(stackout, rows, path, seed, frames):
    recording, written = random_recording(random.Random(seed))
    flags = ["--frames", frames]
    export = stackout("export", recording.save(path), "--format", "folded", *flags).stdout
    assert stackout("export", path, "--format", "folded", *flags).stdout == export
    stacks = folded_stacks(export)
    assert stacks == written or frames != "all"
    own, total, pairs = Counter(), Counter(), Counter()
    for stack, count in stacks.items():
        own[stack[-1]] += count
        total.update(dict.fromkeys(stack, count))
        pairs.update(dict.fromkeys(zip(stack, stack[1:]), count))

    assert set(rows("bottom-up", "function self_samples total_samples", *flags)) == {
        (name, own[name], total[name]) for name in total}
    graph = rows("callers", "relation function other_function samples", *flags)
    assert {(far, near): count for kind, near, far, count in graph if kind == "caller"} == pairs
    assert {(near, far): count for kind, near, far, count in graph if kind == "callee"} == pairs
    paths, tree = {None: ()}, Counter()
    for call, parent, name, count in rows("top-down", "id parent function self_samples", *flags):
        paths[call] = (*paths[parent], name)
        tree[paths[call]] += count
    assert +tree == stacks
    for view, column in [("modules", "self_samples"), ("lines", "self_samples"),
                         ("threads", "samples")]:
        assert sum(count for count, in rows(view, column, *flags)) == sum(written.values())


@pytest.mark.parametrize("flags, functions, tids", [
    ("", {"a": 21, "b": 42}, {1: 3, 2: 12, 3: 48}),
    ("--process old", {"a": 5, "b": 10}, {1: 3, 2: 12}),
    ("--process new", {"a": 16, "b": 32}, {3: 48}),
    ("--thread t*", {"a": 4, "b": 8}, {2: 12}),
    ("--thread t? --thread 3", {"a": 17, "b": 34}, {1: 3, 3: 48}),
    ("--thread 2 --function b", {"b": 8}, {2: 8}),
])
def test_threads_that_share_their_stacks_stay_apart_for_filters(rows, path, flags, functions, tids):
    recording = Recording()
    for count, thread in [(1, Thread(1, 1, "t?", "old")), (4, Thread(1, 2, "t*", "old")),
                          (16, Thread(1, 3, "t3", "new"))]:
        recording.add([frame("a")], count, thread)
        recording.add([frame("b")], 2 * count, thread)
    recording.save(path)
    assert dict(rows("bottom-up", "function self_samples", *flags.split())) == functions
    assert dict(rows("threads", "tid samples", *flags.split())) == tids
