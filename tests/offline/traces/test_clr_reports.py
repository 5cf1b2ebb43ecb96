"""The CLR's events on garbage collections and exceptions."""

import struct

from support.synthetic.etl import BEGIN, CLR, Trace

PID = 500
FOR_SHUTDOWN, FOR_PREPARATION = 4, 6


def pauses(recording, *options):
    rows = recording.report("--view", "gc", *options)["rows"]
    return [(row["process"], row["kind"], round(row["seconds"], 4)) for row in rows]


def test_a_background_collection_has_two_pauses_and_other_suspensions_have_none(imported):
    trace = Trace()
    trace.process(PID, "shop.exe")
    trace.suspension(PID, 0.003, collection=(9, 2, 4, 1), restarter=8)
    trace.suspension(PID, 0.5, FOR_SHUTDOWN)
    trace.suspension(PID, 0.002, collection=(10, 0, 1, 2))
    trace.suspension(PID, 0.001, FOR_PREPARATION, tid=8)
    assert pauses(imported(trace, has_samples=False)) == [
        ("shop.exe", "gen 2, background (AllocLarge)", 0.003),
        ("shop.exe", "gen 0 (Induced)", 0.002),
        ("shop.exe", "gen 2, background", 0.001),
    ]


def test_a_thread_that_waits_to_suspend_adds_no_time_twice(imported):
    trace = Trace()
    trace.manifest(CLR, 9, PID, struct.pack("<II", FOR_PREPARATION, 0), 8)
    trace.suspension(PID, 0.01)
    trace.manifest(CLR, 8, PID, b"", 8)
    trace.wait(0.002)
    trace.manifest(CLR, 7, PID, b"", 8)
    trace.manifest(CLR, 3, PID, b"", 8)
    assert pauses(imported(trace, has_samples=False)) == [
        ("[unknown]", None, 0.01), ("[unknown]", None, 0.002)]


def test_pauses_belong_to_the_process_that_had_the_id(imported):
    trace = Trace()
    for name, seconds in (("first.exe", 0.001), ("second.exe", 0.002)):
        trace.process(PID, name, BEGIN)
        trace.suspension(PID, seconds)
    assert pauses(imported(trace, "--process", "second", has_samples=False)) == [
        ("second.exe", None, 0.002)]


def test_exceptions_have_their_types_and_not_their_messages(imported):
    trace = Trace()
    trace.process(PID, "shop.exe")
    for name in ("System.FormatException", "Shop.Gone", "System.FormatException"):
        trace.exception(PID, 7, name, "the card 4111")
    recording = imported(trace, has_samples=False)
    view = recording.report("--view", "exceptions")
    assert (view["count"], view["rows"]) == (3, [])
    assert view["types"] == [{"count": 2, "type": "System.FormatException"},
                             {"count": 1, "type": "Shop.Gone"}]


def test_a_trace_with_only_pauses_has_no_exceptions(imported):
    trace = Trace()
    trace.suspension(PID, 0.01)
    view = imported(trace, has_samples=False).report("--view", "exceptions")
    assert (view["count"], view["rows"]) == (None, [])


def test_a_trace_with_neither_is_refused_with_what_it_holds(imported):
    trace = Trace()
    trace.suspension(PID, 0.1, FOR_SHUTDOWN)
    result = imported(trace, check=False).result
    assert result.returncode == 1 and "4  .NET garbage collection" in result.stderr
