package regminer;

import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/**
 * Runs the tests of an exported task. The arguments are two files: a queue, and the results.
 *
 * <p>A line of the queue has four fields between tabs: the driver, the limit in milliseconds, whether the class's own
 * set-up or tear-down may fail, and the class or test. It is taken off before it runs, so another JVM can go on if
 * this one ends. The results get the lines {@code STARTED}, {@code PASSED} and {@code FAILED}, each with a name.
 */
public final class QueueRunner {
    private QueueRunner() {
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        PrintStream out = System.out;
        Path queue = Paths.get(args[0]);
        Path results = Paths.get(args[1]);
        List<String> waiting = new ArrayList<>(Files.readAllLines(queue));
        // Each framework gets a JVM of its own.
        String driver = waiting.get(0).split("\t")[0];
        boolean hasHung = false;
        while (!hasHung && !waiting.isEmpty() && waiting.get(0).startsWith(driver + "\t")) {
            String[] fields = waiting.remove(0).split("\t", 4);
            String test = fields[3];
            Files.write(queue, waiting);
            Files.write(results, Collections.singleton("STARTED " + test), StandardOpenOption.APPEND);
            TestRun run = Once.runTest(test, driver, Long.parseLong(fields[1]), null);
            out.print(run.traces());
            out.flush();
            Files.write(results, outcomes(test, run, Boolean.parseBoolean(fields[2])), StandardOpenOption.APPEND);
            hasHung = run.hung();
        }
        Runtime.getRuntime().halt(Once.PASSED);
    }

    private static List<String> outcomes(String test, TestRun run, boolean mayFailAsWhole) {
        if (test.contains("#")) {
            return Collections.singletonList((run.verdict().equals("pass") ? "PASSED " : "FAILED ") + test);
        }
        Map<String, Boolean> passing = run.passing();
        boolean failsAsWhole = Boolean.FALSE.equals(passing.remove(""));
        if (run.hung() || failsAsWhole && !mayFailAsWhole) {
            return Collections.singletonList("FAILED " + test);
        }
        List<String> lines = new ArrayList<>();
        passing.forEach((method, passes) -> lines.add((passes ? "PASSED " : "FAILED ") + test + "#" + method));
        return lines;
    }
}
