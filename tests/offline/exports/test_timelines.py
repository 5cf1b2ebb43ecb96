"""The formats with a time axis: threads, times, categories and waits."""

import json
import re

from support.synthetic.made_up import MAIN_THREAD, Recording, Thread

from support.consumers import export_readers as readers


def timed(folder):
    """The second sample is early and the third late. The thread is renamed before the fourth."""
    recording = Recording()
    recording.add(["main", "b"], seconds=1.0023)
    recording.add(["main", "a"], seconds=1)
    recording.add(["main", "a"], seconds=1.0008)
    recording.add(["main", "b"], seconds=2, thread=MAIN_THREAD._replace(name="renamed"),
                  weight=2_500_000)
    recording.add(["other"], seconds=0.5, thread=Thread(7, 8, "worker", "cron"))
    return recording.save(folder / "timed.stackout")


def events(path, phases):
    return [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] in phases]


def test_flame_chart(export, tmp_path):
    path = export(timed(tmp_path), "chrome")
    assert [(event["pid"], event["tid"], event["name"], event["args"]["name"])
            for event in events(path, "M")] == [
        (7, 8, "process_name", "cron"), (7, 8, "thread_name", "worker"),
        (100, 100, "process_name", "shop"), (100, 100, "thread_name", "renamed")]
    assert [(event["tid"], event["name"], event["cat"], event["ts"], event["dur"])
            for event in events(path, "X")] == [
        (8, "other", "shop", 500_000, 1000),
        (100, "main", "shop", 1_000_000, 3000), (100, "a", "shop", 1_000_000, 2000),
        (100, "b", "shop", 1_002_000, 1000),
        (100, "main", "shop", 2_000_000, 2500), (100, "b", "shop", 2_000_000, 2500)]


def test_waits_in_a_trace(export, mixed):
    path = export(mixed, "chrome")
    ends = {event["id"]: event["ts"] for event in events(path, "e")}
    assert [(event["name"], event["tid"], event["ts"], ends[event["id"]], event["args"])
            for event in events(path, "b")] == [
        ("wait: lock", 100, 3_500_000, 5_000_000,
         {"thread": "shop", "function": "serve", "kind": "lock", "target": "cache_lock",
          "waker": "compression-wor (101) in work"}),
        ("wait: disk", 101, 3_250_000, 3_750_000,
         {"thread": "compression-wor", "function": "work", "kind": "disk", "target": "/data/log"}),
        ("wait: disk", 101, 4_000_000, 4_000_010,
         {"thread": "compression-wor", "function": "work", "kind": "disk", "target": "/data/log",
          "weight": 1}),
        ("idle: poll", 102, 1_000_000, 7_000_000,
         {"thread": "listener", "function": "work", "kind": "poll", "idle": "poll"})]
    # speedscope passes over such events, but this reader of traces pairs them.
    with readers.firefox_profiler(path) as profiler:
        assert re.search(r"wait: lock.* 1\.500s",
                         profiler("profile", "markers", "--search", "lock"))


def test_counts_in_a_trace(export, mixed):
    path = export(mixed, "chrome", "--metric", "calls")
    assert [(event["tid"], event["ts"], event["name"], event["args"])
            for event in events(path, "i") if event["name"] in ("parse", "walk")] == [
        (100, 1_000_000, "parse", {"count": 500, "caller": "serve"}),
        (100, 2_000_000, "parse", {"count": 500, "caller": "serve"}),
        (101, 2_000_000, "walk", {"count": 70, "caller": "walk"})]
    assert {event["id"]: event["args"]["total"] for event in events(path, "C")} == {100: 1089,
                                                                                    101: 70}
    path = export(mixed, "chrome", "--metric", "page-faults")
    assert sum(event["args"]["count"] for event in events(path, "i")) == sum(range(7, 47))


def test_samples_keep_their_times(export, tmp_path):
    profile = json.loads(export(timed(tmp_path), "firefox").read_text())
    assert [(thread["pid"], thread["tid"], thread["name"], thread["isMainThread"])
            for thread in profile["threads"]] == [("7", 8, "worker", False),
                                                  ("100", 100, "renamed", True)]
    samples = profile["threads"][1]["samples"]
    assert samples["time"] == [1000, 1000.8, 1002.3, 1003.3, 2000, 2002.5]
    assert samples["weight"] == [1, 1, 1, 0, 2.5, 0]
    assert samples["threadCPUDelta"] == [0, 1e6, 1e6, 1e6, 0, 2.5e6]
    assert [stack is None for stack in samples["stack"]] == [0, 0, 0, 1, 0, 1]


def test_frames_and_libraries(export, mixed):
    profile = json.loads(export(mixed, "firefox").read_text())
    shared = profile["shared"]
    for table in [*shared.values(), *(thread[key] for thread in profile["threads"]
                                      for key in ("samples", "markers"))]:
        columns = [] if isinstance(table, list) else table.values()
        assert all(len(column) == table["length"] for column in columns if isinstance(column, list))
    frames, functions = shared["frameTable"], shared["funcTable"]
    found = {}
    for row, function in enumerate(frames["func"]):
        category = profile["meta"]["categories"][frames["category"][row]]
        source = functions["source"][function]
        found[shared["stringArray"][functions["name"][function]]] = (
            category["name"], category["subcategories"][frames["subcategory"][row]],
            frames["address"][row], frames["inlineDepth"][row],
            None if source is None
            else shared["stringArray"][shared["sources"]["filename"][source]],
            frames["line"][row])
    assert found["hash"] == ("User", "Other", 0x1220, 1, "/src/hash.h", 3)
    assert found["write"] == ("System", "Other", 0x3110, 0, None, None)
    assert found["sys_write"] == ("Kernel", "Other", -1, 0, None, None)
    assert found["Shop.checkout"] == ("Java", "compiled", -1, 0, "Shop.java", 12)
    assert found["[truncated]"] == ("Other", "Other", -1, 0, None, None)
    libraries = {lib["name"]: (lib["debugName"], lib["breakpadId"], lib["codeId"])
                 for lib in profile["libs"]}
    assert libraries["shop"] == ("shop", "0403020106050807090A0B0C0D0E0F100",
                                 bytes(range(1, 21)).hex())
    assert libraries["tax.dll"] == ("tax.pdb", "030201000504070608090A0B0C0D0E0F1A", "0BADF00D5000")
    assert libraries["shop.jar"] == ("shop.jar", "", None)


def test_the_firefox_profiler_shows_waits_as_markers(export, mixed):
    with readers.firefox_profiler(export(mixed, "firefox", "--process", "shop")) as profiler:
        meta = profiler.ask("profile", "meta")
        assert (meta["startTime"], meta["durationMs"]) == (1_700_000_000_000, 10_000)
        assert re.search(r"t-2 +listener +shop +100 +0\.000ms +1\n", profiler("thread", "list"))
        listing = profiler("profile", "markers", "--search", "cache_lock")
        marker = re.search(r"m-\d+", listing)[0]
        details = profiler("marker", "info", marker)
        for text in ("lock", "1.500s", "Waited for: cache_lock", "compression-wor (101) in work"):
            assert text in details
        assert re.search(r"pthread_mutex_lock(?s:.*)serve(?s:.*)main",
                         profiler("marker", "stack", marker))
