// Works, allocates and throws by turns, and times the throwing itself. For each line of input it
// prints its CPU time so far: in all, with exceptions from the class library, and with its own. The
// last number counts the exceptions. With "calm", nothing is thrown.
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class Throws {
    static class StockException extends Exception {}

    static final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    static final Object[] kept = new Object[50000];
    static volatile long total, parsing, checking, thrown;
    static long sum;

    static void compute() {
        for (int turn = 0; turn < 500000; turn++)
            sum = sum * 31 + turn;
    }

    static void allocate() {
        for (int turn = 0; turn < 5000; turn++)
            kept[(int)(sum++ & Integer.MAX_VALUE) % kept.length] = new byte[200];
    }

    static int parseQty(String text) {
        try {
            return Integer.parseInt(text);
        } catch (NumberFormatException failure) {
            return 0;
        }
    }

    static void checkStock(int quantity) throws StockException {
        if (quantity < 0)
            throw new StockException();
        sum += quantity;
    }

    static void reserve(int quantity) {
        try {
            checkStock(quantity);
        } catch (StockException failure) {
            sum++;
        }
    }

    static void answer() {
        try {
            while (System.in.read() >= 0)
                System.out.println("times " + total + " " + parsing + " " + checking + " " + thrown);
        } catch (IOException failure) {
            System.exit(1);
        }
    }

    public static void main(String[] words) {
        boolean isCalm = words.length > 0;
        Thread answerer = new Thread(Throws::answer);
        answerer.setDaemon(true);
        answerer.start();
        for (int round = 0;; round++) {
            long start = threads.getCurrentThreadCpuTime();
            compute();
            allocate();
            long worked = threads.getCurrentThreadCpuTime();
            for (int turn = 0; turn < 1000; turn++)
                sum += parseQty(isCalm ? "1" : "x");
            long parsed = threads.getCurrentThreadCpuTime();
            for (int turn = 0; turn < 500; turn++)
                reserve(isCalm ? 1 : -1);
            long end = threads.getCurrentThreadCpuTime();
            total += end - start;
            parsing += parsed - worked;
            checking += end - parsed;
            thrown += isCalm ? 0 : 1500;
            if (round == 100)
                System.out.println("ready");
        }
    }
}
