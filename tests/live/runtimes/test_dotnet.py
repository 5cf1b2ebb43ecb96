""".NET 6, 8 and 10."""

import re
import shutil

import pytest

from support import require, run
from support.runtimes import DOTNET_SETTINGS, build_csharp, chain_of, dotnet, expect_chain

every_dotnet = pytest.mark.parametrize("version", [6, 8, 10])


@pytest.fixture(scope="session")
def program(public):
    return build_csharp(public, "Shop.cs")


@pytest.fixture
def shop(launch, program):
    def shop(version, *mode, env=None):
        return launch(dotnet(version), program, *mode, env=DOTNET_SETTINGS | (env or {}))

    return shop


def managed_frames_named(recording):
    """The runtime's own C++ frames are left out: its libraries are stripped."""
    is_managed = re.compile(r".*_\[j\]|(?!.*\.so\+0x|.*_\[[ki]\]$).*\..*").fullmatch
    stacks = recording.stacks
    managed = sum(stack.weight for stack in stacks for frame in stack.frames if is_managed(frame))
    unnamed = recording.summary["unnamed_frames"].get("jit", 0)
    return 1 - unnamed / managed


@every_dotnet
def test_a_method_without_a_frame_pointer_keeps_its_caller(shop, profile, version):
    recording = profile(shop(version), seconds=1)
    expect_chain(recording.stacks.through(r"Shop\.Tax_\[j\]"), "Shop.Main;Shop.Checkout;Shop.Tax$")
    recording.stacks.expect_whole(0.98)
    assert recording.folded("--module", "shop.dll").total > 0.7 * recording.stacks.total
    assert recording.summary["warnings"] == []


@every_dotnet
def test_a_callback_from_c(shop, profile, version):
    stacks = profile(shop(version, "callback")).stacks.through(r"Shop\.Tax_\[j\]")
    expect_chain(stacks, "Shop.Main;(.*;)?qsort.*;IL_STUB_Reverse.*;Shop.Checkout;Shop.Tax$")


@every_dotnet
def test_generic_and_precompiled_methods(shop, profile, version):
    recording = profile(shop(version, "generic", env={"DOTNET_TieredCompilation": "0"}))
    stacks = recording.stacks.through(r".*ArraySortHelper.*")
    expect_chain(stacks, r"Shop.Main;Cart`1\[System.__Canon\].Sort;.*ArraySortHelper")
    rows = recording.report("--view", "bottom-up", "--module", "Shop.dll", "--limit", 0)["rows"]
    assert ("precompiled", "System.Private.CoreLib.dll") in {(r["kind"], r["module"]) for r in rows}
    assert managed_frames_named(recording) > 0.9  # a comparison goes through a nameless stub


def test_a_program_that_stackout_starts_is_named_through_its_tiers(attach, program):
    recorder = attach("--", dotnet(8), program, "generic", env=DOTNET_SETTINGS).expect("ready")
    recorder.work(1.5)
    recording = recorder.stop()
    recording.stacks.expect_whole(0.98)
    assert managed_frames_named(recording) > 0.95  # stubs have no names
    rows = recording.report("--view", "bottom-up", "--limit", 0)["rows"]
    assert "compiled+precompiled" in {row["kind"] for row in rows}


@every_dotnet
def test_code_that_is_freed_and_reused_gets_no_wrong_name(shop, profile, version):
    pairs = []
    for stack in profile(shop(version, "churn"), seconds=1.5).stacks:
        pairs += re.findall(r"Via(\d);Job\d+_(\d)", chain_of(stack)) * stack.weight
    assert len(pairs) > 100 and all(via == job for via, job in pairs)


def test_under_another_account_in_a_container(launch, profile, program, public):
    home = shutil.copytree(dotnet(10).parent, public / "dotnet")
    script = 'mount -t tmpfs none /mnt && exec setpriv --reuid=65534 --clear-groups "$@"'
    wrap = [require("unshare"), "--pid", "--net", "--fork", "--mount-proc"]
    wrap += ["sh", "-c", script, "sh"]
    process = launch(*wrap, home / "dotnet", program, env=DOTNET_SETTINGS | {"TMPDIR": "/mnt"})
    [pid] = process.descendants()
    stacks = profile(process, pid=pid).stacks
    expect_chain(stacks.through(r"Shop\.Tax_\[j\]"), "Shop.Main;Shop.Checkout;Shop.Tax$")


def test_with_diagnostics_off_stacks_are_whole_and_one_line_says_so(shop, profile):
    recording = profile(shop(8, env={"DOTNET_EnableDiagnostics": "0"}))
    expect_chain(recording.stacks, r"coreclr_execute_assembly;.*(;\[dotnet\]\+0x\w+){2,3}$", 0.9)
    [warning] = recording.summary["warnings"]
    assert "DOTNET_EnableDiagnostics=0" in warning


def test_the_service_outlives_a_stackout_that_is_killed(shop, attach, profile):
    process = shop(8, "churn")
    for seconds in (0.06, 0.1, 0.15, 0.4):
        recorder = attach("-p", process.pid)
        process.work(seconds)
        recorder.kill()
    assert profile(process).stacks.through(r"Shop\.Churn.*").total > 100


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_garbage_in_its_headers_is_survived(shop, profile, garbled, seed):
    summary = profile(shop(8, "generic"), env=garbled(seed, 0)).summary
    assert summary["cut_stacks"] or summary["guessed_frames"]


def test_asp_net_core_under_load(launch, profile, public):
    program = build_csharp(public, "Web.cs", "Microsoft.AspNetCore.App", 8)
    server = launch(dotnet(8), program, env=DOTNET_SETTINGS, cwd=program.parent)
    address = server.outputs()[0].split()[1]
    run(require("wrk"), "-t1", "-c8", "-d1", address)
    launch("wrk", "-t1", "-c8", "-d60", address, ready=None)
    recording = profile(server, seconds=4)
    print(recording.result.stdout)
    assert recording.summary["whole_stacks_percent"] >= 98
    assert managed_frames_named(recording) >= 0.99
    assert recording.folded("--module", "Microsoft.AspNetCore.Server.Kestrel.Core.dll").total > 500
