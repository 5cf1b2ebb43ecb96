"""The rules behind findings and verdicts, on ten-second recordings whose every wait is known."""

import json
import shlex

import pytest

from support.synthetic import made_up
from support.synthetic.made_up import (
    HAS_OWNER, HOLDS_LOCK, LIBC, LISTENS, OWNER_EXITED, PEER_WAITS, UNFINISHED, Module, Recording,
    Thread, frame,
)
from support.synthetic.wait_recordings import START, calls, variable

WORKERS = [Thread(100, 101 + index, f"worker-{index + 1}", "shop") for index in range(12)]
LOCKS = {name: {"address": 0x5000 + 64 * index, "variable": variable(name, at=0x8000 + 64 * index)}
         for index, name in enumerate(["accounts", "ledger", "stock", "prices"])}


@pytest.fixture
def report(stackout, tmp_path):
    def report(made, *flags):
        path = made.save(tmp_path / "made.stackout", analysis="waits")
        return json.loads(stackout("report", path, "--format", "json", *flags).stdout)

    return report


@pytest.fixture
def faults(report):
    """Gives the kind, the seconds and the functions of each."""
    return lambda made, *flags: [
        (finding["kind"], round(finding["seconds"], 1), *finding["functions"])
        for finding in report(made, *flags)["findings"] if finding["kind"] != "hot"]


def hang(made, thread, names, kind="condition", flags=0, since=0, into="pthread_cond_wait",
         **details):
    made.wait(calls(*names.split(), into=into), kind, since, 10 - since, thread,
              flags=UNFINISHED | flags, **details)


def queue_up(made, thread, names, lock, owner=None, flags=0, **details):
    hang(made, thread, names, "lock", flags | (HAS_OWNER if owner else 0),
         into="pthread_mutex_lock", waker=owner and (owner, []), **LOCKS[lock], **details)


def repeat(made, thread, stack, kind, length, period, start=0, **details):
    for index in range(int(10 / period)):
        made.wait(stack, kind, index * period + start, length, thread, **details)


def compute(made, thread, seconds, name="price"):
    for index in range(100):
        made.add([*START, "serve", name], thread=thread, seconds=index / 10,
                 weight=round(seconds * 1e7))


def deadlock():
    made = Recording()
    queue_up(made, WORKERS[0], "serve transfer", "ledger", WORKERS[1])
    queue_up(made, WORKERS[1], "serve audit", "accounts", WORKERS[0])
    queue_up(made, WORKERS[2], "serve restock", "accounts", WORKERS[0], since=4)
    queue_up(made, WORKERS[3], "serve order", "stock", WORKERS[2], since=7)
    return made


def test_a_deadlock_has_the_threads_behind_it(report):
    assert report(deadlock())["findings"] == [{
        "kind": "deadlock", "seconds": 29, "functions": ["transfer", "audit"],
        "text": "2 threads are deadlocked: transfer waits for ledger, held by audit, which waits "
                "for accounts, held by transfer. 2 more wait behind. That has cost 29.000 s.",
        "evidence": "--view locks"}]


def test_cycles_through_the_same_functions_are_one_finding(report):
    made = deadlock()
    queue_up(made, WORKERS[4], "serve audit", "stock", WORKERS[5])
    queue_up(made, WORKERS[5], "serve transfer", "prices", WORKERS[4])
    [finding] = report(made)["findings"]
    assert finding["seconds"] == 49 and "There are 2 such cycles." in finding["text"]


def test_a_deadlocks_chains_end_in_it(stackout, tmp_path):
    path = deadlock().save(tmp_path / "made.stackout", analysis="waits")
    text = stackout("report", path, "--view", "waits").stdout
    assert "whose holder is one of these threads: a deadlock" in text


def test_a_cycle_may_pass_through_a_wait_that_is_no_lock(faults):
    made = Recording()
    queue_up(made, WORKERS[0], "serve transfer", "ledger", WORKERS[1])
    hang(made, WORKERS[1], "serve audit", flags=HAS_OWNER, waker=(WORKERS[0], []))
    assert faults(made) == [("deadlock", 20, "transfer", "audit")]


