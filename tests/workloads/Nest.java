// Prints its pid, and spends the given milliseconds in outer -> inner.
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

    public static void main(String[] arguments) {
        System.out.println(ProcessHandle.current().pid());
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1000000;
        while (System.nanoTime() < end) outer();
    }
}
