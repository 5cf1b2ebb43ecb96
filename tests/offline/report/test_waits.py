"""The views of waits, on recordings whose every wait is known."""

import csv
import io
import json
import random

import pytest

from support.synthetic import made_up
from support.synthetic.made_up import DISK_REQUEST, LIBC, Module, Recording, Thread, frame, unnamed
from support.synthetic.wait_recordings import (
    FLUSHER, POOL, REQUEST, WRITER, calls, service, variable,
)

VIEWS = ["summary", "threads", "waits", "locks", "io", "bursts"]


@pytest.fixture
def report(stackout, tmp_path):
    def report(recording, view, *flags, form="json", check=True, **options):
        path = recording.save(tmp_path / "made.stackout", **{"analysis": "waits", **options})
        result = stackout("report", path, "--view", view, "--format", form, *flags, check=check)
        if not check:
            return result
        return json.loads(result.stdout) if form == "json" else result.stdout

    return report


def pick(rows, columns):
    return [tuple(row[key] for key in columns.split()) for row in rows]


def test_waits_by_function_with_the_idle_apart(report):
    waits = report(service(), "waits")
    assert pick(waits["rows"], "kind function seconds count longest_seconds idle_cause target") == [
        ("lock", "lookup", 4, 2, 3, None, "cache_lock"),
        ("disk", "refresh", 3, 1, 3, None, "/data/log"),
        ("network", "ask", 2, 2, 1.5, None, "10.0.0.7:5432"),
        ("run_queue", "lookup", 0.5, 1, 0.5, None, None),
        ("sleep", "rest", 0.25, 250, 0.001, None, None),
        ("condition", "work", 10, 1, 10, "pool", None),
        ("poll", "main", 10, 1, 10, "poll", None),
    ]
    assert waits["kinds"] == {"lock": 4, "condition": 10, "disk": 3, "network": 2, "sleep": 0.25,
                              "run_queue": 0.5, "poll": 10}
    assert pick(waits["top_down"], "function total_seconds")[:4] == [
        ("clone3", 9.75), ("start_thread", 9.75), ("serve", 6.5), ("lookup", 4.5)]


def chains(waits):
    return [(chain["seconds"], *pick(chain["steps"], "kind function")) for chain in waits["chains"]]


def test_a_chain_leads_from_the_lock_to_the_disk(report):
    assert chains(report(service(), "waits", "--thread", "request")) == [
        (2.5, ("lock", "lookup"), ("disk", "refresh")),
        (1.5, ("lock", "lookup"), ("running", "refresh")),
    ]
    text = report(service(), "waits", form="text")
    assert "waited on cache_lock in lookup\n" in text
    assert "whose holder waited on the disk for /data/log in refresh\n" in text


def test_a_chain_passes_through_those_who_queued_for_the_same_lock(report):
    made = Recording()
    made.wait(["a", "get"], "lock", 0, 4, REQUEST, address=64, waker=(WRITER, ["b", "put"]))
    made.wait(["b", "put"], "lock", 0, 4, WRITER, address=64, waker=(POOL, ["c", "fill"]))
    made.wait(["c", "fill"], "condition", 0, 4, POOL, waker=(FLUSHER, ["d", "flush"]))
    made.wait(["d", "flush"], "disk", 1, 3, FLUSHER)
    assert chains(report(made, "waits", "--thread", "request")) == [
        (3, ("lock", "get"), ("condition", "fill"), ("disk", "flush")),
        (1, ("lock", "get"), ("condition", "fill"), ("running", "flush")),
    ]


def test_nothing_is_claimed_of_a_waker_outside_the_target(report):
    made = Recording()
    made.wait(["get"], "lock", 0, 4, address=64, waker=(made_up.HELPER, []))
    assert report(made, "waits")["chains"] == []
    [lock] = report(made, "locks")["rows"]
    assert pick(lock["holders"], "thread function stack") == [("helper", None, [])]


def test_locks_name_the_holder(report):
    [lock] = report(service(), "locks", "--frames", "user-plus-one")["rows"]
    assert pick([lock], "lock seconds count longest_seconds") == [("cache_lock", 4, 2, 3)]
    assert pick(lock["waiters"], "stack seconds") == [
        (["serve", "lookup", "pthread_mutex_lock"], 4)]
    assert pick(lock["holders"], "function thread stack seconds") == [
        ("refresh", "writer", ["write_loop", "refresh", "pthread_mutex_unlock"], 4)]


