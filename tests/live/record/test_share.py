"""What the hypervisor and a CPU quota took, against the kernel's own counts."""

import re

import pytest

from support import run, steal
from support.cgroups import QuotaCgroup


@pytest.fixture
def spinner(build):
    return build("waits.c"), "crowd"


def test_the_hypervisor_and_its_share(launch, attach, spinner):
    workload = launch(*spinner)
    before = steal.read().stolen
    recorder = attach("-p", workload.pid)
    workload.go()
    workload.expect("done")
    summary = recorder.stop().summary
    after = steal.read().stolen
    if after:
        assert 0 <= summary["stolen_seconds"] <= after - before + 1e-6
    else:
        assert summary["stolen_seconds"] is None
    vendor = re.search(r"Hypervisor vendor: +(KVM|VMware|Xen)", run("lscpu").stdout)
    assert summary["hypervisor"] == vendor[1] if vendor else "hypervisor" in summary


@pytest.mark.parametrize("child", [".", "below"])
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
