// Frames loads this again and again, under other names.
public class GuestX implements java.util.function.IntUnaryOperator {
    public int applyAsInt(int turns) {
        int sum = 0;
        for (int i = 0; i < turns; i++) sum = sum * 33 + (i ^ sum >> 5);
        return sum;
    }
}
