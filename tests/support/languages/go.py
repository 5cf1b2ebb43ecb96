"""Go's toolchains, and the workloads that they build."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from ..conda import conda_prefix
from ..programs import CACHE, ROOT, require, run

SOURCES = ROOT / "tests" / "workloads" / "languages" / "go"
VERSIONS = [f"1.{minor}" for minor in range(18, 27)]
OLDEST, NEWEST = VERSIONS[0], VERSIONS[-1]
STRIPPED = "-ldflags=-s -w"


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
                "CGO_ENABLED": str(int(source.is_dir())), "GOFLAGS": "-buildvcs=false",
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
            run(go, "build", *flags, "-o", output, "." if source.is_dir() else source,
                cwd=files[0].parent, env=os.environ | settings, timeout=600)
            output.rename(built)
    copy = Path(shutil.copyfile(built, Path(folder) / (name or source.stem)))
    copy.chmod(0o755)
    return copy


def shares_command(folder, build="debian"):
    return [str(compile_go(folder, "shares.go", STRIPPED, build=build))]


def service_command(folder, port, depth=40):
    return [str(compile_go(folder, "service.go", STRIPPED)), str(port), str(depth)]
