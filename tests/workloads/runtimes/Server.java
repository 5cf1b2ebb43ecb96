package shop;

/** Java calls C++, which calls back into Java. Usage: Server LIBRARY */
public class Server {
    static final Object LOCK = new Object();
    static volatile long sink;

    static native long compress(int rounds);

    static long onBlock(int seed) {
        return hash(seed) + 1;
    }

    static long hash(long value) {
        for (int round = 0; round < 3000; round++) {
            value = value * value + round; // the hot line
        }
        return value;
    }

    static void handle() {
        sink = compress(20);
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        Thread.currentThread().setName("Bestellungen f\u00fcr K\u00f6ln, \u6771\u4eac");
        for (int round = 0; ; round++) {
            handle();
            if (round == 1000) {
                System.out.println("ready");
            }
        }
    }
}
