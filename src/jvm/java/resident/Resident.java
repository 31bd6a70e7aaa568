package regminer;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.PrintStream;
import java.net.URLClassLoader;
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
import java.util.WeakHashMap;
import java.util.stream.Collectors;

/**
 * Runs one probe after another, each in a fresh class loader. A loader does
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
    private static final int MAX_FRAMEWORKS = 16;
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

        Agent.setConditions(new Options(Wire.value(request, "--conditions")));
        Recording recording = newRecording(request);
        ProbeLoader loader = new ProbeLoader(classpath, frameworks.get(jars), recording);
        if (recording != null) {
            recording.start(loader);
        }
        TestRun run = new TestRun(Wire.value(request, "--test"));
        run.observer = recording;
        run.spinLimitMillis = Long.parseLong(Wire.value(request, "--spin-limit"));
        run.execute(Wire.value(request, "--driver"), loader, Long.parseLong(Wire.value(request, "--limit")), host);
        boolean isPolluted = run.hung() || leftThreads(run.threads) || !before.equals(globalState());
        Json recorded = recording == null ? null : recording.finish();
        if (!isPolluted) {
            loader.close();
        }

        loaders.add(loader);
        boolean isFull =
                loaders.size() > MAX_LOADERS || frameworks.size() > MAX_FRAMEWORKS || instrumenter.isNearlyFull();
        return run.report().put("output", output.toString("UTF-8")).put("recording", recorded)
                .put("delayed_millis", Scheduler.INSTANCE.delayedMillis())
                .put("jacoco_data", Once.jacocoData(request)).put("needs_new_jvm", isPolluted || isFull);
    }

    /** Null if the request asks for no coverage of ours. */
    private Recording newRecording(List<String> request) {
        Coverage coverage = Coverage.valueOf(Wire.value(request, "--coverage"));
        if (coverage == Coverage.NONE || coverage == Coverage.BRANCHES) {
            return null;
        }
        return new Recording(instrumenter, coverage, Paths.get(Wire.value(request, "--root")));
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

    /** Shows a driver our own classes, and nothing else that is on the JVM's class path. */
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
