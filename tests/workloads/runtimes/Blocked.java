import java.util.Collections;
import java.util.stream.IntStream;

/** Its main thread stays for ever in one place, under compiled, inlined and deoptimised frames. */
public class Blocked {
    static volatile boolean stays;
    static volatile int sink;

    static void stay() {
        System.out.println("ready");
        while (stays) { Thread.yield(); }
    }

    static int descend(int depth) {
        if (depth > 0) {
            return descend(depth - 1) + 1;
        }
        if (stays) {
            stay();
        }
        return sink;
    }

    static void visit() {
        Collections.singletonList(5).forEach(depth -> sink = descend(depth));
    }

    public static void main(String[] arguments) {
        IntStream.range(0, 200000).forEach(round -> {
            stays = round == 199999;
            visit();
        });
    }
}
