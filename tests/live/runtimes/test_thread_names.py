"""A sample has the name that its thread had then, in whatever encoding a runtime stores it."""

import re

import pytest

from support import full
from support.fixtures import engines
from support.runtimes import DOTNET_SETTINGS, build_csharp, dotnet

# What is left of the names in renames.c and Renames.cs after 15 bytes.
CUT_NAMES = {"read": "read: 🚀東", "write": "write: 🚀東"}


def expect_cut_names(recording, frame):
    for job, name in CUT_NAMES.items():
        stacks = recording.stacks.through(frame.format(job))
        assert stacks.threads() == {name} and stacks.total > 20
        assert recording.folded("--thread", f"{name}京大阪").threads() == {name}


@engines("perf")
def test_a_native_thread(launch, build, profile, engine):
    process = launch(build("runtimes/renames.c"))
    expect_cut_names(profile(process, "--engine", engine, seconds=0.3), "{}_job")


@pytest.mark.parametrize("version", [full(6), full(8), full(10)])
def test_a_dotnet_thread(launch, profile, public, version):
    process = launch(dotnet(version), build_csharp(public, "Renames.cs"), env=DOTNET_SETTINGS)
    expect_cut_names(profile(process), r"Größe\.{}東京_\[j\]")


@pytest.mark.parametrize(
    "version, engine",
    [(None, "bpf"), full(None, "ptrace"), full(8, "bpf"), full(25, "perf"), full(21, "bpf")],
)
def test_a_java_thread(java, profile, version, engine):
    """Where its Java name cannot be told, a sample has the system's name."""
    stacks = profile(java(version, "Renames"), "--engine", engine, seconds=2).stacks
    for job in ("read", "write"):
        names = stacks.through(rf"Renames\.{job}(?:_\[.\])?").threads()
        right = rf"(?:🚀-|request-handler /|a-quick-handler /){job}|main-{job}\d+"
        wrong = {name for name in names if not re.fullmatch(right, name)}
        assert wrong <= {"request-handler", "a-quick-handler", "java"}
        assert {f"🚀-{job}", f"request-handler /{job}"} <= names
        assert any(name.startswith("main-") for name in names)


@pytest.mark.parametrize("version", [full(8), pytest.param(None, id="own"), full(25)])
def test_java_s_encodings(java, profile, version):
    """Its strings are Latin-1 or UTF-16, and its symbols are modified UTF-8."""
    stacks = profile(java(version, "Renames", "encodings"), seconds=0.3).stacks
    assert stacks.through(r"Renames\.größe東𠀋(?:_\[.\])?").threads() == {
        "Größe der Bestellung ÿ",
        "🚀 orders for 東京 𠀋",
        "lone \ufffd and nul \\0 inside",
        "x🚀" * 102 + "x",
    }
