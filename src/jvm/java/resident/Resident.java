package regminer;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.PrintStream;
import java.net.URLClassLoader;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TimeZone;
import java.util.TreeSet;
import java.util.WeakHashMap;
import java.util.stream.Collectors;
import regminer.trace.Trace;

/**
 * Runs one probe after another, each in a fresh class loader, and reports what each touched. A loader does
 * not contain threads or the JDK's own state, so after a probe that leaves either the host is told to start
 * a new JVM.
 */
public final class Resident {
    private static final int MAX_OUTPUT = 16_000;
    private static final long THREAD_GRACE_MILLIS = 100;
    /** Only a full collection unloads classes, and until then each slows every class lookup and every collection. */
    private static final int PROBES_BETWEEN_COLLECTIONS = 40;
    /** Frameworks and the JDK hold on to some loaders for good. */
    private static final int MAX_LOADERS = 300;
    /** The first use of an image sets this, as it would in the next JVM too. */
    private static final Set<String> SET_BY_THE_JDK = Collections.singleton("sun.font.fontmanager");

    private final Instrumenter instrumenter = new Instrumenter();
    private final Map<List<String>, ClassLoader> frameworks = new HashMap<>();
    private final Output output = new Output();
    private final Set<ClassLoader> loaders = Collections.newSetFromMap(new WeakHashMap<>());
    private int probes;

    private Resident() {
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        Wire wire = new Wire();
        Resident resident = new Resident();
        for (List<String> request = wire.read(); !request.isEmpty(); request = wire.read()) {
            wire.send(resident.probe(request, wire));
        }
        Runtime.getRuntime().halt(0);
    }

    private Json probe(List<String> request, Wire host) throws IOException, InterruptedException {
        if (++probes % PROBES_BETWEEN_COLLECTIONS == 0) {
            System.gc();
        }
        List<String> classpath = Wire.values(request, "--classpath");
        List<String> jars = classpath.stream().filter(entry -> entry.endsWith(".jar")).collect(Collectors.toList());
        if (!frameworks.containsKey(jars)) {
            frameworks.put(jars, new URLClassLoader(ProbeLoader.urls(jars), new WorkerClasses()));
        }
        output.reset();
        System.setIn(new ByteArrayInputStream(new byte[0]));
        System.setOut(new PrintStream(output, true, "UTF-8"));
        System.setErr(System.out);
        System.setProperty("java.class.path", String.join(File.pathSeparator, classpath));
        List<Object> before = globalState();

        Trial trial = new Trial(Wire.value(request, "--test"));
        Instrumenter.Detail detail = Instrumenter.Detail.valueOf(Wire.value(request, "--detail"));
        Shares shares = detail == Instrumenter.Detail.ByTest ? new Shares(instrumenter) : null;
        trial.observer = shares;
        ProbeLoader loader = new ProbeLoader(classpath, frameworks.get(jars), instrumenter, detail);
        Trace.watch(loader);
        trial.run(Wire.value(request, "--driver"), loader, Long.parseLong(Wire.value(request, "--limit")), host);
        boolean spoiled = trial.hung() || leftThreads(trial.threads) || !before.equals(globalState());
        Trace.watch(null);
        if (!spoiled) {
            loader.close();
        }

        loaders.add(loader);
        Json shared = shares == null ? null : shares.report();
        Json footprint = instrumenter.takeRan().put("shares", shared).put("classes", loader.sought)
                .put("reflected", Trace.REFLECTED).put("files", filesBelow(Paths.get(Wire.value(request, "--root"))))
                .put("threads", Trace.STARTED.contains("thread"))
                .put("complete", Agent.seesEverything() && !loader.isBlind() && !Trace.STARTED.contains("process"));
        return trial.report().put("output", output.toString("UTF-8")).put("footprint", footprint)
                .put("spent", spoiled || loaders.size() > MAX_LOADERS || frameworks.size() > 16
                        || instrumenter.isNearlyFull());
    }

    private static boolean leftThreads(ThreadGroup group) throws InterruptedException {
        long deadline = System.nanoTime() + THREAD_GRACE_MILLIS * 1_000_000;
        while (group.activeCount() > 0 && System.nanoTime() < deadline) {
            Thread.sleep(2);
        }
        return group.activeCount() > 0;
    }

    private static List<Object> globalState() {
        List<Object> state = new ArrayList<>(Arrays.<Object>asList(TimeZone.getDefault().getID(), Locale.getDefault(),
                Locale.getDefault(Locale.Category.FORMAT), Thread.getDefaultUncaughtExceptionHandler(),
                java.net.CookieHandler.getDefault(),
                Arrays.asList(java.security.Security.getProviders()).toString()));
        Map<Object, Object> properties = new HashMap<>(System.getProperties());
        properties.keySet().removeAll(SET_BY_THE_JDK);
        state.add(properties);
        return state;
    }

    private static Set<String> filesBelow(Path root) {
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

    /** Shows a driver the worker's classes, but not the libraries that the worker uses. */
    private static final class WorkerClasses extends ClassLoader {
        WorkerClasses() {
            super(ProbeLoader.JDK);
        }

        @Override
        protected Class<?> findClass(String name) throws ClassNotFoundException {
            if (!name.startsWith("regminer.")) {
                throw new ClassNotFoundException(name);
            }
            return Resident.class.getClassLoader().loadClass(name);
        }
    }

    /** Keeps the start of what a probe prints. */
    private static final class Output extends ByteArrayOutputStream {
        @Override
        public synchronized void write(int b) {
            write(new byte[] {(byte) b}, 0, 1);
        }

        @Override
        public synchronized void write(byte[] bytes, int offset, int length) {
            super.write(bytes, offset, Math.min(length, MAX_OUTPUT - count));
        }
    }
}
