import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.LongUnaryOperator;

/** Workloads whose answers are known: {@code Work MODE NUMBER}. */
public final class Work {
    private static volatile long sink;
    private static long deadline;

    private Work() {}

    private static long spin(long total, int rounds) {
        for (int number = 0; number < rounds; number++) {
            total = total * 31 + (total >>> 7) + number;
        }
        return total;
    }

    private static long one(long total) { return spin(total, 5000); }

    private static long three(long total) { return spin(total, 15000); }

    private static long six(long total) { return spin(total, 30000); }

    private static long parts(long total) { return six(three(one(total))); }

    private static boolean goesOn() { return System.nanoTime() < deadline; }

    private static void split() {
        for (int round = 0; goesOn(); round++) {
            sink = parts(sink);
            if (round == 6000) {
                System.out.println("ready");
            }
        }
    }

    private static void nap(boolean isLast) {
        try {
            if (isLast) {
                System.out.println("ready");
                Thread.sleep((deadline - System.nanoTime()) / 1_000_000);
            }
        } catch (InterruptedException cause) {
            throw new IllegalStateException(cause);
        }
    }

    private static void relay(boolean isLast) {
        Runnable task = () -> nap(isLast);
        task.run();
    }

    /** The inner calls are compiled and inlined by the time that they block. */
    private static void blocked() {
        for (int round = 300_000; round >= 0; round--) {
            relay(round == 0);
        }
    }

    private static void descend(int depth) {
        if (depth > 1) {
            descend(depth - 1);
        } else {
            sink = spin(sink, 2_000_000);
        }
        sink++;
    }

    private static void deep() {
        while (goesOn()) {
            descend(2000);
        }
    }

    private static native void bridge(Runnable task);

    private static void inner() { sink = spin(sink, 200_000); }

    private static void outer() { bridge(Work::inner); }

    private static void callbacks() {
        System.load(Path.of("bridge.so").toAbsolutePath().toString());
        while (goesOn()) {
            bridge(Work::outer);
        }
    }

    /** A copy of this class is loaded under each number. */
    public static final class F00000 implements LongUnaryOperator {
        @Override
        public long applyAsLong(long total) {
            return f00000(total);
        }

        private static long f00000(long total) {
            for (int number = 0; number < 100; number++) {
                total = total * 31 + (total >>> 7) + number;
            }
            return total;
        }
    }

    private static final class Loader extends ClassLoader {
        LongUnaryOperator load(String text) throws ReflectiveOperationException {
            byte[] bytes = text.getBytes(StandardCharsets.ISO_8859_1);
            Class<?> made = defineClass(null, bytes, 0, bytes.length);
            return (LongUnaryOperator)made.getConstructor().newInstance();
        }
    }

    /** The thread is named after the only copy that runs. */
    private static void churn() throws IOException, ReflectiveOperationException {
        String template;
        try (InputStream file = Work.class.getResourceAsStream("Work$F00000.class")) {
            template = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
        for (int number = 10_000; goesOn(); number++) {
            Thread.currentThread().setName(Integer.toString(number));
            LongUnaryOperator made = new Loader().load(template.replace("00000", "" + number));
            for (int round = 0; round < 20_000; round++) {
                sink = made.applyAsLong(sink);
            }
            if (number % 4 == 0) {
                System.gc();
            }
        }
    }

    /** After it has yielded, a virtual thread has only its innermost frames on the stack. */
    private static void yielding(int depth) {
        if (depth > 0) {
            yielding(depth - 1);
        }
        while (depth == 0 && goesOn()) {
            Thread.yield();
            sink = spin(sink, 200_000);
        }
    }

    private static void virtual() throws ReflectiveOperationException, InterruptedException {
        Runnable task = () -> yielding(200);
        Object thread =
            Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
        ((Thread)thread).join();
    }

    private static String index() {
        Map<String, Integer> prices = new TreeMap<>();
        for (int item = 0; item < 400; item++) {
            prices.put(String.format("item-%05d", item * 7919 % 1000), item);
        }
        StringBuilder page = new StringBuilder();
        prices.forEach((name, price) -> page.append(name.replaceAll("-0*", " ")).append(price));
        return page.toString();
    }

    private static void serve(int port) throws IOException {
        InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
        HttpServer server = HttpServer.create(address, 16);
        server.createContext("/", exchange -> {
            byte[] page = index().getBytes(StandardCharsets.UTF_8);
            exchange.sendResponseHeaders(200, page.length);
            try (OutputStream body = exchange.getResponseBody()) {
                body.write(page);
            }
        });
        server.start();
    }

    private static void run(String mode, double number) {
        try {
            switch (mode) {
            case "split":
                split();
                break;
            case "blocked":
                blocked();
                break;
            case "deep":
                deep();
                break;
            case "callbacks":
                callbacks();
                break;
            case "churn":
                churn();
                break;
            case "virtual":
                virtual();
                break;
            case "serve":
                serve((int)number);
                break;
            default:
                throw new IllegalArgumentException(mode);
            }
        } catch (IOException | ReflectiveOperationException | InterruptedException cause) {
            throw new IllegalStateException(cause);
        }
    }

    /** Runs one workload, on a thread that may name itself. */
    public static void main(String[] words) {
        double number = Double.parseDouble(words[1]);
        deadline = System.nanoTime() + (long)(number * 1e9);
        new Thread(() -> run(words[0], number), "worker").start();
    }
}
