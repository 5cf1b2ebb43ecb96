"""CPython's frames, on Debian's build and with --full on every other."""

import json
import re

import pytest

from support import full
from support.bounds import approx_share
from support.conda import conda_prefix
from support.languages.python import GEVENT_PACKAGES, PACKAGES, WORKLOADS, debian_name, interpreter
from support.languages.python_stacks import expect_only, expect_shapes, interpreted
from support.languages.python_stacks import python_stacks, samples_in
from support.replay.samples import WAIT
from support.stacks import down

OTHERS = [*PACKAGES, "shared", "32-bit"]
every_build = pytest.mark.parametrize("build", ["debian", *map(full, OTHERS)])


@pytest.fixture
def python(launch):
    def python(build, script, *arguments):
        return launch(interpreter(build), "-B", WORKLOADS / script, *arguments)

    return python


@pytest.fixture
def samples_of(tool):
    return lambda recording: samples_in(recording, tool)


def expect_shares(stacks):
    expect_only(stacks, down("<module>", "main", "(?:fifty|thirty|twenty)", "spin"))
    for name, share in ("fifty", 0.5), ("thirty", 0.3), ("twenty", 0.2):
        assert stacks.through(name).total / stacks.total == approx_share(share, stacks.total)


@every_build
def test_shares(python, record, samples_of, build):
    # 7,000 samples make the bound 3 points.
    recording = record(python(build, "shares.py"), rate=9999, seconds=0.8)
    stacks = python_stacks(samples_of(recording))
    assert stacks.total > 7000
    expect_shares(stacks)
    assert recording.summary["functions"][0]["function"] == "spin"


def test_reports_count_the_interpreters_own_code_as_its_callers(python, record):
    recording = record(python("debian", "shares.py"))
    name = debian_name()

    def rows(*options):
        return recording.report("--view", "lines", "--limit", 0, *options)["rows"]

    def share(*options):
        return sum(row["self_percent"] for row in rows(*options) if row["module"] == name) / 100

    # A stack that is cut may have no Python function to count it for.
    assert share() < 0.02 and share("--frames", "all") > 0.1 and share("--module", name) > 0.1
    first = rows()[0]
    assert (first["function"], first["file"]) == ("spin", str(WORKLOADS / "shares.py"))
    assert {row["module"] for row in rows("--frames", "user")} <= {"shares.py", None}
    assert "which --frames all lists apart" in recording.stackout("report", recording.path).stdout


@pytest.mark.parametrize("build", ["debian", full("3.8"), full("3.15"), full("32-bit")])
def test_shares_with_ptrace(python, attach, samples_of, build):
    recorder = attach("-p", python(build, "shares.py").pid, "--engine", "ptrace", "-F", 499)
    expect_shares(python_stacks(samples_of(recorder.gather(200).stop())))


@pytest.mark.parametrize(
    "build, rounds", [("debian", 20), full("debian", 2000), full("3.8", 20), full("3.15", 2000)])
def test_workers_that_are_replaced(python, record, samples_of, build, rounds):
    recording = record(python(build, "shares.py", rounds), seconds=0.5 + rounds / 1000)
    samples = samples_of(recording)
    working = [sample for sample in samples if len(interpreted(sample.frames)) > 1]
    assert len({sample.pid for sample in working}) >= 3
    python_stacks(samples).expect_whole(cut=0.01)
    assert not any("_PyEval_EvalFrameDefault" in sample.functions[1:] for sample in samples
                   if sample.end == "whole")
    stacks = python_stacks(working)
    stacks.expect_share(stacks.through("fifty|thirty|twenty"), 0.95)


@every_build
def test_generators_coroutines_and_callbacks(python, record, samples_of, build):
    samples = samples_of(record(python(build, "shapes.py"), rate=9999))
    expect_shapes(samples, build)


