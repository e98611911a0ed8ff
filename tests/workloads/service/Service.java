import java.util.Comparator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

// Answers made-up requests for 5 ms in every 20.
public class Service {
    static String answer(int id) {
        return IntStream.range(0, 30)
                .mapToObj(i -> String.format("item %d", (id * 31 + i * 7) % 97))
                .sorted(Comparator.naturalOrder())
                .map(name -> name.replaceAll("\\d+", "price"))
                .collect(Collectors.joining(","));
    }

    public static void main(String[] arguments) throws Exception {
        for (int id = 0; ; Thread.sleep(15))
            for (long end = System.nanoTime() + 5000000; System.nanoTime() < end;) answer(id++);
    }
}
