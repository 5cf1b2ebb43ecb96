"""Whom a wait for a lock or a condition is charged to, on recordings whose every wait is known."""

import json

import pytest

from support.synthetic.made_up import LIBC, Recording, Thread, frame

WAITER, FIRST, SECOND, THIRD = (
    Thread(100, 101 + index, name, "shop")
    for index, name in enumerate(["waiter", "first", "second", "third"])
)
UNFINISHED, HAS_OWNER, OWNER_EXITED, CONTINUES = 2, 32, 1024, 65536
OWNED = UNFINISHED | HAS_OWNER
MUTEX = {"address": 64}


@pytest.fixture
def report(stackout, tmp_path):
    def report(recording, view, *flags, form="json"):
        path = recording.save(tmp_path / "made.stackout", analysis="waits")
        text = stackout("report", path, "--view", view, "--format", form, *flags).stdout
        return json.loads(text) if form == "json" else " ".join(text.split())

    return report


@pytest.fixture
def chains(report):
    """Seconds by the functions of each chain of WAITER's, after its own wait."""

    def chains(recording, *flags):
        found = report(recording, "waits", "--thread", "waiter", *flags)["chains"]
        return {
            " ".join([*(f"{step['kind']}:{step['function']}" for step in chain["steps"][1:]),
                      chain.get("end", "")]).strip(): round(chain["seconds"], 6)
            for chain in found
        }

    return chains


@pytest.fixture
def holders(report):
    def holders(recording, *flags):
        (lock,) = report(recording, "locks", "--thread", "waiter", *flags)["rows"]
        return {holder["thread"]: holder["seconds"] for holder in lock["holders"]}

    return holders


def at(line, *calls, function="update"):
    """A stack that leaves the function at that line."""
    return [frame(function, file="shop.c", line=line), *calls]


def barging(**lock):
    """FIRST holds the lock over a disk write. Its release wakes THIRD, but SECOND comes from its
    socket and takes the lock first. It then sleeps, and its release wakes WAITER."""
    made = Recording()
    made.wait(["write_out"], "disk", 0, 4, FIRST)
    made.wait(["get"], "lock", 0.5, 3.5, THIRD, waker=(FIRST, ["flush"]), **lock)
    made.wait(["get"], "lock", 4.0001, 3, THIRD, waker=(WAITER, ["get"]), **lock)
    made.wait(["receive"], "network", 0, 3.9, SECOND)
    made.wait(["pause"], "sleep", 4.5, 1.5, SECOND)
    made.wait(["get"], "lock", 1, 5, WAITER, waker=(SECOND, ["put"]), **lock)
    return made


def test_a_thread_that_did_not_queue_is_blamed_only_from_the_last_release_on(chains, holders):
    made = barging(**MUTEX)
    assert chains(made) == {"disk:write_out": 3, "sleep:pause": 1.5, "running:put": 0.5}
    assert holders(made) == {"first": 3, "second": 2}


def test_a_time_range_that_ends_before_the_release_has_the_same_holder(chains, holders):
    assert chains(barging(**MUTEX), "--time", "2:3") == {"disk:write_out": 1}
    assert holders(barging(**MUTEX), "--time", "2:3") == {"first": 1}


def test_a_release_of_what_may_be_another_lock_leaves_the_time_before_it_unexplained(chains):
    assert chains(barging()) == {"sleep:pause": 1.5, "running:put": 0.5}


def test_the_same_variable_in_another_process_is_another_lock(chains):
    made = Recording()
    other, its_waker = (Thread(200, tid, "other", "shop") for tid in (201, 202))
    made.wait(["get"], "lock", 0, 2, other, waker=(its_waker, ["put"]), **MUTEX)
    made.wait(["pause"], "sleep", 0, 4, SECOND)
    made.wait(["get"], "lock", 1, 3, WAITER, waker=(SECOND, ["put"]), **MUTEX)
    assert chains(made) == {"sleep:pause": 3}


