package regminer;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * One run of {@code pkg.Class}, {@code pkg.Class#method}, {@code pkg.Class#one+other} or
 * {@code pkg.Class#method[case]}, under a time limit.
 */
final class TestRun implements Driver.Results {
    private static final int MAX_TEXT = 16_000;
    private static final int MAX_FRAMES = 64;
    private static final int MAX_UNCAUGHT = 32;
    /** Of later failures, only the exception's class is reported. */
    private static final int MAX_DESCRIBED = 1000;
    /** The frames that lead to any test, which would crowd out the test's own. */
    private static final String[] RUNNER = {"regminer.", "org.junit.runner", "org.junit.internal.runners.",
        "org.junit.platform.", "org.junit.jupiter.engine.", "org.testng.internal.", "org.testng.TestNG.",
        "org.testng.TestRunner.", "org.testng.SuiteRunner", "sun.reflect.", "java.base/jdk.internal.reflect."};

    final ThreadGroup threads = new ThreadGroup("main") {
        @Override
        public void uncaughtException(Thread thread, Throwable cause) {
            noteUncaught(cause);
            super.uncaughtException(thread, cause);
        }
    };
    /** Null unless the run is recorded. */
    Observer observer;
    /** Unless it is 0, the test has hung once it has {@linkplain SpinWatch spun} for this long. */
    long spinLimitMillis;

    private final String className;
    private final List<String> methods;
    private final String variant;
    private final List<Json> cases = new ArrayList<>();
    /** Whether each method has had a case that passed and none that failed. The class as a whole is "". */
    private final Map<String, Boolean> passing = new TreeMap<>();
    private final StringBuilder traces = new StringBuilder();
    /** The stack traces of what ended other threads of the test. */
    private final Set<String> uncaught = new TreeSet<>();
    private boolean anyPassed;
    private boolean anyFailed;
    private int failures;
    private boolean hung;
    private long millis;
    private long caseStart = System.nanoTime();

    /** Records a run. It is told where each test begins and ends; a skipped test may end without having begun. */
    interface Observer {
        void began(String method);

        void ended(String method);

        /** Stops recording, and gives what was recorded. */
        Json finish();
    }

    TestRun(String test) {
        int hash = test.indexOf('#');
        int bracket = test.indexOf('[');
        className = hash < 0 ? test : test.substring(0, hash);
        int end = bracket < 0 ? test.length() : bracket;
        methods = hash < 0 ? null : Arrays.asList(test.substring(hash + 1, end).split("\\+"));
        variant = bracket < 0 ? null : test.substring(bracket + 1, test.length() - 1);
    }

    /** Runs the test and waits for it. The host, if there is one, may extend the limit. */
    void execute(String driver, ClassLoader loader, long limitMillis, Wire host)
            throws IOException, InterruptedException {
        // No lambda: the first one costs a JDK 8 as much as many a test does.
        Thread thread = new Thread(threads, "main") {
            @Override
            public void run() {
                drive(driver, loader);
            }
        };
        thread.setContextClassLoader(loader);
        long start = System.nanoTime();
        thread.start();
        boolean spins = spinLimitMillis > 0 && SpinWatch.spins(thread, threads, spinLimitMillis, limitMillis);
        long left = spins ? 0 : Math.max(1, limitMillis - (System.nanoTime() - start) / 1_000_000);
        while (left > 0) {
            thread.join(left);
            left = thread.isAlive() && host != null ? host.extension() : 0;
        }
        millis = (System.nanoTime() - start) / 1_000_000;
        if (thread.isAlive()) {
            hang(Math.min(millis, limitMillis));
        }
    }

    private void drive(String driver, ClassLoader loader) {
        try {
            Class<?> type = Class.forName(className, false, loader);
            Driver framework = (Driver) loader.loadClass(driver).getConstructor().newInstance();
            framework.run(type, methods, variant, this);
        } catch (OutOfMemoryError | ExceptionInInitializerError e) {
            failed(null, null, e);
        } catch (Exception | LinkageError | java.util.ServiceConfigurationError e) {
            refused("the framework could not run the class: " + e);
        }
    }

    private synchronized void hang(long limitMillis) {
        hung = true;
        traces.append("No result after ").append(limitMillis).append(" ms. Threads:\n");
        for (Map.Entry<Thread, StackTraceElement[]> entry : Thread.getAllStackTraces().entrySet()) {
            Thread thread = entry.getKey();
            if (threads.parentOf(thread.getThreadGroup())) {
                traces.append('"').append(thread.getName()).append("\" ").append(thread.getState()).append('\n');
                for (int i = 0; i < Math.min(MAX_FRAMES, entry.getValue().length); i++) {
                    traces.append("\tat ").append(entry.getValue()[i]).append('\n');
                }
            }
        }
    }

    /** Whether a result is that of the test asked for, and not of a sibling that had to run with it. */
    private boolean isOurs(String name, String nameOfCase) {
        return name == null || methods == null
                || methods.contains(name) && (variant == null || nameOfCase == null || variant.equals(nameOfCase));
    }

    private Json add(String status, String name, String nameOfCase) {
        Json result = new Json().put("status", status).put("method", name).put("case", nameOfCase);
        long now = System.nanoTime();
        cases.add(result.put("millis", (now - caseStart) / 1_000_000));
        caseStart = now;
        if (observer != null) {
            observer.ended(name);
        }
        return result;
    }

    @Override
    public synchronized void started(String name) {
        caseStart = System.nanoTime();
        // What a test needs of a sibling that has to run with it belongs to no test by itself.
        if (observer != null && isOurs(name, null)) {
            observer.began(name);
        }
    }

    @Override
    public synchronized void passed(String name, String nameOfCase) {
        if (isOurs(name, nameOfCase)) {
            anyPassed = true;
            passing.putIfAbsent(name == null ? "" : name, true);
            add("passed", name, nameOfCase);
        }
    }

    @Override
    public synchronized void skipped(String name, String nameOfCase, String reason) {
        if (isOurs(name, nameOfCase)) {
            traces.append("Skipped: ").append(clip(reason)).append('\n');
            add("skipped", name, nameOfCase).put("message", clip(reason));
        }
    }

    @Override
    public synchronized void refused(String reason) {
        skipped(null, null, reason);
        cases.get(cases.size() - 1).put("is_refusal", true);
    }

    @Override
    public synchronized void failed(String name, String nameOfCase, Throwable cause) {
        if (!isOurs(name, nameOfCase)) {
            return;
        }
        anyFailed = true;
        passing.put(name == null ? "" : name, false);
        if (++failures > MAX_DESCRIBED) {
            add("failed", name, nameOfCase).put("exception", cause.getClass().getName());
            return;
        }
        List<String> frames = new ArrayList<>();
        for (StackTraceElement frame : cause.getStackTrace()) {
            if (frames.size() < MAX_FRAMES) {
                frames.add(frame.getClassName() + "." + frame.getMethodName());
            }
        }
        Json result =
                add("failed", name, nameOfCase).put("exception", cause.getClass().getName()).put("frames", frames);
        // An exception's own getMessage is the project's code, and may be where the bug is.
        try {
            String trace = traceOf(cause);
            traces.append(traces.length() < MAX_TEXT ? clip(withoutRunner(trace)) : "");
            result.put("trace", clip(trace)).put("message", clip(cause.getMessage()));
        } catch (RuntimeException | StackOverflowError e) {
            traces.append(cause.getClass().getName()).append('\n');
        }
    }

    private synchronized void noteUncaught(Throwable cause) {
        if (uncaught.size() < MAX_UNCAUGHT) {
            try {
                uncaught.add(clip(traceOf(cause)));
            } catch (RuntimeException | StackOverflowError e) {
                uncaught.add(cause.getClass().getName());
            }
        }
    }

    private static String traceOf(Throwable cause) {
        StringWriter trace = new StringWriter();
        cause.printStackTrace(new PrintWriter(trace));
        return trace.toString();
    }

    private static String withoutRunner(String trace) {
        StringBuilder kept = new StringBuilder();
        for (String line : trace.split("\n")) {
            boolean isRunner = false;
            for (String prefix : RUNNER) {
                isRunner |= line.startsWith("\tat ") && line.startsWith(prefix, 4);
            }
            kept.append(isRunner ? "" : line + "\n");
        }
        return kept.toString();
    }

    static String clip(String text) {
        return text == null ? "" : text.length() > MAX_TEXT ? text.substring(0, MAX_TEXT) + "...\n" : text;
    }

    synchronized boolean hung() {
        return hung;
    }

    synchronized Map<String, Boolean> passing() {
        return new TreeMap<>(passing);
    }

    synchronized String verdict() {
        return hung ? "hang" : anyFailed ? "fail" : anyPassed ? "pass" : "not-run";
    }

    /** Stack traces, reasons for skipping, and the thread dump of a hang. */
    synchronized String traces() {
        return traces.toString();
    }

    synchronized Json report() {
        return new Json().put("cases", cases).put("hung", hung).put("millis", millis).put("traces", traces())
                .put("live_threads", threads.activeCount()).put("uncaught", new ArrayList<>(uncaught));
    }
}
