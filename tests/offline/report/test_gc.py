"""The view of garbage collection, the waits that are for it, and when it is a finding."""

import csv
import io
import json

import pytest

from support.synthetic import gc_recordings as gc
from support.synthetic import made_up
from support.synthetic.gc_recordings import GcRecording, go, method, stripped_service
from support.synthetic.made_up import HELPER, JAVA, Module, Thread, frame

COLLECTOR = Thread(100, 110, "GC Thread#0", "shop")


@pytest.fixture
def report(stackout, tmp_path):
    def report(made, *options, form="json", **header):
        path = made.save(tmp_path / "made.stackout", **header)
        output = stackout("report", path, "--format", form, *options).stdout
        return json.loads(output) if form == "json" else output

    return report


def two_processes():
    made = GcRecording().collector("G1").collector("Go", gc.CONCURRENT, HELPER)
    made.pause(1, 0.1, "young (G1 Evacuation Pause)")
    made.pause(2, 0.03, "young", count=3, span=0.05, flags=gc.SUM)
    made.pause(9.95, 0.05, "full", flags=gc.UNFINISHED)
    made.pause(5, 0.002, flags=gc.CYCLE, process=HELPER)
    made.add([method("Shop.fill", JAVA), frame("MemAllocator::allocate", gc.JVM)], 30)
    made.add([method("Shop.total", JAVA)], 50)
    made.add([frame("steal", gc.JVM)], 20, COLLECTOR)
    return made


def totals(view):
    return view["pauses"], view["pause_seconds"], view["longest_seconds"]


def test_each_pause_has_a_row_and_a_sum_is_marked(report):
    view = report(two_processes(), "--view", "gc")
    assert (*totals(view), view["summed_pauses"]) == (6, 0.182, 0.1, 3)
    keys = "start_seconds seconds pid pauses is_sum span_seconds is_unfinished".split()
    assert [tuple(map(row.get, keys)) for row in view["rows"]] == [
        (1, 0.1, 100, 1, False, 0.1, False), (2, 0.03, 100, 3, True, 0.05, False),
        (5, 0.002, 200, 1, True, 0.002, False), (9.95, 0.05, 100, 1, False, 0.05, True)]
    java, other = view["processes"]
    assert (java["collector"], java["collector_cpu_seconds"]) == ("G1", 0.02)
    assert java["cpu_percent"] == 20
    assert (java["allocator"], other["collector_cpu_seconds"]) == ("Shop.fill", None)
    rows = list(csv.DictReader(io.StringIO(report(two_processes(), "--view", "gc", form="csv"))))
    assert [row["kind"] for row in rows] == [row["kind"] for row in view["rows"]]
    text = report(two_processes(), "--view", "gc", form="text")
    assert "6 pauses" in text and "3 within 50.0 ms" in text and "unfinished" in text


@pytest.mark.parametrize("options, expected, starts", [
    (["--process", "helper"], (1, 0.002, 0.002), [5]),
    (["--thread", "GC*"], (5, 0.18, 0.1), [1, 2, 9.95]),
    (["--time", "1.075:6"], (5, 0.057, 0.025), [1, 2, 5]),
    (["--time", "6:7"], (0, 0, 0), []),
    (["--limit", "2"], (6, 0.182, 0.1), [1, 9.95]),
])
def test_filters_and_the_limit(report, options, expected, starts):
    view = report(two_processes(), "--view", "gc", *options)
    assert (totals(view), [row["start_seconds"] for row in view["rows"]]) == (expected, starts)


def running(stack):
    made = GcRecording()
    made.add(stack)
    return made