@pytest.mark.parametrize("lock", [MUTEX, {}], ids=["by address", "by site"])
def test_a_waker_that_queued_later_is_not_blamed_for_what_it_did_before(chains, holders, lock):
    made = Recording()
    made.wait(["write_out"], "disk", 0, 5, FIRST)
    made.wait(["receive"], "network", 0, 3, SECOND)
    made.wait(["get"], "lock", 3, 2, SECOND, waker=(FIRST, ["flush"]), **lock)
    made.wait(["get"], "lock", 1, 5, WAITER, waker=(SECOND, ["put"]), **lock)
    found = chains(made)
    assert found.keys() == {"disk:write_out", "running:put"}
    assert found["running:put"] == 1 and found["disk:write_out"] >= (4 if lock else 2)
    assert holders(made) == {"first": 4, "second": 1}


def test_nobody_is_blamed_while_the_woken_thread_waits_for_a_cpu(chains):
    made = Recording()
    made.wait(["get"], "lock", 0, 1, THIRD, waker=(FIRST, ["flush"]), **MUTEX)
    made.wait(["get"], "run_queue", 1, 2, THIRD)
    made.wait(["receive"], "network", 0, 2, SECOND)
    made.wait(["pause"], "sleep", 2.5, 2.5, SECOND)
    made.wait(["get"], "lock", 0.5, 4.5, WAITER, waker=(SECOND, ["put"]), **MUTEX)
    assert chains(made) == {"sleep:pause": 2.5}


def test_the_order_of_the_code_tells_when_a_reader_had_the_lock(chains):
    made = Recording()
    read, write, unlock = (frame(f"pthread_rwlock_{name}", LIBC)
                           for name in ("rdlock", "wrlock", "unlock"))
    made.wait(at(10, "receive"), "network", 0, 2, SECOND)
    made.wait(at(12, "fetch"), "disk", 2.5, 1.5, SECOND)
    made.wait(["put", write], "condition", 1, 3, WAITER, waker=(SECOND, at(13, unlock)), address=72)
    assert chains(made) == {}
    # Another wait shows where the lock is taken.
    made.wait(at(11, read), "condition", 5, 1, THIRD, waker=(WAITER, ["put", unlock]), address=72)
    assert chains(made) == {"disk:fetch": 1.5}


def test_a_thread_that_took_a_monitor_by_spinning_is_cleared_by_its_stack(chains):
    made = Recording()
    made.wait(at(10, "receive"), "network", 0, 2, SECOND)
    made.wait(at(12, "fetch"), "disk", 2.5, 1.5, SECOND)
    made.wait(at(11), "lock", 1, 3, WAITER, waker=(SECOND, at(13)))
    found = chains(made)
    assert found.keys() == {"disk:fetch", "running:update"} and found["disk:fetch"] == 1.5


def test_where_short_waits_are_sampled_a_release_may_be_missing(chains):
    made = Recording()
    made.wait(["get"], "lock", 8, 1, THIRD, length=0.1, waker=(FIRST, ["put"]), **MUTEX)
    made.wait(["receive"], "network", 0, 1.5, SECOND)
    made.wait(["pause"], "sleep", 1.5, 2.5, SECOND)
    made.wait(["get"], "lock", 1, 3, WAITER, waker=(SECOND, ["put"]), **MUTEX)
    assert chains(made) == {"sleep:pause": 2.5}


def test_a_condition_is_a_queue_too(chains):
    """A pool has one connection. FIRST uses it, and then SECOND."""
    made = Recording()
    made.wait(["query"], "network", 0, 3, FIRST)
    made.wait(["pause"], "sleep", 0, 2, SECOND)
    made.wait(["serve", "get"], "condition", 0.5, 2.5, THIRD, waker=(FIRST, ["give"]), address=68)
    made.wait(["write_out"], "disk", 3, 1, SECOND)
    made.wait(["serve", "get"], "condition", 1, 3, WAITER, waker=(SECOND, ["give"]), address=64)
    made.run(0, 6, WAITER)
    made.run(0, 6, THIRD)
    assert chains(made) == {"network:query": 2, "disk:write_out": 1}


