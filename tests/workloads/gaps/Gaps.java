public class Gaps {
    static void measure() {
        long lost = 0;
        for (long last = System.nanoTime(), end = last + 100000000, time; last < end; last = time) {
            time = System.nanoTime();
            if (time - last > 3000) lost += time - last;
        }
        System.out.println(lost / 1e6);
    }

    static void descend(int depth) {
        if (depth > 0) descend(depth - 1);
        else measure();
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < Integer.parseInt(arguments[0]); i++) descend(30);
    }
}
