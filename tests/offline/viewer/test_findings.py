"""The page's findings are the summary's, and each leads to its evidence."""

import pytest

from offline.report.test_bursts import many_flushes, one_flush, rebuilding, stalled
from offline.report.test_cpu_shortage import HOG, PINNED, service as contended
from offline.report.test_findings import LOCKS, WORKERS, deadlock, hang, queue_up
from support import full
from support.page import agreement
from support.synthetic import made_up
from support.synthetic.gc_recordings import JVM, GcRecording, method, stripped_service
from support.synthetic.made_up import HAS_OWNER, HOLDS_LOCK, THREAD_STATE, UNFINISHED, Recording
from support.synthetic.wait_recordings import calls, service


def follow(browser, kind, **state):
    """Clicks a finding, and returns the page's state and text."""
    browser.go(view="summary", **state)
    browser.do("click", f".findings [data-kind={kind}] a")
    return browser.state, browser("innerText", "main")


def test_faults_lead_and_each_finding_opens_its_evidence(view, browser):
    found = agreement.findings(view(service(), analysis="waits"))
    assert [finding["kind"] for finding in found] == ["io", "hot"]
    assert browser("texts", ".findings .fault b") == ["Slow I/O"]
    assert browser("texts", "main h2")[:2] == [
        "Findings", "Your code, with the library code that it calls"]
    assert set(browser("texts", ".fault code")) == set(found[0]["functions"])
    state, text = follow(browser, "io")
    assert (state["view"], state["metric"]) == ("io", "wait") and "/data/log" in text
    state, _ = follow(browser, "hot", metric="wait", thread="101", search="x", to="1")
    assert state.keys() == {"view", "metric", "fn"} and state["metric"] == "cpu"
    assert browser("texts", ".focus h2") == ["write_loop"]
    assert "71.4%" in browser("innerText", ".focus")


@pytest.mark.full
def test_only_the_command_lines_filters_change_them(view, browser):
    page = view(deadlock(), analysis="waits", filters=["--time", "8:"])
    [finding] = agreement.findings(page)
    assert finding["seconds"] == 8 and not browser("texts", ".unfiltered")
    browser.go(thread=WORKERS[3].tid)
    assert "filters above do not change them" in browser("innerText", ".unfiltered")
    assert browser("texts", ".findings span") == [finding["text"]]


def test_a_healthy_service_has_no_fault_and_one_line_on_quality(view, browser):
    made = Recording()
    made.add(["main", "serve", made_up.frame("memcpy", made_up.LIBC)], 3000)
    made.add(["main", "parse"], 1000)
    agreement.findings(view(made))
    assert browser("texts", ".findings b") == ["No fault", "Hottest"]
    assert not browser("texts", ".fault")
    assert browser("texts", "dt") == ["Target", "Recorded", "Quality"]
    rows = browser("rows", "Your code")
    assert [(row["function"], float(row["percent"])) for row in rows] == [
        ("serve", 75), ("parse", 25)]
    assert "75.0% in memcpy" in rows[0]["shown"]
    browser.go(module="libc.so.6")
    assert [row["function"] for row in browser("rows", "Functions")] == ["memcpy"]


def test_names_stay_text(view, browser):
    name = "<img src=x onerror=alert(1)>(.*[\\"
    made = contended(0.5, 0.5, **PINNED, neighbours=[("<b>backup", 777, 0.5)])
    made.add(["main", name], 60, weight=10**8)
    agreement.findings(view(made))
    assert browser("texts", ".findings code") == [name, name]


@pytest.mark.full
def test_a_shortage_without_waits_leads_to_the_threads_ready_time(view, browser):
    agreement.findings(view(contended(0.5, 0.5, **PINNED, neighbours=[HOG])))
    assert follow(browser, "cpu_shortage")[0]["view"] == "timeline"
    assert [float(row["ready_seconds"]) for row in browser("rows", "Threads")] == [5]


def test_a_hung_process_with_only_its_threads_states(view, browser):
    made = Recording()
    queue_up(made, WORKERS[0], "serve transfer", "ledger", WORKERS[1], sample=THREAD_STATE)
    queue_up(made, WORKERS[1], "serve audit", "accounts", WORKERS[0], sample=THREAD_STATE)
    hang(made, WORKERS[2], "main", "poll", into="epoll_wait", sample=THREAD_STATE)
    assert [finding["kind"] for finding in agreement.findings(view(made))] == ["deadlock"]
    assert follow(browser, "deadlock")[0]["view"] == "states"
    assert [(row["function"], row["state"]) for row in browser("rows", "States")] == [
        ("transfer", "deadlocked, waiting for ledger, held by worker-2 (102)"),
        ("audit", "deadlocked, waiting for accounts, held by worker-1 (101)"),
        ("main", "idle, waiting for events")]
    assert "transfer" in browser("innerText", "aside")
    browser.do("click", "a.waker")
    assert "audit" in browser("innerText", "aside")
    for tab in range(len(browser("texts", "nav a"))):
        browser.press(str(tab + 1))
        assert "NaN" not in browser("innerText", "body")


