"""In the service's own memory cgroup, as under `docker exec`. tests/system/guest has version 2."""

import re
import tempfile
from pathlib import Path

import pytest

from support import BUILD, full, run
from support.cgroups import MemoryCgroup
from support.processes import children, wait_until
from support.synthetic import made_up

MEGABYTE = 1 << 20
HELD = 40


@pytest.fixture
def near_limit(build, launch, cleanup, attach, optimised):
    """Starts a service that leaves that many megabytes of its cgroup free. Gives it, the cgroup,
    and a function that starts stackout in there."""

    def near_limit(free, more=0):
        cgroup = cleanup.enter_context(MemoryCgroup())
        service = launch(*cgroup.wrap(), build("memory_hog.c"), HELD, more)
        cgroup.limit(cgroup.usage() + free * MEGABYTE)

        def record(*flags, **options):
            return attach("-p", service.pid, *flags, wrap=cgroup.wrap(), program=optimised,
                          **options)

        return service, cgroup, record

    return near_limit


def expect_alive(service):
    service.go()
    service.expect("grown")


def test_stackout_is_the_first_victim_and_its_command_is_not(attach):
    recorder = attach("--", "sleep", 600, wrap=["choom", "-n", 123, "--"])
    scores = [int(Path(f"/proc/{pid}/oom_score_adj").read_text())
              for pid in (recorder.pid, *children(recorder.pid))]
    assert scores == [1000, 123]


@pytest.mark.parametrize("free, flags", [
    (24, []), full(60, []), full(24, ["--engine", "perf"]), full(30, ["-a", "waits"]),
    full(24, ["-a", "hardware"]),
], ids=str)
def test_a_recording_fits_into_24_megabytes(near_limit, free, flags):
    service, cgroup, record = near_limit(free)
    before = cgroup.usage()
    recorder = record(*flags)
    service.work(0.5)
    recording = recorder.stop()
    assert cgroup.peak() - before < 24 * MEGABYTE
    assert recording.stacks.through("serve").through(r".*getppid.*").total
    assert recording.stacks.through(r"do_syscall_64_\[k\]").total
    expect_alive(service)


@pytest.mark.parametrize("free", [full(1), full(5), 12, full(16)])
def test_too_little_headroom_is_refused_with_the_cause(near_limit, free):
    service, _, record = near_limit(free + 1)
    recording = record(wait=False).finish(check=False)
    assert recording.result.returncode == 1 and not recording.path.exists()
    assert re.search(r"(?s)MB are free of the \d+ MB .*outside the service's cgroup",
                     recording.result.stderr)
    expect_alive(service)


def test_the_recording_ends_before_a_growing_service_needs_its_memory(near_limit):
    service, cgroup, record = near_limit(21, more=17)
    recorder = record()
    service.go()
    recording = recorder.finish(check=False)
    assert recording.result.returncode == 1
    assert "before memory runs out" in recording.result.stderr
    assert not recording.summary["damage"] and recording.stacks.through("serve").total
    service.expect("grown")
    assert cgroup.kills() == 0


@pytest.mark.full
def test_debug_information_that_does_not_fit_is_left_unread(build, launch, cleanup, attach,
                                                            optimised, scratch):
    program = build("service.c", "-g")
    (scratch / "strings").write_bytes(bytes(200 * MEGABYTE))
    run("objcopy", "--update-section", f".debug_str={scratch / 'strings'}", program, scratch / "a")
    run("objcopy", "--compress-debug-sections", scratch / "a", scratch / "service")
    cgroup = cleanup.enter_context(MemoryCgroup())
    cgroup.limit(150 * MEGABYTE)
    service = launch(*cgroup.wrap(), scratch / "service")
    recorder = attach("-p", service.pid, wrap=cgroup.wrap(), program=optimised)
    service.work(0.3)
    recording = recorder.stop()
    assert "cannot read its DWARF: it would take 200.0 MB" in recording.log()
    assert recording.stacks.through("parse").total and cgroup.kills() == 0


@pytest.mark.full
def test_any_command_gives_up_before_the_limit(cleanup, optimised, scratch):
    """Reading a large file stands for whatever a command may need memory for."""
    made_up.shop().save(path := scratch / "large.stackout", complete=False)
    with path.open("ab") as file:
        strings = b"".join(b"%016000d\0" % number for number in range(500))
        file.write(10 * made_up.chunk(2, made_up.numbers(made_up.STRINGS, len(strings)) + strings))
    cgroup = cleanup.enter_context(MemoryCgroup())
    cgroup.limit(40 * MEGABYTE)
    result = run(*cgroup.wrap(), optimised, "report", path, check=False)
    assert "the kernel would soon kill processes for memory" in result.stderr
    assert (result.returncode, cgroup.kills()) == (1, 0)


@pytest.mark.full
@pytest.mark.parametrize("filler", [
    'head -c 200M /dev/zero >"$0/data" && sync "$0/data"',
    'n=0; while [ $((n += 1)) -lt 20000 ]; do [ -e "$0/$$-$n" ]; done; true',
], ids=["pages", "dentries"])
def test_cache_that_fills_the_cgroup_is_headroom(build, launch, cleanup, attach, optimised, filler):
    cgroup = cleanup.enter_context(MemoryCgroup())
    cgroup.limit(120 * MEGABYTE)
    # A tmpfs would keep no dentries of missing files, and its pages are no cache.
    folder = cleanup.enter_context(tempfile.TemporaryDirectory(dir=BUILD))
    service = launch(*cgroup.wrap(), build("service.c"))

    def fill():
        run(*cgroup.wrap(), "sh", "-c", filler, folder)
        return cgroup.usage() > 110 * MEGABYTE

    wait_until(fill, "a cgroup that is full of cache")
    recorder = attach("-p", service.pid, wrap=cgroup.wrap(), program=optimised)
    service.work(0.3)
    assert recorder.stop().stacks.through("serve").total and cgroup.kills() == 0
