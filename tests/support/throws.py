"""The programs of tests/workloads/exceptions, which time their own throwing."""

from collections import namedtuple

from .bounds import approx_share
from .processes import wait_until

Times = namedtuple("Times", "total parsing checking count")
# A program also times the parsing before the throw, and its own loop and clock.
UNTIMED = 0.04


def ask_times(process):
    def answers():
        return [line.split()[1:] for line in process.outputs()[0].splitlines() if "times" in line]

    known = len(answers())
    process.go()
    wait_until(lambda: len(answers()) > known, "the program's times")
    return Times(*map(int, answers()[-1]))


def times_since(process, before):
    return Times(*(now - then for now, then in zip(ask_times(process), before)))


def expect_shares(view, times, parser, *checkers):
    """The view is of the main thread's loop."""
    __tracebackhide__ = True
    shares = {row["function"]: row["seconds"] / view["cpu_seconds"] for row in view["rows"]}
    for names, time in (([parser], times.parsing), (checkers, times.checking)):
        share = time / times.total
        bound = approx_share(share, view["samples"]).tolerance
        found = sum(shares.pop(name, 0) for name in names)
        assert share - bound - UNTIMED <= found <= share + bound, (names, share, view)
    assert sum(shares.values()) < 0.01, shares
