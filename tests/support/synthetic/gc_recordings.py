"""Made-up recordings with pauses of a garbage collector, and the stacks that go with them."""

from .made_up import COMPILED, DOTNET, JAVA, JIT, MAIN_THREAD, Module, Recording, Thread
from .made_up import frame, unnamed

GC_PAUSE, GO = 9, 7
SUM, MARK, UNREADABLE, CONCURRENT, UNFINISHED, CYCLE = 1, 2, 4, 8, 16, 32
CORECLR = Module("/dotnet/libcoreclr.so")
JVM = Module("/jdk/lib/server/libjvm.so")
# A runtime without symbols: where it allocates, stops a thread, enters a monitor and sleeps.
ALLOCATES, STOPS, ENTERS, SLEEPS = (unnamed(CORECLR, 0x100 * place) for place in range(1, 5))
ALLOCATOR, VICTIM, READER, SLEEPER = (
    Thread(100, 101 + index, name, "shop")
    for index, name in enumerate(["allocator", "victim", "reader", "sleeper"])
)


def method(name, runtime=DOTNET):
    module = Module("Shop.dll" if runtime == DOTNET else "[java]", JIT, runtime=runtime)
    return frame(name, module)._replace(kind=COMPILED, parts=("shop",) * (runtime == JAVA))


def go(name):
    part = "[go]" if name.startswith("runtime.") else "shop"
    return frame(name, Module("/usr/bin/shop", runtime=GO))._replace(parts=(part,))


class GcRecording(Recording):
    def pause(self, start, seconds, label="", count=1, span=None, flags=0, process=MAIN_THREAD):
        attributes = [12, round((span or seconds) * 1e9), 34, flags, 42, self.string(label) // 2]
        self.add([], 1, process._replace(tid=0), start, weight=round(seconds * 1e9), kind=GC_PAUSE,
                 attributes=[*attributes, 44, count])

    def collector(self, label, flags=0, process=MAIN_THREAD):
        self.pause(0, 0, label, flags=flags | MARK, process=process)
        return self


def stripped_service():
    """Ten seconds, of which each has a pause from 0.5 to 0.8. The allocator collects by itself and
    holds a lock meanwhile, for which the reader waits."""
    made = GcRecording().collector(".NET")
    collects = (ALLOCATOR, [method("Shop.Fill"), ALLOCATES])
    for second in range(10):
        made.pause(second + 0.5, 0.3, "gen 0")
        made.wait([method("Shop.Total"), STOPS], "condition", second + 0.501, 0.3, VICTIM,
                  waker=collects)
        made.wait([method("Shop.Read"), ENTERS], "condition", second + 0.499, 0.302, READER,
                  waker=(ALLOCATOR, [method("Shop.Fill"), ENTERS]))
        nap = [method("Shop.Nap"), method("System.Threading.Thread.Sleep")]
        made.wait([*nap, SLEEPS], "condition", second + 0.2, 0.5, SLEEPER)
        made.wait([*nap, STOPS], "condition", second + 0.7, 0.101, SLEEPER, waker=collects)
        for tick in range(30):
            time = second + tick / 100
            made.add(collects[1], thread=ALLOCATOR, seconds=time + 0.505, weight=10**7)
            made.add([method("Shop.Total")], thread=VICTIM, seconds=time, weight=10**7)
    return made
