"""The finding `cpu_shortage`, and the one row of waits for a CPU, on made-up recordings."""

import json
import re

import pytest

from support.synthetic import made_up
from support.synthetic.made_up import MAIN_THREAD, WORKER, Thread

QUOTA_NOTE = 18
HOG = ("backup", 777, 0.5)
PINNED = {"capacity": 1, "busy": 1, "machine_busy": 1}


def service(used, ready, seconds=range(10), mean_wait=0.003, made=None, **load):
    """Threads that use and wait for so many CPUs in each of those seconds, on two busy CPUs."""
    made = made or made_up.Recording()
    load = {"capacity": 2, "busy": 2, "machine_capacity": 2, "machine_busy": 2, "target": used,
            "run_delay": ready, "timeslices": round(ready / mean_wait)} | load
    for second in seconds:
        made.add(["main", "price"], 10, seconds=second + 0.5, weight=round(used * 1e8))
        made.delay(second, 1, ready)
        made.load(second, 1, **load)
    return made


@pytest.fixture
def findings(stackout, tmp_path):
    def findings(made, *flags, **saved):
        if isinstance(made, made_up.Recording):
            made = made.save(tmp_path / "made.stackout", **saved)
        found = json.loads(stackout("report", made, "--format", "json", *flags).stdout)["findings"]
        assert all(len(finding["text"]) < 240 for finding in found)
        return [finding for finding in found if finding["kind"] != "hot"]

    return findings


def only(found):
    assert [finding["kind"] for finding in found] == ["cpu_shortage"]
    return found[0]


@pytest.mark.parametrize("made, words, seconds, functions", [
    (service(0.5, 1.5, quota=0.5, throttled=1.4, busy=0.6), "a quota of 0.5 CPUs", 15, ["price"]),
    # The CPUs are full too, but more of them would not help.
    (service(0.5, 1.5, quota=0.5, throttled=0.6, neighbours=[HOG]), "a quota of", 15, ["price"]),
    (service(0.5, 0.5, **PINNED, neighbours=[HOG]),
     "took 50% of its 1 CPU, led by backup (pid 777, 5.000 s).", 5, ["price"]),
    (service(0.1, 0.2, **PINNED, neighbours=[HOG]), "backup", 2, ["price"]),
    (service(0.5, 0.5, mean_wait=5e-5, **PINNED, neighbours=[HOG]), "backup", 5, ["price"]),
    (service(0.4, 0.6, neighbours=[("cc1", 5, 0.7), ("ld", 6, 0.6), ("sh", 7, 0.3)]),
     "80% of its 2 CPUs, led by cc1 (pid 5, 7.000 s) and ld (pid 6, 6.000 s).", 6, ["price"]),
    (service(0.4, 0.6, neighbours=[("sh", 7, 0.1)]), "80% of its 2 CPUs. ", 6, ["price"]),
    (service(1, 1, **PINNED), "confines 2.0 busy threads to 1 of the 2 CPUs.", 10, ["price"]),
    (service(0.8, 3.2, **PINNED, neighbours=[("backup", 777, 0.2)]),
     "of the 2 CPUs, shared with backup (pid 777, 2.000 s).", 32, ["price"]),
    (service(2, 6), "8.0 of its own threads compete for the machine's 2 CPUs", 60, ["price"]),
    (service(0.3, 0.7, mean_wait=0.07, busy=0.4), "does not show why", 7, []),
])
def test_each_cause(findings, made, words, seconds, functions):
    finding = only(findings(made))
    assert words in finding["text"] and f"waited {seconds}.000 s for a CPU" in finding["text"]
    assert (finding["seconds"], finding["functions"]) == (seconds, functions)


