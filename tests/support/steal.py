"""Time that the hypervisor steals. A timer counts it and a process's CPU clock does not."""

import collections
import os
from pathlib import Path

import pytest

Reading = collections.namedtuple("Reading", "stolen wanted")


def read():
    """Seconds since the boot, summed over the CPUs."""
    ticks = map(int, Path("/proc/stat").read_text().split()[1:9])
    user, nice, system, _, _, hard, soft, stolen = (n / os.sysconf("SC_CLK_TCK") for n in ticks)
    return Reading(stolen, user + nice + system + hard + soft + stolen)


class CpuMeter:
    """The CPU time that a profiler should find for a process, from now on."""

    def __init__(self, process):
        self.process, self.used, self.before = process, process.cpu_time(), read()

    def approx(self, tolerance):
        used = self.process.cpu_time() - self.used
        stolen = read().stolen - self.before.stolen
        return pytest.approx(used + stolen / 2, abs=tolerance * used + stolen / 2)
