"""What an agent pushes of the recordings that it finds in its folder. Its target never starts."""

import os
import random
import re
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from support import ROOT, full
from support.consumers.pyroscope import Pyroscope, failure
from support.processes import unique_name, wait_until
from support.recorder import Recording
from support.synthetic import made_up
from support.synthetic.made_up import LIBC, LIBZ, chunk, delta, frame, numbers, unnamed

MINUTE = 60


class Spool:
    """A folder as release 0.1.0 leaves it: a marker for each recording, and nothing else."""

    def __init__(self, path):
        self.path = path
        self.now = int(time.time())
        (path / ".agent").mkdir(parents=True)

    def claim(self, age, state):
        stem = time.strftime("%Y%m%dT%H%M%S.000Z-web-1", time.gmtime(self.now - age))
        (self.path / ".agent" / f"{stem}.{state}").touch()
        return self.path / f"{stem}.stackout"

    def add(self, age, state="unsent", recording=None):
        path = (recording or made_up.shop()).save(self.claim(age, state), start=self.now - age)
        os.utime(path, (self.now - age,) * 2)
        return path

    def states(self):
        """The oldest first."""
        return [path.suffix[1:] for path in sorted(self.path.glob(".agent/*Z-*"))]

    def wait_for(self, *states):
        wait_until(lambda: self.states() == list(states), f"the markers to be {states}")

    def ages(self, requests):
        return [self.now - request.start for request in requests]


@pytest.fixture
def spool(tmp_path):
    return Spool(tmp_path / "profiles")


@pytest.fixture
def server():
    server = Pyroscope().start()
    yield server
    server.close()


@pytest.fixture
def push(stackout, launch, spool, server):
    def push(*flags, program=stackout.path, ready="waiting for it to start", **options):
        process = launch(program, "agent", "--process", unique_name(), "--dir", spool.path,
                         "--push", server.url, *flags, ready=ready, **options)

        def stop():
            os.kill(process.pid, signal.SIGTERM)
            return process.wait().stderr

        process.stop = stop
        return process

    return push


def test_the_newest_go_first_and_one_refusal_for_age_is_enough(push, spool, server):
    spool.add(500 * MINUTE, "sent")
    for minutes in (400, 300, 200, 30, 20):
        spool.add(minutes * MINUTE)
    labels = [f"--label=l{number}={'x' * 100}" for number in range(10)]
    running = push(*labels)
    spool.wait_for("sent", "expired", "expired", "expired", "sent", "sent")
    assert re.search("too old for the server, and is set aside with 2 older ones: .* window",
                     running.stop())
    push().stop()
    assert spool.ages(server.tries) == [20 * MINUTE, 30 * MINUTE, 200 * MINUTE]
    server.reject_older_than = None
    push("--backfill")
    spool.wait_for(*["sent"] * 6)


def test_a_refusal_of_the_future_says_nothing_of_older_ones(push, spool, server):
    for age, state in ((30 * MINUTE, "sent"), (20 * MINUTE, "unsent"), (-60 * MINUTE, "unsent")):
        spool.add(age, state)
    push()
    spool.wait_for("sent", "sent", "rejected")


def test_a_released_agents_folder(push, spool, server, stackout):
    """No server has answered it, so it may never have had --push."""
    for age, name in enumerate(["hotspots", "one-sample"]):
        shutil.copy(ROOT / "tests/data/format-1" / f"{name}.stackout", spool.claim(age, "unsent"))
    folder = Recording(stackout, spool.path)
    total = folder.summary["samples"]
    assert "not sent (2 of them); --backfill" in push().stop()
    assert not server.tries and Recording(stackout, spool.path).summary == folder.summary
    server.reject_older_than = None
    push("--backfill")
    spool.wait_for("sent", "sent")
    assert sum(sum(profile.counts) for profile in server.profiles) == total == 278


def test_a_released_agents_recordings_age_by_their_intervals(push, spool):
    """A year lies between the last two, and since the last. Either may be a step of the clock."""
    year = 365 * 24 * 60 * MINUTE
    paths = [spool.add(2 * year + minutes * MINUTE, "sent") for minutes in (3, 2, 1, 0)]
    paths.append(spool.add(year, "sent"))
    assert f"deleted 2 recordings, from {paths[0]} to" in push("--keep", "2m50s").stop()
    assert [path.exists() for path in paths] == [False, False, True, True, True]


def test_a_released_agent_was_within_a_recording(push, spool, server):
    spool.add(MINUTE, "unsent-5000000000")
    push()
    spool.wait_for("sent")
    assert [sum(profile.counts) for profile in server.profiles] == [25]


