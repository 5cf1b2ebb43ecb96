/** Threads contend for several monitors, whose holders are all inlined into one method. */
public class Inlined {
    static final Object first = new Object(), second = new Object(), inner = new Object();
    static volatile long sink;

    static void pause() {
        if (++sink % 8 == 0) {
            Thread.yield();
        }
    }

    static void holdFirst() {
        synchronized (first) {
            pause();
        }
    }

    static void holdInner() {
        synchronized (inner) {
            pause();
        }
    }

    static void holdSecond() {
        synchronized (second) {
            holdInner();
        }
    }

    static synchronized void holdClass() {
        pause();
    }

    static void sometimes(long round) {
        if (round % 3 != 0) {
            holdFirst();
        }
    }

    static void step(long round) {
        sometimes(round);
        holdSecond();
        holdInner();
        holdClass();
    }

    static void work() {
        for (long round = 0; ; round++) {
            step(round);
            if (round == 30000) {
                System.out.println("ready");
            }
        }
    }

    public static void main(String[] arguments) {
        for (int count = 0; count < 4; count++) {
            new Thread(Inlined::work).start();
        }
    }
}