@pytest.mark.full
@pytest.mark.parametrize("build", ["3.8", "3.11", "3.12", "3.13", "3.14t", "3.15"])
def test_a_subinterpreters_frames_lie_inside_its_hosts(python, record, samples_of, build):
    stacks = python_stacks(samples_of(record(python(build, "subinterpreter.py"), rate=4999)))
    # The string's code is freed after each run.
    expect_only(stacks, f"<module>(?:;own|;{down('host', '(?:<module>|[?])', 'guest')})?")
    assert stacks.through("guest").total and stacks.through("own").total


@pytest.mark.full
@pytest.mark.parametrize("build", ["3.8", "3.11", "3.12", "3.15"])
def test_a_subinterpreters_creator_never_gets_its_frames(python, record, samples_of, build):
    process = python(build, "subinterpreter.py", "thread")
    samples = samples_of(record(process, "-a", "waits", rate=999))
    stacks = python_stacks([sample for sample in samples if sample.tid == process.pid])
    expect_only(stacks, "<module>;nap", cut=0.05)


@pytest.mark.full
@pytest.mark.parametrize("build", GEVENT_PACKAGES)
def test_a_greenlets_stack_begins_with_it(launch, record, samples_of, build):
    process = launch(conda_prefix(GEVENT_PACKAGES[build], "linux-64") / "bin/python", "-B",
                     WORKLOADS / "greenlets.py")
    samples = samples_of(record(process, rate=4999))
    stacks = python_stacks(samples, also="_start|builtin_sorted").through("spin")
    ways = ["_start;<module>;spin", "plain;builtin_sorted;spin", "spawned;builtin_sorted;spin"]
    expect_only(stacks, f"(?:{'|'.join(ways)})")
    assert all(stacks.matching(way).total for way in ways)


@pytest.mark.full
@pytest.mark.parametrize("build", GEVENT_PACKAGES)
def test_a_switch_never_mixes_two_greenlets(launch, record, samples_of, build):
    process = launch(conda_prefix(GEVENT_PACKAGES[build], "linux-64") / "bin/python", "-B",
                     WORKLOADS / "switches.py")
    stacks = python_stacks(samples_of(record(process, rate=4999)), also="builtin_sorted")
    whole = {stack.chain for stack in stacks if "[truncated]" not in stack.chain}
    assert {"plain", "sorting"} <= whole <= {
        "plain", "sorting", "sorting;builtin_sorted", "sorting;builtin_sorted;key"}


@every_build
def test_half_built_frames_are_right_or_cut(python, record, samples_of, build):
    seconds = 0.6 if build == "debian" else 3
    recording = record(python(build, "calls.py"), rate=9999, seconds=seconds)
    stacks = python_stacks(samples_of(recording))
    callees = [down("ab", "abc"), down("ac", "acd"), down("ad", "ade"), down("ae", "aef", "aefg")]
    # In 3.11 and 3.12, up to 1.3% of this work lies where the head of the list is not yet set.
    expect_only(stacks, f"<module>;a(?:;(?:{'|'.join(callees)}))?", cut=0.03)


@pytest.mark.parametrize("engine", ["bpf", "ptrace"])
@every_build
def test_a_blocked_thread_has_pythons_own_backtrace(python, attach, samples_of, build, engine):
    if (build, engine) == ("32-bit", "ptrace"):
        pytest.skip("nothing tells the thread pointer of a 32-bit thread that is not stopped")
    process = python(build, "blocked.py")
    expected = [tuple(frame) for frame in json.loads(process.outputs()[0].splitlines()[0])]
    recording = attach("-p", process.pid, "-a", "waits", "--engine", engine, "-d", 0.2).finish()
    waits = [sample for sample in samples_of(recording)
             if sample.kind == WAIT and sample.tid != process.pid]
    assert waits
    for wait in waits:
        assert [frame.locations[0] for frame in interpreted(wait.frames)] == expected
        assert wait.end == "whole"


