import os

import pytest

from support import require, run
from support.runtimes import WORKLOADS, build_codec, build_java, jdk


@pytest.fixture
def profile(attach):
    """Records a process while it uses that much CPU time."""

    def profile(process, *arguments, seconds=0.5, pid=None, **options):
        recorder = attach("-p", pid or process.pid, "-F", 1999, *arguments, **options)
        process.work(seconds)
        return recorder.stop()

    return profile


@pytest.fixture(scope="session")
def garbled(public):
    """Gives the environment in which stackout reads garbage from its target, now and then."""
    library = public / "garble.so"
    run(require("gcc"), "-O2", "-shared", "-fPIC", WORKLOADS / "garble.c", "-o", library)
    options = f"{os.environ['ASAN_OPTIONS']}:verify_asan_link_order=0"
    return lambda seed, spared: {
        "LD_PRELOAD": str(library),
        "ASAN_OPTIONS": options,
        "GARBLE": f"{seed} {spared}",
    }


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