@pytest.mark.parametrize("has_owner, kind, seconds", [(True, "stuck", 120), (False, "lock", 60)])
def test_one_fault_at_many_locks_is_one_finding(report, has_owner, kind, seconds):
    made = Recording()
    for index, (holder, waiter) in enumerate(zip(WORKERS[:6], WORKERS[6:])):
        hang(made, holder, "serve convert fetch_rates")
        hang(made, waiter, "serve convert", "lock", HAS_OWNER * has_owner, address=64 + 64 * index,
             into="pthread_mutex_lock", waker=has_owner and (holder, []))
    [finding] = report(made)["findings"]
    assert (finding["kind"], finding["seconds"]) == (kind, seconds)
    assert finding["text"].endswith(f" 5 more like it cost {seconds * 5 // 6}.000 s.")


def test_a_thread_that_holds_many_locks_lists_a_few(stackout, tmp_path):
    made = Recording()
    hang(made, WORKERS[0], "serve fetch_rates", sample=made_up.THREAD_STATE)
    for index, waiter in enumerate(WORKERS[1:]):
        hang(made, waiter, "serve convert", "lock", HAS_OWNER, address=64 + 64 * index,
             into="pthread_mutex_lock", waker=(WORKERS[0], []), sample=made_up.THREAD_STATE)
    text = stackout("report", made.save(tmp_path / "made.stackout"), "--view", "states").stdout
    assert text.count("\n  holds ") == 5 and "\n  and 6 more\n" in text


def test_a_dumps_cycles_follow_the_filters(report):
    made = Recording()
    for thread, owner in (0, 1), (1, 0), (2, 2):
        queue_up(made, WORKERS[thread], "serve pay", "stock", WORKERS[owner],
                 sample=made_up.THREAD_STATE)
    [cycle] = report(made, "--view", "states", "--thread", WORKERS[1].tid)["deadlocks"]
    assert [thread["tid"] for thread in cycle["threads"]] == [101, 102]


def test_findings_follow_the_filters(faults):
    assert faults(deadlock(), "--time", "8:") == [("deadlock", 8, "transfer", "audit")]
    assert faults(deadlock(), "--function", "order") == [("deadlock", 3, "transfer", "audit")]


def test_a_thread_can_deadlock_alone(report):
    made = Recording()
    queue_up(made, WORKERS[0], "serve log", "ledger", WORKERS[0])
    [finding] = report(made)["findings"]
    assert finding["text"].startswith("log waits for ledger, which its own thread holds.")


@pytest.mark.parametrize("names, kind, into", [
    ("serve convert fetch_rates", "condition", "pthread_cond_wait"),
    ("fetch_rates", "condition", "pthread_cond_wait"),
    ("serve fetch_rates", "poll", "poll"),
])
def test_a_holder_is_stuck_however_idle_it_looks(faults, names, kind, into):
    made = Recording()
    hang(made, WORKERS[0], names, kind, into=into)
    for thread in WORKERS[1:3]:
        queue_up(made, thread, "serve convert", "accounts", WORKERS[0])
    assert faults(made) == [("stuck", 30, "fetch_rates", "convert")]


@pytest.mark.parametrize("kind, length", [("sleep", None), ("condition", 0)],
                         ids=["naps", "polled"])
def test_a_holder_is_stuck_though_its_wait_comes_in_pieces(faults, kind, length):
    made = Recording()
    for piece in range(100):
        made.wait(calls("serve", "convert", "fetch_rates", into="call"), kind, piece / 10, 0.1,
                  WORKERS[0], length, flags=UNFINISHED * (piece == 99))
    queue_up(made, WORKERS[1], "serve convert", "accounts", WORKERS[0])
    assert [(kind, *names) for kind, _, *names in faults(made)] == [
        ("stuck", "fetch_rates", "convert")]


