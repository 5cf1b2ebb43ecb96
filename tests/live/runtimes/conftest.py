from pathlib import Path

import pytest

from support import require, run
from support.runtimes import WORKLOADS, build_codec, build_java, jdk


@pytest.fixture(scope="session")
def classes(public):
    folder = build_java(public / "java", *(path.name for path in WORKLOADS.glob("*.java")))
    build_codec(folder)
    return folder


@pytest.fixture
def java(launch, classes):
    def java(version, *words, wrap=(), home=None, **options):
        return launch(*wrap, (home or jdk(version)) / "bin/java", "-cp", classes, *words, **options)

    return java


@pytest.fixture
def remove_map(cleanup):
    """Gives the path of a process's map, which goes with the test."""

    def remove_map(process):
        path = Path(f"/tmp/perf-{process.pid}.map")
        cleanup.callback(path.unlink, missing_ok=True)
        return path

    return remove_map


@pytest.fixture(scope="session")
def jit(public):
    run(require("gcc"), "-O1", "-fno-omit-frame-pointer", WORKLOADS / "jit.c", "-o", public / "jit")
    return public / "jit"
