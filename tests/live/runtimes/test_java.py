"""HotSpot, on the system's JDK and on conda-forge's."""

import json
import os
import re
import shutil
import zipfile
from collections import Counter

import pytest

from support import full, require, run
from support.runtimes import HELPERS, JNI_CHAIN, WORKLOADS
from support.runtimes import build_codec, chain_of, expect_chain, jdk

every_jdk = pytest.mark.parametrize(
    "version", [full(8), full(11), pytest.param(None, id="own"), full(21), 25]
)
EXACT = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
HIDDEN = 2  # the visibility of an ELF symbol
THREAD = "Bestellungen für Köln, 東京"


@pytest.fixture
def server(java, classes):
    return lambda version, *flags, **options: java(
        version, *flags, "shop.Server", classes / "libcodec.so", **options
    )


def of_server(recording):
    assert recording.stacks.through(r"shop\..*|codec::.*").threads() == {THREAD}
    return recording.folded("--thread", THREAD)


@every_jdk
def test_java_calls_cpp_which_calls_back(server, profile, version):
    stacks = of_server(profile(server(version, "-XX:+DisableAttachMechanism")))
    expect_chain(stacks, JNI_CHAIN)
    # They do the same arithmetic, so each takes about half of the time.
    for part in (r"shop\.Server\.onBlock.*", "codec::scramble"):
        stacks.expect_share(stacks.through(part), 1 / 3)


@pytest.mark.parametrize(
    "version, flags",
    [
        full(8, "-Xint"),
        full(25, "-Xint"),
        full(11, "-XX:TieredStopAtLevel=1 -XX:-UseCompressedOops -XX:-UseCompressedClassPointers"),
        full(None, "-XX:+UseZGC -XX:-UsePerfData"),
        full(21, "-XX:+PreserveFramePointer -XX:+UseShenandoahGC -XX:-TieredCompilation"),
        (25, "-XX:+UseZGC -XX:+UseCompactObjectHeaders"),
    ],
)
def test_other_ways_to_run_the_jvm(server, profile, version, flags):
    process = server(version, *flags.split())
    expect_chain(of_server(profile(process)), JNI_CHAIN)


@pytest.mark.parametrize("engine", [full("bpf"), "perf", "ptrace"])
def test_under_another_account_in_a_container(server, profile, engine):
    wrap = [require("unshare"), "--pid", "--fork", "--mount-proc", require("setpriv")]
    process = server(None, wrap=[*wrap, "--reuid=65534", "--regid=65534", "--clear-groups"])
    [pid] = process.descendants()
    expect_chain(of_server(profile(process, "--engine", engine, pid=pid)), JNI_CHAIN)


def test_a_jvm_that_stackout_starts(attach, classes):
    command = [jdk(None) / "bin/java", "-cp", classes, "shop.Server", classes / "libcodec.so"]
    recorder = attach("--", *command).expect("ready")
    recording = recorder.stop()
    recording.stacks.expect_whole(cut=0.01)
    expect_chain(recording.stacks.through("codec::scramble"), JNI_CHAIN, samples=20)


@pytest.mark.parametrize(
    "version, flag", [full(8, "-Xint"), (25, "-Xint"), (None, "-Xmixed"), full(25, "-Xmixed")]
)
def test_frames_have_their_package_line_and_kind(server, profile, version, flag):
    recording = profile(server(version, flag, *EXACT))
    expect_chain(of_server(recording), JNI_CHAIN)
    rows = recording.report("--view", "lines", "--module", "shop")["rows"]
    hottest = next(row for row in rows if row["function"] == "shop.Server.hash")
    lines = (WORKLOADS / "Server.java").read_text().splitlines()
    assert (hottest["module"], hottest["file"]) == ("shop", "shop/Server.java")
    assert "round" in lines[hottest["line"] - 1]
    rows = recording.report("--view", "bottom-up", "--limit", 0)["rows"]
    kinds = {row["function"]: row["kind"] for row in rows}
    assert ("interpreted" if flag == "-Xint" else "compiled") in kinds["shop.Server.hash"]
    assert (kinds["shop.Server.compress"], kinds["call_stub"]) == ("native", "stub")
    assert "approximate" not in recording.result.stderr


@every_jdk
def test_a_thread_that_stays_put_has_the_frames_of_jstack(java, profile, version):
    process = java(version, "Blocked")
    # jstack leaves out the classes that the JVM makes for lambdas.
    dump = run(jdk(version) / "bin/jstack", process.pid).stdout
    main = dump.split('"main"')[1].split("\n\n")[0]
    expected = [name for name in re.findall(r"\tat ([^(]+)", main) if "$$Lambda" not in name]
    expected = expected[expected.index("Blocked.stay"):][::-1]
    assert len(expected) > 12
    stacks = profile(process, seconds=0.2).folded("--thread", "main")
    separator = r"(?:;[^;]*\$\$Lambda[^;]*)?;"
    expect_chain(stacks, f"call_stub;{separator.join(map(re.escape, expected))}{HELPERS}")