def test_a_long_line_of_holders_is_one_finding(report):
    made = Recording()
    line = [Thread(100, 101 + index, "worker", "shop") for index in range(100)]
    hang(made, line[0], "serve fetch_rates", "network", into="recv", file="10.0.0.7:80")
    for index, thread in enumerate(line[1:]):
        hang(made, thread, "serve walk" if index else "serve convert", "lock", HAS_OWNER,
             into="pthread_mutex_lock", address=64 + 64 * index, waker=(line[index], []))
    assert [finding["text"] for finding in report(made)["findings"]] == [
        "The holder of the lock at 0x40, thread worker (101), is stuck waiting for 10.0.0.7:80 in "
        "fetch_rates. 99 threads in convert and elsewhere have waited 990.000 s behind it."]


def test_a_lock_whose_owner_has_ended(faults):
    made = Recording()
    queue_up(made, WORKERS[0], "serve audit", "ledger", flags=OWNER_EXITED)
    assert faults(made) == [("stuck", 10, "audit")]


@pytest.mark.parametrize("owner", [WORKERS[0], None])
def test_followers_of_an_idle_leader_are_idle(report, owner):
    made = Recording()
    hang(made, WORKERS[0], "serve next_client", "network", LISTENS, into="accept")
    for thread in WORKERS[1:4]:
        queue_up(made, thread, "serve next_client", "accounts", owner)
    summary = report(made)
    assert (summary["findings"], summary["idle_seconds"]) == ([], 40)


@pytest.mark.parametrize("names, flags, since, verdict, cause", [
    ("serve handle_request ask", 0, 0, "stuck", "in_handler"),
    ("serve Api::handleRequest queue_pop", 0, 0, "stuck", "in_handler"),
    ("serve handle_request.isra.0 ask", 0, 0, "stuck", "in_handler"),
    ("serve relay ask", HOLDS_LOCK, 0, "stuck", "holds_lock"),
    ("serve relay ask", PEER_WAITS, 0, "stuck", "peer_waits"),
    ("serve relay ask", 0, 0, "unknown", None),
    ("serve handle_requests_loop ask", 0, 0, "unknown", None),
    ("serve handle_request ask", 0, 9, None, None),
    ("serve queue_pop", 0, 0, "idle", None),
])
def test_stuck_needs_evidence_and_so_does_idle(report, faults, names, flags, since, verdict, cause):
    made = Recording()
    hang(made, WORKERS[0], names, flags=flags, since=since)
    [row] = report(made, "--view", "waits")["rows"]
    assert (row["verdict"], row["stuck_cause"], row["idle"]) == (verdict, cause, verdict == "idle")
    assert [fault[:3] for fault in faults(made)] == [("stuck", 10, row["function"])] * bool(cause)


def test_an_unknown_cause_is_said_and_listed(stackout, tmp_path):
    made = Recording()
    hang(made, WORKERS[0], "serve relay ask")
    path = made.save(tmp_path / "made.stackout", analysis="waits")
    assert "1 thread is blocked for an unknown cause, in ask" in stackout("report", path).stdout
    text = stackout("report", path, "--view", "waits").stdout
    assert "Blocked for an unknown cause" in text and "Idle:" not in text


def test_a_loop_of_timeouts_is_one_wait(faults):
    made = Recording()
    stack = calls("serve", "handle_request", "ask", into="pthread_cond_timedwait")
    for second in range(10):
        made.wait(stack, "condition", second, 1, WORKERS[0], flags=UNFINISHED * (second == 9))
    assert faults(made) == [("stuck", 10, "ask", "handle_request")]


def test_a_slow_call_that_others_got_past_is_not_stuck(faults):
    made = Recording()
    stack = calls("serve", "handle_request", "ask", into="recv")
    made.wait(stack, "network", 0, 4, WORKERS[0], file="10.0.0.7:80")
    made.wait(stack, "network", 4, 6, WORKERS[0], file="10.0.0.7:80", flags=UNFINISHED)
    assert faults(made) == [("io", 10, "ask")]


