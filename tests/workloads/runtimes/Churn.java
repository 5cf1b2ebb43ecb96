import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/**
 * Loads, compiles and unloads classes without end. They differ only in their names, and class
 * JobNNNK is only ever run from Churn.viaK, so a stack shows whether its name is right.
 */
public class Churn extends ClassLoader {
    // Most jobs are gone before stackout reads them. One in so many runs long enough to be named,
    // in memory that the others have used.
    static final int LONG_JOB_INTERVAL = 23;
    static final int LONG_JOB_RUNS = 40;
    static volatile long sink;

    public static class Job0000 implements Runnable {
        static long mix(long value) {
            for (int round = 0; round < 100; round++) {
                value = value * value + round;
            }
            return value;
        }

        public void run() {
            long value = 1;
            for (int round = 0; round < 30000; round++) {
                value = mix(value);
            }
            System.setProperty("sink", value == 0 ? "0" : "1");
        }
    }

    static void via0(Runnable job) { job.run(); sink++; }
    static void via1(Runnable job) { job.run(); sink++; }
    static void via2(Runnable job) { job.run(); sink++; }

    /** With an argument, it unloads classes after that many. */
    public static void main(String[] arguments) throws Exception {
        InputStream file = Churn.class.getResourceAsStream("Churn$Job0000.class");
        byte[] bytes = new byte[file.available()];
        String model = new String(bytes, 0, file.read(bytes), StandardCharsets.ISO_8859_1);
        System.out.println("ready");
        for (int count = 1; ; count++) {
            String name = String.format("Job%03d%d", count % 1000, count % 3);
            bytes = model.replace("Job0000", name).getBytes(StandardCharsets.ISO_8859_1);
            Class<?> type = new Churn().defineClass(null, bytes, 0, bytes.length);
            Runnable job = (Runnable) type.getConstructor().newInstance();
            for (int runs = count % LONG_JOB_INTERVAL == 0 ? LONG_JOB_RUNS : 1; runs > 0; runs--) {
                if (count % 3 == 0) {
                    via0(job);
                } else if (count % 3 == 1) {
                    via1(job);
                } else {
                    via2(job);
                }
            }
            if (count % Integer.parseInt(arguments[0]) == 0) {
                System.gc();
            }
        }
    }
}
