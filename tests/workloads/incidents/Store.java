// A servlet. "/" is healthy, and each other path has a fault.
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

public class Store extends HttpServlet {
    private static final Executor WAREHOUSE =
        CompletableFuture.delayedExecutor(300, TimeUnit.MILLISECONDS, Runnable::run);
    private static final Object[] SESSIONS = new Object[1_500_000];

    static long listPrices() {
        long total = 1;
        for (int item = 0; item < 300_000; item++)
            total = total * 31 + (total >> 7) + item;
        return total;
    }

    static long checkStock() throws ServletException {
        try {
            return CompletableFuture.supplyAsync(() -> 1L, WAREHOUSE).get();
        } catch (InterruptedException | ExecutionException problem) {
            throw new ServletException(problem);
        }
    }

    static long fillCache() {
        for (int entry = 0; entry < 50_000; entry++)
            SESSIONS[ThreadLocalRandom.current().nextInt(SESSIONS.length)] = new byte[48];
        return 0;
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
        throws IOException, ServletException {
        response.getWriter().print(switch (request.getRequestURI()) {
            case "/stock" -> checkStock();
            case "/cache" -> fillCache();
            default -> listPrices();
        });
    }
}
