"""Made-up recordings that have something for every part of every format."""

import random

from support.synthetic import made_up
from support.synthetic.made_up import (
    CALL, EVENT, HELPER, JIT, KERNEL, MAIN_THREAD, WORKER, Frame, Module, Recording, Thread,
    unnamed,
)

PERIOD = 1_001_001
TAIL_CALL = 1

SHOP = Module("/usr/bin/shop", build_id=bytes(range(1, 21)))
LIBC = Module("/usr/lib/libc.so.6", build_id=b"\xab" * 20)
VMLINUX = Module("[kernel]", KERNEL)
JAVA = Module("[java]", JIT, runtime=made_up.JAVA)
PLUGIN = Module("C:\\shop\\tax.dll", size=0x5000, time=0x0BADF00D, debug_path="D:\\out\\tax.pdb",
                build_id=bytes(range(16)) + b"\x1a\0\0\0")


def at(offset, name, module=SHOP, file="", line=0, inlined=()):
    return Frame(module, (*inlined, (name, file, line)), offset, offset % 0x100, 0, False)


START = at(0x2010, "start", LIBC)
MAIN = at(0x1010, "main", file="/src/main.c", line=5)
SERVE = at(0x1110, "serve", file="/src/main.c", line=20)
SERVE_LATER = at(0x1120, "serve", file="/src/main.c", line=24)
PARSE = at(0x1210, "parse", file="/src/parse.c", line=7)
HASH = at(0x1220, "parse", file="/src/parse.c", line=9, inlined=[("hash", "/src/hash.h", 3)])
WALK = at(0x1310, "walk", file="/src/parse.c", line=30)
VISIT = at(0x1410, "visit", file="/src/parse.c", line=40)
WORK = at(0x1510, "work", file="/src/work.c", line=2)
WRITE = [at(0x3010, "fwrite", LIBC), at(0x3110, "write", LIBC),
         at(0xFFFFFFFF81000010, "sys_write", VMLINUX)]
LOCK = at(0x3210, "pthread_mutex_lock", LIBC)
CHECKOUT = Frame(JAVA, (("Shop.checkout", "Shop.java", 12),), 7, 0, 0, False, made_up.COMPILED,
                 ("/srv/shop.jar",))

SERVING = [START, MAIN, SERVE]
STACKS = [
    [*SERVING, PARSE], [*SERVING, HASH], [START, MAIN, SERVE_LATER, *WRITE], [WALK, PARSE],
    [START, MAIN, WALK, VISIT, WALK, WALK, PARSE], [WORK, unnamed(LIBC, 0x4020, into=0x20)],
    [WORK, CHECKOUT, at(0x1010, "levy", PLUGIN)], [WRITE[-1]], [],
]


def count_calls(recording, stack, calls, flags=0, **options):
    recording.add(stack, kind=CALL, weight=calls, attributes=[34, flags], **options)


def count_events(recording, stack, event, count, **options):
    name = recording.string(event) // 2
    recording.add(stack, kind=EVENT, weight=count, attributes=[36, name], **options)


def mixed():
    """Three threads, with samples of unequal weights that come late, early and out of order."""
    recording = Recording(PERIOD)
    chance = random.Random(7)
    for thread in (MAIN_THREAD, WORKER, HELPER):
        for tick in chance.sample(range(1500), 300):
            recording.add(chance.choice(STACKS), 1, thread, tick / 500 + chance.random() / 2000,
                          end=chance.choice([0, 0, 0, made_up.FRAME_LIMIT]),
                          weight=chance.choice([PERIOD, PERIOD, 3 * PERIOD, 333_333]))
    for tick in range(40):
        count_events(recording, chance.choice(STACKS), "page-faults", 7 + tick, seconds=tick / 10)
        count_events(recording, [WORK], "cycles", 1000, seconds=tick / 10)
    recording.wait([*SERVING, LOCK], "lock", 3.5, 1.5, address=0x5000, waker=(WORKER, [WORK]),
                   variable=at(0x5000, "cache_lock"))
    recording.wait([WORK, *WRITE], "disk", 3.25, 0.5, WORKER, file="/data/log")
    recording.wait([WORK, *WRITE], "disk", 4, 0.001, WORKER, length=0.00001, file="/data/log")
    recording.wait([WORK, *WRITE], "disk", 4, 9, WORKER, sample=made_up.DISK_REQUEST)
    recording.wait([WORK, at(0x3310, "epoll_wait", LIBC)], "poll", 1, 6,
                   Thread(100, 102, "listener", "shop"))
    for second in (1, 2):
        count_calls(recording, [SERVE, HASH], 500, seconds=second)
        count_calls(recording, [SERVE_LATER, WRITE[0]], 40, seconds=second)
    count_calls(recording, [WALK, WALK], 70, thread=WORKER, seconds=2)
    count_calls(recording, [MAIN, SERVE, at(0x1600, "flush")], 9, TAIL_CALL, seconds=2)
    return recording


HOSTILE = ['a "quoted" \\ name', "two\nlines\r", "semi;colon", "(1) numbered", "(2)", " ",
           "\x1b[2Jescape", "bad\udcffbyte", "</script>", "std::map<int, größe>::at(int)",
           "x\ncalls=1 1\n1 99"]


def hostile():
    """Each name is that of a function, and in another stack of everything else that has one."""
    recording = Recording()
    for index, name in enumerate(HOSTILE):
        thread = Thread(index + 1, index + 1, name, name)
        recording.add([at(0x1000, name)], index + 1, seconds=index / 2)
        source = f"/{index}{name}".replace("::", "")  # callgrind_annotate splits at a colon
        elsewhere = at(0x1000, "main", Module(f"/{name}"), file=source, line=1)
        recording.add([elsewhere], thread=thread)
        recording.wait([elsewhere], "disk", 1, 1, thread, file=name, waker=(thread, [name]))
    return recording
