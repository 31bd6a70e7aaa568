package regminer;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.util.List;

/**
 * Runs tests on the JVM's own class path, and then ends the JVM.
 *
 * <p>With the arguments {@code DRIVER LIMIT_MS TEST...} it prints each verdict and exits with {@link #PASSED},
 * {@link #FAILED} or {@link #NOT_RUN}. These are unusual codes, so that a test which ends the JVM is not taken
 * for one that passed. With no arguments it takes one request from the host.
 */
public final class Once {
    static final int PASSED = 80;
    static final int FAILED = 81;
    static final int NOT_RUN = 82;

    /** Null unless our agent is attached, which sets it before {@code main} is called. */
    static TestRun.Observer observer;
    /** Null unless our agent delays threads. */
    static Schedule schedule;

    /** A schedule, which each test gets from its start. */
    interface Schedule {
        void restart();

        /** How long all threads together have been delayed, or null if the schedule has not fired. */
        Long delayedMillis();
    }

    private Once() {
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        PrintStream out = System.out;
        int code = args.length == 0 ? serveHost(new Wire(), out) : runArguments(args, out);
        out.flush();
        Long shutdownMillis = Long.getLong("regminer.shutdownMillis");
        if (shutdownMillis != null) {
            // A user's agent may write its results in a shutdown hook. A hook of the project's may never end.
            Thread exit = new Thread(() -> System.exit(code));
            exit.start();
            exit.join(scaled(shutdownMillis));
        }
        Runtime.getRuntime().halt(code);
    }

    private static int serveHost(Wire wire, PrintStream out) throws IOException, InterruptedException {
        List<String> request = wire.read();
        System.setIn(new ByteArrayInputStream(new byte[0]));
        for (String test : Wire.values(request, "--test")) {
            long limit = Long.parseLong(Wire.value(request, "--limit"));
            TestRun run = runTest(test, Wire.value(request, "--driver"), limit, wire);
            out.flush();
            Json report = run.report().put("recording", observer == null ? null : observer.finish());
            report.put("delayed_millis", schedule == null ? null : schedule.delayedMillis());
            wire.send(report.put("jacoco_data", jacocoData(request)));
            if (run.hung()) {
                break;
            }
        }
        // The host reads this JVM's CPU time before it closes the connection.
        wire.read();
        return 0;
    }

    /**
     * What JaCoCo's agent has seen since it was last asked, in hexadecimal, or null if the request is not for that.
     * JaCoCo writes no file in a JVM that halts.
     */
    static String jacocoData(List<String> request) throws IOException {
        if (!Wire.value(request, "--coverage").equals("BRANCHES")) {
            return null;
        }
        try {
            Object agent = Class.forName("org.jacoco.agent.rt.RT").getMethod("getAgent").invoke(null);
            Class<?> type = Class.forName("org.jacoco.agent.rt.IAgent");
            StringBuilder digits = new StringBuilder();
            for (byte value : (byte[]) type.getMethod("getExecutionData", boolean.class).invoke(agent, true)) {
                digits.append(Character.forDigit(value >> 4 & 15, 16)).append(Character.forDigit(value & 15, 16));
            }
            return digits.toString();
        } catch (ReflectiveOperationException e) {
            throw new IOException("JaCoCo's agent is not running", e);
        }
    }

    private static long scaled(long millis) {
        return Math.max(1, Math.round(millis * Double.parseDouble(System.getProperty("regminer.timeScale", "1"))));
    }

    private static int runArguments(String[] args, PrintStream out) throws IOException, InterruptedException {
        int code = PASSED;
        for (int i = 2; i < args.length; i++) {
            TestRun run = runTest(args[i], args[0], scaled(Long.parseLong(args[1])), null);
            out.print(run.traces());
            out.println(args[i] + ": " + run.verdict());
            if (run.verdict().equals("not-run")) {
                code = NOT_RUN;
            } else if (!run.verdict().equals("pass") && code == PASSED) {
                code = FAILED;
            }
            if (run.hung()) {
                break;
            }
        }
        return code;
    }

    static TestRun runTest(String test, String driver, long limitMillis, Wire host)
            throws IOException, InterruptedException {
        TestRun run = new TestRun(test);
        run.observer = observer;
        if (schedule != null) {
            schedule.restart();
        }
        run.execute(driver, ClassLoader.getSystemClassLoader(), limitMillis, host);
        return run;
    }
}
