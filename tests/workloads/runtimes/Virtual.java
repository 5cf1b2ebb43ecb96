import java.io.File;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * Virtual threads go down one of two routes and back, and yield at each stage. Every stage has its
 * own method, so a frame that is lost, repeated or another thread's shows. The arguments choose:
 *
 * <ul>
 *   <li>late: there is no virtual thread until a line comes in.
 *   <li>brisk: the threads do little but yield, so most of the time goes to freezing and thawing.
 *   <li>garbage: the collector is kept busy, also while the threads are in native code.
 *   <li>rough: the threads contend for a monitor, and leave their routes by exceptions.
 *   <li>pinned: one thread parks on its carrier at the end of its route, and its trace is printed.
 *       After a line comes in, another wakes it again and again.
 * </ul>
 */
public class Virtual {
    static final int PADDING = 30;
    static final RuntimeException DETOUR = new RuntimeException();
    static final Object gate = new Object();
    static final Object[] kept = new Object[1 << 12];
    static int rounds;
    static boolean makesGarbage;
    static boolean isRough;
    static boolean pins;
    static int turns;
    static volatile Thread sleeper;
    static volatile long sink;

    /** A native frame pins the thread, and the JVM runs an initializer from native code. */
    static class Pin {
        static {
            sleeper = Thread.currentThread();
            while (pins) {
                LockSupport.park();
            }
        }
    }

    static void spin() {
        long sum = sink;
        for (int round = 0; round < rounds; round++) {
            sum = sum * 31 + round % 7;
        }
        sink = sum;
    }

    static void contend() {
        synchronized (gate) {
            spin();
            gate.notify();
            try {
                if (++turns % 1024 == 0) {
                    gate.wait(1);
                }
            } catch (InterruptedException error) {
                throw new IllegalStateException(error);
            }
        }
    }

    static void waste(int count) {
        for (int made = 0; made < count; made++) {
            kept[0] = new byte[2000];
        }
    }

    static long countCollections() {
        long count = 0;
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            count += collector.getName().endsWith("Pauses") ? 0 : collector.getCollectionCount();
        }
        return count;
    }

    static void step() {
        Thread.yield();
        spin();
        if (pins && sleeper == null) {
            // Each chunk of its chain then lies among garbage, and is worth moving.
            waste(1000);
        }
        if (makesGarbage) {
            kept[(int) (sink >>> 8) & (kept.length - 1)] = new byte[new File(".").exists() ? 999 : 9];
            waste(16);
        }
        if (isRough) {
            contend();
        }
    }

    static void narrow(int depth, int stage) {
        if (depth > 1) {
            narrow(depth - 1, stage);
        } else if (stage == 2) {
            north2();
        } else if (stage == 3) {
            north3();
        } else {
            north4();
        }
    }

    static void north1() {
        step();
        narrow(PADDING, 2);
    }

    static void north2() {
        step();
        narrow(PADDING, 3);
        step();
    }

    static void north3() {
        step();
        narrow(PADDING, 4);
        step();
    }

    static void north4() {
        // Most of the time is spent here, while the collector moves the chunks of the way here.
        for (int round = 0; round < (makesGarbage ? 1000 : 2); round++) {
            step();
        }
        if (pins) {
            new Pin();
        }
    }

    /** Compiled code passes an odd number of these on the stack. */
    static void wide(int depth, int stage, long a, long b, long c, long d, long e, long f, long g) {
        if (depth > 1) {
            wide(depth - 1, stage, b, c, d, e, f, g, a);
        } else if (stage == 2) {
            south2();
        } else if (stage == 3) {
            south3();
        } else {
            south4();
        }
        sink += a;
    }

    static void south1() {
        step();
        try {
            wide(PADDING, 2, 1, 2, 3, 4, 5, 6, 7);
        } catch (RuntimeException detour) {
            step();
        }
    }

    static void south2() {
        step();
        wide(PADDING, 3, 1, 2, 3, 4, 5, 6, 7);
        step();
    }

    static void south3() {
        step();
        wide(PADDING, 4, 1, 2, 3, 4, 5, 6, 7);
        step();
    }

    static void south4() {
        step();
        if (isRough && turns % 2 == 0) {
            throw DETOUR;
        }
        if (pins) {
            LockSupport.unpark(sleeper);
            LockSupport.parkNanos(2_000_000);
        }
    }

    static class North implements Runnable {
        public void run() {
            while (true) {
                north1();
            }
        }
    }

    static class South implements Runnable {
        public void run() {
            while (true) {
                south1();
            }
        }
    }

    /** By reflection, so that the compiler of any JDK can build this. */
    static Thread start(Runnable route) throws Exception {
        return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, route);
    }

    static void pin() throws Exception {
        Thread thread = start(new North());
        while (sleeper == null || !thread.getStackTrace()[0].isNativeMethod()
                || thread.getState() != Thread.State.WAITING) {
            Thread.sleep(10);
        }
        for (StackTraceElement frame : thread.getStackTrace()) {
            String name = frame.getClassName() + "." + frame.getMethodName();
            System.out.println("at " + name + " " + Math.max(frame.getLineNumber(), 0));
        }
        // This moves the chunks and overwrites their old places, to which ZGC's references still lead.
        for (long before = countCollections(); countCollections() == before; ) {
            waste(100);
        }
        waste(4000);
        System.out.println("ready");
        System.in.read();
        start(new South()).join();
    }

    public static void main(String[] arguments) throws Exception {
        List<String> options = Arrays.asList(arguments);
        rounds = options.contains("brisk") ? 10 : 20000;
        makesGarbage = options.contains("garbage");
        isRough = options.contains("rough");
        pins = options.contains("pinned");
        if (pins) {
            pin();
        }
        if (options.contains("late")) {
            System.out.println("ready");
            while (System.in.available() == 0) {
                spin();
            }
        }
        for (int count = 0; count < 4; count++) {
            start(new North());
            start(new South());
        }
        System.out.println(options.contains("late") ? "started" : "ready");
        while (true) {
            Thread.sleep(300);
            if (makesGarbage) {
                System.gc();
            }
        }
    }
}