@pytest.mark.parametrize("made, pauses, words", [
    (running(["main"]), 0, "No process has a runtime that collects"),
    (GcRecording().collector("G1"), 0, "No pause for garbage collection in 10.000 s"),
    (GcRecording().collector("it hides\x1b them", gc.UNREADABLE), None, "not known: it hides"),
    (running([frame("f", Module("[python]", made_up.JIT, runtime=3))]), None,
     "cannot read the pauses of Python"),
    (running([method("Shop.Main")]), None, "lacks the pauses of some .NET code"),
])
def test_why_there_is_no_pause(report, made, pauses, words):
    assert totals(report(made, "--view", "gc")) == (pauses,) * 3
    text = report(made, "--view", "gc", form="text")
    assert words in text and "\x1b" not in text


def test_pauses_are_no_samples_and_no_thread(report, stackout, tmp_path):
    made = two_processes()
    assert report(made)["samples"] == 100
    assert {row["tid"] for row in report(made, "--view", "threads")["rows"]} == {100, 110}
    folded = stackout("export", tmp_path / "made.stackout", "--format", "folded").stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == 100


def test_a_merge_keeps_the_pauses_of_any_analysis(stackout, tmp_path):
    first = two_processes().save(tmp_path / "a.stackout")
    second = stripped_service().save(tmp_path / "b.stackout", analysis="waits", start=1_700_000_010)
    view = json.loads(stackout("report", first, second, "--view", "gc", "--format", "json").stdout)
    assert totals(view) == (16, 3.182, 0.3)
    assert (view["rows"][-1]["start_seconds"], view["rows"][-1]["kind"]) == (19.5, "gen 0")


def waits(report, made, *options):
    rows = report(made, "--view", "waits", *options, analysis="waits")["rows"]
    return {(row["function"], row["kind"], bool(row["idle_cause"])): row["seconds"] for row in rows}


def test_without_symbols_a_stop_is_told_from_a_monitor_and_a_sleep(report):
    assert waits(report, stripped_service()) == {
        ("Shop.Total", "gc", False): 3, ("Shop.Read", "lock", False): 3.02,
        ("Shop.Nap", "sleep", False): 5, ("Shop.Nap", "gc", False): 1.01}


def test_the_kinds_do_not_depend_on_the_range_of_time(report):
    assert waits(report, stripped_service(), "--time", "3.55:3.65") == {
        ("Shop.Total", "gc", False): 0.1, ("Shop.Read", "lock", False): 0.1,
        ("Shop.Nap", "sleep", False): 0.1}


def test_the_timeouts_of_a_monitor_in_a_pause_stay_a_lock(report):
    made = GcRecording().collector(".NET")
    made.pause(1, 1)
    for start, seconds in ((0.9, 0.2), (1.1, 0.3), (1.4, 0.6)):
        made.wait([method("Shop.Read"), gc.ENTERS], "condition", start, seconds, gc.READER)
    assert waits(report, made) == {("Shop.Read", "lock", False): 1.1}


def test_an_allocator_that_waits_from_before_the_pause_is_stopped(report):
    made = GcRecording().collector(".NET")
    made.pause(1, 0.1)
    collects = (gc.ALLOCATOR, [method("Shop.Fill"), gc.ALLOCATES])
    no_monitor = {"flags": 4096, "waker": collects}
    made.wait([method("Shop.Fill"), gc.STOPS], "condition", 0.98, 0.12, gc.VICTIM, **no_monitor)
    made.wait([method("Shop.Ask"), method("System.Threading.WaitHandle.WaitOne"), gc.SLEEPS],
              "condition", 0.98, 0.12, gc.READER, **no_monitor)
    assert waits(report, made) == {("Shop.Fill", "gc", False): 0.12,
                                   ("Shop.Ask", "condition", False): 0.12}


def test_a_sleep_through_many_pauses_is_no_stop_though_they_fill_most_of_it(report):
    made = GcRecording().collector(".NET")
    for second in range(10):
        made.pause(second, 0.6)
    made.wait([method("Shop.Ask"), method("System.Threading.WaitHandle.WaitOne"), gc.SLEEPS],
              "condition", 0, 10, gc.READER)
    assert waits(report, made) == {("Shop.Ask", "condition", False): 10}