def deadlock():
    made = Recording()
    made.wait(["audit", "pause"], "sleep", 0, 3, FIRST)
    made.wait(["transfer"], "lock", 1, 9, WAITER, flags=OWNED, waker=(FIRST, []), address=64)
    made.wait(["run", "audit"], "lock", 3, 7, FIRST, flags=OWNED, waker=(WAITER, []), address=128)
    return made


def test_a_chain_goes_through_an_owner_and_stops_at_a_cycle(chains, report):
    assert chains(deadlock()) == {"lock:audit deadlock": 7, "sleep:pause": 2}
    text = report(deadlock(), "locks", form="text")
    assert "9.000 s held to the end by first (102), which waited on 0x80 (pid 100) in audit" in text
    assert "no holder" not in text
    (holder,) = report(deadlock(), "locks")["rows"][0]["holders"]
    assert holder == holder | {"tid": 102, "holds_at_end": True, "state": "lock",
                               "target": "0x80 (pid 100)", "stack": ["run", "audit"]}


def test_an_owner_is_blamed_only_since_the_last_release(chains, holders):
    made = Recording()
    made.wait(["write_out"], "disk", 0, 4, FIRST)
    made.wait(["receive"], "network", 0, 2, SECOND)
    made.wait(["get"], "lock", 2, 2, SECOND, waker=(FIRST, ["flush"]), **MUTEX)
    made.wait(["hang"], "pipe", 4, 6, SECOND, flags=UNFINISHED)
    made.wait(["get"], "lock", 1, 9, WAITER, flags=OWNED, waker=(SECOND, []), **MUTEX)
    assert chains(made) == {"pipe:hang": 6, "disk:write_out": 3}
    assert holders(made) == {"first": 3, "second": 6}


def test_an_owner_that_runs_is_shown_at_its_last_sample(report):
    made = Recording()
    made.add(["work", "earlier"], 5, FIRST, 1)
    made.add(["work", "spin"], 1, FIRST, 9)
    made.wait([], "preempted", 9.5, 0.5, FIRST, flags=UNFINISHED)
    made.wait(["get"], "lock", 2, 8, WAITER, flags=OWNED, waker=(FIRST, []), **MUTEX)
    assert "held to the end by first (102), which ran in spin <- work" in report(
        made, "locks", form="text")


def test_an_owner_that_has_exited_keeps_its_name(chains, report):
    made = Recording()
    made.wait(["pause"], "sleep", 0, 2, FIRST)
    gone = (FIRST._replace(name="shop"), [])
    made.wait(["get"], "lock", 1, 9, WAITER, flags=OWNED | OWNER_EXITED, waker=gone, **MUTEX)
    assert chains(made) == {"exited": 8, "sleep:pause": 1}
    assert "by first (102), which has exited" in report(made, "locks", form="text")
    assert {row["thread"] for row in report(made, "threads")["rows"]} == {"waiter", "first"}


def test_the_pieces_of_a_polled_wait_get_the_owner_of_the_last(chains, holders):
    made = Recording()
    for start, flags, holder in [(0, 0, FIRST), (1, CONTINUES, None), (2, CONTINUES, SECOND),
                                 (3, CONTINUES | OWNED, SECOND)]:
        made.wait(["get"], "lock", start, 1, WAITER, length=0, flags=flags,
                  waker=holder and (holder, []), **MUTEX)
        made.wait(["hang"], "pipe", start, 1, SECOND, length=0, flags=flags & ~HAS_OWNER)
    assert holders(made) == {"first": 1, "second": 3}
    assert chains(made) == {"pipe:hang": 3}


@pytest.mark.parametrize("view", ["waits", "locks", "io", "threads", "bottom-up"])
def test_the_flags_of_a_last_wait_split_no_row(report, view):
    def rows(flags):
        made = Recording()
        for kind, thread, details in ("lock", WAITER, MUTEX), ("disk", FIRST, {"file": "/log"}):
            made.wait(["serve", kind], kind, 0, 1, thread, **details)
            made.wait(["serve", kind], kind, 9.99, 0.01, thread, flags=flags, **details)
        return report(made, view, *(["--metric", "wait"] * (view == "bottom-up")))["rows"]

    assert rows(UNFINISHED) == rows(0)
