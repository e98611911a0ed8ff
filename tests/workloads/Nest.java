// Prints its pid, and spends the given milliseconds of CPU time in outer -> inner.
public class Nest {
    static int total;

    static int inner(int turns) {
        int sum = 0;
        for (int i = 0; i < turns; i++) sum = sum * 33 + (i ^ sum >> 5);
        return sum;
    }

    static void outer() {
        for (int i = 0; i < 20; i++) total += inner(1000 + i);
    }

    static long milliseconds() {
        return ProcessHandle.current().info().totalCpuDuration().get().toMillis();
    }

    public static void main(String[] arguments) {
        System.out.println(ProcessHandle.current().pid());
        long end = milliseconds() + Long.parseLong(arguments[0]);
        while (milliseconds() < end) for (int i = 0; i < 500; i++) outer();
    }
}
