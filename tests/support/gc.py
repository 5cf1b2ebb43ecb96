"""The workloads that make garbage on command, and their runtimes' own accounts of the pauses."""

import os
import re

from .languages.go import compile_go
from .processes import wait_until
from .programs import ROOT
from .runtimes import build_java

SOURCES = ROOT / "tests" / "workloads" / "gc"
TOLERANCE = 0.1
CONCURRENT = ("Z", "Shenandoah")
# What a safepoint's line gives after the time to reach it, and before the total.
SAFEPOINT = r'"(?:[XZ]|Shenandoah)\w+".* Reaching safepoint: \d+ ns(.*)Total'


def order(process, mode, milliseconds):
    """Has the workload run in that mode, and gives the words of its answer."""

    def answers():
        assert process.running(), process.outputs()
        return re.findall(r"^(done|\d+ \d+ \d+)\r?\n", process.outputs()[0], re.MULTILINE)

    before = len(answers())
    os.write(process.popen.stdin.fileno(), f"{mode} {milliseconds}\n".encode())
    wait_until(lambda: len(answers()) > before, f"the workload to finish {mode}")
    return answers()[-1].split()


def java_arguments(folder, version, collector, log):
    """`log` is the path as the JVM spells it. A small young generation fills often."""
    build_java(folder, SOURCES / "Garbage.java")
    topics = "safepoint" if collector in CONCURRENT else "gc"
    logging = f"-Xloggc:{log}" if version == 8 else f"-Xlog:{topics}:file={log}"
    heap = ["-Xmx128m"] if collector in CONCURRENT else ["-Xms256m", "-Xmx256m", "-Xmn16m"]
    return [*heap, f"-XX:+Use{collector}GC", logging, "-cp", folder,
            "Garbage"]


def logged_pauses(log):
    """The seconds of each pause in a JVM's log. JDK 8 has a format of its own."""
    text = log.read_text()
    # JDK 8 writes these into the middle of other lines.
    text = re.sub(r"\d+\.\d{3}: \[GC concurrent[^]]*\]\n", "", text)
    # JDK 11's Serial logs a full collection a second time, as the young one that led to it.
    text = re.sub(r"(Pause Full .*M->(\d+)M.*\n).*Pause Young .*M->\2M.*\n", r"\1", text)
    return [
        *(float(ms) / 1e3 for ms in re.findall(r" Pause .* ([\d.]+)ms$", text, re.MULTILINE)),
        *(sum(map(int, re.findall(r"\d+", parts))) / 1e9 for parts in re.findall(SAFEPOINT, text)),
        *(float(seconds) for seconds in
          re.findall(r"\[(?:Full )?GC .*?([\d.]+) secs\]$", text, re.MULTILINE)),
    ]


def go_program(folder, *flags, **options):
    return compile_go(folder, SOURCES / "garbage.go", *flags, **options)


def record_java(process, recorder, log, mode="pressure", least=30):
    """Gives the recording, the pauses that it must hold, and those that it may hold as well, since
    a concurrent cycle goes on by itself."""
    first = len(logged_pauses(log))
    while len(logged_pauses(log)) - first < least:
        order(process, mode, 200)
    certain = logged_pauses(log)[first:]
    recording = recorder.stop()
    return recording, certain, logged_pauses(log)[first:]


def expect_agreement(report, certain, possible):
    __tracebackhide__ = True
    for key, measure in (("pauses", len), ("pause_seconds", sum)):
        assert report[key] >= (1 - TOLERANCE) * measure(certain), key
        assert report[key] <= (1 + TOLERANCE) * measure(possible), key
    assert sum(row["pauses"] for row in report["rows"]) == report["pauses"]


def record_go(process, recorder, mode="pressure", least=20):
    """Gives the recording, and the count, the total and the longest of its cycles' pauses."""
    count = total = longest = 0
    while count < least:
        cycles, nanoseconds, most = map(int, order(process, mode, 200))
        count, total, longest = count + cycles, total + nanoseconds, max(longest, most)
    return recorder.stop(), count, total / 1e9, longest / 1e9
