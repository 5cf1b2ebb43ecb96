"""Ruby's frames, against workloads whose answers are known and against Ruby's own backtraces."""

import collections
import json
import re
import shutil
import urllib.request

import pytest

from support import full, require, run
from support.bounds import approx_share, max_count
from support.languages.ruby import RELEASES, WORKLOADS
from support.languages.ruby import ruby, service_command, shares_command
from support.processes import children, wait_until
from support.replay.samples import CPU, WAIT, read_samples
from support.servers import free_port
from support.stacks import RARE, down

WITH_YJIT = [(version, "--yjit") for version in ["debian", *RELEASES] if version != "3.2"]
MODES = [(version, "--disable-gems") for version in ["debian", *RELEASES]] + WITH_YJIT


def every_mode(*quick):
    """Without --full, only Debian's build runs, with these options."""
    return pytest.mark.parametrize("version, option", [
        mode if mode[0] == "debian" and mode[1] in quick else full(*mode) for mode in MODES])


@pytest.fixture
def samples_of(tool):
    def samples_of(recording, kind=CPU, frees_code=False):
        """The bpf engine cannot read a page while the kernel migrates it. So in any program a rare
        sample has a frame that is marked as replaced, and those are left out."""
        samples = [s for s in read_samples(tool("list_samples"), recording.path)
                   if s.kind == kind and s.frames and s.frames[0].module != "[unsampled]"]
        named = [s for s in samples if frees_code or all(f.kind != "replaced" for f in s.frames)]
        assert len(samples) - len(named) <= max_count(RARE, len(samples))
        return named

    return samples_of


def ruby_frames(sample):
    """Leaf first."""
    return [f for f in sample.frames if f.module == "[ruby]" and f.kind != "stub"]


def bare(function):
    """Without the class, which backtraces have from 3.4 on."""
    return re.sub(r"[A-Z][\w:]*[#.]", "", function or "?")


def chain(sample):
    return ";".join(bare(frame.function) for frame in reversed(ruby_frames(sample)))


def expect_chains(samples, pattern, cut=0.01):
    """A whole stack has a chain that matches, and a cut one has none or the end of one."""
    __tracebackhide__ = True
    assert len(samples) > 200
    whole = collections.Counter(chain(sample) for sample in samples if sample.end == "whole")
    assert not {found: n for found, n in whole.items() if not re.fullmatch(pattern, found)}
    ends = collections.Counter(sample.end for sample in samples)
    assert len(samples) - ends["whole"] <= max_count(cut, len(samples)), ends


# From 3.3 on, `times` is written in Ruby. Some versions of YJIT call an operator as a method.
TIMES = r"times(;block in spin(;\*)?|;succ|;block_given\?)?"
SHARES = rf"<main>(;cycle(;[*%]|;(fifty|thirty|twenty)(;\*|;spin(;{TIMES})?)?)?)?"


def expect_shares(samples, cut=0.001):
    expect_chains(samples, SHARES, cut)
    for name, share in {"fifty": 0.5, "thirty": 0.3, "twenty": 0.2}.items():
        count = sum(name in chain(sample) for sample in samples)
        assert count / len(samples) == approx_share(share, len(samples))


@every_mode("--disable-gems")
def test_shares_of_time(launch, attach, samples_of, scratch, version, option):
    program, script = shares_command(scratch, version)
    # 7,000 samples make the bound 3 points.
    recording = attach("-p", launch(program, option, script).pid, "-F", 9999).gather(7000).stop()
    samples = samples_of(recording)
    expect_shares(samples)
    assert "warning" not in recording.result.stderr
    frames = {frame for sample in samples for frame in ruby_frames(sample)}
    kinds = {frame.kind for frame in frames if bare(frame.function) == "cycle"}
    assert "compiled" in kinds if option == "--yjit" else kinds == {"interpreted"}
    lines = {frame.locations[0][1:] for frame in frames if bare(frame.function) == "block in spin"}
    assert lines == {(script, 4)}


