""".NET 6 to 10."""

import json
import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from support import BUILD, full, require, run
from support.runtimes import DOTNET_SETTINGS, HELPERS, OTHER, POOLED_CHAIN, SHOP_CHAIN
from support.runtimes import WORKLOADS, aot_library, build_single_file
from support.runtimes import build_csharp, chain_of, dotnet, expect_chain, managed_down, of_shop
from support.symbols.dotnet_names import expect_same_names, listed_methods, sites

every_dotnet = pytest.mark.parametrize("version", [full(6), 8, full(10)])
every_layout = pytest.mark.parametrize("version", [full(6), full(7), 8, full(9), full(10)])
NOT_THE_RUNTIME = shutil.ignore_patterns("sdk*", "packs", "templates", "*AspNetCore*")
UNNAMED = r"\[dotnet\]\+0x\w+"
CHECKOUT = managed_down(r"Shop\.Checkout", r"Shop\.Tax")


@pytest.fixture(scope="session")
def program(public):
    return build_csharp(public, "Shop.cs")


@pytest.fixture
def shop(launch, program):
    def shop(version, *mode, env=None):
        return launch(dotnet(version), program, *mode, env=DOTNET_SETTINGS | (env or {}))

    return shop


def expect_named(recording):
    """Only stubs have no names, and those jump to their method or call the runtime. Its own C++
    frames are left out, since its libraries are stripped."""
    __tracebackhide__ = True
    calls_managed = re.compile(rf"{UNNAMED};(?![^;]*\.so[.\d]*\+0x)[^;]*\.").search
    unnamed = recording.stacks.where(lambda stack: calls_managed(chain_of(stack)))
    assert not unnamed.total, unnamed


@every_dotnet
def test_a_method_without_a_frame_pointer_keeps_its_caller(shop, profile, version):
    recording = profile(shop(version))
    stacks = of_shop(recording)
    expect_chain(stacks, SHOP_CHAIN)
    stacks.expect_share(stacks.through(r"Shop\.Tax_\[j\]"), 2 / 3)
    recording.stacks.expect_whole()
    in_shop = recording.count_samples("--function", "Shop.*")
    assert recording.count_samples("--module", "shop.dll") == in_shop > 0
    assert recording.summary["warnings"] == []


@pytest.mark.full
@pytest.mark.parametrize("compressed, doubly_mapped",
                         [(False, False), (False, True), (True, False)])
def test_precompiled_code_inside_a_single_file(launch, profile, stackout, scratch, compressed,
                                               doubly_mapped):
    """Unless it maps its code twice, no file's name shows that the program holds the runtime."""
    program = build_single_file(scratch, "Pooled.cs", compressed=compressed)
    env = DOTNET_SETTINGS | {"DOTNET_EnableWriteXorExecute": str(int(doubly_mapped))}
    process = launch(program, env=env)
    recording = profile(process, seconds=0.2)
    expect_chain(recording.stacks.through(r"Pooled\.Work.*"), POOLED_CHAIN)
    assert recording.summary["warnings"] == []
    rows = json.loads(run(stackout.path, "ps", "--format", "json").stdout)["processes"]
    assert [row["runtime"] for row in rows if row["pid"] == process.pid] == ["dotnet"]


def test_native_aot(launch, profile, remove_map):
    """Its unwind tables leave out the epilogues, and it has no symbols."""
    script = WORKLOADS / "call_aot.cjs"
    process = launch(require("node"), "--perf-basic-prof", script, aot_library(10))
    remove_map(process)
    recording = profile(process)
    api = r"Microsoft\.JavaScript\.NodeApi\."
    stacks = recording.stacks.through(rf"{api}DotNetHost\.NativeHost\.InitializeManagedHost")
    callers = (rf"_start;.*;{api}JSValue\.InvokeJSMethod\w*;{api}JSValue\.InvokeCallback;"
               rf"{api}DotNetHost\.NativeHost\.InitializeManagedHost(?:;.*)?")
    assert stacks.matching(callers).total == stacks.total > 100, stacks
    assert stacks.through(r"System\.Runtime\.EH\.DispatchEx").total
    assert recording.summary["warnings"] == []


@every_dotnet
def test_a_callback_from_c(shop, profile, version):
    stacks = of_shop(profile(shop(version, "callback"))).through(r"Shop\.(?:Checkout|Tax).*")
    # Once it is optimised, a caller can take in the call to C, and a stub the callback.
    into_c = rf"Shop\.Main;(?:IL_STUB_PInvoke;)?qsort(?:_r)?(?:;{OTHER})*"
    expect_chain(stacks, rf"{into_c};IL_STUB_ReversePInvoke;Shop\.Compare;{CHECKOUT}")


