"""What the hypervisor and a CPU quota took, against the kernel's own counts."""

import re
from pathlib import Path

import pytest

from support import full, require, run, steal
from support.cgroups import QuotaCgroup


@pytest.fixture
def spinner(build):
    return build("waits.c"), "crowd"


def test_the_hypervisor_and_its_share(build, launch, attach):
    service = launch(build("service.c"))
    before = steal.read().stolen
    recorder = attach("-p", service.pid)
    recorder.wait_for_samples()
    summary = recorder.stop().summary
    if after := steal.read().stolen:
        assert summary["stolen_seconds"] <= after - before + 1e-6
    else:
        assert summary["stolen_seconds"] is None
    vendor = re.search(r"Hypervisor vendor: +(KVM|VMware|Xen)", run("lscpu").stdout)
    assert summary["hypervisor"] == vendor[1] if vendor else "hypervisor" in summary


@pytest.mark.parametrize("before, after, seconds, percent", [
    (1000, 1250, 2.5, 25), (1000, 1000, 0, 0), (0, 0, None, None)])
def test_stolen_time_is_what_the_kernel_counted_meanwhile(
    build, launch, attach, scratch, before, after, seconds, percent
):
    """The real count may stand still, so stackout gets a /proc/stat of the test's own."""
    counts = scratch / "stat"
    counts.touch()
    others = Path("/proc/stat").read_text().partition("\n")[2]

    def count(user, stolen):
        with counts.open("r+") as file:
            file.write(f"cpu  {user:9} 0 0 0 0 0 0 {stolen:9} 0 0\n{others}")

    count(5000, before)
    script = 'mount --bind "$0" /proc/stat && exec "$@"'
    wrap = [require("unshare"), "--mount", "sh", "-c", script, counts]
    recorder = attach("-p", launch(build("service.c")).pid, wrap=wrap)
    recorder.wait_for_samples()
    count(5750, after)
    recording = recorder.stop()
    summary = recording.summary
    assert (summary["stolen_seconds"], summary["stolen_percent"]) == (seconds, percent)
    assert ("stolen by the hypervisor" in str(summary["distortions"])) == bool(seconds)


@pytest.mark.parametrize("child", [full("."), "below"])
def test_throttling_matches_the_cgroups_count(cleanup, launch, attach, spinner, child):
    group = cleanup.enter_context(QuotaCgroup(cpus=0.1))
    earlier = launch(*group.wrap(child), *spinner)
    earlier.go()
    earlier.expect("done")
    workload = launch(*group.wrap(child), *spinner)
    least, recorder = group.throttled(), attach("-p", workload.pid)
    assert least > 0.1
    workload.go()
    workload.expect("done")
    recording = recorder.stop()
    assert recording.summary["throttled_seconds"] == pytest.approx(
        group.throttled() - least, abs=0.11
    )
    assert recording.summary["throttled_seconds"] > 0.2
    assert "0.1 CPUs" in recording.stackout("report", recording.path).stdout
