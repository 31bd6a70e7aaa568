package regminer.trace;

import java.io.File;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * What the current run has executed and accessed. Instrumented code calls in here, the JDK's included, so this package
 * alone is on the boot class path.
 */
public final class Trace {
    /** By the number that the instrumenter gave each probe: whether it ran. */
    public static final boolean[] RAN = new boolean[1 << 20];
    /** Takes the place of {@link #RAN} while a static initialiser that says so runs. */
    public static final boolean[] RAN_INITIALISING = new boolean[RAN.length];
    /** By the number of a line: the first thread that ran it, or {@link #SEVERAL}. */
    public static final Object[] THREADS = new Object[RAN.length];
    public static final Object SEVERAL = new Object();
    public static final Set<String> FILES = ConcurrentHashMap.newKeySet();
    public static final Set<String> REFLECTED = ConcurrentHashMap.newKeySet();
    /** Which of "thread" and "process" the project's code started. */
    public static final Set<String> STARTED = ConcurrentHashMap.newKeySet();
    /** Holds a value while a thread loads classes, whose files are accounted for as classes. */
    public static final ThreadLocal<Object> MUTED = new ThreadLocal<>();

    private static final String[] NOT_THE_PROJECT = {"regminer.", "org.junit.", "junit.", "org.testng."};
    private static final String[] FRAMEWORK_THREADS =
        {"Time-limited test", "junit-", "TestNG-method=", "TestNGInvoker-"};
    private static final String[] JDK = {"java.", "javax.", "jdk.", "sun.", "com.sun."};

    private static volatile ClassLoader watched;
    private static boolean[] marks = RAN;
    private static int initialisers;

    private Trace() {
    }

    /** Starts a new trace of the classes of a loader, or stops if it is null. */
    public static synchronized void watch(ClassLoader loader) {
        initialisers = 0;
        marks = RAN;
        if (loader != null) {
            FILES.clear();
            REFLECTED.clear();
            STARTED.clear();
        }
        watched = loader;
    }

    public static void ran(int method) {
        marks[method] = true;
    }

    /** Called as a static initialiser begins. If it throws, all that follows counts as part of it. */
    public static synchronized void enterInitialiser() {
        initialisers++;
        marks = RAN_INITIALISING;
    }

    public static synchronized void leaveInitialiser() {
        if (--initialisers == 0) {
            marks = RAN;
        }
    }

    public static void line(int line) {
        Object first = THREADS[line];
        if (first != SEVERAL && first != Thread.currentThread()) {
            Thread thread = Thread.currentThread();
            THREADS[line] = first == null || logicalThread(first) == logicalThread(thread) ? thread : SEVERAL;
        }
    }

    /** The thread, or one value for all threads of the framework, which may move a test to limit its time. */
    public static Object logicalThread(Object thread) {
        boolean ofFramework = thread instanceof Thread && (startsWithAny(((Thread) thread).getName(), FRAMEWORK_THREADS)
                || startsWithAny(thread.getClass().getName(), NOT_THE_PROJECT));
        return ofFramework ? FRAMEWORK_THREADS : thread;
    }

    public static void file(Object path) {
        if (watched != null && MUTED.get() == null) {
            FILES.add(path instanceof File ? ((File) path).getPath() : path.toString());
        }
    }

    public static void reflected(Object type) {
        if (watched != null && ((Class<?>) type).getClassLoader() == watched) {
            REFLECTED.add(((Class<?>) type).getName());
        }
    }

    public static void process(Object builder) {
        STARTED.add("process");
    }

    /** Notes that a thread is started, unless the framework starts it, as it does to enforce a timeout. */
    public static void thread(Object thread) {
        if (!STARTED.contains("thread") && isCalledByProject()) {
            STARTED.add("thread");
        }
    }

    /** Whether a run is traced, and the nearest caller outside the JDK is neither a test framework nor our runner. */
    static boolean isCalledByProject() {
        if (watched == null) {
            return false;
        }
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            String caller = frame.getClassName();
            if (!startsWithAny(caller, JDK) && !caller.startsWith("regminer.trace.")) {
                return !startsWithAny(caller, NOT_THE_PROJECT);
            }
        }
        return false;
    }

    public static boolean startsWithAny(String name, String[] prefixes) {
        for (String prefix : prefixes) {
            if (name.startsWith(prefix)) {
                return true;
            }
        }
        return false;
    }
}
