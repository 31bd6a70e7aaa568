package regminer;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import regminer.trace.Trace;

/**
 * Shares what a class ran out among its tests. All of them depend on what ran between tests, and on what static
 * initialisers ran, whichever test set them off.
 */
final class Shares implements Trial.Observer {
    private final Instrumenter instrumenter;
    private final BitSet common = new BitSet();
    private final Map<String, BitSet> byMethod = new LinkedHashMap<>();
    private String running;
    /** Tests ran side by side, so nothing can be put down to one. */
    private boolean tangled;

    Shares(Instrumenter instrumenter) {
        this.instrumenter = instrumenter;
    }

    @Override
    public synchronized void began(String method) {
        tangled |= running != null;
        instrumenter.drain(Trace.RAN, common);
        running = method;
    }

    @Override
    public synchronized void ended(String method) {
        if (running != null) {
            tangled |= !running.equals(method);
            instrumenter.drain(Trace.RAN, byMethod.computeIfAbsent(running, first -> new BitSet()));
        }
        running = null;
    }

    /** The names of all that ran, and for each share their places among these, in the order of the tests. */
    synchronized Json report() {
        instrumenter.drain(Trace.RAN, common);
        instrumenter.drain(Trace.RAN_INITIALISING, common);
        BitSet all = (BitSet) common.clone();
        byMethod.values().forEach(all::or);
        List<String> names = new ArrayList<>();
        all.stream().forEach(number -> names.add(instrumenter.nameOf(number)));
        List<Json> tests = new ArrayList<>();
        byMethod.forEach((method, ran) -> tests.add(new Json().put("method", method).put("ran", among(all, ran))));
        return new Json().put("names", names).put("common", among(all, tangled ? all : common)).put("tests", tests);
    }

    /** A 1 or a 0 for each of {@code all}. */
    private static String among(BitSet all, BitSet some) {
        StringBuilder flags = new StringBuilder();
        all.stream().forEach(number -> flags.append(some.get(number) ? '1' : '0'));
        return flags.toString();
    }
}
