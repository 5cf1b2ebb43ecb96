"""Boots Debian's 6.1 kernel in QEMU, and runs each script of jobs/ there, as root.

The guest has no network, and sees this machine's files read-only. A job has the functions of
prelude.sh, and a folder of its own, which the tests read afterwards. A line such as
`# build: waits.c` puts that program of tests/workloads on its PATH, and `# cpus: 16` gives
it a guest with that many in place of two.
"""

import re
import shutil
from pathlib import Path

import pytest

from support import CACHE, ROOT, require, run, unavailable

HERE = Path(__file__).parent
KERNEL = CACHE / "guest"
# Under emulation the sanitizers would take minutes.
PROGRAM = ROOT / "build" / "linux" / "stackout"
DISK_BYTES = 16 << 20
AT_BOOT = (
    "virtio virtio_ring virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci virtio_blk "
    "9pnet 9pnet_virtio netfs fscache 9p"
).split()

# The first two modules depend on each other in either order, by release.
INIT = """#!/bin/busybox sh
/bin/busybox --install /bin
for module in virtio_ring {modules}; do insmod /$module.ko 2>/dev/null; done
mount -t 9p -o trans=virtio,ro,msize=512000,cache=loose host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t devtmpfs dev /host/dev
mount -t cgroup2 cgroup /host/sys/fs/cgroup
mount -t tmpfs run /host/run
mkdir /host/run/work
mount -t 9p -o trans=virtio,msize=512000,cache=mmap work /host/run/work
ip link set lo up
for job in {jobs}; do
    chroot /host /bin/bash /run/work/prelude.sh $job >/host/run/work/$job/output 2>&1
    echo $? >/host/run/work/$job/status
done
poweroff -f
"""


def check_machine():
    if (KERNEL / "absent").exists():
        pytest.skip((KERNEL / "absent").read_text().strip())
    if not (KERNEL / "vmlinuz").exists():
        unavailable("the guest has no kernel: run scripts/guest")
    if not PROGRAM.exists():
        unavailable(f"{PROGRAM} is not built: run scripts/build")
    require("dmsetup")


def make_initrd(folder, jobs):
    root = folder / "root"
    for name in ("bin", "host"):
        (root / name).mkdir(parents=True)
    shutil.copy(require("busybox"), root / "bin")
    for module in AT_BOOT:
        shutil.copy(KERNEL / f"{module}.ko", root)
    (root / "init").write_text(INIT.format(modules=" ".join(AT_BOOT), jobs=" ".join(jobs)))
    (root / "init").chmod(0o755)
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    run(require("cpio"), "-o", "-H", "newc", "-O", folder / "initrd", input=names, cwd=root)
    return folder / "initrd"


def documented_capabilities():
    """The table in docs/install.md, as (perf_event_paranoid, engine, setpriv's list)."""
    text = (ROOT / "docs" / "install.md").read_text()
    return [
        (level, engine, ",".join(f"+{name.lower()}" for name in re.findall(r"`(\w+)`", cell)))
        for engine, *cells in re.findall(r"^\| (bpf|perf|ptrace) \| (.*) \| (.*) \|$", text, re.M)
        for level, cell in zip((3, 2), cells)
    ]


def lay_out(work, jobs, build):
    (work / "bin").mkdir(parents=True)
    (work / "bin" / "stackout").symlink_to(PROGRAM)
    (work / "modules").symlink_to(KERNEL)
    shutil.copy(HERE / "prelude.sh", work)
    recipes = [" ".join(map(str, recipe)) for recipe in documented_capabilities()]
    (work / "recipes").write_text("\n".join(recipes) + "\n")
    for job in jobs:
        (work / job).mkdir()
        script = Path(shutil.copy(HERE / "jobs" / f"{job}.sh", work / job / "job.sh"))
        for source in re.findall(r"^# build: (\S+)$", script.read_text(), re.M):
            shutil.copy(build(source), work / "bin")


def cpus_of(job):
    found = re.search(r"^# cpus: (\d+)$", (HERE / "jobs" / f"{job}.sh").read_text(), re.M)
    return int(found[1]) if found else 2


def boot(folder, jobs, build, cpus):
    """Returns the folder that holds those of the jobs, and what the console showed."""
    check_machine()
    work, disk = folder / "work", folder / "disk"
    lay_out(work, jobs, build)
    disk.write_bytes(bytes(DISK_BYTES))
    shares = "local,security_model=none,multidevs=remap"
    result = run(
        require("qemu-system-x86_64"),
        *("-m", 1024, "-smp", cpus, "-nographic", "-nic", "none", "-no-reboot"),
        # With a thread for each CPU, QEMU 7.2 can keep the breakpoint that the kernel puts in a
        # tracepoint while it patches that, and the guest then traps on it for ever.
        *("-accel", "tcg,thread=single"),
        *("-kernel", KERNEL / "vmlinuz", "-initrd", make_initrd(folder, jobs)),
        *("-append", "console=ttyS0 quiet panic=-1 cryptomgr.notests possible_cpus=128"),
        *("-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"),
        *("-virtfs", f"{shares},path=/,mount_tag=host,readonly=on"),
        *("-virtfs", f"{shares},path={work},mount_tag=work"),
        timeout=600,
    )
    return work, result.stdout