@pytest.mark.parametrize("version", [full("debian"), full("4.0")])
def test_shares_with_the_ptrace_engine(launch, attach, samples_of, scratch, version):
    process = launch(*shares_command(scratch, version))
    recording = attach("-p", process.pid, "--engine", "ptrace", "-F", 499).gather(600).stop()
    expect_shares(samples_of(recording))


@pytest.mark.full
def test_a_stripped_build_that_exports_nothing_of_the_vm(launch, profile, samples_of, scratch):
    program, script = shares_command(scratch, "4.0")
    library = scratch / "libruby.so.4.0"
    run(require("strip"), ruby("4.0").parents[1] / "lib" / library.name, "-o", library)
    process = launch(program, "--disable-gems", "--yjit", script, env={"LD_PRELOAD": str(library)})
    samples = samples_of(profile(process))
    expect_shares(samples)
    assert all(any(f.module == str(library) and not f.function for f in s.frames) for s in samples)


@pytest.mark.full
@pytest.mark.parametrize("version", ["debian", "4.0"])
def test_a_program_is_followed_from_its_start(attach, samples_of, version):
    script = "%w[openssl json psych ripper].each { |name| require name }; sleep"
    recorder = attach("-F", 4999, "--", ruby(version), "-e", script)
    last = ("--function", "Init_openssl")
    wait_until(lambda: recorder.recording.folded(*last, check=False).total, "its samples", 0.2)
    samples = samples_of(recorder.stop(check=False), frees_code=True)
    assert not [s for s in samples if s.end == "whole" and s.frames[-1].module == "[ruby]"]
    loading = [s for s in samples if "Init_openssl" in s.functions and s.end == "whole"]
    assert loading
    for sample in loading:
        assert re.fullmatch(r"<main>;each;block in <main>;require;.*;require(;.+)?", chain(sample))


@pytest.mark.full
@pytest.mark.parametrize("version, script, environment", [
    ("debian", "2.times { Ractor.new { spin } }", {}),
    ("4.0", "2.times { Ractor.new { spin } }", {}),
    ("3.4", "3.times { Thread.new { spin } }", {"RUBY_MN_THREADS": "1"}),
])
def test_ractors_and_threads_that_share_native_ones(
    launch, profile, samples_of, version, script, environment
):
    script = f"def spin = (nil while true); {script}; puts :ready; $stdout.flush; sleep"
    samples = samples_of(profile(launch(ruby(version), "-e", script, env=environment)))
    spinning = [s for s in samples if s.end == "whole" and chain(s).endswith(" in <main>;spin")]
    assert len(spinning) > 0.9 * len(samples) > 200


@pytest.mark.full
def test_a_stack_that_is_too_deep_keeps_its_inner_frames(launch, profile, samples_of):
    script = ("def spin = (puts :ready; $stdout.flush; nil while true)\n"
              "def dive(depth) = depth.zero? ? spin : dive(depth - 1)\n"
              "4.times { GC.start }; dive(9500)")
    samples = samples_of(profile(launch(ruby(), "-e", script), seconds=0.2))
    assert {sample.end for sample in samples} == {"runtime_frames"}
    assert all(re.fullmatch(r"(dive;){1000,}spin", chain(sample)) for sample in samples)


@pytest.mark.full
@pytest.mark.parametrize("version, option", [("3.4", "--yjit-perf=fp"), ("4.0", "--zjit")])
def test_generated_code_that_keeps_a_frame_pointer(
    launch, profile, samples_of, scratch, version, option
):
    program, script = shares_command(scratch, version)
    expect_shares(samples_of(profile(launch(program, option, script))), cut=0.01)


