"""Node.js's frames, on the build that is installed and with --full on every other."""

import json
import re
from pathlib import Path

import pytest

from support import full, require, run
from support.bounds import approx_share
from support.languages.node import MODULE, PACKAGES, TOP_LEVEL, WORKLOADS
from support.languages.node import calls_of, command, expect_only, service_command, stacks_of
from support.replay.samples import CPU, WAIT, read_samples
from support.servers import free_port
from support.stacks import down
from support.workloads import SOURCES

OTHERS = [*PACKAGES, "debian-18"]
every_build = pytest.mark.parametrize("build", ["debian", *map(full, OTHERS)])
TIERS = {
    "interpreter": ["--no-sparkplug", "--no-opt", "--no-maglev"],
    "baseline": ["--sparkplug", "--always-sparkplug", "--no-opt", "--no-maglev"],
    "maglev": ["--maglev", "--max-opt=2"],
    "turbofan": ["--no-maglev"],
}
SHARES = {"fifty": 0.5, "thirty": 0.3, "twenty": 0.2}


def has_maglev(build):
    return build in ("22.8", "24", "25", "26")


def tiers(*brief):
    """Each tier of each build. The `brief` ones of the installed build run without --full."""
    return pytest.mark.parametrize("build, tier", [
        (build, tier) if build == "debian" and tier in brief else full(build, tier)
        for build in ("debian", *OTHERS)
        for tier in TIERS if tier != "maglev" or has_maglev(build)])


@pytest.fixture
def node(launch):
    def node(build, script, *arguments, flags=()):
        if run(*command(build), "--version").stdout.startswith("v18."):
            flags = [flag for flag in flags if flag != "--no-maglev"]
        return launch(*command(build), *flags, WORKLOADS / script, *arguments)

    return node


@pytest.fixture
def samples_of(tool):
    """Without the records that only add up time."""
    return lambda recording: [
        sample for sample in read_samples(tool("list_samples"), recording.path)
        if sample.kind in (CPU, WAIT) and sample.functions != ["[unsampled]"]]


def expect_shares(stacks, prefix=""):
    names = "|".join(prefix + name for name in SHARES)
    expect_only(stacks, down(TOP_LEVEL, f"{prefix}main", "round", f"(?:{names})", "spin"))
    for name, share in SHARES.items():
        found = stacks.through(prefix + name).total / stacks.total
        assert found == approx_share(share, stacks.total), stacks


def of_main_thread(samples, process):
    return [sample for sample in samples if sample.tid == process.pid]


@tiers("turbofan")
def test_shares(node, record, samples_of, build, tier):
    process = node(build, "shares.cjs", flags=TIERS[tier])
    process.work(0.3)
    # 7,000 samples make the bound 3 points.
    recording = record(process, rate=9999, seconds=1.2)
    samples = of_main_thread(samples_of(recording), process)
    expect_shares(stacks_of(samples))
    assert not re.search("JavaScript|generated code|not the usual", recording.log())
    spinning = [frame for sample in samples for frame in sample.frames
                if frame.locations and frame.locations[0][0] == "spin"]
    assert {frame.kind for frame in spinning} == {
        "interpreted" if tier == "interpreter" else "compiled"}
    lines = [frame.locations[0][2] for frame in spinning]
    assert set(lines) <= {0, 5, 6, 7} and lines.count(6) > 0.98 * len(lines)


@pytest.mark.parametrize("build", [full("debian"), full("18"), full("26")])
def test_shares_with_ptrace(node, attach, samples_of, build):
    process = node(build, "shares.cjs")
    process.work(0.3)
    recorder = attach("-p", process.pid, "--engine", "ptrace", "-F", 499)
    expect_shares(stacks_of(of_main_thread(samples_of(recorder.gather(300).stop()), process)))


@every_build
def test_each_worker_has_its_own_names(node, profile, samples_of, build):
    """The two have equal ids for their scripts and functions."""
    process = node(build, "shares.cjs", "workers")
    process.work(0.6)
    stacks = stacks_of(samples_of(profile(process, seconds=0.4))).through("round")
    assert len(stacks.threads()) == 2
    sides = set()
    for thread in stacks.threads():
        own = stacks.where(lambda stack: stack.thread == thread)
        side = "left" if own.through("left_main").total else "right"
        expect_only(own, rf"(?:<anonymous@[^;]*>;)+{side}_main;"
                    + down("round", f"{side}_(?:fifty|thirty|twenty)", "spin"))
        sides.add(side)
    assert sides == {"left", "right"}