def test_another_process_is_not_paused(report):
    made = GcRecording().collector(".NET", process=HELPER)
    made.pause(1, 1, process=HELPER)
    made.wait([method("Shop.Read"), gc.ENTERS], "condition", 1.1, 0.9, gc.READER)
    assert waits(report, made) == {("Shop.Read", "lock", False): 0.9}


def test_a_safepoint_is_for_a_collection_only_in_a_pause(report):
    made = GcRecording().collector("G1")
    made.pause(1, 0.1)
    block = frame("SafepointSynchronize::block", gc.JVM)
    made.wait([method("Shop.total", JAVA), block], "condition", 0.99, 0.11, gc.VICTIM)
    made.wait([method("Shop.price", JAVA), block], "condition", 3, 0.2, gc.VICTIM)
    made.wait([method("Shop.fill", JAVA), frame("ZPageAllocator::alloc_page_stall", gc.JVM)],
              "condition", 5, 0.3, gc.ALLOCATOR)
    made.wait([frame("compile", gc.JVM), block], "condition", 1, 0.1,
              Thread(100, 120, "C2 CompilerThre", "shop"))
    kinds = {function: kind for function, kind, is_idle in waits(report, made) if not is_idle}
    assert kinds == {"Shop.total": "gc", "Shop.price": "condition", "Shop.fill": "gc"}


def test_a_thread_of_go_that_sleeps_on_after_a_pause_is_idle(report):
    made = GcRecording().collector("Go", gc.CONCURRENT)
    stack = [go("runtime.mcall"), go("runtime.gcstopm"), go("runtime.stopm")]
    for start in (1, 2):
        made.pause(start, 0.001, flags=gc.CYCLE)
    made.wait(stack, "condition", 1, 0.001, gc.VICTIM)
    made.wait(stack, "condition", 1, 0.9, gc.SLEEPER)
    assert waits(report, made) == {("runtime.gcstopm", "gc", False): 0.001,
                                   ("runtime.gcstopm", "condition", True): 0.9}


def faults(summary):
    return [finding for finding in summary["findings"] if finding["kind"] != "hot"]


def test_many_pauses_explain_the_lock_whose_holder_collects(report):
    [finding] = faults(report(stripped_service(), analysis="waits"))
    assert (finding["kind"], finding["seconds"], finding["functions"]) == ("gc", 3, ["Shop.Fill"])
    assert "30.0% of the time: 3.000 s in 10 pauses, the longest 300.0 ms" in finding["text"]
    [process] = report(stripped_service(), "--view", "gc", analysis="waits")["processes"]
    assert process["assist_cpu_seconds"] == 3


@pytest.mark.parametrize("count, length, words", [
    (70, 0.01, None), (90, 0.01, "9.0% of the time"), (1, 0.19, None),
    (1, 0.4, "for 400.0 ms at once, at 0.000 s"),
])
def test_pauses_are_a_finding_if_they_are_many_or_long(report, count, length, words):
    made = running(["main"]).collector("G1")
    for index in range(count):
        made.pause(index / 10, length)
    found = faults(report(made))
    assert [words in finding["text"] for finding in found] == [True] * bool(words)


@pytest.mark.parametrize("own, marking, assists, is_fault", [
    (4000, 1500, 500, True), (8000, 1500, 500, False), (200, 300, 100, False)])
def test_a_concurrent_collector_is_judged_by_its_cpu_time(report, own, marking, assists, is_fault):
    made = GcRecording().collector("Go", gc.CONCURRENT)
    made.add([go("main.total")], weight=own * 10**6)
    made.add([go("runtime.gcBgMarkWorker")], weight=marking * 10**6)
    made.add([go("main.fill"), go("runtime.mallocgc"), go("runtime.gcAssistAlloc")],
             weight=assists * 10**6)
    found = [(each["kind"], each["seconds"], each["functions"]) for each in faults(report(made))]
    assert found == [("gc", 2, ["main.fill"])] * is_fault