@pytest.mark.parametrize("age", [full("young"), "old"])
@pytest.mark.parametrize("version, option, engine", [
    ("debian", "", "bpf"), full("debian", "", "ptrace"), full("4.0", "", "ptrace"),
    *(full(version, "", "bpf") for version in RELEASES), *(full(*row, "bpf") for row in WITH_YJIT),
])
def test_a_blocked_threads_frames_are_its_backtrace(
    launch, attach, samples_of, version, option, engine, age
):
    options = [option, "--yjit-call-threshold=1"] if option else []
    process = launch(ruby(version), *options, WORKLOADS / "blocked.rb", age)
    stacks = json.loads(process.outputs()[0].splitlines()[0])
    recorder = attach("-p", process.pid, "--analysis", "waits", "--engine", engine)
    naps = ("--metric", "wait", "--function", "*nap")
    wait_until(lambda: recorder.recording.folded(*naps, check=False).total, "waits", 0.2)
    # A wait of which the engine missed an event has no stack.
    samples = [s for s in samples_of(recorder.stop(), WAIT) if s.end != "no_stack"]
    assert len(stacks) == 21
    for tid, backtrace in stacks.items():
        # A thread that naps may also be preempted, or wait for the GVL, between two naps.
        found = {
            tuple(frame.locations[0] if frame.locations else frame for frame in ruby_frames(sample))
            for sample in samples if sample.tid == int(tid)
        }
        expected = tuple(map(tuple, backtrace))
        assert found - {expected[1:]} == {expected}
    assert {sample.end for sample in samples} == {"whole"}


@every_mode("--disable-gems")
def test_c_functions_and_their_callbacks_are_in_order(
    launch, profile, samples_of, build, version, option
):
    extension = build("languages/ruby/extension.c", "-shared", "-fPIC", name="extension.so")
    process = launch(ruby(version), option, WORKLOADS / "callbacks.rb", extension)
    samples = samples_of(profile(process))
    order = ["<main>", "encode", "outer", "codec_outer", "pass_on", "inner", "codec_inner",
             "yield_twice"]
    leaves = collections.Counter()
    for sample in samples:
        names = [
            bare(frame.function) for frame in reversed(sample.frames)
            if frame.module in ("[ruby]", str(extension)) and frame.kind != "stub"
            and "@plt" not in frame.function
        ]
        assert names[:len(order)] == order[:len(names)] and sample.end == "whole"
        leaves[";".join(names[len(order):])] += 1
    assert set(leaves) <= {"", "spin_in_c", "block in encode", "block in encode;on_block"}
    assert leaves["spin_in_c"] > 10 and leaves["block in encode;on_block"] > 10


@every_mode("--yjit")
def test_no_frame_is_one_that_an_earlier_call_left(launch, attach, samples_of, version, option):
    process = launch(ruby(version), option, WORKLOADS / "calls.rb")
    recorder = attach("-p", process.pid, "-F", 4999)
    process.work(0.5)
    branches = [
        down("a", "a1", "a1x"),
        down("b", "b1", "each", "block in b1", "b1x"),
        down("c", "catch", "block in c", "c1", "c1x", "throw"),
        down("d", "d1", "block in d", "d1x", "first"),
    ]
    expect_chains(samples_of(recorder.stop()), down("<main>", f"(?:{'|'.join(branches)})"))


@every_mode()
def test_no_fiber_has_the_frames_of_another(launch, profile, samples_of, version, option):
    process = launch(ruby(version), option, WORKLOADS / "fibers.rb")
    samples = [s for s in samples_of(profile(process)) if ruby_frames(s) or s.end != "whole"]
    samples = [sample for sample in samples if sample.tid != process.pid]
    consumer = r"block \(2 levels\) in <main>;consume(;spin|;resume)?"
    producer = r"block \(3 levels\) in <main>;produce(;spin|;yield)?"
    expect_chains(samples, f"{consumer}|{producer}", cut=0.2)
    for sample in samples:
        # Only a thread's own fiber runs on the stack that the C library made.
        if sample.end == "whole":
            assert ("consume" in chain(sample)) == ("libc" in sample.frames[-1].module)
    assert {chain(sample).split(";")[1] for sample in samples if ";spin" in chain(sample)} == {
        "consume", "produce"}