def test_how_locks_are_told_apart(report):
    made = Recording()
    for word, name in ((8, "pthread_rwlock_rdlock"), (12, "___pthread_rwlock_wrlock")):
        made.wait(calls("f", into=name), "condition", 0, 3, address=0x8000 + word,
                  variable=variable("table", word))
        made.wait(calls("f", into=name), "condition", 0, 2, address=0x7000 + word)
    for index, seconds in enumerate([3, 2]):
        made.wait(["g"], "lock", 0, seconds, address=0x9000 + 40 * index,
                  variable=variable("shards", 40 * index))
    made.wait(["XLogFlush", "LWLockAcquire", "PGSemaphoreLock", frame("sem_wait", LIBC)],
              "condition", 0, 1, address=0x100)
    made.wait(["h", frame("flock", LIBC)], "lock", 0, 0.5, file="/run/shop.lock")
    assert pick(report(made, "locks")["rows"], "lock seconds") == [
        ("table", 6), ("0x7000 (pid 100)", 4), ("shards+0x0", 3), ("shards+0x28", 2),
        ("LWLock in XLogFlush", 1), ("lock on /run/shop.lock", 0.5)]


def test_io_by_file_device_and_peer(report):
    io_view = report(service(), "io")
    assert pick(io_view["rows"], "kind object device seconds count") == [
        ("disk", "/data/log", "vda", 3, 1),
        ("network", "10.0.0.7:5432", None, 1.5, 1),
        ("network", "10.0.0.7:6379", None, 0.5, 1),
    ]
    assert io_view["rows"][0]["stacks"][0]["stack"][-3:] == ["refresh", "fsync", "schedule"]
    assert pick(io_view["devices"], "device seconds") == [("vda", 3)]
    assert pick(io_view["peers"], "peer seconds") == [("10.0.0.7", 2)]
    assert io_view["disk_reads"] is None


def test_a_recording_of_disk_requests_alone(report):
    made = Recording()
    for start, flags, seconds in ((1, 0, 0.5), (2, 0, 0), (3, made_up.WRITES, 0.25)):
        made.wait([], "disk", start, seconds, flags=flags, size=512, file="C:\\a",
                  sample=DISK_REQUEST)
    io_view = report(made, "io")
    assert pick([io_view], "disk_reads disk_read_bytes disk_writes") == [(2, 1024, 1)]
    assert pick(io_view["rows"], "kind object count bytes") == [
        ("disk_read", "C:\\a", 2, 1024), ("disk_write", "C:\\a", 1, 512)]
    assert "2 to read and 1 to write" in report(made, "summary", form="text")
    assert "--view io" in report(made, "locks", check=False).stderr


def test_threads_add_up_by_id_whatever_their_names(report):
    made = service()
    made.wait(["serve"], "preempted", 10, 1, REQUEST._replace(name="renamed"))
    made.add(["flush"], 5, FLUSHER)
    columns = "thread running_seconds ready_seconds blocked_seconds idle_seconds"
    assert pick(report(made, "threads")["rows"], columns) == [
        ("renamed", 3.5, 1.5, 6, 0), ("writer", 6.75, 0, 3.25, 0), ("flusher", 0.005, 0, 0, 0),
        ("shop", 0, 0, 10, 10), ("pool", 0, 0, 10, 10)]


def test_time_ranges_clip_waits_once(report):
    waits = report(service(), "waits", "--time", "2:3", "--time", "2.5:5.5")
    assert waits["kinds"] == {"lock": 2.5, "disk": 1.5, "run_queue": 0.5, "condition": 3.5,
                              "poll": 3.5}
    assert chains(waits)[0] == (1.5, ("lock", "lookup"), ("disk", "refresh"))


