import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.IntUnaryOperator;

// Usage: Frames MILLISECONDS PART...
// Spends that much of the main thread's CPU time in each part. It needs only Java 8.
public class Frames {
    static int total;

    static int spin(int sum, int turns) {
        for (int i = 0; i < turns; i++) sum = sum * 33 + (i ^ sum >> 5); // the hot line
        return sum;
    }

    // Calls that the compilers inline, with work in the ratio 3:1.
    static int heavy(int sum) { return spin(sum, 6000) + 1; }
    static int light(int sum) { return spin(sum, 2000) + 2; }
    static void inlined() { for (int i = 0; i < 20; i++) total = light(heavy(total)); }

    // Calls that cannot be inlined, and are nearly all dispatch, prologue and epilogue.
    static final IntUnaryOperator[] STEPS = {n -> n + 1, n -> n * 3, n -> n ^ 5, Frames::wide};
    static int wide(int n) { return many(n, 1, 2, 3, 4, 5, 6, 7, 8); }
    static int many(int a, int b, int c, int d, int e, int f, int g, int h, int i) {
        return a + b + c + d + e + f + g + h + i;
    }
    static int step(int i) { return STEPS[i & 3].applyAsInt(i); }
    static void calls() { for (int i = 0; i < 5000; i++) total += step(i); }

    // The collector's barriers, and an intrinsic.
    static final Object[] KEPT = new Object[4096];
    static final long[] SOURCE = new long[2000];
    static void heap() {
        for (int i = 0; i < KEPT.length; i++) KEPT[i] = KEPT[i ^ 1] == null ? "" : new int[4];
        for (int i = 0; i < 100; i++) System.arraycopy(SOURCE, i, SOURCE, i + 1, 1800);
    }

    // Small methods of the library, which are inlined into one another.
    static final Map<String, Integer> COUNTS = new HashMap<>();
    static void library() {
        for (int i = 0; i < 1000; i++) COUNTS.merge(Integer.toString(i * 7919), 1, Integer::sum);
    }

    // The interpreter has entries of its own for these, which make no frame.
    static void mathematics() {
        for (int i = 1; i < 500; i++) total += (int) (Math.sin(i) + Math.exp(i * 1e-3) + Math.log(i));
    }

    static int descend(int depth, long milliseconds) throws Exception {
        if (depth == 0) run("inlined", milliseconds);
        return depth == 0 ? 0 : descend(depth - 1, milliseconds) + 1;
    }

    static native int down(int sum);
    static int up(int sum) { return spin(sum, 2000); }
    static void jni() { for (int i = 0; i < 50; i++) total = down(total); }

    // Loading Late invalidates the compiled `victim`, whose frame stays on the stack meanwhile.
    static class Early { int get() { return 1; } }
    static class Late extends Early { int get() { return 2; } }
    static Early early = new Early();
    static int pause(long milliseconds) throws Exception {
        if (milliseconds > 0) {
            Class.forName("Frames$Late");
            run("inlined", milliseconds);
        }
        return 0;
    }
    static int within(long milliseconds) throws Exception { return pause(milliseconds); }
    static int victim(long milliseconds) throws Exception {
        return within(milliseconds) + early.get();
    }

    // Classes of one shape come and go, so each takes the addresses of another. Only `red` runs
    // those named GuestR, and only `blue` those named GuestB.
    static final Random RANDOM = new Random(1);
    static class Loader extends ClassLoader {
        IntUnaryOperator make(String name) throws Exception {
            byte[] file = Files.readAllBytes(Paths.get("GuestX.class"));
            byte[] bytes = new String(file, StandardCharsets.ISO_8859_1)
                .replace("GuestX", name).getBytes(StandardCharsets.ISO_8859_1);
            return (IntUnaryOperator) defineClass(name, bytes, 0, bytes.length)
                .getConstructor().newInstance();
        }
    }
    static void red(IntUnaryOperator guest, int turns) { total += guest.applyAsInt(turns); }
    static void blue(IntUnaryOperator guest, int turns) { total += guest.applyAsInt(turns); }
    static void visit() throws Exception {
        int turns = 1 << 16 + RANDOM.nextInt(10);
        if (RANDOM.nextBoolean()) red(new Loader().make("GuestR"), turns);
        else blue(new Loader().make("GuestB"), turns);
    }

    // A native method keeps a virtual thread on its carrier while it waits.
    static void doze() {
        try { System.in.read(); } catch (java.io.IOException e) { total++; }
    }

    // Its stack is too large to be thawed at once, so after each yield its callers are in the heap.
    static int nest(int depth) {
        if (depth > 0) return nest(depth - 1) + 1;
        Thread.yield();
        for (int i = 0; i < 40; i++) inlined();
        if (Boolean.getBoolean("waits")) doze();
        return 0;
    }
    static void task(long milliseconds) {
        for (long end = System.nanoTime() + milliseconds * 1000000; System.nanoTime() < end;)
            total += nest(300);
    }

    static long now() { return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime(); }

    static void run(String part, long milliseconds) throws Exception {
        for (long end = now() + milliseconds * 1000000; now() < end;) {
            if (part.equals("unloading")) {
                visit();
                System.gc();
                continue;
            }
            for (int i = 0; i < 10; i++) {
                if (part.equals("inlined")) inlined();
                else if (part.equals("calls")) calls();
                else if (part.equals("heap")) heap();
                else if (part.equals("library")) library();
                else if (part.equals("mathematics")) mathematics();
                else jni();
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        long milliseconds = Long.parseLong(arguments[0]);
        for (int i = 1; i < arguments.length; i++) {
            if (arguments[i].equals("jni")) System.load(Paths.get("jni").toAbsolutePath().toString());
            if (arguments[i].equals("deoptimised")) {
                for (int j = 0; j < 100000; j++) total += victim(0);
                victim(milliseconds);
            } else if (arguments[i].equals("deep")) {
                descend(9000, milliseconds);
            } else if (arguments[i].equals("virtual")) {
                if (Double.parseDouble(System.getProperty("java.specification.version")) < 21) continue;
                Object pool = Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
                ((ExecutorService) pool).submit(() -> task(milliseconds)).get();
            } else {
                run(arguments[i], milliseconds);
            }
        }
    }
}