@pytest.mark.parametrize("version, age, naming", [
    ("debian", "young", "same"),
    *(full("debian", age, "same") for age in ("lazy", "old", "compacted")),
    *(full(version, age, "same") for version in ("3.1", "3.3", "4.0")
      for age in ("lazy", "young", "old", "compacted")),
    *(full(version, "compacted", "distinct") for version in ("debian", "4.0")),
])
def test_no_name_is_wrong_while_code_is_freed_and_moved(
    launch, profile, samples_of, version, age, naming
):
    process = launch(ruby(version), "--disable-gems", WORKLOADS / "churn.rb", age, naming)
    named = 0
    for sample in samples_of(profile(process, seconds=1), frees_code=True):
        frames = ruby_frames(sample)[::-1]
        vias = [n for n, frame in enumerate(frames) if re.fullmatch(r"via\d", bare(frame.function))]
        numbers = set()
        for frame in frames[vias[0] + 1:] if vias else []:
            if not frame.locations:
                assert frame.kind == "replaced"
            elif bare(frame.function) not in ("spin", "each"):
                function, file, line = frame.locations[0]
                number = int(re.fullmatch(r"job(\d+)\.rb", file)[1])
                method = "run" if naming == "same" else f"run{number}"
                assert re.fullmatch(rf"(block in )?(Job{number}#)?{method}", function)
                assert number % 4 == int(frames[vias[0]].function[-1])
                assert not line or line - 1000 * (number % 4) in (2, 3, 4)
                numbers.add(number)
        assert len(numbers) <= 1
        named += len(numbers)
    assert named > (0 if age in ("old", "compacted") else 100)


@pytest.mark.parametrize("options", ["", full("--yjit")])
def test_puma_with_workers_and_threads(launch, attach, samples_of, scratch, options):
    port = free_port()
    server = launch(*service_command(scratch, port, options=options), ready="Worker 1 (PID")
    server.expect("Worker 0 (PID")
    url = f"http://127.0.0.1:{port}/"
    assert urllib.request.urlopen(url).status == 200
    launch("timeout", 120, require("wrk"), "-t1", "-c8", "-d100", url, ready=None)
    workers = children(server.pid)
    recorder = attach(*(word for pid in workers for word in ("-p", pid)), "-F", 999)
    server.work(1.5)
    recording = recorder.stop()
    recording.stacks.expect_whole(samples=500, cut=0.01)
    hottest = recording.report("--view", "bottom-up")["rows"][0]
    assert (hottest["function"], hottest["module"]) == ("planted", "config.ru")
    planted = [sample for sample in samples_of(recording) if chain(sample).endswith(";planted")]
    assert {len(ruby_frames(sample)) for sample in planted} == {40}
    assert all(re.match("block in spawn_thread;.*handle_request;", chain(s)) for s in planted)


def lock_rows(recording):
    return {row["lock"].split()[0]: row for row in recording.report("--view", "locks")["rows"]}


def kinds_of(recording, method):
    """Seconds by the kind of wait."""
    return recording.report("--view", "waits", "--function", f"*{method}")["kinds"]


@pytest.mark.parametrize("version", ["debian", *map(full, RELEASES)])
def test_a_wait_for_the_gvl_is_a_lock_with_its_holder(launch, attach, version):
    process = launch(ruby(version), WORKLOADS / "locks.rb", "gvl")
    recorder = attach("-p", process.pid, "--analysis", "waits")

    def has_holder():
        report = recorder.recording.stackout(
            "report", recorder.recording.path, "--view", "locks", check=False)
        return "waited in" in report.stdout and "held by" in report.stdout

    process.work(1)
    wait_until(has_holder, "a thread to hand the GVL over", 0.2)
    recording = recorder.stop()
    gvl = lock_rows(recording)["GVL"]
    assert gvl["percent"] > 95 and bare(gvl["holder"]) == "crunch"
    assert {bare(waiter["function"]) for waiter in gvl["waiters"]} >= {"crunch", "nap"}
    # Before 3.3 most of these waits end by the waiter's own timeout, and so have no waker.
    assert sum(row["seconds"] for row in gvl["holders"]) > 0.8 * gvl["seconds"]
    # It sleeps for 5 ms, and then waits for the two others to use up their 100 ms.
    assert kinds_of(recording, "nap")["lock"] > 3 * kinds_of(recording, "nap")["sleep"] > 0
    assert not kinds_of(recording, "crunch").get("condition")