@pytest.mark.parametrize("engine", ["bpf", full("ptrace")])
@tiers("interpreter", "baseline", "turbofan")
def test_a_blocked_thread_has_v8s_own_backtrace(
    node, attach, samples_of, scratch, build, tier, engine
):
    output = scratch / "backtrace.json"
    flags = ["--allow-natives-syntax", *TIERS[tier]]
    process = node(build, "backtrace.cjs", output, tier, flags=flags)
    expected = [frame for frame in json.loads(output.read_text())[::-1] if frame["line"]]
    recording = attach("-p", process.pid, "-a", "waits", "--engine", engine, "-d", 0.2).finish()
    wait = max((sample for sample in of_main_thread(samples_of(recording), process)
                if sample.kind == WAIT), key=lambda sample: sample.weight)
    calls = [call for call in calls_of(wait.frames) if not call[0].startswith("Builtins_")]
    assert [call[1:] for call in calls] == [(frame["file"], frame["line"]) for frame in expected]
    for (name, file, line), frame in zip(calls, expected):
        assert name == (frame["name"] or f"<anonymous@{Path(file).name}:{line}>")
    assert wait.end == "whole"
    kinds = {frame.locations[-1][0]: frame.kind for frame in wait.frames if frame.module == MODULE}
    assert kinds["outer"] == ("interpreted" if tier == "interpreter" else "compiled")
    assert any(len(frame.locations) > 1 for frame in wait.frames if frame.module == MODULE) == (
        tier in ("maglev", "turbofan"))
    rows = recording.report("--view", "modules", "--metric", "wait", "--limit", 0)["rows"]
    assert {"@shop+cart", "node:internal", "made.js"} <= {row["module"] for row in rows}


@pytest.fixture
def application(launch, scratch):
    """Writes these scripts, and runs main.cjs."""

    def application(scripts):
        for name, source in scripts.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_text(source)
        return launch(*command(), scratch / "main.cjs")

    return application


def test_a_wait_in_a_package_is_listed_under_the_application(application, attach):
    process = application({
        "main.cjs": "require('./our_node_modules/orders.cjs').go();",
        "our_node_modules/orders.cjs": "exports.go = function save() { require('@db/pool')(); }",
        "node_modules/@db/pool/index.js": """module.exports = function acquire() {
            require("fs").writeSync(1, "ready\\n");
            Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }"""})
    recording = attach("-p", process.pid, "-a", "waits", "-d", 0.2).finish()
    rows = recording.report("--view", "waits")["rows"]
    sites = {(row["function"], row["module"]) for row in rows}
    assert ("save", "orders.cjs") in sites and ("acquire", "@db+pool") not in sites


def test_scripts_of_one_name_stay_apart(application, profile):
    handler = "exports.handle = function handle() { for (let n = 0; n < 1e6; n++); }"
    process = application({
        "main.cjs": """const routes = [require("./users"), require("./orders")];
            require("fs").writeSync(1, "ready\\n");
            for (;;) for (const route of routes) route.handle();""",
        "users/index.js": handler, "orders/index.js": handler})
    rows = profile(process, seconds=0.2).report("--view", "bottom-up")["rows"]
    assert [row["module"] for row in rows if row["function"] == "handle"] == ["index.js"] * 2


@every_build
def test_an_add_on_a_pattern_a_builtin_and_webassembly(node, profile, samples_of, scratch, build):
    addon = scratch / "addon.node"
    run(require("gcc"), "-O2", "-shared", "-fPIC", WORKLOADS / "addon.c", "-o", addon)
    process = node(build, "mixed.cjs", addon, flags=["--no-turbo-inlining", "--no-maglev"])
    also = r"addon_\w+|\[regular expression\]|Builtins_ArrayPrototypeSort"
    stacks = stacks_of(of_main_thread(samples_of(profile(process)), process), also)
    ways = [("viaAddon", "addon_visit", "addon_work"), ("viaAddon", "addon_visit", "callback"),
            ("viaPattern", r"\[regular expression\]"), ("viaAssembly",),
            ("viaSort", "Builtins_ArrayPrototypeSort", "compare")]
    # A function that has just been compiled has no name until its frame is built.
    expect_only(stacks, down(TOP_LEVEL, f"(?:{'|'.join(down(*way) for way in ways)})")
                + r"(?:;\?)?")
    for way in ways:
        assert stacks.matching(";".join([TOP_LEVEL, *way])).total, stacks
    stacks.limit_cut(stacks.through(r"\?"), 0.002)


@tiers()
def test_builtins_with_and_without_frames(node, record, samples_of, build, tier):
    process = node(build, SOURCES / "generated/builtins.js", flags=TIERS[tier])
    samples = of_main_thread(samples_of(record(process, rate=4999, seconds=0.5)), process)
    stacks = stacks_of(samples, also=r"Builtins_.*|\[builtin\]")
    stacks.expect_whole(samples=1000, cut=0.002)
    stacks.limit_cut(stacks.through(r"\?"), 0.002)
    assert stacks.through("Builtins_ArrayFrom").total and not stacks.through(r"\[builtin\]").total


