package regminer;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import regminer.trace.Trace;

/**
 * Shares what a class ran out among its tests. What static initialisers ran is also told apart, as all tests depend on
 * it, whichever set them off.
 */
final class Shares implements Trial.Observer {
    private final Instrumenter instrumenter;
    private final BitSet common = new BitSet();
    private final BitSet initialising = new BitSet();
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
        drain(common);
        running = method;
    }

    @Override
    public synchronized void ended(String method) {
        if (running != null) {
            tangled |= !running.equals(method);
            drain(byMethod.computeIfAbsent(running, first -> new BitSet()));
        }
        running = null;
    }

    /** The names of all that ran, and for each share their places among these, in the order of the tests. */
    synchronized Json report() {
        drain(common);
        BitSet all = (BitSet) common.clone();
        byMethod.values().forEach(all::or);
        List<String> names = new ArrayList<>();
        all.stream().forEach(number -> names.add(instrumenter.nameOf(number)));
        List<Json> tests = new ArrayList<>();
        byMethod.forEach((method, ran) -> tests.add(new Json().put("method", method).put("ran", among(all, ran))));
        return new Json().put("names", names).put("common", among(all, tangled ? all : common))
                .put("initialising", among(all, initialising)).put("tests", tests);
    }

    private void drain(BitSet into) {
        BitSet first = new BitSet();
        instrumenter.drain(Trace.RAN_INITIALISING, first);
        initialising.or(first);
        into.or(first);
        instrumenter.drain(Trace.RAN, into);
    }

    /** A 1 or a 0 for each of {@code all}. */
    private static String among(BitSet all, BitSet some) {
        StringBuilder flags = new StringBuilder();
        all.stream().forEach(number -> flags.append(some.get(number) ? '1' : '0'));
        return flags.toString();
    }
}
