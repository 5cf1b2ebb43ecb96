""".NET 6, 8 and 10."""

import re
import shutil

import pytest

from support import full, require, run
from support.runtimes import DOTNET_SETTINGS, HELPERS, OTHER, SHOP_CHAIN
from support.runtimes import build_csharp, chain_of, dotnet, expect_chain, managed_down, of_shop

every_dotnet = pytest.mark.parametrize("version", [full(6), 8, full(10)])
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
    assert recording.folded("--module", "shop.dll").total == stacks.through(r"Shop\..*").total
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


@every_dotnet
def test_code_that_is_freed_and_reused_gets_no_wrong_name(shop, profile, version):
    stacks = profile(shop(version, "churn"), seconds=1).stacks.through(r".*Job\d+_\d.*")
    job = r"(?:Shop\.Via0;Job\d+_0|Shop\.Via1;Job\d+_1)"
    expect_chain(stacks, rf"Shop\.Main;Shop\.Churn;{job}(?:;{CHECKOUT}|{HELPERS})")


def test_under_another_account_in_a_container(launch, profile, program, public):
    not_the_runtime = shutil.ignore_patterns("sdk*", "packs", "templates", "*AspNetCore*")
    home = shutil.copytree(dotnet(8).parent, public / "dotnet", ignore=not_the_runtime)
    script = 'mount -t tmpfs none /mnt && exec setpriv --reuid=65534 --clear-groups "$@"'
    wrap = [require("unshare"), "--pid", "--net", "--fork", "--mount-proc"]
    wrap += ["sh", "-c", script, "sh"]
    process = launch(*wrap, home / "dotnet", program, env=DOTNET_SETTINGS | {"TMPDIR": "/mnt"})
    [pid] = process.descendants()
    expect_chain(of_shop(profile(process, pid=pid)), SHOP_CHAIN)


def test_with_diagnostics_off_stacks_are_whole_and_one_line_says_so(shop, profile):
    recording = profile(shop(8, env={"DOTNET_EnableDiagnostics": "0"}))
    # Main, Checkout and Tax, or a stub on the way to one, and perhaps the runtime.
    native = r"(?:;(?!\[dotnet\])[^;]+)"
    methods = rf"(?:;{UNNAMED}){{1,3}}(?:{native}{HELPERS})?"
    stacks = of_shop(recording)
    expect_chain(stacks, f"coreclr_execute_assembly{native}+{methods}")
    stacks.expect_share(stacks.matching(rf".*(?:;{UNNAMED}_\[j\]){{3}}"), 2 / 3)
    [warning] = recording.summary["warnings"]
    assert "DOTNET_EnableDiagnostics=0" in warning


@pytest.mark.parametrize("moments", [(0.06, 0.15), full((0.06, 0.1, 0.15, 0.4))], ids=str)
def test_the_service_outlives_a_stackout_that_is_killed(shop, attach, moments):
    process = shop(8, "churn")
    for seconds in moments:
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
