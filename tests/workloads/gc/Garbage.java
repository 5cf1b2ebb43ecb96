import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.IOException;

/**
 * Makes garbage on command, so that a test knows which of the JVM's pauses it has recorded. Each
 * line of the input is a mode and a number of milliseconds, and is answered with "done".
 */
public class Garbage {
    static final Object[] kept = new Object[300_000];
    static final Object ledger = new Object();
    static volatile boolean isActive;
    static volatile long sink;
    static int next;

    static void fillCache() {
        for (int count = 0; count < 2000; count++)
            kept[next++ % kept.length] = new byte[100];
    }

    static void handleRequest() throws InterruptedException {
        for (int count = 0; count < 2000; count++)
            kept[count % 16] = new byte[100];
        Thread.sleep(1);
    }

    static void compute() {
        for (int step = 0; step < 1000; step++)
            sink += step;
    }

    static void fillUnderLock() {
        synchronized (ledger) {
            for (int round = 0; round < 10; round++)
                fillCache();
        }
    }

    static void readLedger() {
        synchronized (ledger) {
            sink++;
        }
    }

    static void doze() {
        try {
            Thread.sleep(200);
        } catch (InterruptedException ignored) {
        }
    }

    static Thread repeat(String name, Runnable step) {
        Thread thread = new Thread(() -> {
            while (isActive)
                step.run();
        }, name);
        thread.start();
        return thread;
    }

    static void run(String mode, long milliseconds) throws InterruptedException {
        isActive = true;
        Thread[] others = {};
        if (mode.equals("crowd"))
            others = new Thread[] {repeat("compute", Garbage::compute), repeat("doze", Garbage::doze)};
        if (mode.equals("locked"))
            others = new Thread[] {repeat("reader", Garbage::readLedger)};
        long end = System.nanoTime() + milliseconds * 1_000_000;
        do {
            if (mode.equals("healthy"))
                handleRequest();
            else if (mode.equals("explicit"))
                System.gc();
            else if (mode.equals("locked"))
                fillUnderLock();
            else
                fillCache();
        } while (System.nanoTime() < end);
        isActive = false;
        for (Thread thread : others)
            thread.join();
    }

    /** A buffered reader asks how much is available, which Wine cannot tell of a Unix pipe. */
    static String readLine(FileInputStream input) throws IOException {
        StringBuilder line = new StringBuilder();
        for (int letter; (letter = input.read()) != '\n'; line.append((char) letter)) {
            if (letter < 0)
                return null;
        }
        return line.toString();
    }

    public static void main(String[] arguments) throws Exception {
        FileInputStream input = new FileInputStream(FileDescriptor.in);
        System.out.println("ready");
        for (String line; (line = readLine(input)) != null;) {
            String[] words = line.trim().split(" ");
            run(words[0], Long.parseLong(words[1]));
            System.out.println("done");
        }
    }
}
