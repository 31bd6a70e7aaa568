package regminer;

import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import regminer.trace.Clock;
import regminer.trace.Trace;

/** What one run executes and accesses, in a resident JVM or a fresh one. Only one recording is active at a time. */
final class Recording implements TestRun.Observer {
    private final Instrumenter instrumenter;
    private final Coverage coverage;
    /** The top of the project's tree. */
    private final Path root;
    private final Spectrum spectrum;
    /** The project's classes that were loaded, and the classes that were looked up and not found. */
    private final Set<String> classes = ConcurrentHashMap.newKeySet();
    private volatile boolean hasUninstrumentedClass;

    Recording(Instrumenter instrumenter, Coverage coverage, Path root) {
        this.instrumenter = instrumenter;
        this.coverage = coverage;
        this.root = root;
        spectrum = new Spectrum(instrumenter);
    }

    /** Starts to record. The loader is the one that defines the project's classes. */
    void start(ClassLoader loader) {
        Trace.watch(loader);
    }

    /** Notes that a class of the project is being loaded, and gives the bytes to define it with. */
    byte[] load(String className, byte[] bytes) {
        classes.add(className);
        if (coverage == Coverage.SITES) {
            Scheduler.INSTANCE.record(className);
        }
        try {
            return instrumenter.instrument(className, bytes, coverage);
        } catch (RuntimeException tooLargeOrTooNew) {
            hasUninstrumentedClass = true;
            return bytes;
        }
    }

    void noteMissing(String className) {
        classes.add(className);
    }

    @Override
    public void began(String method) {
        if (coverage == Coverage.BY_TEST || coverage == Coverage.METHODS_BY_TEST) {
            spectrum.beginTest(method);
        }
    }

    @Override
    public void ended(String method) {
        spectrum.endTest(method);
    }

    @Override
    public Json finish() {
        Trace.watch(null);
        boolean isComplete = Agent.hasAllHooks() && !hasUninstrumentedClass && !Trace.STARTED.contains("process");
        return new Json().put("spectrum", spectrum.report()).put("classes", classes).put("reflected", Trace.REFLECTED)
                .put("files", filesInTree()).put("starts_threads", Trace.STARTED.contains("thread"))
                .put("reads_date", Clock.wasRead()).put("is_complete", isComplete)
                .put("threads", coverage == Coverage.SITES ? ThreadReport.of(classes) : null);
    }

    private Set<String> filesInTree() {
        Set<String> files = new TreeSet<>();
        for (String file : Trace.FILES) {
            try {
                Path path = Paths.get(file).toAbsolutePath().normalize();
                if (path.startsWith(root)) {
                    files.add(root.relativize(path).toString());
                }
            } catch (InvalidPathException namesNoFile) {
                // No tree holds such a path, so it cannot come to matter.
            }
        }
        return files;
    }
}
