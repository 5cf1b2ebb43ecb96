"""The main job: record a service that the service manager runs, and read the file anywhere."""

import json
import shutil

from support.bounds import approx_share
from support.stacks import Stacks

from .chains import ORDERS

SHARES = {"parse": 0.5, "compute": 0.3, "reply": 0.2}


def test_shares_of_a_service(build, install, attach, ps, wine, stackout_exe, bits):
    name = install(build("orders.c", bits=bits))
    [row] = ps(service=name)
    assert (row["name"], row["bits"], row["runtime"]) == ("orders.exe", bits, "native")
    assert "\\" in row["account"] and isinstance(row["session"], int)

    recording = attach("--service", name, "-F", 999).gather(1000).stop()
    stacks = recording.stacks
    stacks.expect(ORDERS, cut=0)
    shares = {name: stacks.share(f".*;{name}") for name in SHARES}
    assert shares == {name: approx_share(share, stacks.samples) for name, share in SHARES.items()}
    # Four of its five threads only wait.
    assert [thread["pid"] for thread in recording.threads()] == [row["pid"]]
    printed = recording.result.stdout
    in_order = [shares[name] for name in sorted(SHARES, key=printed.index)]
    assert in_order == sorted(in_order, reverse=True)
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
    named.expect(ORDERS, cut=0)
    export = ["export", recording.path, "--format", "folded", "--symbols", program.parent]
    assert Stacks.parse(wine(stackout_exe, *export).stdout).stacks == named.stacks


def test_a_restarted_service_stays_in_the_recording(build, install, attach, ps, restart):
    name = install(build("orders.c"), "displayname=", "Bestellungen für Köln")
    [first] = ps(service=name)
    recorder = attach("--service", "bestellungen für köln")
    recorder.wait_for(20)
    second = restart(name)
    recorder.wait_for(20, "--process", second)
    recording = recorder.stop()
    assert first["pid"] != second
    assert recording.pids() == {first["pid"], second}
    assert recording.summary["target"] == f"service {name}"