@pytest.mark.parametrize("made", [
    pytest.param(service(0.7, 1, mean_wait=6e-5, neighbours=[("wrk", 9, 1.2)]), id="generator"),
    pytest.param(service(1.5, 1.5, neighbours=[("pgbench", 9, 0.5)]), id="cheap generator"),
    pytest.param(service(1.1, 4, mean_wait=2e-4), id="brief waits"),
    pytest.param(service(0.6, 0.9, busy=0.8), id="queues on idle CPUs"),
    pytest.param(service(1.9, 1.1), id="as many threads as CPUs"),
    pytest.param(service(0.5, 0.5, **PINNED, profiler=0.5), id="stackout"),
    pytest.param(service(0.01, 0.03, neighbours=[HOG]), id="nearly idle"),
    pytest.param(service(0.15, 0.15, neighbours=[HOG]), id="light on a busy machine"),
    pytest.param(service(0.5, 0.03, quota=0.6, throttled=0.02, busy=1), id="rarely throttled"),
    pytest.param(service(0.01, 0, quota=0.5, throttled=1, busy=1), id="another is throttled"),
])
def test_what_is_no_fault(findings, made):
    assert not findings(made)


def test_a_jits_warm_up_is_no_fault(findings):
    """Four workers and two more threads share two CPUs."""
    def recording(name):
        made = service(2, 2.7)
        made.delay(0, 10, 13, Thread(100, 102, name, "shop"))
        return made

    assert not findings(recording("C2 CompilerThre"))
    assert "6.0 of its own threads" in only(findings(recording("indexer")))["text"]


def test_saturation_by_exceptions_is_their_symptom(findings):
    made = service(0.5, 6, target=2)
    throw = made_up.frame("__cxa_throw", made_up.Module("/usr/lib/libstdc++.so.6"))
    for second in range(10):
        made.add(["main", "parse", throw], 150, seconds=second, weight=10**7)
    assert [finding["kind"] for finding in findings(made)] == ["exceptions"]


def test_steal(findings):
    stolen = {made_up.STOLEN: 4 * 10**9, made_up.WANTED: 10**10}
    finding = only(findings(service(0.6, 0, busy=1, stolen=0.4), share=stolen))
    assert "stole 40% of the CPUs' busy time. Its threads waited about 4.000 s" in finding["text"]
    assert not findings(service(0.9, 0, busy=1), share=stolen | {made_up.STOLEN: 10**9})


def test_a_time_filter_has_the_cause_and_the_cost_of_its_own_time(findings):
    made = service(0.5, 0.5, range(4), **PINNED, neighbours=[HOG])
    service(1, 0, range(4, 7), made=made, **PINNED)
    service(0.2, 0.8, range(7, 10), made=made, quota=0.2, throttled=0.8, busy=0.2)
    early = only(findings(made, "--time", "1.25:3.25"))
    assert "backup (pid 777, 1.000 s)" in early["text"] and early["seconds"] == 1
    assert not findings(made, "--time", "4:7")
    assert "quota of 0.2 CPUs" in only(findings(made, "--time", "7:"))["text"]


def test_a_merge_adds_up_the_parts_that_it_takes(findings, tmp_path):
    folder = tmp_path / "agent"
    folder.mkdir()
    start = 1_700_000_000
    for part in range(3):
        made = service(0.5, 0.5, **PINNED, neighbours=[HOG]) if part else service(1, 0, **PINNED)
        made.save(folder / f"{part}.stackout", start=start + 10 * part)
    finding = only(findings(folder))
    assert "took 33% of its 1 CPU, led by backup (pid 777, 10.000 s)" in finding["text"]
    assert finding["seconds"] == 10
    assert not findings(folder, "--time", ":10")
    assert only(findings(folder, "--since", "2023-11-14T22:13:40Z"))["seconds"] == 5


def test_filters_of_processes_threads_and_code(findings):
    """The recording is of the whole machine."""
    made = service(0.5, 0.5, target=2)
    made.add(["main", "pack"], 150, Thread(777, 777, "backup", "backup"), weight=10**8)
    made.add(["work"], 1, WORKER)
    assert not findings(made)
    assert "led by backup (pid 777, 15.000 s)" in only(findings(made, "--process", "shop"))["text"]
    assert only(findings(made, "--thread", MAIN_THREAD.tid))["seconds"] == 5
    for flags in (("--process", "backup"), ("--thread", WORKER.tid), ("--function", "price")):
        assert not findings(made, *flags)


def convoy(kind, holder_waits, made):
    """In each second four threads queue for a lock, whose holder waits so long in that way."""
    for second in range(10):
        made.wait(["main", "price"], kind, second, holder_waits)
        for tid in range(200, 204):
            made.wait(["work", "reserve"], "lock", second, 0.99, Thread(100, tid, "w", "shop"),
                      address=0x1000, waker=(MAIN_THREAD, ["main", "price"]))
    return made