@every_build
def test_code_that_is_freed_never_gets_a_wrong_name(python, record, samples_of, build):
    named = replaced = 0
    for sample in samples_of(record(python(build, "churn.py"), rate=4999, seconds=0.6)):
        frames = interpreted(sample.frames)
        if len(frames) < 3 or not re.fullmatch(r"step\d", frames[-1].function or ""):
            continue
        _, job, step = frames
        if not job.locations:
            assert job.kind == "replaced"
            replaced += 1
            continue
        [(name, file, line)] = job.locations
        number = int(re.fullmatch(r"<job (\d+)>", file)[1])
        assert (name, line, step.function) == (
            "job" if number % 2 else f"job{number}", number % 5 + 1, f"step{number % 3}")
        named += 1
    assert named > 5 and replaced and named + replaced > 500


@pytest.mark.parametrize("build", ["debian", *(full(name) for name in OTHERS if name[-1] != "t")])
def test_a_wait_for_the_gil_is_a_lock_with_its_holder(python, record, build):
    process = python(build, "gil.py")
    recording = record(process, "-a", "waits", seconds=0.6, rate=999)
    [lock, *_] = recording.report("--view", "locks", "--function", "respond")["rows"]
    assert (lock["lock"], lock["waiter"], lock["holder"]) == (
        f"GIL (pid {process.pid})", "respond", "hog")
    # Most of the waits end by a timeout. One in which `hog` had no CPU may lack a holder.
    assert lock["holders"][0]["seconds"] > lock["seconds"] / 2


@pytest.mark.parametrize("build", ["debian", full("3.8"), full("3.13"), full("3.15")])
def test_a_lock_is_told_from_the_queues_that_are_built_on_one(python, attach, build):
    recording = attach("-p", python(build, "locks.py").pid, "-a", "waits", "-d", 0.4).finish()
    rows = recording.report("--view", "waits")["rows"]
    longest = {}
    for row in sorted(rows, key=lambda row: row["seconds"]):
        if row["kind"] in ("lock", "condition") and "GIL" not in (row["target"] or ""):
            longest[row["function"]] = row["kind"], row["idle"]
    assert [longest[name] for name in ("update", "recurse", "consume", "drain", "listen")] == [
        ("lock", False), ("lock", False), ("condition", True), ("condition", True),
        ("condition", False)]
    locks = recording.report("--view", "locks", "--function", "update")["rows"]
    assert (locks[0]["waiter"], locks[0]["holder"]) == ("update", "update")


def test_very_deep_stacks_are_sampled_less_often(python, record):
    recording = record(python("debian", "deep.py"), "--max-frames", 100, rate=999, seconds=1)
    summary = recording.summary
    assert 5 < summary["samples"] < summary["cpu_seconds"] * 999 / 4
    assert summary["functions"][0]["function"] == "descend"
    assert "too deep to copy so often" in recording.result.stderr


def test_an_unknown_version_gives_native_frames_and_says_why(launch, record, scratch):
    program = scratch / "python3.99"
    image = open(interpreter(), "rb").read()
    version = int(launch(interpreter(), "-c", "import sys; print(sys.hexversion)", ready=None)
                  .wait().stdout).to_bytes(8, "little")
    assert image.count(version) >= 1
    program.write_bytes(image.replace(version, (0x036300F0).to_bytes(8, "little")))
    program.chmod(0o755)
    recording = record(launch(program, WORKLOADS / "shares.py", env={"PYTHONHOME": "/usr"}))
    [warning] = re.findall(".*Python frames.*", recording.result.stderr)
    assert "CPython 3.99 is unknown" in warning and "3.8 to 3.15" in warning
    recording.stacks.through("_PyEval_EvalFrameDefault").expect_whole()


@pytest.mark.parametrize("version", ["debian", full("3.8"), full("3.14t")])
def test_garbage_in_the_process(python, survive_garbage, version):
    survive_garbage(python(version, "shapes.py"), seed=1, intact=40)
