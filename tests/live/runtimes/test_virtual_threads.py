"""Java's virtual threads, whose older frames are in the heap."""

import re

import pytest

from support import full
from support.replay.samples import WAIT, read_samples
from support.virtual_threads import ROUTES, expect_routes, is_virtual, names_of

COLLECTORS = [f"-XX:+Use{name}GC" for name in ("G1", "Parallel", "Serial", "Shenandoah", "Z")]
GENERATIONAL_ZGC = "-XX:+UseZGC -XX:+ZGenerational"
COMPACT = "-XX:+UseCompactObjectHeaders"
WIDE = "-XX:-UseCompressedOops"


@pytest.fixture
def virtual(java):
    def virtual(version, flags="", options=""):
        always = ["-Xmx128m", "-Djdk.virtualThreadScheduler.parallelism=2"]
        return java(version, *always, *flags.split(), "Virtual", *options.split())

    return virtual


@pytest.fixture
def samples_of(tool):
    return lambda recording: read_samples(tool("list_samples"), recording.path)


def about_virtual_threads(recording):
    return [line for line in recording.summary["warnings"] if "virtual threads" in line]


@pytest.mark.parametrize(
    "version, flags, engine",
    [
        (25, "-Xmixed", "bpf"),
        full(25, "-Xmixed", "ptrace"),
        full(25, "-Xint", "bpf"),
        full(25, "-XX:TieredStopAtLevel=1 -XX:+PreserveFramePointer", "bpf"),
        full(21, "-Xint", "bpf"),
        full(21, "-XX:-TieredCompilation", "bpf"),
        *(full(version, "-Xmixed", "bpf") for version in ("21.0.0", 21, 22, 23, 24)),
    ],
)
def test_a_thread_that_has_yielded_keeps_its_older_frames(
    virtual, attach, samples_of, version, flags, engine
):
    recorder = attach("-p", virtual(version, flags).pid, "--engine", engine, "-F", 1999)
    recording = recorder.gather(1000).stop()
    samples = samples_of(recording)
    expect_routes(samples)
    deepest = {ROUTES[0][-1], ROUTES[1][-1]}
    assert deepest <= {name for s in samples if s.end == "whole" for name in names_of(s.frames)}
    assert not about_virtual_threads(recording)


@pytest.mark.parametrize(
    "version, flags",
    [
        full(25, f"-XX:+UseZGC {COMPACT}"),
        *(full(version, collector) for version in (21, 25) for collector in COLLECTORS),
        *(full(25, f"{collector} {COMPACT} {WIDE}") for collector in COLLECTORS[:4]),
        full(25, f"-XX:+UseShenandoahGC -XX:ShenandoahGCMode=generational {COMPACT}"),
        full(21, GENERATIONAL_ZGC),
        # Interpreted frames make longer chains.
        *(full(version, "-XX:+UseZGC -Xint") for version in (21, 25)),
        full(25, "-XX:+UseShenandoahGC -XX:+UnlockDiagnosticVMOptions "
                 "-XX:ShenandoahGCHeuristics=aggressive"),
        full(21, f"{WIDE} -XX:-UseCompressedClassPointers"),
        full(21, "-XX:HeapBaseMinAddress=64g -XX:ObjectAlignmentInBytes=16"),
        full(23, "-XX:+UseZGC -XX:-ZGenerational"),
    ],
)
def test_a_collector_moves_the_chunks(virtual, profile, samples_of, version, flags):
    process = virtual(version, flags, "garbage rough")
    expect_routes(samples_of(profile(process, seconds=1.5)))


@pytest.mark.parametrize(
    "version, flags", [(25, "-Xmixed"), full(25, "-Xint"), full(21, "-Xmixed"), full(21, "-Xint")]
)
def test_samples_in_a_freeze_or_a_thaw_are_right_or_cut(
    virtual, profile, samples_of, version, flags
):
    samples = samples_of(profile(virtual(version, flags, "brisk rough"), seconds=1))
    expect_routes(samples, cut=1)
    chains = {(";".join(names_of(sample.frames)), sample.end) for sample in samples}
    assert any(";jdk.internal.vm.Continuation.doYield;" in chain for chain, _ in chains)
    thaws = r"Continuation\.run;[^;]*enterSpecial;StubRoutines[^;]*;[^;]*thaw"
    assert any(re.search(thaws, chain) for chain, end in chains if end == "whole")


