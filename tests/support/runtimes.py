"""The JDKs and the .NET runtimes that the tests and the benchmark run on."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from .cache import cached_folder
from .conda import conda_prefix
from .programs import ROOT, require, run

WORKLOADS = ROOT / "tests" / "workloads" / "runtimes"
# The packages are installed without the libraries for locales.
DOTNET_SETTINGS = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}

JNI_CHAIN = (
    r"shop.Server.main;shop.Server.handle;shop.Server.compress;Java_shop_Server_compress;"
    r"codec::compress(;codec::scramble$|;.*;call_stub;shop.Server.onBlock(;shop.Server.hash)?$|$|"
    r"(?!.*shop.Server))"
)
JDKS = {8: "8.0.472", 11: "11.0.30", 17: "17.0.18", 21: "21.0.10", 25: "25.0.2"}
DOTNETS = {6: "6.0.36", 8: "8.0.15", 10: "10.0.12"}
DOTNET_SDK = "dotnet-sdk=8.0.408 dotnet-aspnetcore=8.0.15 dotnet-runtime=8.0.15"


def chain_of(stack):
    """The functions of a folded stack in user code, inlined ones included, without their marks."""
    frames = (frame for frame in stack.frames if not frame.endswith("_[k]"))
    return ";".join(re.sub(r"_\[[ij]\]$", "", frame) for frame in frames)


def expect_chain(stacks, pattern, share=0.98, samples=100):
    """Fails unless that share of the stacks is whole, and holds the pattern."""
    __tracebackhide__ = True
    others = stacks.where(lambda stack: not re.match(rf"(?!\[trunc).*{pattern}", chain_of(stack)))
    assert stacks.total >= samples and others.total <= (1 - share) * stacks.total, others


def jdk(version, platform="linux-64"):
    """The folder that holds its `bin` and `include`. Version None is the system's."""
    if version is None:
        return Path(require("javac")).resolve().parents[1]
    prefix = conda_prefix(f"openjdk={JDKS[version]}", platform, alone=True)
    return next(prefix.glob("**/include/jni.h")).resolve().parents[1]


def dotnet(version, platform="linux-64"):
    """The path of the `dotnet` program. That of version 8 for Linux also has ASP.NET Core."""
    is_sdk = (version, platform) == (8, "linux-64")
    spec = DOTNET_SDK if is_sdk else f"dotnet-runtime={DOTNETS[version]}"
    return next(conda_prefix(spec, platform, alone=True).glob("**/host/fxr")).parents[1] / (
        "dotnet" if platform == "linux-64" else "dotnet.exe"
    )


def copy_files(source, target):
    """Unlike copytree, it leaves the mode of a folder that exists as it is."""
    for path in source.rglob("*"):
        if path.is_file():
            copy = target / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def build_java(folder, *sources):
    """Every JDK from 8 on can run the classes."""
    paths = sorted(WORKLOADS / source for source in sources)
    command = [require("javac"), "-g", "--release", "8"]
    inputs = [*command, (jdk(None) / "release").read_text()]
    inputs += [(path.name, path.read_bytes()) for path in paths]
    classes = cached_folder("java", inputs, lambda into: run(*command, "-d", into, *paths))
    copy_files(classes, folder)
    return folder


def build_codec(folder, compiler="g++", name="libcodec.so", flags=()):
    options = ["-O2", "-g", "-shared", "-fPIC", "-fno-exceptions", "-fno-threadsafe-statics"]
    run(require(compiler), *options, *flags, WORKLOADS / "codec.cpp", "-o", folder / name)
    return folder / name


def build_csharp(folder, source, framework="Microsoft.NETCore.App", version=6):
    """The program runs on that version of .NET, and on later ones."""
    source = WORKLOADS / source
    name = source.with_suffix(".dll").name
    options = ["-nologo", "-optimize"]

    def make(into):
        shared = dotnet(version).parent / "shared"
        references = [f"-r:{path}" for path in shared.glob("Microsoft.*.App/*/[SM]*.dll")]
        [compiler] = dotnet(8).parent.glob("sdk/*/Roslyn/bincore/csc.dll")
        command = [dotnet(8), compiler, *options, f"-out:{into / name}", *references, source]
        run(*command, env=os.environ | DOTNET_SETTINGS, stderr=subprocess.STDOUT)

    inputs = [DOTNET_SDK, DOTNETS[version], *options, name, source.read_bytes()]
    copy_files(cached_folder("csharp", inputs, make), folder)
    program = folder / name
    wanted = {"framework": {"name": framework, "version": f"{version}.0.0"}, "rollForward": "Major"}
    program.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": wanted}))
    return program