def test_a_long_queue_that_moves_is_not_stuck(faults):
    made = Recording()
    stack = calls("serve", "handle_request", "order", into="pthread_mutex_lock")
    holder = (WORKERS[0], calls("serve", "handle_request", "order", into="pthread_mutex_unlock"))
    repeat(made, WORKERS[1], stack, "lock", 0.09, 0.1, waker=holder, **LOCKS["stock"])
    queue_up(made, WORKERS[2], "serve handle_request order", "stock")
    assert faults(made) == [("lock", 19, "order")]


def pool(names, blocked=8, idle=0, length=0.199, kind="condition", into="pthread_cond_wait"):
    made = Recording()
    for thread in WORKERS[:blocked]:
        repeat(made, thread, calls(*names.split(), into=into), kind, length, length + 0.001)
    for thread in WORKERS[blocked:blocked + idle]:
        hang(made, thread, "serve queue_pop")
    return made


@pytest.mark.parametrize("names", [
    "serve handle_request ask", "serve run_task ask", "serve ask std::future<int>::get",
    "serve run_task serve_client ask", "ThreadPool::run serve_client handle_request ask"])
def test_a_starved_pool(report, names):
    [finding] = report(pool(names))["findings"]
    assert (finding["kind"], finding["functions"]) == ("starved_pool", ["ask"])
    assert finding["text"].startswith("8 of 8 threads are blocked in ")


def test_a_pool_that_is_starved_at_the_end_has_its_cost(report):
    made = Recording()
    for thread in WORKERS[:4]:
        hang(made, thread, "serve handle_request ask", sample=made_up.THREAD_STATE)
    [finding] = report(made)["findings"]
    assert finding["text"].endswith("has none for other work. That has cost 40.000 s.")


@pytest.mark.parametrize("made", [
    pool("serve handle_request ask", blocked=6, idle=2),
    pool("serve handle_request ask", blocked=1),
    pool("serve channel_receive"),
    pool("serve tick", kind="sleep", into="nanosleep"),
    pool("serve handle_connection handle_request ask"),
    pool("serve serve_client run_task ask"),
    pool("serve handle_request ask", blocked=2, length=0.009),
], ids=["has free threads", "one thread", "no task", "timers", "thread per client",
        "tasks of one client", "quick calls"])
def test_what_is_no_starved_pool(faults, made):
    assert faults(made) == []


@pytest.mark.parametrize("call, idle, pid, expected", [
    ("std::future<int>::get", 0, 100, [("starved_pool", 20, "plan"), ("starved_pool", 20, "ask")]),
    ("std::future<int>::get", 4, 100, [("starved_pool", 20, "plan"), ("stuck", 20, "ask")]),
    ("std::future<int>::get", 0, 200, [("starved_pool", 80, "ask"), ("starved_pool", 20, "plan")]),
    ("", 0, 100, [("starved_pool", 80, "ask"), ("starved_pool", 20, "plan")]),
], ids=["all requests", "some requests", "another process", "no future"])
def test_a_starved_executor_comes_before_the_requests_that_await(faults, call, idle, pid, expected):
    made = Recording()
    for thread in WORKERS[:8]:
        hang(made, thread, f"serve handle_request ask {call}")
    for thread in WORKERS[8:8 + idle]:
        hang(made, thread, "serve queue_pop")
    for index in range(2):
        hang(made, Thread(pid, 301 + index, f"planner-{index}", "shop"),
             "work run_task plan std::future<int>::get")
    assert [fault[:3] for fault in faults(made)] == expected


def convoy(held_in=None, kind=None, pieces=1, seconds=0.09):
    """Three threads wait for most of each 100 ms, while the holder computes or waits."""
    made = Recording()
    holder = (WORKERS[0], calls("serve", "refresh", into="pthread_mutex_unlock"))
    for thread in WORKERS[1:4]:
        repeat(made, thread, calls("serve", "lookup", into="pthread_mutex_lock"), "lock", seconds,
               0.1, waker=holder, **LOCKS["stock"])
    for piece in range(pieces if held_in else 0):
        repeat(made, WORKERS[0], calls("serve", "refresh", held_in, into="call"), kind,
               seconds / pieces, 0.1, piece * seconds / pieces)
    compute(made, WORKERS[0], 1 if held_in else 10)
    return made


