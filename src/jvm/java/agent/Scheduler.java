package regminer;

import java.lang.instrument.ClassFileTransformer;
import java.security.ProtectionDomain;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import regminer.trace.Accesses;
import regminer.trace.Delay;

/**
 * Puts the delay of a schedule into the classes that have its sites, and probes into those whose sites are recorded.
 *
 * <p>The options {@code site} and {@code partner} have the form {@code pkg.TopLevelClass:LINE:ACTION:MEMBER}. {@code
 * millis} is the length of a pause, {@code threads} how many threads are delayed, {@code hits} how often each is, and
 * {@code meeting} how long one waits for its partner. {@code skipped} and {@code partnerSkipped} count the visits
 * that are let through first.
 */
final class Scheduler implements ClassFileTransformer, Once.Schedule {
    static final Scheduler INSTANCE = new Scheduler();

    private final Set<String> recordedClasses = ConcurrentHashMap.newKeySet();
    private volatile Options options = new Options("");

    private Scheduler() {
    }

    /** Sets the schedule of the classes that are loaded from now on. */
    void use(Options schedule) {
        options = schedule;
        recordedClasses.clear();
        restart();
    }

    /** Has the sites of a class recorded. It must not have been defined yet. */
    void record(String className) {
        recordedClasses.add(className);
    }

    @Override
    public void restart() {
        if (options.text("site") != null || !Accesses.sites().isEmpty()) {
            Accesses.restart();
        }
        if (options.text("site") != null) {
            long[] skipped = {options.number("skipped"), options.number("partnerSkipped")};
            Delay.start(options.number("millis"), options.number("hits"), options.number("threads"),
                    options.number("meeting"), skipped);
        }
    }

    @Override
    public Long delayedMillis() {
        return options.text("site") == null ? null : Delay.delayedMillis();
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        String site = options.text("site");
        if (loader == null || name == null || site == null && recordedClasses.isEmpty()) {
            return null;
        }
        String className = name.replace('/', '.');
        String prefix = SiteInstrumenter.topLevel(className) + ":";
        String partner = options.text("partner");
        boolean isDelayed = site != null && site.startsWith(prefix) || partner != null && partner.startsWith(prefix);
        boolean isRecorded = recordedClasses.contains(className);
        return isDelayed || isRecorded ? SiteInstrumenter.instrument(bytes, site, partner, isRecorded) : null;
    }
}