def java_frames(frames):
    """With their lines, leaf first, as far as the virtual thread's own go."""
    kinds = ("interpreted", "compiled", "native")
    found = [f"{name} {line}" for frame in frames if frame.kind in kinds
             for name, _, line in frame.locations]
    return found[:found.index("jdk.internal.vm.Continuation.enterSpecial 0")]


@pytest.mark.parametrize(
    "version, flags, engine",
    [
        (25, "-XX:+UseZGC", "bpf"),
        full(25, "-XX:+UseZGC", "ptrace"),
        full(25, "-Xcomp -XX:TieredStopAtLevel=1", "bpf"),
        *(full(21, flags, "bpf") for flags in (*COLLECTORS, GENERATIONAL_ZGC)),
    ],
)
def test_a_pinned_thread_has_the_frames_and_lines_of_its_own_trace(
    virtual, attach, samples_of, version, flags, engine
):
    shows_all = "-XX:+UnlockDiagnosticVMOptions -XX:+ShowHiddenFrames"
    process = virtual(version, f"{flags} {shows_all}", "pinned")
    trace = re.findall(r"^at (.*)", process.outputs()[0], re.MULTILINE)
    assert len(trace) > len(ROUTES[0])
    recorder = attach("-p", process.pid, "-a", "waits", "--engine", engine, "-d", 0.5)
    waits = [s for s in samples_of(recorder.finish()) if is_virtual(names_of(s.frames))]
    assert waits and {sample.kind for sample in waits} == {WAIT}
    for sample in waits:
        assert sample.end == "whole" and java_frames(sample.frames) == trace
    expect_routes(waits, whole=1, cut=0)


@pytest.mark.parametrize("version", [full(21), 25])
def test_a_wait_and_its_waker_have_their_older_frames(virtual, attach, samples_of, version):
    process = virtual(version, options="pinned")
    recorder = attach("-p", process.pid, "-a", "waits", "--engine", "bpf")
    process.go()
    process.work(0.3)
    waits = [sample for sample in samples_of(recorder.stop())
             if sample.kind == WAIT and "Virtual$Pin.<clinit>" in sample.functions]
    # Before it parks on its carrier it tries to yield, and it may be preempted in that freeze.
    expect_routes(waits, whole=10)
    wakers = [sample._replace(frames=sample.waker_frames) for sample in waits
              if "java.util.concurrent.locks.LockSupport.unpark" in names_of(sample.waker_frames)]
    ends = ("whole" if "call_stub" in waker.functions else "cut" for waker in wakers)
    expect_routes([waker._replace(end=end) for waker, end in zip(wakers, ends)], whole=10)


@pytest.mark.parametrize("version", [full(21), 25])
def test_the_first_virtual_thread_is_noticed(virtual, attach, samples_of, version):
    process = virtual(version, options="late")
    recorder = attach("-p", process.pid, "--engine", "bpf", "-F", 1999)
    recorder.wait_for_samples()
    assert "has virtual threads" not in recorder.recording.log()
    process.go()
    process.expect("started")
    process.work(1)
    recording = recorder.stop()
    assert "has virtual threads" in recording.log()
    samples = [sample for sample in samples_of(recording) if is_virtual(names_of(sample.frames))]
    expect_routes(samples, cut=1)
    expect_routes(samples[len(samples) // 2:])


def test_the_perf_engine_says_once_why_the_stacks_are_cut(virtual, profile, samples_of):
    process = virtual(25, options="late")
    assert not about_virtual_threads(profile(process, "--engine", "perf", seconds=0.2))
    process.go()
    process.expect("started")
    recording = profile(process, "--engine", "perf")
    [warning] = about_virtual_threads(recording)
    assert "the perf engine cannot copy" in warning and "bpf engine" in warning
    samples = samples_of(recording)
    expect_routes(samples, whole=0, cut=1)
    assert sum(sample.end == "runtime_frames" for sample in samples) >= 100


@pytest.mark.full
@pytest.mark.parametrize("flags, seed, intact", [("-XX:+UseZGC", 1, 400), ("-Xmixed", 2, 700)])
def test_garbage_in_its_tables_is_survived(virtual, survive_garbage, flags, seed, intact):
    survive_garbage(virtual(25, flags), seed, intact)
