"""Each view's numbers equal those of `report --format json`."""

import random

import pytest

from support import full, shared_file
from support.page import agreement
from support.synthetic import made_up
from support.synthetic import event_recordings as hardware
from support.synthetic.call_recordings import missed_calls
from support.synthetic.made_up import DISK_REQUEST, LIBC, VMLINUX, Thread, frame
from support.synthetic.wait_recordings import FLUSHER, WRITER, calls, service, variable


def states(*texts, slow=()):
    """Parametrizes by filters, written as in the URL's fragment."""
    def state(text):
        return dict(pair.split("=") for pair in text.split("&") if pair)

    cases = [*map(state, texts), *(full(state(text)) for text in slow)]
    return pytest.mark.parametrize("state", cases, ids=[*texts, *slow])


@states("", "frames=user-plus-one", "process=helper", "module=libc.so.6",
        "thread=shop&from=3&frames=user",
        slow=["frames=user", "process=100", "thread=101", "from=2&to=5.5"])
def test_cpu_time(view, state):
    page = view(made_up.shop())
    agreement.stacks(page, **state)
    agreement.threads(page, **state)
    agreement.lines(page, **state)
    agreement.summary(page, **state)


@states("", "thread=101", slow=["frames=user", "from=1.5&to=3.5"])
def test_unsampled_time(view, state):
    page = view(made_up.partly_sampled())
    for check in (agreement.stacks, agreement.threads, agreement.summary):
        check(page, **state)


@states("", "frames=user", "frames=user-plus-one&module=libc.so.6&to=4")
def test_random_stacks_with_recursion_inlining_and_cuts(view, state):
    chance, made = random.Random(3), made_up.Recording()
    frames = [frame(f"f{at % 9}", module, "f.c", at + 1, inlined=[("in", "f.h", at + 1)] * (at % 2))
              for at, module in enumerate([made_up.PROGRAM, LIBC, made_up.LIBZ] * 5)]
    for _ in range(400):
        stack = chance.choices(frames, k=chance.randrange(7))
        stack += [frame("sys_read", VMLINUX)] * chance.randrange(2)
        made.add(stack, 1, Thread(1, chance.randrange(1, 4), "t", "p"), chance.uniform(0, 9),
                 chance.choice([0, 0, made_up.FRAME_LIMIT]), chance.randrange(10**5, 10**7))
    page = view(made)
    agreement.stacks(page, **state)
    agreement.threads(page, **state)
    agreement.lines(page, **state)
    agreement.summary(page, **state)


@states("", "from=2&to=6.5", slow=["thread=request", "frames=user-plus-one"])
def test_waits_locks_and_io(view, state):
    made = service()
    for start, flags in ((2, 0), (3, made_up.WRITES)):
        made.wait([], "disk", start, 0.5, flags=flags, size=512, file="C:\\a", sample=DISK_REQUEST)
    page = view(made, analysis="waits")
    for check in (agreement.waits, agreement.locks, agreement.io, agreement.threads,
                  agreement.summary):
        check(page, **state)
    for metric in ("wait", "off-cpu"):
        agreement.stacks(page, metric=metric, **state)


@states("", "from=2&to=8.5")
def test_each_lock_has_its_own_holders(view, state):
    """The last lock is so small that its row starts closed."""
    made = service()
    for address, name, start, seconds in ((0x6000, "index", 2, 2), (0x7000, "log", 8, 0.01)):
        holder = (WRITER, calls(f"update_{name}", into="pthread_mutex_unlock"))
        made.wait(calls(f"read_{name}", into="pthread_mutex_lock"), "lock", start, seconds, FLUSHER,
                  waker=holder, address=address, variable=variable(f"{name}_lock", at=address))
    assert agreement.locks(view(made, analysis="waits"), **state) == {
        "cache_lock": {"refresh"}, "index_lock": {"update_index"}, "log_lock": {"update_log"}}


def queue(threads, turns):
    """All threads want one lock all the time, and get it in turn for unequal times."""
    made, chance = made_up.Recording(), random.Random(5)
    since, time = [0] * threads, 0
    workers = [Thread(100, 200 + index, f"worker{index}", "shop") for index in range(threads)]
    for turn in range(turns):
        holder, successor = turn % threads, (turn + 1) % threads
        time += chance.randrange(1, 8 * 10**6 // turns) * (1 if holder else 2)
        release = calls(f"update{holder % 3}", into="pthread_mutex_unlock")
        made.wait(calls(f"read{successor % 2}", into="pthread_mutex_lock"), "lock",
                  since[successor] / 1e6, (time - since[successor]) / 1e6, workers[successor],
                  waker=(workers[holder], release), address=0x5000)
        since[holder] = time
    return made


@pytest.mark.parametrize("filters, state", [
    ([], {"thread": "worker3", "from": 1, "to": 2.5}),
    (["--thread=worker3"], {}),
    (["--function=read1", "--time=0.5:1", "--time=1.5:2"], {}),
], ids=["bar", "thread", "ranges"])
def test_blame_passes_through_a_queue_whatever_the_filters(view, filters, state):
    page = view(queue(6, 60), analysis="waits", filters=filters)
    assert list(agreement.locks(page, **state).values()) == [{"update0", "update1", "update2"}]
    agreement.summary(page, **state)


@pytest.mark.full
def test_merged_blame_loses_nothing_between_ranges(view):
    ranges = ["--time=0:2", "--time=2.001:5"]
    agreement.locks(view(queue(20, 10_000), analysis="waits", filters=ranges), thread="worker7")


@pytest.mark.full
def test_a_queue_too_long_to_trace_in_full_keeps_the_page_small_and_right(view):
    page = view(queue(60, 300_000), analysis="waits")
    assert page.path.stat().st_size < 3_000_000
    agreement.locks(page, thread="worker7")


@states("", "from=2")
def test_events(view, state):
    page = view(hardware.shop(), analysis="hardware")
    agreement.events(page, [*hardware.GENERIC, "page-faults", "ipc", "cache_mpki", "branch_mpki"],
                     **state)
    agreement.stacks(page, metric="event:cycles", **state)


@pytest.mark.parametrize("counts", [counts for counts, split in hardware.SPLITS if split[0]])
def test_the_top_down_split(view, counts):
    agreement.events(view(hardware.hot_and_cold(counts), analysis="hardware"), hardware.SPLIT)


def test_a_trace_from_windows(view, stackout, tmp_path):
    path = tmp_path / "windows.stackout"
    stackout("import", shared_file("etl/net.4.5.2.x64.etl.zip"), "-o", path)
    page = view(path)
    busiest = page.report("threads")["rows"][0]
    agreement.threads(page)
    agreement.modules(page)
    agreement.io(page)
    agreement.summary(page, process=busiest["pid"])
    agreement.stacks(page, process=busiest["pid"], frames="user-plus-one")


def test_a_function_with_samples_and_no_calls_is_marked(view):
    page = view(missed_calls(), analysis="calls")

    def marked(**state):
        rows = agreement.tops(page.rows("Counted calls", view="calls", **state))
        return {row["function"] for row in rows if "no call was seen" in row["shown"]}

    assert marked() == {"serve", "parse"}
    assert "exact" in marked(**{"from": 4})
