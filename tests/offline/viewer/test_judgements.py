"""Under its own filters, the page applies the rules that it is given as `report` applies them."""

import base64
import json
import random
import re
import struct
import zlib

import pytest

from support.page import agreement
from support.synthetic import event_recordings as hardware
from support.synthetic import made_up
from support.synthetic.call_recordings import BEGINS, FLAGS
from support.synthetic.gc_recordings import stripped_service
from support.synthetic.made_up import CALL, RUNNING, WAIT_KINDS, Module, Thread, frame, unnamed
from support.synthetic.wait_recordings import FLUSHER, REQUEST, WRITER, calls

READY, BLOCKED = 30, 32


def noisy_events(counts):
    """Functions with too few samples for a ratio, just enough and many, and counts in none."""
    made, chance = hardware.Events(), random.Random(7)
    counts = {"instructions": 900, "cache-misses": 0.2, "branch-misses": 4, "cycles": 1000} | counts
    for number, samples in enumerate([2, 24, 25, 99, 100, 101, 300, 400]):
        stack, when = ["main", f"f{number}"], {"seconds": number}
        made.add(stack, chance.randrange(1, 30), **when)
        for event, millions in counts.items():
            has_all = samples == 400 or event in ("cycles", "instructions", "TOPDOWN.SLOTS_P")
            taken = samples if has_all else chance.choice([0, 1, 24, 25, samples, samples])
            if taken:
                total = int(millions * 10**4 * samples * chance.uniform(0.7, 1.3))
                made.count(stack, event, total, taken, **when)
    made.count(["main", "switcher"], "context-switches", 500, 500)
    made.mark("instructions", total=10**9)
    return made


@pytest.mark.parametrize("counts", [counts for counts, _ in hardware.SPLITS[:3]],
                         ids=["skylake", "smt", "ice-lake"])
def test_ratios_and_their_need_of_samples(view, counts):
    page = view(noisy_events(counts), analysis="hardware")
    for state in ({}, {"from": 2.5, "to": 6.5}, {"to": 1.5}):
        agreement.ratios(page, **state)
    rows = page.rows("Events", view="events")
    for key in ("ipc", "cache_mpki", "retiring_percent"):
        assert {row[key] is None for row in rows} == {True, False}, key
    assert "cycles" in rows[0] and "IDQ_UOPS_NOT_DELIVERED.CORE" not in rows[0]


def test_a_split_that_lacks_a_term_gives_way_to_its_counts(view):
    page = view(hardware.hot_and_cold(hardware.SKYLAKE), analysis="hardware")
    row = page.rows("Events", view="events")[0]
    assert "UOPS_ISSUED.ANY" in row and "retiring_percent" not in row


def rewrite_data(path, change):
    """`change` takes the page's metadata, to edit in place, and its columns, to return."""
    html = path.read_bytes()
    packed = max(re.findall(rb"eJ[A-Za-z0-9+/=]+", html), key=len)
    data = zlib.decompress(base64.b64decode(packed))
    end = 4 + struct.unpack_from("<I", data)[0]
    metadata = json.loads(data[4:end])
    columns = change(metadata, data[end:])
    text = json.dumps(metadata).encode()
    data = struct.pack("<I", len(text)) + text + columns
    changed = path.with_name("changed.html")
    changed.write_bytes(html.replace(packed, base64.b64encode(zlib.compress(data))))
    return changed


def test_a_metric_that_is_no_event_stays_out_of_the_events_view(view):
    def turn_the_last_row_into_bytes(metadata, columns):
        metadata["judgements"]["metrics"].append({
            "key": "written", "title": "Written", "noun": "bytes written", "unit": "bytes",
            "rows": "counts", "event": 9})
        return columns.replace(b"counts.event\0\2\0\0", b"counts.event\0\2\0\x09")

    made = hardware.Events()
    made.count(["main", "grow"], "page-faults", 7, 1)
    made.count(["main", "save"], "page-faults", 4096, 1)
    page = view(made, analysis="hardware")
    page.browser.open(rewrite_data(page.path, turn_the_last_row_into_bytes), None)
    rows = page.rows("Events", view="events")
    assert [(row["function"], int(row["page-faults"])) for row in rows] == [("grow", 7)]
    page.browser.go(view="bottom-up", metric="written")
    assert "save" in page.browser("innerText", "main")


def test_each_note_on_calls(view):
    notes = {4: "counting cost too much", 8: "before its probe was in", 16: "too many threads",
             32: "could not be probed", 64: "also inlined", 256: "cycle of tail calls",
             1024: "an estimate", 2048: "could not tell its pace", 4096: "uneven"}
    made = made_up.Recording()
    for flag in (0, *notes):
        made.add([f"f{flag}"], kind=CALL, weight=0, attributes=(FLAGS, BEGINS))
        made.add(["main", f"f{flag}"], kind=CALL, weight=7, seconds=1)
        made.add(["main", f"f{flag}"], 5, seconds=1)
        made.add([f"f{flag}"], kind=CALL, weight=0, seconds=2, attributes=(FLAGS, flag))
    page = view(made, analysis="calls")
    agreement.calls(page)
    for row in agreement.tops(page.browser("rows", "Counted calls")):
        own = int(row["function"][1:])
        assert {flag for flag, words in notes.items() if words in row["shown"]} == {own} - {0}
        assert (row["seconds_per_call"] is None) == (own in (16, 32, 2048))


