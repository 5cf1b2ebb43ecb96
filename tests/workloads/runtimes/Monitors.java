import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

/** For each kind of lock, one thread holds it while it sleeps, and another waits for it. */
public class Monitors {
    static final Object stock = new Object();
    static final ReentrantLock ledger = new ReentrantLock(true);
    static volatile int sales;

    static void pause(int milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    static void restock() {
        synchronized (stock) {
            pause(20);
        }
    }

    static void checkout() {
        synchronized (stock) {
            sales++;
        }
    }

    static void audit() {
        ledger.lock();
        pause(20);
        ledger.unlock();
    }

    static void book() {
        ledger.lock();
        ledger.unlock();
    }

    static Thread repeat(String name, Runnable step) {
        Thread thread = new Thread(() -> {
            for (int round = 0; round < 40; round++) {
                step.run();
                pause(3);
            }
        }, name);
        thread.start();
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(2);
        pool.submit(() -> sales).get();
        System.out.println("ready");
        System.in.read();
        Thread[] threads = {
            repeat("supplier", Monitors::restock), repeat("customer", Monitors::checkout),
            repeat("auditor", Monitors::audit), repeat("clerk", Monitors::book),
        };
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println("done");
        System.in.read();
    }
}
