"""The builds of Node.js that the tests and the benchmark run on, and their workloads."""

import re
import shutil

from ..cache import cached_folder
from ..conda import conda_prefix
from ..programs import ROOT, require, run
from ..stacks import Stack, Stacks

WORKLOADS = ROOT / "tests/workloads/languages/node"
# conda-forge's, which has no 19, 21 or 23. Of the 22s, only the early ones have Maglev.
PACKAGES = {"18": "18.20.5", "20": "20.20.2", "22.8": "22.8.0", "22": "22.22.3", "24": "24.16.0",
            "25": "25.8.2", "26": "26.10.0"}
WINDOWS_PACKAGES = {"20": "20.20.0", "22": "22.22.2"}
MODULE = "[javascript]"
TOP_LEVEL = r"<anonymous@\w+\.cjs:1>"
UNKNOWN = ("?", "[unknown inlined call]")


def debian_18():
    """Debian 12's own build, which is stripped and shared. It is only unpacked, since the machine
    may have another, and it reads some of its scripts from a fixed path."""
    shown = run(require("apt-cache"), "show", "libnode108").stdout
    version = re.search(r"Version: (\S+)", shown)[1]
    packages = [f"nodejs={version}", f"libnode108={version}", "libuv1", "libc-ares2", "node-acorn",
                "node-cjs-module-lexer", "node-undici"]

    def make(into):
        run(require("apt-get"), "download", *packages, cwd=into)
        for package in list(into.glob("*.deb")):
            run(require("dpkg"), "--extract", package, into)
            package.unlink()

    root = cached_folder("node", packages, make)
    script = (f"mount -t tmpfs none /usr/share && ln -s {root}/usr/share/nodejs /usr/share/ && "
              f'LD_LIBRARY_PATH={root}/usr/lib/x86_64-linux-gnu exec {root}/usr/bin/node "$@"')
    return [require("unshare"), "--mount", "sh", "-c", script, "node"]


def command(build="debian"):
    """`build` is "debian" for the one that is installed, "debian-18", or one of PACKAGES."""
    if build in PACKAGES:
        return [conda_prefix(f"nodejs={PACKAGES[build]}", "linux-64") / "bin/node"]
    return debian_18() if build == "debian-18" else [require("node")]


def windows_program(build):
    return conda_prefix(f"nodejs={WINDOWS_PACKAGES[build]}") / "node.exe"


def shares_command(folder, build="debian"):
    return [*map(str, command(build)), shutil.copy(WORKLOADS / "shares.cjs", folder)]


def service_command(folder, port, depth=40, build="debian"):
    script = shutil.copy(WORKLOADS / "service.cjs", folder)
    return [*map(str, command(build)), script, str(port), str(depth)]


def calls_of(frames):
    """The function, file and line of each call, root first. One without a name is "?"."""
    return [tuple(location) for frame in frames[::-1] if frame.module == MODULE
            for location in frame.locations[::-1] or [("?", "", 0)]]


def stacks_of(samples, also=None):
    """The calls in the workloads' own scripts, and the frames that have no name or match `also`."""
    stacks = []
    for sample in samples:
        names = ["[truncated]"] * (sample.end != "whole")
        for frame in sample.frames[::-1]:
            for name, file, _ in frame.locations[::-1] or [("?", "", 0)]:
                is_script = name in UNKNOWN or file and not file.startswith("node:")
                if frame.module == MODULE and is_script or also and re.fullmatch(also, name):
                    names.append(name)
        stacks.append(Stack(str(sample.tid), names, 1))
    return Stacks(stacks)


def expect_only(stacks, chain):
    """Every stack has the chain, but for the 1% that may be cut. What is left of those is right."""
    wrong = stacks.where(lambda stack: not (
        re.fullmatch(chain, stack.chain) or stack.chain == "[truncated]" or stack.is_end_of(chain)))
    assert not wrong.total, wrong
    stacks.expect_whole(cut=0.01)