@pytest.fixture(scope="session")
def sources(public):
    """The arguments with which javac compiles the JDK's own XML parser, of over 250,000 lines."""
    with zipfile.ZipFile(jdk(8) / "src.zip") as archive:
        names = [name for name in archive.namelist() if name.startswith("com/sun/org/apache/")]
        archive.extractall(public / "sources", names)
    files = [*(public / "sources/com/sun/org/apache/xerces").rglob("*.java")]
    (public / "files").write_text("\n".join(map(str, files)))
    options = ["-nowarn", "-XDignore.symbol.file", "-source", 8, "-target", 8, "-g"]
    options += ["-bootclasspath", jdk(8) / "jre/lib/rt.jar"]
    return [*options, "-d", public / "compiled", f"@{public / 'files'}"]


@pytest.mark.full
def test_javac_has_whole_stacks_and_the_hot_methods_of_jfr(java, attach, sources, scratch):
    process = java(None, *EXACT, "Compile", *sources)
    jcmd = [jdk(None) / "bin/jcmd", process.pid]
    run(*jcmd, "JFR.start", "name=ours", "settings=none", "+jdk.ExecutionSample#enabled=true",
        "+jdk.ExecutionSample#period=5ms")
    recorder = attach("-p", process.pid)
    process.work(16)
    recording = recorder.stop()
    run(*jcmd, "JFR.stop", "name=ours", f"filename={scratch / 'javac.jfr'}")
    recording.stacks.expect_whole(samples=10_000, cut=0.01)
    assert {"C1 CompilerThread0", "C2 CompilerThread0"} <= recording.stacks.threads()
    assert recording.stacks.through("G1.*").total
    assert recording.stacks.through(r"com\.sun.*_\[i\]").total

    # One method's own samples are too few, so they count for the five innermost frames.
    options = ["print", "--json", "--events", "jdk.ExecutionSample", "--stack-depth", 5]
    events = json.loads(run(jdk(None) / "bin/jfr", *options, scratch / "javac.jfr").stdout)
    theirs, ours = Counter(), Counter()
    for event in events["recording"]["events"]:
        methods = (frame["method"] for frame in event["values"]["stackTrace"]["frames"])
        theirs.update({f"{m['type']['name'].replace('/', '.')}.{m['name']}" for m in methods})
    for stack in recording.folded("--thread", "main"):
        names = chain_of(stack).split(";")
        if re.match(r"(com|java|jdk|sun)\.", names[-1]):
            ours.update(dict.fromkeys(names[-5:], stack.weight))
    hot = [name for name, _ in theirs.most_common(20) if "$$Lambda" not in name]
    ranks = {name: rank for rank, (name, _) in enumerate(ours.most_common())}
    print(*((name, theirs[name], ranks.get(name)) for name in hot), sep="\n")
    assert sum(ranks.get(name, 999) < 40 for name in hot[:10]) >= 8


@pytest.mark.parametrize(
    "version, seed, intact",
    [full(8, 1, 0), full(11, 2, 100), (None, 3, 400), full(21, 4, 400), full(25, 5, 1000)],
)
def test_garbage_in_its_tables_is_survived(java, survive_garbage, version, seed, intact):
    survive_garbage(java(version, "Churn", 1000), seed, intact)


@pytest.fixture
def foreign_jdk(scratch):
    """A JDK whose JVM hides its tables."""
    home = scratch / "jdk"
    for part in ("bin", "lib", "conf"):
        shutil.copytree(jdk(25) / part, home / part, copy_function=link_or_copy)
    library = home / "lib/server/libjvm.so"
    content = bytearray(library.read_bytes().replace(b"gHotSpotVM", b"gHiddenxVM"))
    listing = run(require("readelf"), "--wide", "--sections", "--dyn-syms", library).stdout
    table = int(re.search(r"DYNSYM +\w+ (\w+)", listing)[1], 16)
    for number in re.findall(r"(\d+): .* gHotSpotVM", listing):
        content[table + 24 * int(number) + 5] = HIDDEN
    library.write_bytes(content)
    return home


def link_or_copy(source, target):
    """The launcher finds its home from its own path and its library's."""
    if source.endswith((".so", "/java")):
        return shutil.copy(source, target)
    return os.symlink(source, target)


def test_hidden_tables_leave_the_native_frames_and_one_line(server, profile, foreign_jdk):
    process = server(25, "-XX:+PreserveFramePointer", home=foreign_jdk)
    recording = profile(process)
    native = recording.stacks.through("codec::scramble")
    expect_chain(native, "Java_shop_Server_compress;codec::compress;codec::scramble")
    [warning] = recording.summary["warnings"]
    assert "does not export gHotSpotVMStructs" in warning and "Compiler.perfmap" in warning

    run(jdk(25) / "bin/jcmd", process.pid, "Compiler.perfmap")
    native = profile(process, seconds=0.2).stacks.through("codec::scramble")
    assert native.through(r".*Server\.compress.*").total == native.total > 50


def test_openj9_is_recognised(server, profile, scratch):
    library = build_codec(scratch, name="libj9vm29.so")
    process = server(None, env={"LD_PRELOAD": str(library)})
    [warning] = profile(process, seconds=0.1).summary["warnings"]
    assert "OpenJ9" in warning and "-Xjit:perfTool" in warning