@pytest.mark.parametrize("status, text", [
    (200, "<!DOCTYPE html><title>Sign in</title>"),
    full(200, '{"error": "login required"}'),
    full(200, "\n" * (2 << 20), id="200-huge"),
    full(400, "<html>The plain HTTP request was sent to HTTPS port</html>"),
    failure("unknown", "write /data/head: no space left on device")[::2],
    full(*failure("aborted", "the ingester is shutting down")[::2], id="422-aborted"),
])
def test_an_answer_that_settles_nothing(push, spool, server, status, text):
    spool.add(2 * MINUTE, "sent")
    spool.add(MINUTE)
    server.answer = lambda _: len(server.tries) == 1 and (status, {}, text)
    running = push()
    server.wait_for(1)
    assert "profiles wait in the folder" in running.stop()
    assert spool.states() == ["sent", "sent"] and len(server.tries) == 2


def test_a_recording_that_kills_the_agent_is_set_aside(push, spool, server, preloading):
    spool.add(3 * MINUTE, "sent")
    spool.add(2 * MINUTE)
    env = preloading("fatal_file.c") | {"FATAL_FILE": str(fatal := spool.add(MINUTE))}
    for _ in range(2):
        assert push(env=env, ready=None).wait(check=False).returncode == -signal.SIGKILL
    running = push(env=env)
    spool.wait_for("sent", "sent", "rejected")
    assert f"{fatal} is set aside" in running.stop() and fatal.exists()


def test_a_recording_on_which_the_server_fails_blocks_no_other(push, spool, server):
    for minutes, state in ((4, "sent"), (3, "unsent"), (2, "unsent"), (1, "unsent")):
        spool.add(minutes * MINUTE, state)
    server.answer = lambda request: spool.ages([request]) == [2 * MINUTE] and (500, {}, "")
    push()
    spool.wait_for("sent", "sent", "unsent", "sent")


def test_nameless_frames_keep_their_addresses(push, spool, server):
    recording = made_up.Recording()
    recording.add(["main", frame("qsort", LIBC), unnamed(LIBC, 0x3000), unnamed(LIBZ, 0x2010)])
    spool.add(2 * MINUTE, "sent")
    spool.add(MINUTE, recording=recording)
    push()
    mappings = re.findall(r"^\d+: 0x\S+ \S*/(\S+) +(\S*)$", server.wait_for(1).raw, re.M)
    assert dict(mappings) == {"shop": "[FN]", "libc.so.6": "", "libz.so.1": ""}


def test_a_secret_from_standard_input(push, spool, server):
    spool.add(2 * MINUTE, "sent")
    spool.add(MINUTE)
    running = push("--token-file", "-", ready=None)
    running.popen.stdin.write(b"sesame\n")
    running.popen.stdin.close()
    assert server.wait_for(1).headers["Authorization"] == "Bearer sesame"


def write_distinct_stacks(path, start, count, depth=60):
    """Returns the stacks, as the numbers of their functions, the innermost first. A chunk has a
    thousand, which all hang from the first stack of the chunk before."""
    tables = made_up.Recording()
    for number in range(8):
        tables.add([f"{number}"], count=0)
    tables.save(path, complete=False, start=start)
    rng, stacks, nodes, trunk, above = random.Random(1), [], 8, 1, b"\0"
    with path.open("ab") as file:
        for first in range(0, count, 1000):
            records, samples = bytearray(), bytearray(delta(first * 100))
            for _ in range(1000):
                functions = bytes(byte % 8 for byte in rng.randbytes(depth))
                pairs = bytearray(b"\1" * 2 * depth)
                pairs[1::2] = bytes(2 + 2 * function for function in functions)
                records += numbers(nodes + 1 - trunk) + pairs[1:]
                nodes += depth
                samples += numbers(1, 2 * nodes, 0) + delta(100)
                stacks.append(functions[::-1] + above)
            trunk, above = nodes - 1000 * depth + 1, stacks[first][depth - 1:]
            samples = samples[:-len(delta(100))]
            file.write(chunk(2, numbers(made_up.NODES, len(records)) + records +
                             numbers(made_up.SAMPLES, len(samples)) + samples))
    return stacks


@pytest.mark.parametrize("count", [20_000, full(200_000)])
def test_memory_does_not_follow_the_stacks(push, spool, server, optimised, count):
    server.checks_bodies = False
    spool.add(2 * MINUTE, "sent")
    stacks = write_distinct_stacks(spool.claim(MINUTE, "unsent"), spool.now - MINUTE, count)
    running = push(program=optimised)
    spool.wait_for("sent", "sent")
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{running.pid}/status").read_text())[1]
    assert int(peak) < 40_000
    pushed = Counter()
    for profile in server.profiles:
        pushed.update(profile.numbered_stacks())
    assert pushed == Counter(stacks) and len(server.profiles) > 1