def test_a_queue_behind_a_throttled_holder_is_part_of_the_shortage(findings):
    made = convoy("throttled", 0.8, service(0.2, 0.8, quota=0.2, throttled=0.8, busy=0.3))
    finding = only(findings(made, analysis="waits"))
    assert "waited 8.000 s for a CPU, and so 32.000 s more for locks" in finding["text"]
    assert finding["seconds"] == pytest.approx(40)


def test_a_convoy_outlasts_a_holder_that_is_throttled_for_a_part_of_it(findings):
    made = convoy("throttled", 0.3, service(0.2, 0.3, quota=0.2, throttled=0.3, busy=0.3))
    found = [(each["kind"], round(each["seconds"])) for each in findings(made, analysis="waits")]
    assert found[:2] == [("lock", 28), ("cpu_shortage", 15)]


def test_a_queue_behind_a_sleeping_holder_is_not(findings):
    made = convoy("sleep", 0.9, service(0.2, 0.8, quota=0.2, throttled=0.8, busy=0.3))
    found = {finding["kind"]: finding for finding in findings(made, analysis="waits")}
    assert found["cpu_shortage"]["seconds"] == 8


def test_timed_waits_tell_a_hog_from_a_client_where_the_mean_does_not(findings):
    def recording(length):
        made = service(0.3, 0.5, mean_wait=1e-4, neighbours=[("backup", 777, 1.7)])
        for step in range(1250):
            made.wait(["main", "price"], "preempted", step * 0.008, 0.004, length=length)
        return made

    assert "backup" in only(findings(recording(0.004), analysis="waits"))["text"]
    assert not findings(recording(0.0001), analysis="waits")


def old(used, kind=None, ready=0):
    made = made_up.Recording()
    made.add(["main", "price"], 100, weight=round(used * 1e8))
    for step in range(100 if kind else 0):
        made.wait(["main", "price"], kind, step / 10, ready / 10)
    return made


def test_recordings_without_records_of_load(findings):
    quota = {made_up.THROTTLED: 7 * 10**9, QUOTA_NOTE: "0.3 CPUs for cgroup /shop"}
    finding = only(findings(old(0.3), share=quota))
    assert "a quota of 0.3 CPUs" in finding["text"] and finding["seconds"] == 7
    assert not findings(old(0.3), "--time", ":5", share=quota)
    assert not findings(old(0.01), share=quota)
    assert "by a CPU quota" in only(findings(old(0.3, "throttled", 0.7), analysis="waits"))["text"]
    assert "stole" in only(findings(old(0.6, "stolen", 0.4), analysis="waits"))["text"]
    assert "not show why" in only(findings(old(0.5, "preempted", 0.5), analysis="waits"))["text"]
    assert not findings(old(2, "preempted", 1), analysis="waits")


def test_text_has_one_row_for_the_waits_for_a_cpu(stackout, tmp_path):
    made = made_up.Recording()
    for index in range(30):
        made.wait(["main", f"step_{index}"], "run_queue" if index % 3 else "preempted", index / 4,
                  0.2)
    made.wait(["main", "save"], "disk", 8, 0.1, file="/data/orders")
    path = made.save(tmp_path / "made.stackout", analysis="waits")
    for view in ("summary", "waits"):
        text = stackout("report", path, "--view", view).stdout
        assert re.search(r"6.000 s +30 .* for a CPU .* run_queue 4.000 s, preempted 2.000 s", text)
        assert "save" in text and "step_" not in text
    report = stackout("report", path, "--view", "waits", "--format", "json")
    rows = json.loads(report.stdout)["rows"]
    assert len(rows) == 31 and {row["kind"] for row in rows} == {"run_queue", "preempted", "disk"}


def test_the_view_of_threads_has_the_delay_without_waits(stackout, tmp_path):
    path = service(0.5, 0.5).save(tmp_path / "made.stackout")
    for flags, seconds in (((), 5), (("--time", "2:4"), 1), (("--function", "price"), None)):
        report = stackout("report", path, "--view", "threads", "--format", "json", *flags)
        assert json.loads(report.stdout)["rows"][0]["ready_seconds"] == seconds
