import java.util.concurrent.locks.LockSupport;

/** Threads that take a new name for each job, and threads whose names are not ASCII. */
public class Renames {
    static volatile long sink;

    static void spin(int milliseconds) {
        for (long start = System.nanoTime(); System.nanoTime() - start < milliseconds * 1e6; ) {
            for (int round = 0; round < 9999; round++) {
                sink++;
            }
        }
    }

    static void read(int milliseconds) {
        spin(milliseconds);
    }

    static void write(int milliseconds) {
        spin(milliseconds);
    }

    static void serve(String prefix, boolean isNumbered, int milliseconds) {
        for (int job = 0; ; job++) {
            Thread.currentThread().setName(prefix + "read" + (isNumbered ? job : ""));
            read(milliseconds);
            Thread.currentThread().setName(prefix + "write" + (isNumbered ? job : ""));
            write(milliseconds);
        }
    }

    static void gr\u00f6\u00dfe\u6771\ud840\udc0b() {
        for (;;) {
            spin(1);
            LockSupport.parkNanos(1000);
        }
    }

    public static void main(String[] arguments) {
        if (arguments.length > 0) {
            String[] names = {
                "Gr\u00f6\u00dfe der Bestellung \u00ff", "\ud83d\ude80 orders for \u6771\u4eac \ud840\udc0b",
                "lone \ud83d and nul \0 inside", new String(new char[300]).replace("\0", "x\ud83d\ude80"),
            };
            for (String name : names) {
                new Thread(() -> gr\u00f6\u00dfe\u6771\ud840\udc0b(), name).start();
            }
            System.out.println("ready");
            return;
        }
        new Thread(() -> serve("\ud83d\ude80-", false, 7)).start();
        new Thread(() -> serve("request-handler /", false, 150)).start();
        new Thread(() -> serve("a-quick-handler /", false, 1)).start();
        System.out.println("ready");
        // The JVM does not tell the system of this thread's names.
        serve("main-", true, 150);
    }
}
