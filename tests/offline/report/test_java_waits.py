"""Which of Java's waits are idle, and whose they are. The stacks are those of JDK 17."""

import json

import pytest

from support.synthetic import made_up
from support.synthetic.made_up import Module, Recording, frame, unnamed

CONCURRENT = "java.util.concurrent."
PARK = [f"{CONCURRENT}locks.LockSupport.park", "jdk.internal.misc.Unsafe.park"]
AWAIT = [f"{CONCURRENT}locks.AbstractQueuedSynchronizer$ConditionObject.await", *PARK]
TAKE = [f"{CONCURRENT}LinkedBlockingQueue.take", *AWAIT]
LOCK = [f"{CONCURRENT}locks.ReentrantLock.lockInterruptibly", *PARK]
WAIT, SLEEP = "java.lang.Object.wait", "java.lang.Thread.sleep"
TOMCAT = "org.apache.catalina.core."
JVM = Module("/jdk/lib/server/libjvm.so")


def method(name):
    if "." not in name:
        return frame(name, Module("/opt/shop/libcodec.so"))
    module = Module(name.rsplit(".", 2)[0], made_up.JIT, runtime=made_up.JAVA)
    is_native = name in (WAIT, SLEEP, PARK[1]) or name.endswith("0")
    kind = made_up.NATIVE_METHOD if is_native else made_up.COMPILED
    return frame(name, module)._replace(kind=kind)


@pytest.fixture
def row_of(stackout, tmp_path):
    def row_of(names):
        made = Recording()
        stack = [*map(method, names), unnamed(JVM, 1)]
        made.wait(stack, "condition", 0, 0.1, made_up.Thread(1, 2, "shop", "java"))
        path = made.save(tmp_path / "made.stackout", analysis="waits")
        report = stackout("report", path, "--view", "waits", "--format", "json")
        [row] = json.loads(report.stdout)["rows"]
        return row

    return row_of


@pytest.mark.parametrize("names, kind, idle", [
    (["shop.Main.main", f"{TOMCAT}StandardServer.await", SLEEP], "sleep", "pool"),
    (["shop.Main.main", "org.eclipse.jetty.server.Server.join", WAIT], "condition", "child"),
    ([f"{CONCURRENT}ThreadPoolExecutor.getTask", "shop.Queue.next", *TAKE], "condition", "pool"),
    (["org.quartz.core.QuartzSchedulerThread.run", WAIT], "condition", "pool"),
    (["java.util.TimerThread.mainLoop", WAIT], "condition", "pool"),
    (["java.util.TimerThread.mainLoop", "shop.Report.run", WAIT], "condition", None),
    (["shop.Mailer.run", *TAKE], "condition", "pool"),
    (["shop.Mailer.run", TAKE[0], *LOCK], "lock", None),
    # The names of these callers read like those of a pool's workers.
    (["shop.Jobs.nextTask", f"{CONCURRENT}FutureTask.get", *PARK], "condition", None),
    (["shop.Jobs.nextTask", f"{CONCURRENT}Semaphore.acquire", *PARK], "condition", None),
    (["shop.Jobs.nextTask", f"{CONCURRENT}CountDownLatch.await", *PARK], "condition", None),
    (["shop.Jobs.nextTask", "org.apache.commons.pool2.impl.GenericObjectPool.borrowObject",
      "org.apache.commons.pool2.impl.LinkedBlockingDeque.takeFirst", *AWAIT], "condition", None),
])
def test_only_a_wait_for_work_or_for_the_end_is_idle(row_of, names, kind, idle):
    row = row_of(names)
    assert (row["kind"], row["idle_cause"]) == (kind, idle)


@pytest.mark.parametrize("names, function", [
    (["shop.Main.main", "org.postgresql.core.PGStream.receive", WAIT], "shop.Main.main"),
    ([f"{TOMCAT}StandardWrapperValve.invoke", "org.apache.jsp.index_jsp._jspService",
      "org.springframework.jdbc.core.JdbcTemplate.query", WAIT],
     "org.apache.jsp.index_jsp._jspService"),
    ([f"{TOMCAT}StandardWrapperValve.invoke", f"{TOMCAT}StandardWrapper.allocate", WAIT],
     f"{TOMCAT}StandardWrapper.allocate"),
    (["shop.Main.main", "shop.Codec.pack0", "codec::pack"], "codec::pack"),
    (["shop.Main.main", "org.sqlite.core.NativeDB.step0", "sqlite3_step"], "shop.Main.main"),
])
def test_a_wait_belongs_to_the_application(row_of, names, function):
    assert row_of(names)["function"] == function


MONITOR = "monitor 0x7000 of shop.Stock"
CLERK, SUPPLIER = (made_up.Thread(1, tid, "shop", "java") for tid in (2, 3))
RETRIES = 32768
NO_STACK = 11  # a stack's end


def entering(name):
    return [method(name), frame("ObjectMonitor::enter", JVM)]


def last_piece(made, stack, start, flags=0, **options):
    flags |= made_up.UNFINISHED | made_up.HAS_OWNER
    made.wait(stack, "lock", start, 1, CLERK, flags=flags, address=0x7000, file=MONITOR,
              waker=(SUPPLIER, []), **options)


@pytest.fixture
def locks_of(stackout, tmp_path):
    def locks_of(made):
        path = made.save(tmp_path / "made.stackout", analysis="waits")
        report = stackout("report", path, "--view", "locks", "--format", "json")
        rows = {row["lock"].removesuffix(" (pid 1)"): row
                for row in json.loads(report.stdout)["rows"]}
        return {lock: (row["seconds"], row["waiters"][0]["function"]) for lock, row in rows.items()}

    return locks_of


@pytest.mark.parametrize("stack, end", [(entering("shop.Cart.pay"), made_up.WHOLE), ([], NO_STACK)])
def test_retries_take_the_name_of_the_last_piece(locks_of, stack, end):
    made = Recording()
    made.wait(entering("shop.Cart.add"), "condition", 0, 0.5, CLERK, address=0x100)
    for start in (1, 2):
        made.wait(entering("shop.Cart.pay"), "condition", start, 1, CLERK, address=0x100)
    last_piece(made, stack, 3, RETRIES, end=end)
    assert locks_of(made) == {MONITOR: (3, "shop.Cart.pay"),
                              "monitor in shop.Cart.add": (0.5, "shop.Cart.add")}


def test_polled_pieces_are_joined_for_as_long_as_the_owner_has_not_moved(locks_of):
    made = Recording()
    for start, place in enumerate(["shop.Stock.rest", "shop.Stock.load", "shop.Stock.load"]):
        made.wait(entering("shop.Cart.pay"), "other", start, 1, CLERK, length=0)
        made.wait([method(place), method(SLEEP)], "other", start, 1, SUPPLIER, length=0)
    made.wait([method("shop.Stock.load"), method(SLEEP)], "other", 3, 1, SUPPLIER, length=0,
              flags=made_up.UNFINISHED)
    last_piece(made, entering("shop.Cart.pay"), 3, length=0)
    assert locks_of(made) == {MONITOR: (3, "shop.Cart.pay"),
                              "monitor in shop.Cart.pay": (1, "shop.Cart.pay")}