@pytest.mark.parametrize("duration", [full(2), 60])
@pytest.mark.parametrize("build, tier", [
    ("debian", "optimized"), full("debian", "plain"),
    *(full(build, tier) for build in OTHERS for tier in ("optimized", "plain"))])
def test_code_that_is_freed_never_gets_a_wrong_name(
    node, record, samples_of, build, tier, duration
):
    """The name of a job tells its caller, its file and its line."""
    flags = ["--expose-gc", "--allow-natives-syntax", "--stress-compaction"]
    process = node(build, "churn.cjs", tier, duration, flags=flags)
    named = nameless = 0
    for sample in samples_of(record(process, rate=4999, seconds=0.8)):
        calls = [call for call in calls_of(sample.frames) if not call[0].startswith("Builtins_")]
        callers = [call[0] for call in calls if re.fullmatch(r"via\d", call[0])]
        numbered = [call for call in calls if re.fullmatch(r"(?:job|leaf)\d+", call[0])]
        numbers = {int(name[-6:]) for name, _, _ in numbered}
        assert len(numbers) <= 1, calls
        for name, file, line in numbered:
            number = int(name[-6:])
            assert callers in ([f"via{number % 3}"], []) and file == f"job{number}.js", calls
            assert line in (0, number % 7 + 1 + name.startswith("job")), calls
        named += bool(callers and numbered)
        nameless += any(frame.kind == "replaced" for frame in sample.frames)
    assert named + nameless * (duration < 50) > 20


@every_build
def test_an_http_server(launch, profile, samples_of, scratch, build):
    port = free_port()
    server = launch(*service_command(scratch, port, build=build))
    launch(require("wrk"), "-t1", "-c4", "-d120", f"http://127.0.0.1:{port}/", ready=None)
    server.work(0.5)
    recording = profile(server, seconds=0.7)
    stacks = stacks_of(samples_of(recording))
    stacks.expect_whole(samples=1000, cut=0.01)
    stacks.limit_cut(stacks.through(r"\?"), 0.01)
    assert recording.summary["functions"][0]["function"] == "planted"
    # Node.js's own library and binary are system code.
    rows = recording.report("--view", "bottom-up", "--frames", "user", "--function", "handle")
    modules = {row["module"] for row in rows["rows"] if row["self_samples"]}
    assert "service.cjs" in modules and not re.search(r"node|v8", " ".join(modules))


@pytest.fixture
def unknown_version(launch, scratch):
    """Starts a workload, and then changes the version of its V8, which it has checked by then."""

    def unknown_version(*flags):
        process = launch(*command("26"), *flags, WORKLOADS / "shares.cjs", cwd=scratch)
        maps = Path(f"/proc/{process.pid}/maps").read_text()
        start, library = re.search(r"(\w+)-\S+ r--p 0+ .* (/.*libnode.*)", maps).groups()
        symbols = run(require("nm"), "--dynamic", library).stdout
        offset = re.search(r"(\w+) D _ZN2v88internal7Version6major_E", symbols)[1]
        with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
            memory.seek(int(start, 16) + int(offset, 16))
            memory.write(bytes([99]))
        return process

    return unknown_version


@pytest.mark.full
def test_an_unknown_version_gives_native_frames_and_says_why(profile, unknown_version):
    recording = profile(unknown_version())
    [warning] = [line for line in recording.summary["warnings"] if "node" in line]
    assert "its V8 is 99." in warning and "--perf-basic-prof" in warning
    recording.stacks.expect_whole(cut=0.01)
    assert recording.stacks.through("Builtins_JSEntry").total > 500


@pytest.mark.full
def test_an_unknown_version_has_the_names_in_its_perf_map(profile, cleanup, unknown_version):
    process = unknown_version("--perf-basic-prof", "--no-turbo-inlining", "--no-maglev")
    cleanup.callback(Path(f"/tmp/perf-{process.pid}.map").unlink)
    recording = profile(process)
    assert not re.search("JavaScript|does not name", recording.log())
    assert recording.summary["functions"][0]["function"] == "spin"


@pytest.mark.full
def test_builtins_without_names_give_one_line(node, profile):
    process = node("26", "shares.cjs")
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
        for start, end in re.findall(r"(\w+)-(\w+) r--p .*libnode", maps):
            start, end = int(start, 16), int(end, 16)
            memory.seek(start)
            for found in re.finditer(b"DeoptimizationEntry_Eager", memory.read(end - start)):
                memory.seek(start + found.start())
                memory.write(b"X")
    recording = profile(process)
    assert recording.result.stderr.count("cannot find the names of V8's builtins") == 1
    recording.stacks.expect_whole(cut=0.01)


@pytest.mark.parametrize("version", ["debian", full("18"), full("24")])
def test_garbage_in_the_process(node, survive_garbage, version):
    survive_garbage(node(version, "shares.cjs"), seed=1, intact=60)
