/** One thread blocks and one spins. The tests know the lines by their marks. */
public class Two {
    static volatile long count;

    static void hold() {
        try {
            System.out.println("ready");
            Thread.sleep(1000000); // BLOCKED
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    static void spin() { while (true) count++; } // RUNNING

    public static void main(String[] arguments) {
        new Thread(Two::hold, "a thread with a long name").start();
        spin();
    }
}