@pytest.mark.parametrize("made, expected", [
    (convoy(), [("lock", 27, "refresh", "lookup")]),
    (convoy(seconds=0.005), []),
    (convoy("nap", "sleep"), [("lock", 27, "refresh", "lookup", "nap")]),
    (convoy("flush", "disk"), [("io", 36, "flush", "lookup")]),
    (convoy("flush", "disk", pieces=90), [("lock", 27, "refresh", "lookup", "flush")]),
], ids=["computes", "brief", "sleeps", "slow disk", "quick disk"])
def test_a_lock_or_what_its_holder_waits_for(faults, made, expected):
    assert faults(made) == expected


def test_a_holder_without_a_cpu_is_no_fault_of_the_lock(faults):
    assert "lock" not in [kind for kind, *_ in faults(convoy("price", "throttled"))]


@pytest.mark.parametrize("kind, length, period, is_fault", [
    ("network", 0.08, 0.1, True), ("network", 0.004, 0.005, False), ("network", 0.012, 0.1, False),
    ("disk", 0.01, 0.02, True), ("disk", 0.004, 0.005, True), ("disk", 0.001, 0.005, False),
])
def test_io_must_be_slow_or_frequent_and_matter(faults, kind, length, period, is_fault):
    made = Recording()
    repeat(made, WORKERS[0], calls("serve", "load", into="read"), kind, length, period, file="x")
    compute(made, WORKERS[0], 2)
    assert faults(made) == [("io", round(10 * length / period, 1), "load")] * is_fault


def test_a_deadlock_comes_first_then_faults_by_their_time_and_hot_last(report):
    made = deadlock()
    for thread, name in zip(WORKERS[4:9], ["log", "ask", "ask", "ask", "ask"]):
        hang(made, thread._replace(name=thread.name + "x"), f"serve handle_request {name}")
    compute(made, WORKERS[9], 100)
    assert [(each["kind"], each["seconds"]) for each in report(made)["findings"]] == [
        ("deadlock", 29), ("stuck", 40), ("stuck", 10), ("hot", 100)]


def test_a_few_samples_beside_a_fault_are_left_out(stackout, tmp_path):
    made = deadlock()
    made.add(["main", "tick"], 5)
    path = made.save(tmp_path / "made.stackout", analysis="waits")
    assert "tick" not in stackout("report", path).stdout
    assert "tick" in stackout("report", path, "--limit", 5).stdout


def test_hot_is_the_users_function_with_its_library_calls(report):
    made = Recording()
    made.add(["main", "find", frame("memcmp", LIBC)], 4000)
    made.add(["main", "find", "std::less<int>::operator()"], 1000)
    made.add(["main", "parse"], 4500)
    [finding] = report(made)["findings"]
    assert finding["text"] == "find takes 52.6% of the CPU time (5.000 s), mostly in memcmp."


@pytest.mark.parametrize("name", ["a; touch $(x) 'b' \"c\"", "-rf", "f" * 300, "operator*"])
def test_the_evidence_can_be_pasted(stackout, tmp_path, name):
    made = Recording()
    made.add(["main", frame(name, Module("/usr/bin/shop"))], 5)
    text = stackout("report", made.save(tmp_path / "my shop.stackout")).stdout
    [command] = [line.split("see: ")[1] for line in text.splitlines() if " see: " in line]
    rows = json.loads(stackout(*shlex.split(command)[1:], "--format", "json").stdout)["rows"]
    assert {row["function"] for row in rows} == {name}


def test_the_evidence_keeps_the_flags_that_found_names(stackout, tmp_path):
    path = made_up.shop().save(tmp_path / "made.stackout")
    assert "see: this report with --view" in stackout("report", path, "--symbols", tmp_path).stdout


def test_a_name_in_a_finding_cannot_drive_the_terminal(stackout, tmp_path):
    made = made_up.Recording()
    hang(made, WORKERS[0], "serve handle_request \x1b[2Jask")
    text = stackout("report", made.save(tmp_path / "made.stackout", analysis="waits")).stdout
    assert "\x1b" not in text and "under \\x1b[2Jask" in text
