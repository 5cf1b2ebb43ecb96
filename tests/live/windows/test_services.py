"""The main job: record a service that the service manager runs, and read the file anywhere."""

import json
import shutil

import pytest

from support.stacks import Stacks, down

SHARES = {"parse": 0.5, "compute": 0.3, "reply": 0.2}
START = r"(?:RtlUserThreadStart|call_thread_func;call_thread_func_wrapper);BaseThreadInitThunk;"


def expect_shares(stacks):
    stacks.expect(down(f"{START}serve", f"(?:{'|'.join(SHARES)})"), share=0.98, samples=2000)
    shares = {name: stacks.share(f"{START}serve;{name}") for name in SHARES}
    assert shares == pytest.approx(SHARES, abs=0.05)


def test_shares_of_a_service(build, install, attach, ps, wine, stackout_exe, bits):
    name = install(build("orders.c", bits=bits))
    [row] = ps(service=name)
    assert (row["name"], row["bits"], row["runtime"]) == ("orders.exe", bits, "native")
    assert "\\" in row["account"] and isinstance(row["session"], int)

    recorder = attach("--service", name, "-F", 999)
    # A sample under Wine stands for several periods. This many bring the noise down to a point.
    recorder.wait_for(10000)
    recording = recorder.stop()
    expect_shares(recording.stacks)
    # Four of its five threads only wait.
    assert [thread["pid"] for thread in recording.threads()] == [row["pid"]]
    printed = recording.result.stdout
    assert printed.index("parse") < printed.index("compute") < printed.index("reply")
    on_windows = wine(stackout_exe, "report", recording.path, "--format", "json").stdout
    assert json.loads(on_windows) == recording.summary


def test_names_are_added_later(build, install, attach, wine, stackout_exe, tmp_path, bits):
    # The program holds the path of its PDB, so the PDB of a shared build would be found.
    flags = ("-fno-omit-frame-pointer", "-Wl,-Xlink=-pdbaltpath:orders.pdb")
    program = build("orders.c", bits=bits, flags=flags)
    shutil.copy(program, tmp_path)
    recorder = attach("--service", install(tmp_path / program.name), "-F", 999)
    recorder.wait_for(100)
    recording = recorder.stop()
    assert not recording.stacks.through("serve").total
    named = recording.folded("--symbols", program.parent)
    named.expect(down(f"{START}serve", f"(?:{'|'.join(SHARES)})"), share=0.98)
    export = ["export", recording.path, "--format", "folded", "--symbols", program.parent]
    assert Stacks.parse(wine(stackout_exe, *export).stdout).stacks == named.stacks


def test_a_restarted_service_stays_in_the_recording(build, install, attach, ps, wine):
    name = install(build("orders.c"), "displayname=", "Bestellungen für Köln")
    [first] = ps(service=name)
    recorder = attach("--service", "bestellungen für köln")
    recorder.wait_for(20)
    wine("net", "stop", name)
    wine("net", "start", name)
    [second] = ps(service=name)
    recorder.wait_for(20, "--process", second["pid"])
    recording = recorder.stop()
    assert first["pid"] != second["pid"]
    assert recording.pids() == {first["pid"], second["pid"]}
    assert recording.summary["target"] == f"service {name}"
