"""Made-up recordings of counted calls."""

from . import made_up
from .made_up import CALL, HELPER, frame

FLAGS, BEGINS = 34, 2


def missed_calls():
    """`parse` is called in one of its two processes, `serve` in none, and `idle` never runs."""
    made = made_up.Recording()
    main, serve, parse, exact = map(frame, ("main", "serve", "parse", "exact"))
    for function in (serve, parse, exact, frame("idle")):
        made.add([function], kind=CALL, weight=0, attributes=(FLAGS, BEGINS))
    for function in (parse, exact):
        made.add([serve, function], kind=CALL, weight=7, seconds=1)
        made.add([main, serve, function], count=5, seconds=1)
    made.add([main, parse], count=5, thread=HELPER, seconds=1)
    made.add([main, serve, exact], seconds=5)
    return made