def test_stops_for_a_collection(view):
    page = view(stripped_service(), analysis="waits")
    for check in (agreement.waits, agreement.locks, agreement.threads, agreement.summary):
        check(page)
    rows = page.rows("Waits", view="waits")
    assert "\nGC\n" in next(row["shown"] for row in rows if row["kind"] == "gc")


def test_each_kind_of_wait(view):
    made = made_up.Recording()
    for number, kind in enumerate(WAIT_KINDS):
        thread = Thread(100, 200 + number, kind, "shop")
        for start, target in enumerate(["[::1]:80", "[::1]:81", "unix:/run/db", "host:"]):
            made.wait(["main", f"in_{kind}"], kind, start, (number + 1) / 20, thread, file=target)
    page = view(made, analysis="waits")
    for check in (agreement.waits, agreement.io, agreement.threads):
        check(page)
    rows = page.rows("Waits", view="waits")
    assert "Page fault" in next(row["shown"] for row in rows if row["kind"] == "page_fault")
    assert {row["name"] for row in page.rows("Peers", view="io", group="peers")} == {
        "[::1]", "unix:/run/db", "host:"}


@pytest.mark.parametrize("start, length, is_next", [(1.9, 1.05, True), (1.6, 0.9, False),
                                                    (0.1, 2, True), (0.1, 1.8, False)])
def test_a_chains_next_wait_covers_most_of_the_first(view, start, length, is_next):
    made = made_up.Recording()
    made.wait(["main", "fetch"], "pipe", 1, 2, REQUEST, waker=(WRITER, ["main", "wake"]))
    made.wait(calls("doze", into="nanosleep"), "sleep", 0, 0.05, WRITER)
    made.wait(calls("rest", into="nanosleep"), "sleep", start, length, WRITER)
    page = view(made, analysis="waits", view="timeline", wait="0")
    link = page.browser("evaluate", "document.querySelector('a.waker').href")
    assert re.search(r"wait=(\d+)", link)[1] == ("2" if is_next else "0")


@pytest.mark.parametrize("kind, is_followed", [("pipe", True), ("disk", False)])
def test_a_chain_goes_on_only_through_a_waker_that_is_no_interrupt(view, kind, is_followed):
    made = made_up.Recording()
    made.wait(["main", "fetch"], kind, 1, 2, REQUEST, waker=(WRITER, ["main", "wake"]))
    made.wait(calls("rest", into="nanosleep"), "sleep", 1, 1.9, WRITER)
    page = view(made, analysis="waits", view="timeline", wait="0")
    details = page.browser("innerText", "aside")
    assert "Woken by writer" in details
    assert ("which itself waited" in details) == is_followed
    assert bool(page.report("waits")["chains"]) == is_followed


def test_a_lock_that_is_still_held_has_its_owner_and_an_earlier_holder(view):
    made = made_up.Recording()
    owned, lock = 2 | 32, {"address": 64}
    made.wait(calls("get", into="pthread_mutex_lock"), "lock", 1, 9, REQUEST, flags=owned,
              waker=(WRITER, []), **lock)
    made.wait(calls("put", into="pthread_mutex_lock"), "lock", 2, 2, WRITER,
              waker=(FLUSHER, calls("flush", into="pthread_mutex_unlock")), **lock)
    made.wait(calls("put", "hang", into="read"), "pipe", 4, 6, WRITER, flags=2)
    page = view(made, analysis="waits", view="timeline", wait="0")
    assert "Held to the end by writer" in page.browser("innerText", "aside")
    assert list(agreement.locks(page).values()) == [{"flush", "hang"}]


def test_the_schedulers_totals_replace_sampled_times_only_for_whole_threads(view):
    made = made_up.Recording()
    for start, thread in ((0, REQUEST), (5, REQUEST._replace(name="renamed"))):
        made.add(["main", "serve"], 300, thread, start)
        made.wait(["main", "ask"], "network", start + 1, 1, thread)
        made.wait(["main", "serve"], "preempted", start + 2, 0.25, thread)
        made.wait(["main", frame("epoll_wait", made_up.LIBC)], "poll", start + 3, 1 + start / 10,
                  thread)
        made.add([], 1, thread, start, weight=4 * 10**8, kind=RUNNING,
                 attributes=[READY, 5 * 10**8, BLOCKED, 4 * 10**9])
    page = view(made, analysis="waits")
    for state, ready in (({}, 1), ({"thread": "renamed"}, 0.5), ({"from": 4}, 0.25),
                         ({"module": "shop"}, 0.5)):
        agreement.threads(page, **state)
        assert float(page.browser("rows", "Threads")[0]["ready_seconds"]) == ready


def test_the_summarys_rarer_phrases_and_limits(view, browser):
    made = made_up.Recording()
    for number in range(5):
        stack = ["main", frame("walk", guessed=True), unnamed(Module(f"/opt/lib{number}.so"), 16)]
        made.add(stack, 10 + number)
        made.wait(stack, "sleep", number, (number + 1) / 10)
        made.log(number, made_up.ERROR if number == 4 else made_up.WARNING, f"trouble {number}")
    made.clock(0.050, 0.040)
    agreement.summary(view(made, analysis="waits"))
    text = browser("innerText", "main")
    for words in ("could not be checked", "and 2 more", "stacks that hold them", "of waits, in"):
        assert words in text
    assert browser("texts", ".notice") == ["trouble 4", "trouble 0", "trouble 1"]
