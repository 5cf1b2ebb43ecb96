"""The view of bursts and its finding, on recordings whose every stretch is known."""

import csv
import io
import json
import random

import pytest

from support.synthetic.made_up import (
    FRAME_LIMIT, LIBC, LISTENS, MAIN_THREAD, Recording, Thread, frame,
)
from support.synthetic.wait_recordings import variable

FLAGS, FOLLOWS_PREEMPTION = 34, 2
WORKERS = [Thread(100, 101 + index, f"worker-{index}", "shop") for index in range(3)]
FLUSHER = Thread(100, 110, "flusher", "shop")
LOCK = {"address": 0x5000, "variable": variable("journal_lock")}


class Script:
    """Plays one thread. All times are milliseconds. A name that starts with + is libc's."""

    def __init__(self, made, thread=MAIN_THREAD, waits=True, time=0):
        self.made, self.thread, self.waits, self.time = made, thread, waits, time
        self.flags = 0

    def stack(self, names):
        root = "main" if self.thread == MAIN_THREAD else f"{self.thread.name.split('-')[0]}_main"
        return [frame(name[1:], LIBC) if name[0] == "+" else name
                for name in [root, *names.split()]]

    def run(self, names, length, **options):
        for _ in range(length):
            self.time += 1
            self.made.add(self.stack(names), 1, self.thread, self.time / 1000,
                          attributes=(FLAGS, self.flags), **options)
            self.flags = 0
        return self

    def wait(self, names, kind, length, **details):
        if self.waits:
            self.made.wait(self.stack(names), kind, self.time / 1000, length / 1000, self.thread,
                           **details)
        self.time += length
        return self

    def preempt(self, names, length, marks=True):
        self.flags = FOLLOWS_PREEMPTION if marks else 0
        return self.wait(names, "preempted", length)

    def accept(self, length=3):
        return self.wait("+accept", "network", length, flags=LISTENS)

    def serve(self, count, extra=lambda script: None, every=200):
        for number in range(1, count + 1):
            self.accept().run("respond checksum", 1)
            self.wait("respond ask_backend +read", "network", 2).run("respond render", 1)
            if number % every == 0:
                extra(self)
        return self

    def pace(self, count):
        """A worker that has no known place to wait for work."""
        for _ in range(count):
            self.run("take_order price", 1).wait("+clock_nanosleep", "sleep", 9)
        return self


@pytest.fixture
def report(stackout, tmp_path):
    def report(made, *flags, form="json", analysis="hotspots", **options):
        path = made.save(tmp_path / "made.stackout", analysis=analysis, **options)
        output = stackout("report", path, "--format", form, *flags).stdout
        return json.loads(output) if form == "json" else output

    return report


@pytest.fixture
def faults(report):
    return lambda made, *flags, **options: [
        (finding["kind"], round(finding["seconds"], 2), *finding["functions"])
        for finding in report(made, *flags, **options)["findings"] if finding["kind"] != "hot"]


def rebuild(script):
    script.run("respond rebuild_index sort_entries", 70).run("respond rebuild_index +memcpy", 30)


def rebuilding(waits, extra=rebuild):
    return Script(Recording(), waits=waits).serve(610, extra).made


def longest(view, function):
    return [(row["seconds"], row["start_seconds"]) for row in view["rows"]
            if row["function"] == function]


@pytest.mark.parametrize("waits", [False, True])
def test_a_rare_burst(report, faults, waits):
    made = rebuilding(waits)
    view = report(made, "--view", "bursts")
    assert longest(view, "rebuild_index") == [(0.1, 1.4), (0.1, 2.9), (0.1, 4.4)]
    assert longest(view, "checksum")[0][0] == 0.001
    row = next(row for row in view["rows"] if row["function"] == "sort_entries")
    assert (row["stretches"], row["mean_seconds"], row["tid"]) == (3, 0.07, 100)
    [group] = view["slowest"]
    assert (group["slow_stretches"], group["median_seconds"]) == (3, 0.004 if waits else 0.001)
    first = group["functions"][0]
    assert first["function"] == "rebuild_index"
    assert (first["slow_seconds"], first["usual_seconds"]) == (0.1, 0)
    assert faults(made) == [("burst", 0.3, "rebuild_index", "sort_entries")]


