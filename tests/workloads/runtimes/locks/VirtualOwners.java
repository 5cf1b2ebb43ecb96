import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;

/** Platform threads wait for the locks of virtual ones, which stay on their carriers or leave. */
public class VirtualOwners {
    static void readForever() throws Exception {
        new FileInputStream(FileDescriptor.in).read();
    }

    static void queue(String name, Object lock, Deadlocks.Step step) throws Exception {
        CountDownLatch holding = new CountDownLatch(1);
        Runnable owner = () -> {
            try {
                Deadlocks.holding(lock, () -> {
                    holding.countDown();
                    step.run();
                });
            } catch (Exception error) {
                throw new IllegalStateException(error);
            }
        };
        Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, owner);
        holding.await();
        Deadlocks.untilBlocked(Deadlocks.start(name, () -> Deadlocks.holding(lock, () -> {})));
    }

    static void mountedWithMonitor() throws Exception {
        readForever();
    }

    static void mountedWithLock() throws Exception {
        readForever();
    }

    public static void main(String[] arguments) throws Exception {
        Deadlocks.isWarm = true;
        queue("parked-lock", new ReentrantLock(), Deadlocks::hang);
        queue("parked-monitor", new Object(), Deadlocks::hang);
        queue("mounted-monitor", new Object(), VirtualOwners::mountedWithMonitor);
        queue("mounted-lock", new ReentrantLock(), VirtualOwners::mountedWithLock);
        System.out.println("ready");
        Deadlocks.hang();
    }
}
