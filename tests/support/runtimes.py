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
from .stacks import CUT, RARE, Stack, Stacks

WORKLOADS = ROOT / "tests" / "workloads" / "runtimes"
# The packages are installed without the libraries for locales.
DOTNET_SETTINGS = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}

JDKS = {8: "8.0.472", 11: "11.0.30", 17: "17.0.18", "21.0.0": "21.0.0", 21: "21.0.10",
        22: "22.0.1", 23: "23.0.2", 24: "24.0.2", 25: "25.0.2"}
DOTNETS = {6: "6.0.36", 7: "7.0.20", 8: "8.0.15", 9: "9.0.4", 10: "10.0.12"}
WINDOWS_DOTNETS = DOTNETS | {10: "10.0.0"}
AOT_PACKAGES = {8: "0.8.20", 9: "0.9.17", 10: "0.9.27"}
DOTNET_SDK = "dotnet-sdk=8.0.408 dotnet-aspnetcore=8.0.15 dotnet-runtime=8.0.15"

# A frame of a runtime, of its libraries or of the system: any that is not a workload's own.
OTHER = rf"(?!{CUT}|shop\.|Java_shop|codec::|Blocked\.|Shop\.|Cart`|Job\d)[^;]+"
# Managed code can call its runtime anywhere, for a safepoint, a counter, a stub or the compiler.
HELPERS = rf"(?:;(?!jni_CallStatic){OTHER})*"


def managed_down(*frames):
    """These methods, or any start of them, and then perhaps the runtime."""
    first, *rest = frames
    return f"{first}(?:;{managed_down(*rest)}|{HELPERS})" if rest else first + HELPERS


CALLBACK = managed_down("call_stub", r"shop\.Server\.onBlock", r"shop\.Server\.hash")
CODEC = (
    r"Java_shop_Server_compress(?:;codec::compress@plt|;codec::compress"
    rf"(?:;codec::scramble(?:@plt)?|(?:;{OTHER})+;{CALLBACK}|(?:;{OTHER})*))?"
)
# What Server.java and Shop.cs do without arguments.
JNI_CHAIN = (
    rf"call_stub;shop\.Server\.main(?:{HELPERS}|;shop\.Server\.handle"
    rf"(?:{HELPERS}|;shop\.Server\.compress(?:{HELPERS}|;{CODEC})))"
)
SHOP_CHAIN = managed_down(r"Shop\.Main", r"Shop\.Checkout", r"Shop\.Tax")
POOLED_CHAIN = rf"System\.[^;]*\.WorkerThreadStart(?:;{OTHER})*;Pooled\.Work{HELPERS}"


def chain_of(stack):
    """The functions of a folded stack in user code, inlined ones included, without their marks."""
    frames = (frame for frame in stack.frames if not frame.endswith("_[k]"))
    return ";".join(re.sub(r"_\[[ij]\]$", "", frame) for frame in frames)


class ManagedStack(Stack):
    """A method is the same frame whether it was interpreted, compiled or inlined."""

    chain = property(chain_of)

    def is_housekeeping(self, chain):
        # What the C workloads do besides their work would cover any stack of a runtime's thread.
        return self.is_cut and super().is_housekeeping(chain)


def expect_chain(stacks, chain, samples=100, cut=RARE):
    """Stacks.expect, for a chain that begins where the runtime's own frames end."""
    __tracebackhide__ = True
    managed = Stacks((ManagedStack(*stack) for stack in stacks), stacks.draws)
    managed.expect(rf"(?:{OTHER};)+(?:{chain})", samples, cut)


def of_shop(recording):
    """The stacks of the main thread of Shop.cs, and any other that claims one of its methods."""
    return recording.stacks.through(r"coreclr_execute_assembly|(?:Shop\.|Cart`|Job\d).*")


