"""The main job: attach to a service of another account and find where its time goes."""

import math
import os
import re
import shutil
from pathlib import Path

import pytest

from support import full, require, run
from support.bounds import DEVIATIONS, approx_share
from support.chains import SERVICE
from support.fixtures import both_widths
from support.recorder import Recording
from support.stacks import LIBRARY, MAIN, down
from support.steal import CpuMeter

SHARES = {"parse": 0.5, "compute": 0.3, "reply": 0.2}


def expect_shares(recorder):
    """So many samples tell 30% from 20%, as the order of the summary must."""
    recording = recorder.gather(1500).stop()
    recording.stacks.expect(SERVICE)
    for name, share in SHARES.items():
        found = recording.stacks.share(f"{MAIN};serve;{name}")
        assert found == approx_share(share, recording.stacks.samples), name
    return recording


@both_widths
def test_shares_of_a_service_under_another_account(build, launch, attach, bits, engine):
    service = launch(build("service.c", bits=bits), user="daemon")
    recording = expect_shares(attach("-p", service.pid, "--engine", engine, "-F", 9999))
    assert recording.summary["engine"] == engine
    assert recording.stacks.threads() == {"service"}
    printed = recording.result.stdout
    assert printed.index("parse") < printed.index("compute") < printed.index("reply")


def test_a_user_without_root_gets_the_perf_engine(build, launch, attach, unprivileged, bits):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel keeps perf events from users without root")
    service = launch(build("service.c", bits=bits), user="nobody")
    recording = expect_shares(attach("-p", service.pid, "-F", 1999, **unprivileged))
    assert recording.summary["engine"] == "perf"
    assert "bpf" in recording.log()


def test_defaults(build, launch, stackout, scratch):
    service = launch(build("service.c"))
    result = stackout("record", "-p", service.pid, "-d", "0.5", cwd=scratch)
    assert re.search(r"^stackout: recording .*service.*bpf", result.stderr, re.M)
    [path] = scratch.iterdir()
    assert re.fullmatch(r"service-[\d-]+\.stackout", path.name)
    assert Recording(stackout, path).summary["rate_hz"] == 999


@pytest.mark.parametrize("rate", [full(250), 999, full(5000)])
def test_samples_add_up_to_the_cpu_time(build, launch, attach, engine, rate):
    service = launch(build("service.c"))
    service.suspend()
    recorder = attach("-p", service.pid, "-F", rate, "--engine", engine)
    meter = CpuMeter(service)
    service.resume()
    seconds = max(0.8, 800 / rate)
    service.work(seconds)
    service.suspend()
    # The kernel gives the user and the system time in hundredths of a second.
    tolerance = DEVIATIONS / math.sqrt(seconds * rate) + 0.02 / seconds
    assert recorder.stop().stacks.total / rate == meter.approx(tolerance)


def test_a_stripped_service_has_whole_stacks_of_function_starts(build, launch, record, scratch):
    program = build("service.c")
    run(require("strip"), "-o", scratch / "service", program)
    symbols = (line.split() for line in run(require("nm"), program).stdout.splitlines())
    starts = {row[2]: rf"service\+0x{int(row[0], 16):x}" for row in symbols if len(row) == 3}
    recording = record(launch(scratch / "service"))
    hot = "(?:{parse}|{compute}|{reply})".format(**starts)
    main = "{_start};[^;]+;[^;]+;{main}".format(**starts)
    recording.stacks.expect(down(main, starts["serve"], hot))
    assert recording.summary["unnamed_frames"]["no_symbol"] > 0


def replace(path, other):
    os.replace(shutil.copy(other, path.with_name("new")), path)


def delete(path, _):
    path.unlink()


@pytest.mark.parametrize("change, moment", [
    (replace, "before"), full(replace, "during"), full(delete, "before"), full(delete, "during")])
def test_a_binary_changed_on_disk_keeps_its_names(
    build, launch, attach, scratch, engine, change, moment
):
    path = Path(shutil.copy(build("service.c"), scratch))
    service = launch(path)
    service.suspend()
    if moment == "before":
        change(path, build("chain.c"))
    recorder = attach("-p", service.pid, "--engine", engine)
    if moment == "during":
        change(path, build("chain.c"))
    service.resume()
    service.work(0.3)
    service.kill()
    recording = recorder.finish()
    recording.stacks.expect(SERVICE)
    serving = recording.count_samples("--function", "serve")
    assert recording.count_samples("--module", "service") >= serving > 0


def test_cpp_names_and_inlined_calls(build, launch, record, bits):
    recording = record(launch(build("names.cpp", "-g", bits=bits)))
    pack = "codec::Packer<unsigned long>::pack"
    recording.stacks.expect(down(MAIN, "codec::compress", pack))
    inlined = recording.stacks.through(re.escape("codec::mix_[i]"))
    inlined.expect(f"{MAIN};codec::compress;{pack}", cut=0)
    recording.stacks.expect_share(inlined, 0.95)
    assert "names.cpp" in recording.stackout("report", recording.path, "--view", "lines").stdout


def test_rust_names_and_inlined_calls(build, launch, record):
    stacks = record(launch(build("names.rs", "-g"))).stacks
    clock = f"std::[^;]*{LIBRARY}"
    work = down("names::codec::compress", "<?names::codec::Packer>?::pack")
    stacks.expect(down(f"{MAIN};.*;names::main", f"(?:{work}|<?{clock})"))
    stacks.expect_share(stacks.through(re.escape("names::codec::mix_[i]")), 0.9)
