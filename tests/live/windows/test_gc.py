"""The pauses of a JVM and of Go on Windows, whose clocks differ from those on Linux."""

import pytest

from support.gc import expect_agreement, go_program, java_arguments, order, record_go, record_java
from support.languages.go import STRIPPED
from support.processes import wait_until
from support.runtimes import jdk

pytestmark = pytest.mark.full


@pytest.mark.parametrize("version, collector", [(17, "Parallel"), (24, "G1")])
def test_the_pauses_of_a_jvm(launch, attach, tmp_path, version, collector):
    arguments = java_arguments(tmp_path, version, collector, "gc.log")
    java = jdk(version, "win-64") / "bin/java.exe"
    process = launch(java, *arguments, cwd=tmp_path, ready="ready")
    recorder = attach("--process", "java", "-F", 99)
    recording, certain, possible = record_java(process, recorder, tmp_path / "gc.log")
    view = recording.report("--view", "gc")
    expect_agreement(view, certain, possible)
    assert not all(row["is_sum"] for row in view["rows"])


@pytest.mark.parametrize("bits", [64, 32])
def test_the_cycles_of_go(launch, attach, tmp_path, bits):
    program = go_program(tmp_path, STRIPPED, bits=bits, system="windows", name="garbage.exe")
    process = launch(program, ready="ready")
    recorder = attach("--process", "garbage", "-F", 99)

    # Under Wine, Go uses a clock of its own, so the cycles before its first sample are lost.
    def is_read():
        order(process, "pressure", 100)
        view = recorder.recording.stackout("report", recorder.recording.path, "--view", "gc",
                                           check=False)
        return "all stops of a cycle" in view.stdout

    wait_until(is_read, "the first cycle")
    recording, count, total, _ = record_go(process, recorder)
    rows = recording.report("--view", "gc")["rows"]
    assert sum(row["seconds"] for row in rows[-count:]) == pytest.approx(total, abs=1e-6)
