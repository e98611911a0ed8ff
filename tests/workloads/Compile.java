import java.util.Arrays;
import javax.tools.ToolProvider;

// Usage: Compile TIMES JAVAC-ARGUMENT...
public class Compile {
    public static void main(String[] arguments) {
        String[] rest = Arrays.copyOfRange(arguments, 1, arguments.length);
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--)
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, rest) != 0) System.exit(1);
    }
}
