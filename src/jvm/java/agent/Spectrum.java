package regminer;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import regminer.trace.Trace;

/**
 * Which test of a class ran which methods and lines. What static initialisers ran is also listed by itself, as all
 * tests depend on it, whichever of them triggered it. Each set holds the numbers that the instrumenter gave.
 */
final class Spectrum {
    private final Instrumenter instrumenter;
    /** What ran outside any test. */
    private final BitSet common = new BitSet();
    private final BitSet initialising = new BitSet();
    private final Map<String, BitSet> byTest = new LinkedHashMap<>();
    private String runningTest;
    /** Whether tests ran at the same time, so that nothing can be attributed to one of them. */
    private boolean testsOverlap;

    Spectrum(Instrumenter instrumenter) {
        this.instrumenter = instrumenter;
    }

    synchronized void beginTest(String method) {
        testsOverlap |= runningTest != null;
        drain(common);
        runningTest = method;
    }

    synchronized void endTest(String method) {
        if (runningTest != null) {
            testsOverlap |= !runningTest.equals(method);
            drain(byTest.computeIfAbsent(runningTest, first -> new BitSet()));
        }
        runningTest = null;
    }

    /** The names of all the code that ran, and the rows that say which of it ran where. */
    synchronized Json report() {
        drain(common);
        Set<String> concurrentClasses = instrumenter.drainLinesWithThreads(common);
        BitSet all = (BitSet) common.clone();
        byTest.values().forEach(all::or);
        List<Json> tests = new ArrayList<>();
        byTest.forEach((method, ran) -> tests.add(new Json().put("method", method).put("row", row(all, ran))));
        return new Json().put("code", instrumenter.namesOf(all)).put("common", row(all, testsOverlap ? all : common))
                .put("initialising", row(all, initialising)).put("tests", tests)
                .put("concurrent_classes", concurrentClasses);
    }

    private void drain(BitSet into) {
        BitSet inInitialisers = new BitSet();
        instrumenter.drain(Trace.RAN_INITIALISING, inInitialisers);
        initialising.or(inInitialisers);
        into.or(inInitialisers);
        instrumenter.drain(Trace.RAN, into);
    }

    /** For each of {@code all}, a 1 if it is in {@code some} and otherwise a 0. */
    private static String row(BitSet all, BitSet some) {
        StringBuilder row = new StringBuilder();
        for (int number = all.nextSetBit(0); number >= 0; number = all.nextSetBit(number + 1)) {
            row.append(some.get(number) ? '1' : '0');
        }
        return row.toString();
    }
}
