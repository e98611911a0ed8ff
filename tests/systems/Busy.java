// Keeps one method busy for about a second.
public class Busy {
    static long mix(long value) {
        for (int i = 0; i < 100_000; i++)
            value = value * 6364136223846793005L + (value >>> 29);
        return value;
    }

    public static void main(String[] arguments) {
        long value = 1;
        for (int round = 0; round < 10_000; round++)
            value = mix(value + round);
        System.out.println(value);
    }
}