def test_text_and_csv(report):
    made = rebuilding(True)
    text = report(made, "--view", "bursts", form="text")
    assert "<- respond <- main" in text and "then 100.0 ms at 2.900 s" in text
    assert "3 slow of 610, up to 104.0 ms" in text and "memcpy" not in text
    flags = ["--view", "bursts", "--function", "rebuild_index"]
    rows = csv.DictReader(io.StringIO(report(made, *flags, form="csv")))
    assert [(row["function"], row["rank"]) for row in rows] == [
        ("rebuild_index", rank) for rank in "123"]
    view = report(made, "--view", "bursts", "--time", "2:4")
    assert longest(view, "rebuild_index") == [(0.1, 2.9)]
    summary = report(made, form="text")
    assert "rebuild_index held up shop (pid 100) 3 times, for up to 100.0 ms" in summary


@pytest.mark.parametrize("waits, engine", [(True, "bpf"), (False, "bpf"), (False, "perf")])
def test_preemption_ends_no_stretch_and_makes_no_burst(report, faults, waits, engine):
    def sliced(script):
        for _ in range(25):
            script.run("respond rebuild_index", 4)
            script.preempt("respond rebuild_index", 12, engine == "bpf")

    made = rebuilding(waits, sliced)
    assert longest(report(made, "--view", "bursts", engine=engine), "rebuild_index")[0][0] == 0.1
    assert ("burst", 0.3, "rebuild_index") in faults(made, engine=engine)

    def delayed(script):
        script.run("respond render", 3).preempt("respond render", 200, engine == "bpf")
        script.run("respond render", 3)

    assert "burst" not in [kind for kind, *_ in faults(rebuilding(waits, delayed), engine=engine)]


def test_a_gap_ends_a_stretch_unless_it_was_preemption(report):
    script = Script(Recording(), waits=False)
    for _ in range(100):
        script.run("respond", 5).accept(10)
    assert longest(report(script.made, "--view", "bursts"), "respond")[0][0] == 0.005


def test_recursion_and_a_stray_cut_stack_end_no_stretch(report):
    script = Script(Recording(), waits=False).run("walk", 10).run("walk visit walk", 10)
    script.made.add(["visit"], seconds=0.021, end=FRAME_LIMIT)
    script.time += 1
    script.run("other walk", 9)
    assert longest(report(script.made, "--view", "bursts"), "walk") == [(0.03, 0)]


def test_a_rare_sleep_in_a_request(faults):
    stack = "respond refresh_token +clock_nanosleep"
    made = rebuilding(True, lambda script: script.wait(stack, "sleep", 100))
    assert faults(made) == [("burst", 0.3, "refresh_token")]


def test_a_server_that_is_never_idle(faults):
    script = Script(Recording())
    for number in range(1, 1000):
        script.run("+accept", number % 50 == 0).run("checksum", 1).wait("ask +read", "network", 2)
        if number % 300 == 0:
            script.wait("refresh_token +clock_nanosleep", "sleep", 100)
    assert faults(script.made) == [("burst", 0.3, "refresh_token")]


def test_a_usual_function_that_is_slow_once(faults):
    script = Script(Recording()).serve(900, lambda script: script.run("respond render", 150), 500)
    assert faults(script.made) == [("burst", 0.15, "render")]


def stalled(hold, kind="lock", length=300):
    made = Recording()
    call = "+pthread_mutex_lock" if kind == "lock" else "+pthread_cond_wait"
    flusher = Script(made, FLUSHER).wait("+clock_nanosleep", "sleep", 2000)
    hold(flusher)
    assert flusher.time == 2000 + length
    waker = (FLUSHER, flusher.stack("checkpoint +pthread_mutex_unlock"))
    flusher.wait("+clock_nanosleep", "sleep", 7000)
    for worker in WORKERS:
        script = Script(made, worker).pace(200)
        details = LOCK if kind == "lock" else {"address": 0x6000}
        script.wait(f"take_order append_journal {call}", kind, length, waker=waker, **details)
        script.pace(700)
    return made


def one_flush(script):
    script.wait("checkpoint sync_journal +fsync", "disk", 300, file="/data/journal")


def many_flushes(script):
    for _ in range(100):
        script.run("checkpoint sync_journal +pwrite", 1)
        script.wait("checkpoint sync_journal +fsync", "disk", 2, file="/data/journal")


@pytest.mark.parametrize("hold, kind", [
    (one_flush, "lock"), (many_flushes, "lock"), (one_flush, "condition"),
    (lambda script: script.run("checkpoint sync_journal", 300), "lock")])
def test_a_stall_leads_to_what_the_holder_did(report, faults, hold, kind):
    made = stalled(hold, kind)
    assert faults(made) == [("burst", 0.9, "sync_journal", "append_journal", "checkpoint")]
    finding = report(made)["findings"][0]
    assert "held up 3 threads once, for 300.0 ms at 2.000 s" in finding["text"]
    assert len(finding["text"]) < 240
    assert "sync_journal" in json.dumps(report(made, *finding["evidence"].split()))