def jdk(version, platform="linux-64"):
    """The folder that holds its `bin` and `include`. Version None is the system's."""
    if version is None:
        return Path(require("javac")).resolve().parents[1]
    prefix = conda_prefix(f"openjdk={JDKS[version]}", platform, alone=True)
    return next(prefix.glob("**/include/jni.h")).resolve().parents[1]


def dotnet(version, platform="linux-64"):
    """The path of the `dotnet` program. That of version 8 for Linux also has ASP.NET Core."""
    is_sdk = (version, platform) == (8, "linux-64")
    releases = DOTNETS if platform == "linux-64" else WINDOWS_DOTNETS
    spec = DOTNET_SDK if is_sdk else f"dotnet-runtime={releases[version]}"
    return next(conda_prefix(spec, platform, alone=True).glob("**/host/fxr")).parents[1] / (
        "dotnet" if platform == "linux-64" else "dotnet.exe"
    )


def aot_library(version, system="linux"):
    """A stripped library that Microsoft compiled with that version's NativeAOT: the native host of
    Node API for .NET. The compiler itself is in no registry that the tests use."""
    package = f"node-api-dotnet@{AOT_PACKAGES[version]}"

    def make(into):
        archive = run(require("npm"), "pack", "--silent", package, cwd=into).stdout.strip()
        run(require("tar"), "xf", archive, "--wildcards", "*-x64/*.node", cwd=into)

    folder = cached_folder("npm", [package], make) / "package"
    return folder / f"{system}-x64" / "Microsoft.JavaScript.NodeApi.node"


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


def build_csharp(folder, source, framework="Microsoft.NETCore.App", version=6, libraries=()):
    """The program runs on that version of .NET, and on later ones."""
    source = WORKLOADS / source
    name = source.with_suffix(".dll").name
    options = ["-nologo", "-optimize", "-unsafe"]
    options += ["-define:NET9_0_OR_GREATER"] if version >= 9 else []

    def make(into):
        shared = dotnet(version).parent / "shared"
        references = [f"-r:{path}" for path in shared.glob("Microsoft.*.App/*/[SM]*.dll")]
        references += [f"-r:{path}" for path in shared.glob("*/*/netstandard.dll") if libraries]
        references += [f"-r:{shutil.copy(library, into)}" for library in libraries]
        [compiler] = dotnet(8).parent.glob("sdk/*/Roslyn/bincore/csc.dll")
        command = [dotnet(8), compiler, *options, f"-out:{into / name}", *references, source]
        run(*command, env=os.environ | DOTNET_SETTINGS, stderr=subprocess.STDOUT)

    inputs = [DOTNET_SDK, DOTNETS[version], *options, name, source.read_bytes()]
    copy_files(cached_folder("csharp", inputs, make), folder)
    program = folder / name
    wanted = {"framework": {"name": framework, "version": f"{version}.0.0"}, "rollForward": "Major"}
    program.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": wanted}))
    return program


def build_single_file(folder, source, platform="linux-64", compressed=False):
    """One file that holds the program, the runtime and its precompiled libraries."""
    is_linux = platform == "linux-64"
    name = Path(source).stem.lower() + ("" if is_linux else ".exe")
    runtime = dotnet(8, platform).parent
    sdk = runtime if is_linux else conda_prefix(DOTNET_SDK.split()[0], platform, alone=True)
    [host] = sdk.glob("**/packs/Microsoft.NETCore.App.Host.*-x64/**/singlefilehost*")
    [libraries] = runtime.glob("shared/Microsoft.NETCore.App/*")
    bundler = dotnet(8).parent.glob("sdk/*/Microsoft.NET.HostModel.dll")
    pack = build_csharp(folder / "pack", "Pack.cs", version=8, libraries=list(bundler))
    program = build_csharp(folder / "parts", source)
    command = [dotnet(8), pack, host, libraries, program, folder / name]
    command += ["compressed"] if compressed else []
    run(*command, env=os.environ | DOTNET_SETTINGS, stderr=subprocess.STDOUT)
    (folder / name).chmod(0o755)
    return folder / name