@every_dotnet
def test_generic_and_precompiled_methods(shop, profile, version):
    recording = profile(shop(version, "generic", env={"DOTNET_TieredCompilation": "0"}))
    stacks = of_shop(recording).through(r".*ArraySortHelper.*\.IntroSort.*")
    sort = r"Cart`1\[System\.__Canon\]\.Sort(?:;System\.[^;]*\.\w*Sort)+"
    expect_chain(stacks, rf"Shop\.Main;{sort};[^;]*ArraySortHelper[^;]*\.IntroSort{HELPERS}")
    rows = recording.report("--view", "bottom-up", "--module", "Shop.dll", "--limit", 0)["rows"]
    assert ("precompiled", "System.Private.CoreLib.dll") in {(r["kind"], r["module"]) for r in rows}
    expect_named(recording)


def test_a_program_that_stackout_starts_is_named_through_its_tiers(attach, program):
    recorder = attach("--", dotnet(8), program, "generic", env=DOTNET_SETTINGS).expect("ready")
    recorder.work(1.5)
    recording = recorder.stop()
    recording.stacks.expect_whole()
    expect_named(recording)
    rows = recording.report("--view", "bottom-up", "--limit", 0)["rows"]
    assert "compiled+precompiled" in {row["kind"] for row in rows}


@every_layout
def test_every_kind_of_method_has_the_name_that_the_runtime_gives_it(launch, scratch, version):
    program = build_csharp(scratch, "Methods.cs")
    process = launch(dotnet(version), program, env=DOTNET_SETTINGS)
    methods = listed_methods(process)
    assert any(name == "System.Web.HttpUtility.UrlPathEncode" for name, _, _ in methods.values())
    process.suspend()
    result = run(BUILD / "tests/name_dotnet", process.pid, input=sites(methods, process.pid))
    expect_same_names(methods, result.stdout)


@every_dotnet
def test_a_handler_in_precompiled_code_has_its_method_s_name(shop, profile, version):
    process = shop(version, "handler", env={"DOTNET_TieredCompilation": "0"})
    stacks = profile(process, seconds=0.2).stacks.through(r"Failing\.Dispose.*")
    named = stacks.where(lambda stack: "System.String.Join;Failing.Dispose" in chain_of(stack))
    assert named.total == stacks.total > 100


@pytest.mark.parametrize(
    "version, mode",
    [(8, "churn"), full(8, "plugins"), full(8, "twins")]
    + [full(version, mode) for version in (6, 7, 9, 10) for mode in ("churn", "plugins")],
)
def test_code_that_is_freed_and_reused_gets_no_wrong_name(shop, attach, version, mode):
    """While stackout is stopped, the code of all its samples is replaced."""
    process = shop(version, mode)
    recorder = attach("-p", process.pid, "-F", 1999)
    process.work(0.8)
    recorder.suspend()
    process.work(0.2)
    recorder.resume()
    recording = recorder.stop()
    stacks = recording.stacks.through(r".*Job\d+_\d.*")
    job = r"(?:Shop\.Via0;Job\d+_0|Shop\.Via1;Job\d+_1)(?:\.Run)?"
    expect_chain(stacks, rf"Shop\.Main;Shop\.Churn;{job}(?:;{CHECKOUT}|{HELPERS})")
    assert "replaced" in str(recording.summary)


def test_under_another_account_in_a_container(launch, profile, program, public):
    home = shutil.copytree(dotnet(8).parent, public / "dotnet", ignore=NOT_THE_RUNTIME)
    script = 'mount -t tmpfs none /mnt && exec setpriv --reuid=65534 --clear-groups "$@"'
    wrap = [require("unshare"), "--pid", "--net", "--fork", "--mount-proc"]
    wrap += ["sh", "-c", script, "sh"]
    process = launch(*wrap, home / "dotnet", program, env=DOTNET_SETTINGS | {"TMPDIR": "/mnt"})
    [pid] = process.descendants()
    expect_chain(of_shop(profile(process, pid=pid)), SHOP_CHAIN)


