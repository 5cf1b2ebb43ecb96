"""Made-up recordings of counted events. The splits are worked out from Intel's TMA metrics."""

from . import made_up

SCALED, UNSAMPLED, NEVER_SCHEDULED, UNAVAILABLE = 1, 2, 4, 8
NO_STACK = 11
GENERIC = ["cycles", "instructions", "cache-misses", "branch-misses"]
SPLIT = ["retiring_percent", "bad_speculation_percent", "front_end_percent", "back_end_percent"]


class Events(made_up.Recording):
    def count(self, stack, event, total, samples=200, flags=0, **options):
        attributes = [34, flags, 36, self.string(event) // 2]
        self.add(stack, samples, weight=total // samples, kind=made_up.EVENT, attributes=attributes,
                 **options)

    def mark(self, event, flags=0, total=0):
        self.count([], event, total, 1, flags | UNSAMPLED, end=NO_STACK)


def shop():
    made = Events()
    for name, samples, time, counts in [("parse", 200, 1, (4_000_000, 8_000_000, 4000, 80_000)),
                                        ("lookup", 200, 2, (8_000_000, 2_000_000, 60_000, 2000)),
                                        ("rare", 5, 3, (50_000, 150_000, 500, 500))]:
        made.add(["main", name], samples, seconds=time)
        for event, total in zip(GENERIC, counts):
            made.count(["main", name], event, total, samples, seconds=time,
                       flags=SCALED * (event == "cache-misses"))
    made.count(["work", "grow"], "page-faults", 900, 9, thread=made_up.WORKER)
    made.mark("page-faults", total=100)
    made.mark("context-switches", UNAVAILABLE)
    made.mark("cpu-migrations")
    made.mark("L1D:REPLACEMENT", NEVER_SCHEDULED)
    return made


SKYLAKE = {"cycles": 1000, "IDQ_UOPS_NOT_DELIVERED.CORE": 600, "UOPS_ISSUED.ANY": 1500,
           "UOPS_RETIRED.RETIRE_SLOTS": 1200}
SLOTS = {"TOPDOWN.SLOTS_P": 5000, "UOPS_RETIRED.SLOTS": 2000, "IDQ_UOPS_NOT_DELIVERED.CORE": 1100,
         "TOPDOWN.BACKEND_BOUND_SLOTS": 1250}
SPLITS = [
    # 4,000 slots. Bad speculation is 1500 - 1200 + 4 * 25, and the back end has the rest.
    (SKYLAKE | {"INT_MISC.RECOVERY_CYCLES": 25}, [30, 10, 15, 45]),
    # Alone for half of the time: 4 * 1000 / 2 * (1 + 1/2) = 3,000 slots; 300 + 4 * 75 / 2 are bad.
    (SKYLAKE | {"INT_MISC.RECOVERY_CYCLES_ANY": 75, "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE": 5,
                "CPU_CLK_UNHALTED.REF_XCLK": 10}, [40, 15, 20, 25]),
    # Ice Lake: the front end has 1100 - 100, and the back end 1250 + 5 * 50.
    (SLOTS | {"INT_MISC.UOP_DROPPING": 100, "INT_MISC.CLEARS_COUNT": 50}, [40, 10, 20, 30]),
    # Sapphire Rapids has no term for clears, and Lunar Lake none for dropping either.
    (SLOTS | {"INT_MISC.UOP_DROPPING": 100}, [40, 15, 20, 25]),
    (SLOTS, [40, 13, 22, 25]),
    # Bad speculation is max(1 - the others, 0).
    (SLOTS | {"UOPS_RETIRED.SLOTS": 3000}, [60, 0, 22, 25]),
    # No split without one of its terms.
    (SKYLAKE, [None] * 4),
    (SLOTS | {"INT_MISC.UOP_DROPPING": None}, [None] * 4),
    (SKYLAKE | {"INT_MISC.RECOVERY_CYCLES_ANY": 75, "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE": 5,
                "CPU_CLK_UNHALTED.REF_XCLK": None}, [None] * 4),
]


def hot_and_cold(counts):
    made = Events()
    for event, millions in counts.items():
        if millions:
            made.count(["main", "hot"], event, millions * 10**6)
            made.count(["main", "cold"], event, millions * 10**5, samples=20)
        else:
            made.mark(event, NEVER_SCHEDULED)
    return made
