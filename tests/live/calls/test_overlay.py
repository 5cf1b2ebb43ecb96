"""Counts in a binary that overlayfs copies up, after which two inodes have its name."""

import shutil

import pytest

from support import full, run

from .conftest import Graph, counting

LEAF_CALLS = 4100


class Overlay:
    """It is mounted in a namespace of its own, which a process keeps open."""

    def __init__(self, launch, folder, program, options):
        self.launch = launch
        self.folder = folder
        for name in ("lower/bin", "empty", "changes", "merged"):
            (folder / name).mkdir(parents=True)
        shutil.copy(program, folder / "lower/bin/counted")
        self.program = folder / "merged/bin/counted"
        script = f"""mount -t tmpfs none changes; mkdir changes/upper changes/work
            mount -t overlay none -o {options},upperdir=changes/upper,workdir=changes/work merged
            echo ready; read line"""
        self.holder = launch("unshare", "-m", "sh", "-ec", script, cwd=folder)
        self.inside = ["nsenter", "-t", self.holder.pid, "-m", "-w"]

    def start(self, *arguments):
        return self.launch(*self.inside, self.program, *arguments)

    def copy_up(self):
        run(*self.inside, "chmod", "750", self.program)


@pytest.fixture
def overlay(launch, counted, scratch):
    if "overlay" not in run("cat", "/proc/filesystems").stdout:
        pytest.skip("this kernel has not loaded overlayfs")
    return lambda options: Overlay(launch, scratch, counted(), options.format(scratch))


def count_leaf(attach, *workloads):
    pids = [word for workload in workloads for word in ("-p", workload.pid)]
    recorder = attach(*pids, *counting("known::leaf"))
    for workload in workloads:
        workload.go()
        workload.expect("done")
    row = Graph(recorder.stop()).functions["known::leaf"]
    return row["calls"], row["lower_bound"]


@pytest.mark.parametrize("options", [
    "lowerdir={0}/empty:{0}/lower,metacopy=off",
    full("lowerdir=lower,metacopy=off"),
    full("lowerdir={0}/lower,metacopy=on"),
])
def test_each_call_counts_once_on_either_side_of_a_copy(overlay, attach, options, probes):
    mount = overlay(options)
    early, earlier = mount.start(), mount.start()
    assert count_leaf(attach, earlier) == (LEAF_CALLS, False)
    mount.copy_up()
    assert count_leaf(attach, early, mount.start()) == (2 * LEAF_CALLS, False)


def test_a_lower_file_out_of_reach_is_never_an_exact_zero(overlay, attach):
    mount = overlay("lowerdir={0}/lower,metacopy=off")
    workload = mount.start("busy")
    mount.copy_up()
    (mount.folder / "lower").rename(mount.folder / "moved")
    recorder = attach("-p", workload.pid, *counting("known::tiny"))
    workload.go()
    workload.work(0.3)
    row = Graph(recorder.stop()).functions["known::tiny"]
    assert (row["calls"], row["lower_bound"], row["note"]) == (0, True, "no call seen")