@pytest.mark.full
# Before 4.0.6, a thread has its Mutex at another offset.
@pytest.mark.parametrize("version", ["debian", *RELEASES, "4.0.2"])
def test_other_waits_are_not_for_the_gvl(launch, attach, version):
    process = launch(ruby(version), WORKLOADS / "locks.rb", "others")
    recorder = attach("-p", process.pid, "--analysis", "waits")
    waits = ("--metric", "wait", "--function", "block in *hold")
    wait_until(lambda: recorder.recording.folded(*waits, check=False).total > 5e5, "waits", 0.2)
    recording = recorder.stop()
    locks = [row for name, row in lock_rows(recording).items() if name != "GVL"]
    mutexes = [row for row in locks if bare(row["waiter"]) == "hold" and row["seconds"] > 0.05]
    assert len(mutexes) == 2 and {bare(row["holder"]) for row in mutexes} == {"hold"}
    assert kinds_of(recording, "nap")["sleep"] > 0
    assert not kinds_of(recording, "nap").get("condition")
    rows = recording.report("--view", "waits", "--limit", 0)["rows"]
    causes = {(row["thread"], row["idle_cause"]) for row in rows}
    assert causes >= {("consumer", "pool"), ("listener", "listen")}


@pytest.mark.full
def test_the_perf_engine_gives_native_stacks_and_says_why(launch, profile, scratch):
    recording = profile(launch(*shares_command(scratch)), "--engine", "perf", seconds=0.2)
    assert recording.result.stderr.count("cannot copy the Ruby frames") == 1
    recording.stacks.expect_whole()
    assert recording.stacks.through("rb_vm_exec").total
    assert not recording.stacks.through("spin").total


@pytest.mark.full
def test_a_32_bit_build_gives_native_stacks_and_says_why(build, launch, profile):
    recording = profile(launch(build("chain.c", bits=32, name="ruby")), seconds=0.2)
    assert recording.result.stderr.count("only a 64-bit Ruby") == 1
    recording.stacks.expect_whole()


@pytest.mark.full
def test_an_unknown_version_gives_native_stacks_and_says_why(launch, profile, scratch):
    process = launch(*shares_command(scratch))
    with open(f"/proc/{process.pid}/maps") as maps:
        library = re.search(r"/\S*/(libruby\S*\.so\.\d+\.\d+)\S*", maps.read())
    process.close()
    copy = scratch / library[1]
    shutil.copy(library[0], copy)
    copy.write_bytes(re.sub(rb"(?<=\0)\d\.\d(?=\.\d\0)", b"9.9", copy.read_bytes()))
    process = launch(*shares_command(scratch), env={"LD_LIBRARY_PATH": str(scratch),
                                                    "RUBYOPT": "--disable-gems"})
    recording = profile(process, seconds=0.2)
    assert len(re.findall(r"it is Ruby 9\.9\.\d.*update stackout", recording.result.stderr)) == 1
    recording.stacks.expect_whole()
    assert not recording.stacks.through("spin").total


@pytest.mark.parametrize("version, seed", [("debian", 1), *(full("4.0", n) for n in range(4))])
def test_garbage_in_its_memory(launch, survive_garbage, version, seed):
    process = launch(ruby(version), "--yjit", WORKLOADS / "churn.rb", "old", "distinct")
    survive_garbage(process, seed, intact=20)
