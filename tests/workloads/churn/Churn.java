import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.IntUnaryOperator;

// Loads GuestX anew ten times a second, runs it for 2 ms, and has the old ones unloaded.
public class Churn extends ClassLoader {
    public static void main(String[] arguments) throws Exception {
        byte[] bytes = Files.readAllBytes(Paths.get("GuestX.class"));
        for (long n = 1; ; n++) {
            Class<?> made = new Churn().defineClass(null, bytes, 0, bytes.length);
            IntUnaryOperator guest = (IntUnaryOperator) made.getConstructor().newInstance();
            for (long end = System.nanoTime() + 2000000; System.nanoTime() < end;)
                guest.applyAsInt(1000);
            if (n % 100 == 0) System.gc();
            Thread.sleep(100);
        }
    }
}
