"""Several rings, unwinding workers, and a rate that falls when stackout cannot keep up."""

import pytest

from support import ROOT, full, require, unavailable
from support.bounds import approx_share, approx_total
from support.chains import callers, count_workers
from support.replay.samples import CPU, read_samples

AS_ON_MANY_CPUS = {"STACKOUT_WORKERS": "3", "STACKOUT_BPF_CPUS_PER_RING": "1"}


def expect_thirds(recording, frames):
    stacks = recording.stacks
    stacks.expect(callers(frames))
    for part in ("reading", "writing", "shallow"):
        stacks.expect_share(stacks.through(part), 0.28)


def test_workers_and_rings_give_each_sample_its_own_callers(build, launch, record, bits):
    workload = launch(build("scale/callers.c", bits=bits), 40, 70)
    recording = record(workload, env=AS_ON_MANY_CPUS, seconds=0.6)
    assert count_workers(recording) > 0
    expect_thirds(recording, 70)


def test_a_light_load_starts_no_worker(build, launch, record):
    recording = record(launch(build("scale/callers.c"), 40, 20), rate=499, seconds=1)
    assert count_workers(recording) == 0
    expect_thirds(recording, 20)


def record_under_thread_sanitizer(record, workload, *flags, seconds):
    program = ROOT / "build" / "threads" / "stackout"
    if not program.exists():
        unavailable(f"{program} is not built: run scripts/test --full")
    # The sanitizer needs its own layout of the address space.
    recording = record(workload, *flags, program=program, env=AS_ON_MANY_CPUS, seconds=seconds,
                       rate=999, wrap=(require("setarch"), "--addr-no-randomize"))
    assert "ThreadSanitizer" not in recording.result.stderr
    assert count_workers(recording) > 0
    return recording


@pytest.mark.full
@pytest.mark.parametrize("flags", [(), ("--analysis", "waits")], ids=["hotspots", "waits"])
def test_the_workers_under_thread_sanitizer(build, launch, record, flags):
    workload = launch(build("scale/callers.c"), 60, 70)
    recording = record_under_thread_sanitizer(record, workload, *flags, seconds=6)
    recording.folded("--metric", "cpu").expect(callers(70))


@pytest.mark.full
def test_workers_compress_full_chunks_under_thread_sanitizer(build, launch, record):
    """A few hundred such samples fill a chunk. A worker needs a backlog from several threads."""
    program = build("unique_stacks.c")
    others = [launch(program, 5) for _ in range(11)]
    for other in others:
        other.go()
    pids = [word for other in others for word in ("-p", other.pid)]
    summary = record_under_thread_sanitizer(record, launch(program, 5), *pids, seconds=0.3).summary
    assert not summary["damage"]
    assert summary["whole_stacks"] > 0.99 * summary["samples"] > 1000


@pytest.mark.parametrize("rounds", [3, full(30)])
def test_a_filling_ring_lowers_the_rate_and_keeps_deep_stacks(build, launch, attach, tool, rounds):
    """Each stop lasts for twice the samples that the ring holds."""
    workload = launch(build("scale/callers.c"), 1, 150)
    recorder = attach("-p", workload.pid, "--engine", "bpf", "-F", 1999)
    workload.go()
    for _ in range(rounds):
        recorder.suspend()
        workload.work(0.16)
        recorder.resume()
        workload.work(0.04)
    recording = recorder.stop()
    summary = recording.summary
    assert summary["lost_samples"] == 0
    assert summary["rate_hz"] < 1500
    assert summary["unsampled_seconds"] == 0
    assert "the rate is lowered" in recording.log()
    recording.stacks.expect(callers(150))

    samples = [sample for sample in read_samples(tool("list_samples"), recording.path)
               if sample.kind == CPU and "serve" in sample.functions]
    total = sum(sample.weight for sample in samples)
    effective_count = total**2 / sum(sample.weight**2 for sample in samples)
    deep = sum(sample.weight for sample in samples if "descend" in sample.functions)
    assert deep / total == approx_share(2 / 3, effective_count)
    assert total / 1e9 == approx_total(summary["system_cpu_seconds"], effective_count)
