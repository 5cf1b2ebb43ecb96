"""Go's toolchains, and the workloads that they build."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from ..conda import conda_prefix
from ..programs import CACHE, ROOT, require, run
from ..stacks import CLONE

SOURCES = ROOT / "tests" / "workloads" / "languages" / "go"
VERSIONS = [f"1.{minor}" for minor in range(18, 27)]
OLDEST, NEWEST = VERSIONS[0], VERSIONS[-1]
STRIPPED = "-ldflags=-s -w"

# Chains, as in support/stacks.py.
MAIN = r"runtime\.goexit;runtime\.main;main\.main"
# Any further frames, as long as none is a workload's own or one that begins a stack.
IN_GO = r"(?:;(?!main\.|runtime\.(?:goexit|mcall|mstart)(?:;|$))[^;]+)*(?:;runtime\.mcall)?"
ROOTS = rf"runtime\.(?:mcall|mstart|clone|morestack;runtime\.newstack)|gogo|{CLONE}"
# The scheduler, the runtime's goroutines, and threads that are starting or ending.
OTHER = rf"(?:{ROOTS}|runtime\.goexit(?!;runtime\.main)){IN_GO}|"
UNDER_GO = r"runtime\.cgocall;runtime\.asmcgocall;_cgo_\w+_Cfunc"
UNDER_C = r"crosscall2;runtime\.cgocallback;(?:runtime\.cgocallbackg1?;){2}_cgoexp_\w+"
NESTED = rf"goOuter;{UNDER_C}_goOuter;main\.goOuter;main\._Cfunc_c_inner;{UNDER_GO}_c_inner;c_inner"
C_LEAF = rf"goInner;{UNDER_C}_goInner;main\.goLeaf;main\._Cfunc_c_leaf;{UNDER_GO}_c_leaf;c_leaf"


def switching(mode, part, share, inner="", other=None):
    """For a mode of switches.go: all that it may be doing, what it must be, and how often."""
    own = rf"{MAIN};main\.run(?:;main\.{mode}{inner})?{IN_GO}"
    if other:
        own += rf"|runtime\.goexit;{other}{IN_GO}"
    return own, part, share


SWITCHES = {
    "system": switching(
        "system", r".*;main\.system;runtime\.callers;runtime\.systemstack;.*", 0.5),
    "clock": switching(
        "clock", r".*;main\.clock;time\.Now;(?:time\.runtimeNow;)?time\.now;.+", 0.3),
    "growth": switching(
        "growth", r".*;main\.recurse;runtime\.morestack;runtime\.newstack;.*", 0.1,
        other=r"main\.(?:growth\.\w+|newStack(?:;main\.recurse)*)"),
    "panics": switching(
        "panics", r".*;main\.fault;runtime\.(?:sigreturn\w*;runtime\.sigtramp|sigpanic;).*", 0.1,
        inner=rf"(?:;main\.fault(?:{IN_GO};main\.rescue)?|;main\.rescue)?"),
    "preemption": switching("preemption", r"runtime\.goexit;.*", 0.5, other=r"main\.spin"),
    "scheduler": switching("scheduler", r"runtime\.mcall;runtime\.gosched_m;.*", 0.5),
    "threads": switching("threads", r"runtime\.(?:mstart|clone)(?:;.*)?", 0.2,
                         other=r"main\.(?:threads\.\w+|lockThread)"),
}


def toolchain(build="debian"):
    """The go command: Debian's, or conda-forge's of that version."""
    if build == "debian":
        return require("go")
    return conda_prefix(f"go={build}", "linux-64") / "bin" / "go"


def compile_go(folder, source, *flags, build="debian", bits=64, name=None, system="linux", env=()):
    """Gives a copy in `folder` of what a file or a folder of SOURCES builds. Only a folder has cgo.

    Builds are cached, since each takes seconds."""
    source, go = SOURCES / source, toolchain(build)
    settings = {"GOARCH": {64: "amd64", 32: "386"}[bits], "GOOS": system, "CC": "gcc",
                "CGO_ENABLED": str(int(source.is_dir())),
                "CGO_CFLAGS": "-O2 -fomit-frame-pointer -fno-optimize-sibling-calls",
                "GOTOOLCHAIN": "local", **dict(env)}
    files = sorted(source.iterdir()) if source.is_dir() else [source]
    inputs = [os.stat(go).st_mtime, str(go), flags, settings, source, *map(Path.read_bytes, files)]
    built = CACHE / "go-builds" / hashlib.sha256(repr(inputs).encode()).hexdigest()
    if not built.exists():
        built.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=built.parent) as scratch:
            output = Path(scratch) / (name or source.stem)
            settings |= {"GOCACHE": str(CACHE / "go"), "GOPATH": scratch}
            target = ["-buildvcs=false", "."] if source.is_dir() else [source]
            run(go, "build", *flags, "-o", output, *target,
                cwd=files[0].parent, env=os.environ | settings, timeout=600)
            output.rename(built)
    copy = Path(shutil.copyfile(built, Path(folder) / (name or source.stem)))
    copy.chmod(0o755)
    return copy


def shares_command(folder, build="debian"):
    return [str(compile_go(folder, "shares.go", STRIPPED, build=build))]


def service_command(folder, port, depth=40):
    return [str(compile_go(folder, "service.go", STRIPPED)), str(port), str(depth)]


def remove_section_headers(path):
    """As sstrip does. The offsets are those of e_shoff, e_shnum and e_shstrndx."""
    data = bytearray(path.read_bytes())
    for start, size in [(32, 4), (48, 4)] if data[4] == 1 else [(40, 8), (60, 4)]:
        data[start:start + size] = bytes(size)
    path.write_bytes(data)