@pytest.mark.full
def test_exceptions_lead_to_the_callers_of_the_function_that_throws(view, browser):
    made = Recording()
    throw = made_up.frame("__cxa_throw", made_up.Module("/usr/lib/libstdc++.so.6"))
    made.add(["main", "price"], 500, weight=10**7)
    made.add(["main", "parse", throw], 400, weight=10**7)
    agreement.findings(view(made))
    assert follow(browser, "exceptions")[0]["view"] == "callers"
    assert browser("texts", ".focus h2") == ["parse"]


@pytest.mark.parametrize("hold", [many_flushes, full(one_flush)])
def test_a_stall_leads_to_its_holders_waits_at_that_time(view, browser, hold):
    agreement.findings(view(stalled(hold), analysis="waits"))
    state, _ = follow(browser, "burst")
    assert (state["view"], state["from"], state["to"]) == ("waits", "2", "2.3")
    assert [row["name"] for row in browser("rows", "Waits")] == ["append_journal", "sync_journal"]


@pytest.mark.full
@pytest.mark.parametrize("make, function, metric", [
    (lambda: stalled(lambda script: script.run("checkpoint sync_journal", 300)), "sync_journal",
     "cpu"),
    (lambda: rebuilding(True), "rebuild_index", "cpu"),
    (lambda: rebuilding(True, lambda script: script.wait("respond back_off +nanosleep", "sleep",
                                                         200)), "back_off", "wait"),
])
def test_a_burst_leads_to_its_function_in_the_metric_that_has_it(view, browser, make, function,
                                                                 metric):
    agreement.findings(view(make(), analysis="waits"))
    assert follow(browser, "burst")[0]["metric"] == metric
    assert browser("texts", ".focus h2") == [function] and browser("rows", "Called by")


@pytest.mark.full
def test_gc_leads_to_the_timeline_with_waits_and_otherwise_to_the_allocator(view, browser):
    agreement.findings(view(stripped_service(), analysis="waits"))
    state, text = follow(browser, "gc")
    assert state["view"] == "timeline" and "GC" in text
    made = GcRecording().collector("G1")
    for second in range(10):
        made.pause(second, 0.3, "young")
    made.add([method("Shop.fill", made_up.JAVA), made_up.frame("MemAllocator::allocate", JVM)],
             3000)
    agreement.findings(view(made))
    assert follow(browser, "gc")[0]["view"] == "callers"
    assert browser("texts", ".focus h2") == ["Shop.fill"]


def test_verdicts_and_owners(view, browser):
    made = Recording()
    hang(made, WORKERS[0], "serve fetch_rates", flags=HOLDS_LOCK)
    made.wait(calls("serve", "convert", into="pthread_mutex_lock"), "lock", 0, 10, WORKERS[1],
              flags=UNFINISHED | HAS_OWNER, **LOCKS["ledger"],
              waker=(WORKERS[0], calls("serve", "fetch_rates", into="pthread_cond_wait")))
    hang(made, WORKERS[2], "serve sync_all await_reply")
    hang(made, WORKERS[3], "main", "poll", into="epoll_wait")
    page = view(made, analysis="waits")
    assert {row["verdict"] for row in page.report("waits")["rows"]} >= {"stuck", "unknown", "idle"}
    agreement.waits(page)
    assert agreement.locks(page) == {"ledger": {"fetch_rates"}}
    assert "released in" not in browser("innerText", "main")
    browser.do("click", ".row [data-key=longest_seconds] a")
    details = browser("innerText", "aside")
    assert "Held to the end by worker-1 (101)" in details and "Released" not in details


@pytest.mark.full
def test_waits_for_the_collector_have_their_title_and_colour(view, browser):
    made = Recording()
    made.wait(calls("serve", "order", into="pthread_cond_wait"), "gc", 0, 10, WORKERS[0])
    view(made, analysis="waits", view="waits")
    assert "\nGC\n" in browser("rows", "Waits")[0]["shown"]
    browser.go(view="timeline")
    assert "GC" in browser("innerText", ".toolbar")
    assert browser("colour", ".lane canvas", 100, 8) == [0x2F, 0xB5, 0xB0, 255]


@pytest.mark.full
def test_the_events_observation_opens_the_callers_by_that_event(view, browser):
    made = Recording()
    memset = made_up.frame("memset", made_up.LIBC)
    made.add(["main", "clear_scratch", memset], 90)
    made.add(["main", "load_table", memset], 10)
    made.add(["main", "load_table", memset], 50, kind=made_up.EVENT, weight=100,
             attributes=[36, made.string("page-faults") // 2])
    view(made, analysis="hardware")
    browser.do("click", ".observations a:has-text('page-faults')")
    assert [row["function"] for row in browser("rows", "Called by")] == ["load_table"]
