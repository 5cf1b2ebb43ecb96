import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.BooleanSupplier;

/**
 * Its threads block for good, in every way that has an owner and in some that have none. A thread's
 * name is that of its group and a number. With the argument "garbage", main then keeps allocating.
 */
public class Deadlocks {
    static class Account {}

    static class Stock {}

    static final Object CONSTANT = new Object(), OTHER_CONSTANT = new Object();
    static final List<Thread> threads = new ArrayList<>();
    static volatile boolean isWarm;
    static volatile Object garbage;

    interface Step {
        void run() throws Exception;
    }

    static Thread start(String name, Step step) {
        Thread thread = new Thread(() -> {
            try {
                step.run();
            } catch (Exception error) {
                throw new IllegalStateException(error);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        threads.add(thread);
        return thread;
    }

    static void until(BooleanSupplier condition) throws Exception {
        while (!condition.getAsBoolean()) {
            Thread.sleep(1);
        }
    }

    static void untilBlocked(Thread thread) throws Exception {
        until(() -> thread.getState() != Thread.State.RUNNABLE);
    }

    static void hang() {
        while (isWarm) {
            LockSupport.park();
        }
    }

    static void holding(Object lock, Step step) throws Exception {
        if (lock instanceof Lock) {
            ((Lock) lock).lock();
            step.run();
            ((Lock) lock).unlock();
        } else {
            synchronized (lock) {
                step.run();
            }
        }
    }

    static void holdingElsewhere(Object lock) {
        synchronized (lock) {
            garbage = lock;
        }
    }

    /** Each thread takes its own lock, and then that of the next. */
    static void cycle(String name, Object... locks) throws Exception {
        CountDownLatch holding = new CountDownLatch(locks.length);
        CountDownLatch going = new CountDownLatch(locks.length);
        for (int index = 0; index < locks.length; index++) {
            Object own = locks[index], next = locks[(index + 1) % locks.length];
            start(name + "-" + index, () -> holding(own, () -> {
                holding.countDown();
                holding.await();
                going.countDown();
                holding(next, () -> {});
            }));
        }
        going.await();
    }

    static void queue(String name, Object lock, Step step) throws Exception {
        untilBlocked(start(name + "-0", () -> holding(lock, step)));
        start(name + "-1", () -> holding(lock, () -> {}));
    }

    /** The first thread is woken, but must take the lock again from the one that woke it. */
    static void wakeUnderLock() throws Exception {
        Object monitor = new Account();
        untilBlocked(start("notified-1", () -> holding(monitor, monitor::wait)));
        start("notified-0", () -> holding(monitor, () -> {
            monitor.notify();
            hang();
        }));
        Lock lock = new ReentrantLock();
        Condition condition = lock.newCondition();
        untilBlocked(start("signalled-2", () -> holding(lock, lock.newCondition()::await)));
        untilBlocked(start("signalled-1", () -> holding(lock, condition::await)));
        start("signalled-0", () -> holding(lock, () -> {
            condition.signal();
            hang();
        }));
    }

    static void waitOn(Object monitor) throws Exception {
        synchronized (monitor) {
            if (isWarm) {
                monitor.wait();
            }
        }
    }

    static void waitUnder(Object outer, Object inner) throws Exception {
        synchronized (outer) {
            waitOn(inner);
        }
    }

    static void waitUnderConstant(Object inner) throws Exception {
        synchronized (CONSTANT) {
            waitOn(inner);
        }
    }

    static void waitOnConstant() throws Exception {
        synchronized (OTHER_CONSTANT) {
            waitOn(OTHER_CONSTANT);
        }
    }

    synchronized void hangInMethod() {
        hang();
    }

    public static void hangBelowNativeCode() {
        hang();
    }

    /** Nobody wants the monitors of the "holder" threads, and the "free" ones hold none. */
    static void holdAlone() throws Exception {
        Object same = new Object();
        start("holder-0", () -> new Deadlocks().hangInMethod());
        start("holder-1", () -> waitUnder(new Account(), new Object()));
        start("holder-2", () -> waitUnderConstant(new Object()));
        start("holder-3", () -> holding(new Stock(), () -> Thread.sleep(Long.MAX_VALUE)));
        start("holder-4", () -> holding(new Stock(),
            () -> Deadlocks.class.getMethod("hangBelowNativeCode").invoke(null)));
        start("free-0", () -> waitOn(new Object()));
        start("free-1", () -> waitUnder(same, same));
        start("free-2", Deadlocks::waitOnConstant);
        start("free-3", () -> new CountDownLatch(1).await());
        // Wine lacks a function that the selectors of newer JDKs need.
        if (!System.getProperty("os.name").startsWith("Windows")) {
            start("free-4", () -> java.nio.channels.Selector.open().select());
        }
        new java.util.Timer("free-5", true);
        ExecutorService pool = Executors.newSingleThreadExecutor(task -> new Thread(task, "free-6"));
        threads.add(pool.submit(Thread::currentThread).get());
        pool.execute(Deadlocks::hang);
    }

    static void warmUp() throws Exception {
        Deadlocks instance = new Deadlocks();
        Object one = new Account(), other = new Stock();
        for (int round = 0; round < 20000; round++) {
            instance.hangInMethod();
            waitUnder(one, other);
            waitUnderConstant(one);
            waitOnConstant();
        }
    }

    public static void main(String[] arguments) throws Exception {
        warmUp();
        isWarm = true;
        Object contended = new Account();
        cycle("monitor2", contended, new Account());
        cycle("monitor3", new Account(), new Stock(), Stock.class);
        cycle("lock2", new ReentrantLock(), new ReentrantLock(true));
        cycle("lock3", new ReentrantLock(), new ReentrantReadWriteLock().writeLock(),
            new ReentrantLock());
        cycle("mixed2", new Account(), new ReentrantLock());
        cycle("mixed3", new ReentrantLock(), new int[0], new Account());
        start("bystander-0", () -> holdingElsewhere(contended));
        queue("parked", new Account(), Deadlocks::hang);
        Lock leaked = new ReentrantLock();
        start("ended-0", leaked::lock).join();
        start("ended-1", leaked::lock);
        ReentrantReadWriteLock shared = new ReentrantReadWriteLock();
        untilBlocked(start("shared-0", () -> holding(shared.readLock(), Deadlocks::hang)));
        start("shared-1", shared.writeLock()::lock);
        wakeUnderLock();
        holdAlone();
        for (Thread thread : threads) {
            until(() -> isSettled(thread));
        }
        System.gc();
        System.out.println("ready");
        for (int count = 0; arguments.length > 0; count++) {
            garbage = new byte[1024];
            if (count % 1000 == 0) {
                Thread.sleep(1);
            }
        }
        System.in.read();
    }

    static boolean isSettled(Thread thread) {
        if (thread.getName().equals("free-4")) {
            StackTraceElement[] stack = thread.getStackTrace();
            return stack.length > 0 && stack[0].isNativeMethod()
                && stack[0].getMethodName().matches("epollWait|wait");
        }
        Object blocker = LockSupport.getBlocker(thread);
        boolean isAtLatch = blocker != null && blocker.getClass().getName().contains("Latch");
        return thread.getState() != Thread.State.RUNNABLE
            && (!isAtLatch || thread.getName().equals("free-3"));
    }
}