def test_the_wait_metric(stackout, report, tmp_path):
    rows = report(service(), "bottom-up", "--metric", "wait", "--frames", "user", "--function",
                  "serve")
    assert rows["wait_seconds"] == 6.5
    assert pick(rows["rows"], "function self_seconds")[:2] == [("lookup", 4.5), ("ask", 2)]
    export = stackout("export", tmp_path / "made.stackout", "--format", "folded", "--metric",
                      "wait", "--thread", "writer")
    assert export.stdout == (
        "writer;clone3;start_thread;write_loop;refresh;fsync;schedule_[k] 3000000\n"
        "writer;clone3;start_thread;write_loop;rest;nanosleep;schedule_[k] 250000\n")


def test_summary_of_waits(report):
    summary = report(service(), "summary")
    assert pick([summary], "running_seconds ready_seconds blocked_seconds idle_seconds") == [
        (10.25, 0.5, 29.25, 20)]
    assert summary["concurrency"] == {"0": 9, "1": 0.6, "2": 0.4}
    assert summary["waits"][0]["target"] == "cache_lock"
    assert summary["whole_wait_stacks_percent"] == 100
    facts = dict(csv.reader(io.StringIO(report(service(), "summary", form="csv"))))
    assert facts["kinds.lock"] == "4.0" and facts["concurrency.2"] == "0.4"
    alone = report(service(), "summary", "--thread", "request")
    assert alone["concurrency"] == {"0": 9.6, "1": 0.4}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("form", ["text", "csv", "json"])
def test_waits_need_no_cpu_samples_and_names_stay_text(report, view, form):
    made, evil = Recording(), "=\x1b[2J\n"
    other = Thread(1, 2, evil, evil)
    made.wait([evil, evil + "1"], "lock", 0, 2, variable=variable(evil), waker=(other, [evil]))
    made.wait([evil], "disk", 0, 2, other, file=evil, device=evil)
    result = report(made, view, form=form)
    assert result and "\x1b" not in (result if form != "json" else "")


@pytest.mark.parametrize("view", ["waits", "locks", "io"])
def test_a_recording_without_waits_says_how_to_get_them(report, view):
    result = report(made_up.shop(), view, check=False, analysis="hotspots")
    assert result.returncode == 1 and "record --analysis waits" in result.stderr


def test_an_engine_that_polls_has_no_counts(report):
    made = Recording()
    made.wait(["f"], "sleep", 0, 0.5, length=0)
    assert pick(report(made, "waits")["rows"], "seconds count longest_seconds") == [
        (0.5, None, None)]


def managed(module, kind=made_up.COMPILED):
    return lambda name: frame(name, module)._replace(kind=kind)


shop_java = managed(Module("shop.jar", made_up.JIT, runtime=made_up.JAVA))
JDK = Module("java.base", made_up.JIT, runtime=made_up.JAVA)
jdk, jdk_native = managed(JDK), managed(JDK, made_up.NATIVE_METHOD)
shop_net = managed(Module("Shop.dll", made_up.JIT, runtime=made_up.DOTNET))
corelib = managed(Module("System.Private.CoreLib.dll", made_up.JIT, runtime=made_up.DOTNET))
LIBJVM, CORECLR = Module("/jdk/libjvm.so"), Module("/dotnet/libcoreclr.so")
FUTEX = frame("pthread_cond_wait", LIBC)
PARK = [jdk("java.util.concurrent.locks.LockSupport.park"), FUTEX]


def windows(*names):
    return [frame(name.split("!")[1], Module(f"C:\\Windows\\{name.split('!')[0]}.dll", size=1))
            for name in names]