@pytest.mark.parametrize("socket", ["off", full("elsewhere"), full("deleted")])
def test_its_diagnostics_socket_is_not_needed(shop, profile, scratch, socket):
    setting = {"DOTNET_EnableDiagnostics": "0"} if socket == "off" else {}
    process = shop(8, env=setting | {"TMPDIR": str(scratch)})
    sockets = list(scratch.glob("dotnet-diagnostic-*"))
    assert len(sockets) == (socket != "off")
    if socket == "deleted":
        sockets[0].unlink()
    recording = profile(process, seconds=0.2)
    expect_chain(of_shop(recording), SHOP_CHAIN)
    assert recording.summary["warnings"] == []


def test_the_runtime_is_asked_nothing(shop, profile):
    """A request would wake the thread that serves its diagnostics port."""
    process = shop(8)
    threads = Path(f"/proc/{process.pid}/task").iterdir()
    [server] = (thread for thread in threads if "EventPipe" in (thread / "comm").read_text())
    before = (server / "schedstat").read_text()
    expect_chain(of_shop(profile(process, seconds=0.2)), SHOP_CHAIN)
    assert (server / "schedstat").read_text() == before


@pytest.fixture
def later_dotnet(tmp_path):
    """The version is that of the core library, whose row in the table of assemblies is changed."""

    def copy(source, target):
        is_needed = Path(source).name in ("dotnet", "libcoreclr.so", "System.Private.CoreLib.dll")
        (shutil.copy if is_needed else os.symlink)(source, target)

    home = shutil.copytree(
        dotnet(8).parent, tmp_path / "dotnet", ignore=NOT_THE_RUNTIME, copy_function=copy
    )
    [library] = home.glob("shared/*/*/System.Private.CoreLib.dll")
    rows = (struct.pack("<I4HI", 0x8004, major, 0, 0, 0, 1) for major in (8, 99))
    library.write_bytes(library.read_bytes().replace(*rows))
    return home / "dotnet"


@pytest.mark.full
def test_a_later_version_is_named_by_its_perf_map(launch, profile, program, later_dotnet,
                                                  remove_map):
    process = launch(later_dotnet, program, env=DOTNET_SETTINGS | {"COMPlus_PerfMapEnabled": "3"})
    remove_map(process)
    recording = profile(process, seconds=1)
    assert recording.stacks.through(r".*Shop::Tax.*").total > recording.stacks.total / 3
    assert recording.summary["warnings"] == []


def test_a_later_version_has_whole_stacks_and_one_line_says_why_no_names(
    launch, profile, program, later_dotnet
):
    recording = profile(launch(later_dotnet, program, env=DOTNET_SETTINGS))
    # Main, Checkout and Tax, or a stub on the way to one, and perhaps the runtime.
    native = r"(?:;(?!\[dotnet\])[^;]+)"
    methods = rf"(?:;{UNNAMED}){{1,3}}(?:{native}{HELPERS})?"
    stacks = of_shop(recording)
    expect_chain(stacks, f"coreclr_execute_assembly{native}+{methods}")
    stacks.expect_share(stacks.matching(rf".*(?:;{UNNAMED}_\[j\]){{3}}"), 2 / 3)
    [warning] = recording.summary["warnings"]
    assert "it runs .NET 99" in warning and ".NET 6 to 10" in warning


@pytest.mark.parametrize("delays", [(0.06, 0.15), full((0.06, 0.1, 0.15, 0.4))], ids=str)
def test_the_service_outlives_a_stackout_that_is_killed(shop, attach, delays):
    process = shop(8, "churn")
    for seconds in delays:
        recorder = attach("-p", process.pid)
        process.work(seconds)
        recorder.kill()
    recorder = attach("-p", process.pid)
    recorder.wait_for_samples("--function", "Shop.Churn")
    assert recorder.stop().stacks.through(r"Shop\.Churn.*").total >= 100


@pytest.mark.parametrize("seed", [1, full(2), full(3)])
def test_garbage_in_its_headers_is_survived(shop, survive_garbage, seed):
    survive_garbage(shop(8, "generic"), seed, 0)


@pytest.mark.full
def test_asp_net_core_under_load(launch, profile, public):
    program = build_csharp(public, "Web.cs", "Microsoft.AspNetCore.App", 8)
    server = launch(dotnet(8), program, env=DOTNET_SETTINGS, cwd=program.parent)
    address = server.outputs()[0].split()[1]
    run(require("wrk"), "-t1", "-c8", "-d1", address)
    launch("wrk", "-t1", "-c8", "-d600", address, ready=None)
    recording = profile(server, seconds=4)
    print(recording.result.stdout)
    recording.stacks.expect_whole(samples=4000, cut=0.01)
    expect_named(recording)
    assert recording.folded("--module", "Microsoft.AspNetCore.Server.Kestrel.Core.dll").total > 500
