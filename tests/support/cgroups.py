"""A cgroup of the test's own, named as systemd names a service's."""

import os
import re
from pathlib import Path

import pytest

from .processes import unique_name


def hierarchy(kind):
    """The mount point of the unified hierarchy ("cgroup2"), or of systemd's old one ("cgroup")."""
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, folder, filesystem, options = line.split()[:4]
        wanted = filesystem == kind and (kind == "cgroup2" or "name=systemd" in options)
        if wanted and os.access(folder, os.W_OK):
            return Path(folder)
    pytest.skip(f"this machine has no writable hierarchy of type {kind}")


def controller_hierarchy(controller):
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, folder, filesystem, options = line.split()[:4]
        if filesystem == "cgroup2":
            options = ",".join(Path(folder, "cgroup.subtree_control").read_text().split())
        wanted = filesystem.startswith("cgroup") and controller in options.split(",")
        if wanted and os.access(folder, os.W_OK):
            return Path(folder)
    pytest.skip(f"this machine has no writable hierarchy with the {controller} controller")


class Cgroup:
    """A context manager. Its processes must be gone by the time it ends."""

    def __init__(self, kind):
        self.path = hierarchy(kind) / f"{unique_name()}.service"

    def wrap(self, child="."):
        """The start of a command that runs the rest in the cgroup, or in a child of it."""
        folder = self.path / child
        folder.mkdir(parents=True, exist_ok=True)
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', folder / "cgroup.procs"]

    def remove(self):
        for folder, _, _ in os.walk(self.path, topdown=False):
            os.rmdir(folder)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.remove()


class QuotaCgroup(Cgroup):
    """One that can have a CPU quota, in whichever hierarchy holds that controller."""

    def __init__(self, cpus=None):
        self.path = controller_hierarchy("cpu") / unique_name()
        self.path.mkdir()
        if cpus:
            self.limit(cpus)

    def limit(self, cpus):
        if (self.path / "cpu.max").exists():
            (self.path / "cpu.max").write_text(f"{round(cpus * 100000)} 100000")
        else:
            (self.path / "cpu.cfs_period_us").write_text("100000")
            (self.path / "cpu.cfs_quota_us").write_text(str(round(cpus * 100000)))

    def outweigh_others(self):
        """Gives its processes nearly all the CPU time that they want, whatever else runs."""
        if (self.path / "cpu.weight").exists():
            (self.path / "cpu.weight").write_text("10000")
        else:
            (self.path / "cpu.shares").write_text("102400")

    def throttled(self):
        """Seconds, since it was made."""
        counts = dict(line.split() for line in (self.path / "cpu.stat").read_text().splitlines())
        if "throttled_usec" in counts:
            return int(counts["throttled_usec"]) / 1e6
        return int(counts["throttled_time"]) / 1e9


class DiskCgroup(Cgroup):
    """One that may make that many reads a second from the disk which holds the folder."""

    def __init__(self, folder, reads):
        number = folder.stat().st_dev
        device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
        if not device.exists():
            pytest.skip(f"{folder} is on no block device")
        disk = ((device.parent if (device / "partition").exists() else device) / "dev").read_text()
        is_old = ":blkio:" in Path("/proc/self/cgroup").read_text()
        self.path = controller_hierarchy("blkio" if is_old else "io") / unique_name()
        self.path.mkdir()
        name, key = ("blkio.throttle.read_iops_device", "") if is_old else ("io.max", "riops=")
        (self.path / name).write_text(f"{disk.strip()} {key}{reads}")


class MemoryCgroup(Cgroup):
    """One with the memory controller: in version 1 below our own, whose limit so still holds."""

    def __init__(self):
        own = re.search(r"^\d+:memory:/(.*)", Path("/proc/self/cgroup").read_text(), re.M)
        self.is_unified = not own
        self.path = controller_hierarchy("memory") / (own[1] if own else "") / unique_name()
        self.path.mkdir()

    def file(self, unified, old):
        return self.path / f"memory.{unified if self.is_unified else old}"

    def limit(self, size):
        self.file("max", "limit_in_bytes").write_text(str(size))

    def usage(self):
        return int(self.file("current", "usage_in_bytes").read_text())

    def peak(self):
        return int(self.file("peak", "max_usage_in_bytes").read_text())

    def kills(self):
        return int(re.search(r"oom_kill (\d+)", self.file("events", "oom_control").read_text())[1])