@pytest.mark.parametrize("below, seen, kind, idle", [
    ([jdk("java.util.concurrent.locks.ReentrantLock.lock"), *PARK], "condition", "lock", None),
    ([jdk("java.util.concurrent.locks.AbstractQueuedSynchronizer$ConditionObject.await"), *PARK],
     "condition", "condition", None),
    ([jdk_native("java.lang.Thread.sleep"), unnamed(LIBJVM, 1), FUTEX], "condition", "sleep", None),
    ([jdk("java.util.concurrent.ThreadPoolExecutor.getTask"), shop_java("Queue.next"), *PARK],
     "condition", "condition", "pool"),
    ([jdk("sun.nio.ch.NioSocketImpl.read"), frame("poll", LIBC)], "poll", "network", None),
    ([corelib("System.Threading.Monitor.Wait"), unnamed(CORECLR, 1), FUTEX], "condition",
     "condition", None),
    ([corelib("System.Threading.Lock.Enter"), corelib("System.Threading.WaitHandle.WaitOne")],
     "condition", "lock", None),
    ([FUTEX, frame("__pthread_mutex_cond_lock", LIBC)], "condition", "lock", None),
    ([frame("pthread_mutex_lock", LIBC)], "preempted", "preempted", None),
    (["std::__basic_future<void>::wait", frame("syscall", LIBC)], "lock", "condition", None),
    ([frame("pthread_join", LIBC)], "condition", "condition", "child"),
    (windows("ntdll!RtlEnterCriticalSection", "ntdll!RtlWaitOnAddress"), "other", "lock", None),
    (windows("kernelbase!SleepEx", "ntdll!NtDelayExecution"), "other", "sleep", None),
    (windows("ws2_32!recv", "kernelbase!WaitForSingleObject"), "condition", "network", None),
    (windows("ws2_32!accept", "mswsock!WSPAccept"), "other", "network", "listen"),
    (windows("kernelbase!FlushFileBuffers"), "other", "disk", None),
    (windows("ntdll!ZwRemoveIoCompletion"), "other", "poll", "poll"),
])
def test_the_outermost_call_decides_the_kind(report, below, seen, kind, idle):
    made = Recording()
    made.wait(["main", "serve", *below], seen, 0, 1)
    assert pick(report(made, "waits")["rows"], "kind function idle_cause") == [
        (kind, "serve", idle)]


@pytest.mark.parametrize("method, runtime", [
    (shop_java, LIBJVM), (shop_net, CORECLR), (shop_net, Module("C:\\Windows\\clr.dll", size=1)),
])
def test_a_monitor_of_a_stripped_runtime_is_told_from_its_collector(report, method, runtime):
    made = Recording()
    stack = [method("Shop.checkout"), unnamed(runtime, 1), FUTEX]
    made.wait(stack, "condition", 0, 2, address=1, waker=(WRITER, [method("Shop.restock")]))
    made.wait(stack, "condition", 2, 1, address=2)
    made.wait(stack, "condition", 3, 1, address=1, waker=(POOL, [unnamed(runtime, 2)]))
    [lock] = report(made, "locks")["rows"]
    assert pick([lock], "lock seconds holder") == [("monitor in Shop.checkout", 3, "Shop.restock")]


@pytest.mark.parametrize("names, kind, waits, idle", [
    (["loop"], "condition", 100, "pool"),
    (["loop", "queue_pop"], "condition", 100, "pool"),
    (["main::{lambda}::operator()", "Crew::run"], "condition", 100, "pool"),
    (["loop", "std::__basic_future<void>::wait"], "lock", 100, None),
    (["loop", "queue_push"], "condition", 100, None),
    (["loop", "serve", "query", "connect", "pool_take"], "condition", 100, None),
    ([], "condition", 100, "runtime"),
    ([unnamed(Module("/lib/libjemalloc.so.2"), at) for at in (1, 2)], "condition", 100, "runtime"),
    (["loop", "tick"], "sleep", 10, None),
    (["loop", "retry"], "sleep", 100, None),
    (["loop", "stuck"], "lock", 1, None),
    (["loop", "stuck"], "network", 1, None),
])
def test_what_is_idle(report, names, kind, waits, idle):
    made = Recording()
    for index in range(waits):
        made.wait(calls(*names, into="wait"), kind, index * 10 / waits, 10 / waits, POOL)
    assert pick(report(made, "waits")["rows"], "idle_cause") == [(idle,)]