def test_a_holder_that_had_no_cpu_makes_no_stall(faults):
    made = stalled(lambda script: script.run("checkpoint", 2).preempt("checkpoint", 298))
    assert "burst" not in [kind for kind, *_ in faults(made)]


def steady_loop():
    script = Script(Recording())
    for _ in range(20):
        script.run("solve", 100).run("check", 3).run("print", 2)
    return script.made


def periodic_sleep():
    script = Script(Recording())
    for _ in range(8):
        for _ in range(100):
            script.run("copy", 1).wait("copy +write", "disk", 1)
        script.wait("pause +clock_nanosleep", "sleep", 100)
    return script.made


def in_the_background(thread):
    made = Script(Recording()).serve(1400).made
    script = Script(made, thread)
    for _ in range(3):
        for _ in range(30):
            script.run("tidy", 1).wait("+clock_nanosleep", "sleep", 99)
        script.run("compact", 120)
    return made


def starting():
    return Script(Recording()).run("load_settings", 400).serve(500).made


def loading_code():
    return rebuilding(True, lambda script: script.run("respond load_plugin +dlopen", 100))


def ordinary_spread():
    script, lengths = Script(Recording()), random.Random(1)
    while script.time < 9500:
        script.accept().run("parse", 1)
        script.run("respond render", round(lengths.lognormvariate(1.8, 0.9)))
    return script.made


def slow_requests():
    script = Script(Recording())
    for _ in range(40):
        script.accept().run("handle_request render", 60)
        for _ in range(50):
            script.run("handle_request query", 1).wait("handle_request query +read", "network", 1)
    return script.made


def backlog():
    script = Script(Recording()).serve(300)
    for _ in range(200):
        script.run("respond checksum", 1).run("respond render", 1)
    return script.serve(300).made


def slow_answer(length):
    ask = "respond ask_backend +read"
    script = Script(Recording())
    return script.serve(900, lambda script: script.wait(ask, "network", length), 500).made


@pytest.mark.parametrize("make", [
    steady_loop, periodic_sleep, starting, loading_code, ordinary_spread, slow_requests, backlog,
    pytest.param(lambda: in_the_background(FLUSHER), id="background"),
    pytest.param(lambda: in_the_background(Thread(100, 120, "C2 CompilerThre", "shop")), id="jit"),
    pytest.param(lambda: slow_answer(150), id="noise"),
])
def test_no_finding(faults, make):
    assert not faults(make())


def test_a_usual_wait_that_is_very_slow_once(faults):
    assert faults(slow_answer(400)) == [("burst", 0.4, "ask_backend")]


def test_a_filter_applies(faults):
    made = rebuilding(True)
    Script(made, WORKERS[0]).pace(100)
    assert faults(made, "--thread", "shop") and not faults(made, "--thread", "worker-0")
    assert not faults(made, "--function", "checksum") and not faults(made, "--time", ":1.3")


@pytest.mark.full
def test_a_burst_among_more_samples_than_are_kept(faults):
    script = Script(Recording(), waits=False)
    script.run("+accept", 20).serve(20_000, lambda script: script.run("rebuild_index", 100), 15_000)
    for worker in WORKERS:
        Script(script.made, worker).run("compress", 170_000)
    [(kind, seconds, function)] = faults(script.made, seconds=200)
    assert (kind, function) == ("burst", "rebuild_index") and abs(seconds - 0.1) <= 0.01


@pytest.mark.full
@pytest.mark.parametrize("seed", range(10))
def test_absurd_times_do_no_harm(report, seed):
    chance, made = random.Random(seed), Recording(period=[1, 10**6, 2**62][seed % 3])
    times = [0, 1e-6, 0.06, 3, 1e6]
    for _ in range(300):
        stack = chance.choices(["handle_request", "a", "b", "accept"], k=chance.randrange(4))
        thread, start = chance.choice(WORKERS), chance.choice([*times, 1.8e10])
        if chance.random() < 0.5:
            made.add(stack, 6, thread, start, weight=round(chance.choice(times) * 1e9) + 1)
        elif seed % 2:
            made.wait(stack, chance.choice(["lock", "sleep", "poll"]), start,
                      chance.choice(times[1:]), thread, length=chance.choice(times),
                      waker=(chance.choice(WORKERS), stack))
    assert report(made)["view"] == "summary"
    assert report(made, "--view", "bursts")["rows"]
