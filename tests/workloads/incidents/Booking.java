// Booking PORT PEER: a service on the JDK's HTTP server. "/" is healthy, and each other path has a
// fault.
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.InetSocketAddress;
import java.net.URL;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

public class Booking {
    private static final ExecutorService PLANNERS = Executors.newFixedThreadPool(4);
    private static final AtomicInteger REQUESTS = new AtomicInteger();
    private static final SeatMap SEATS = new SeatMap();
    private static final Waitlist WAITLIST = new Waitlist();
    private static String peer;

    static class SeatMap {
        private int free = 100;

        synchronized int available() {
            return free;
        }

        synchronized int release() {
            free += priceLeg(free) % 2;
            return WAITLIST.promote();
        }
    }

    static class Waitlist {
        private final Lock lock = new ReentrantLock();
        private int length;

        int promote() {
            lock.lock();
            try {
                return --length;
            } finally {
                lock.unlock();
            }
        }

        int enrol() {
            lock.lock();
            try {
                length += priceLeg(length) % 2;
                return SEATS.available();
            } finally {
                lock.unlock();
            }
        }
    }

    static int priceLeg(int leg) {
        Map<Integer, Integer> fares = new TreeMap<>();
        for (int fare = 0; fare < 3000; fare++)
            fares.merge((fare * 7919 + leg) % 1009, fare, Math::min);
        return fares.size();
    }

    static int buildItinerary() throws Exception {
        int total = priceLeg(0);
        List<Callable<Integer>> legs = new ArrayList<>();
        for (int leg = 1; leg <= 3; leg++) {
            int number = leg;
            legs.add(() -> priceLeg(number));
        }
        for (Future<Integer> price : PLANNERS.invokeAll(legs))
            total += price.get();
        return total;
    }

    static int authorizeCard(int delay) throws IOException {
        HttpURLConnection gateway = (HttpURLConnection) new URL(peer + "/" + delay).openConnection();
        gateway.setConnectTimeout(2000);
        gateway.setReadTimeout(5000);
        try (InputStream answer = gateway.getInputStream()) {
            return answer.read();
        }
    }

    static int route(String path, int serial) throws Exception {
        switch (path) {
        case "/change":
            return serial % 2 == 0 ? SEATS.release() : WAITLIST.enrol();
        case "/itinerary":
            return PLANNERS.submit(Booking::buildItinerary).get();
        case "/pay":
            return priceLeg(serial) + authorizeCard(250);
        default:
            int fee = serial % 20 == 0 ? authorizeCard(1) : 0;
            return fee + SEATS.available() + priceLeg(0) + PLANNERS.submit(() -> priceLeg(1)).get();
        }
    }

    static void respond(HttpExchange exchange) throws IOException {
        try {
            int result = route(exchange.getRequestURI().getPath(), REQUESTS.incrementAndGet());
            byte[] body = Integer.toString(result).getBytes();
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
        } catch (Exception problem) {
            exchange.sendResponseHeaders(500, -1);
        } finally {
            exchange.close();
        }
    }

    public static void main(String[] args) throws IOException {
        peer = args[1];
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server =
            HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])), 64);
        server.createContext("/", Booking::respond);
        server.setExecutor(Executors.newCachedThreadPool());
        server.start();
    }
}