def test_the_machines_share(report):
    second = 10**9
    share = {4: "KVM", 6: 2 * second, 8: 10 * second, 12: 3 * second, 14: 100, 16: 60,
             18: "0.5 CPUs"}
    summary = report(made_up.shop(), "summary", share=share, analysis="hotspots")
    assert pick([summary], "hypervisor stolen_seconds throttled_seconds") == [("KVM", 2, 3)]
    stolen, throttled = summary["distortions"]
    assert "20.0% of the CPU time was stolen" in stolen and "throttled" in throttled
    assert report(made_up.shop(), "summary", share=share, form="text").count("Warning") == 3
    calm = report(made_up.shop(), "summary", share=share | {6: second // 5, 12: 0})
    assert (calm["throttled_seconds"], calm["distortions"]) == (0, [])


def test_a_share_without_a_source_is_not_zero(report):
    share = {4: "Hyper-V", 10: "see the host", 18: "none"}
    summary = report(made_up.shop(), "summary", share=share)
    assert pick([summary], "hypervisor stolen_seconds throttled_seconds") == [
        ("Hyper-V", None, None)]
    text = report(made_up.shop(), "quality", share=share, form="text")
    assert "Hyper-V; stolen time is not known: see the host\n" in text


def test_waits_that_make_no_sense_still_add_up(report):
    """They overlap, and threads wake themselves and each other in rings."""
    made, chance = Recording(), random.Random(5)
    threads = [Thread(1, tid, "t", "p") for tid in range(1, 6)]
    for _ in range(300):
        made.wait([chance.choice("abc")], chance.choice(made_up.WAIT_KINDS[:4]), chance.random(), 1,
                  chance.choice(threads), length=chance.choice([0, 1e-9, 1, 1.8e10]),
                  address=chance.randrange(3), waker=(chance.choice(threads), ["w"]))
    waits = report(made, "waits")
    assert sum(row["seconds"] for row in waits["rows"]) == 300
    assert 0 < sum(chain["seconds"] for chain in waits["chains"]) <= 300


def test_a_monitors_timed_retries_are_one_wait(report):
    made = Recording()
    stack = [shop_java("Shop.checkout"), frame("ObjectMonitor::enter", LIBJVM), FUTEX]
    made.wait(stack, "condition", 0, 0.001, address=1)
    made.wait(stack, "condition", 1, 0.001, address=1)
    made.wait(stack, "run_queue", 1.001, 0.004)
    made.wait(stack, "condition", 1.0051, 0.008, address=1)
    made.wait(stack, "condition", 1.0132, 0.011, address=1,
              waker=(WRITER, [shop_java("Shop.fill")]))
    [lock] = report(made, "locks")["rows"]
    assert pick([lock], "seconds count longest_seconds") == [(0.021, 2, 0.02)]
    assert pick(lock["holders"], "function seconds") == [("Shop.fill", 0.02)]


def test_idle_waits_can_be_left_out_of_the_wait_metric(report):
    assert report(service(), "top-down", "--metric", "wait")["wait_seconds"] == 29.75
    assert report(service(), "top-down", "--metric", "wait", "--no-idle")["wait_seconds"] == 9.75
    assert report(service(), "top-down", "--no-idle", check=False).returncode == 2
    assert report(service(), "locks", "--metric", "wait", check=False).returncode == 2


def test_more_samples_than_are_kept_singly(stackout, tmp_path):
    """Totals stay exact, chains keep the long waits, and the histogram stays close."""
    made, rounds, chunks = Recording(), 100_000, 6
    made.wait(["get"], "lock", 0, 1, REQUEST, address=64, waker=(WRITER, ["put"]))
    made.wait(["put"], "disk", 0, 1, WRITER)
    made.last_time, tables = 0, made.sections.pop(made_up.SAMPLES)
    for thread in (REQUEST, WRITER):
        made.wait(["nap"], "sleep", 0.001, 1e-5, thread)
        made.add(["spin"], thread=thread, seconds=0.001)
    millisecond, made.sections[made_up.SAMPLES] = bytes(made.sections[made_up.SAMPLES]), tables
    path = made.save(tmp_path / "long", 1 + 2 * chunks * rounds // 1000, complete=False,
                     analysis="waits")
    with path.open("ab") as file:
        for index in range(chunks):
            body = made_up.delta(10**6 + index * rounds * 1000)
            body += millisecond[len(made_up.delta(1000)):] + millisecond * (rounds - 1)
            file.write(made_up.chunk(2, made_up.numbers(made_up.SAMPLES, len(body)) + body))
    summary = json.loads(stackout("report", path, "--format", "json").stdout)
    waits = json.loads(stackout("report", path, "--view", "waits", "--format", "json").stdout)
    assert waits["kinds"] == {"lock": 1, "disk": 1, "sleep": 12}
    assert chains(waits) == [(1, ("lock", "get"), ("disk", "put"))]
    assert summary["concurrency"] == pytest.approx({"0": 601, "1": 0, "2": 600}, rel=0.02)
