package regminer;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.security.ProtectionDomain;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.objectweb.asm.Opcodes;
import regminer.trace.Clock;
import regminer.trace.Trace;

/**
 * The Java agent of every JVM whose runs are recorded, or need conditions of their own. For a recording, it makes the
 * JDK tell {@link Trace} about files, reflection, threads and processes, whoever asks for them.
 *
 * <p>Its argument holds {@link Options}. {@code date} sets the clock, in seconds since 1970, and
 * {@link Scheduler} has those of a schedule. With {@code coverage} and {@code root} it records the test that
 * {@link Once} runs, for a project whose tree is at that root. A resident JVM gives it no argument, and has other
 * options and a new recording for each run.
 */
public final class Agent implements ClassFileTransformer {
    /** For each hooked {@code class.method}, the method of Trace that is handed its receiver. */
    private static final Map<String, String> HOOKS = new HashMap<>();
    private static final Set<String> PLACED = new HashSet<>();

    static {
        // Every use of a File, by streams too, first asks whether it is valid; likewise for a Path and its bytes.
        HOOKS.put("java/io/File.isInvalid", "file");
        HOOKS.put("sun/nio/fs/UnixPath.getByteArrayForSysCalls", "file");
        HOOKS.put("java/lang/Class.privateGetDeclaredMethods", "reflected");
        HOOKS.put("java/lang/Class.privateGetDeclaredFields", "reflected");
        HOOKS.put("java/lang/Class.privateGetDeclaredConstructors", "reflected");
        HOOKS.put("java/lang/Class.getDeclaredClasses", "reflected");
        HOOKS.put("java/lang/Thread.start", "thread");
        HOOKS.put("java/lang/ProcessBuilder.start", "process");
    }

    private Agent() {
    }

    public static void premain(String arguments, Instrumentation jvm) throws UnmodifiableClassException {
        // Loaded now, as loading it from within a hook would call that hook again.
        Trace.watch(null);
        Options options = new Options(arguments == null ? "" : arguments);
        String coverage = options.text("coverage");
        boolean records = arguments == null || coverage != null;
        if (records) {
            placeHooks(jvm);
        }
        if (records || options.number("date") != null) {
            ClockTransformer.install(jvm);
        }
        if (coverage != null) {
            recordClassPath(Coverage.valueOf(coverage), Paths.get(options.text("root")), jvm);
        }
        // It comes after the transformer that tells it which classes are the project's.
        jvm.addTransformer(Scheduler.INSTANCE, false);
        setConditions(options);
        if (options.text("site") != null) {
            Once.schedule = Scheduler.INSTANCE;
        }
    }

    /** Sets the conditions of the runs that follow. */
    static void setConditions(Options options) {
        Clock.startAt(options.number("date"));
        Scheduler.INSTANCE.use(options);
    }

    private static void placeHooks(Instrumentation jvm) throws UnmodifiableClassException {
        // The transformer stays, since another agent's retransformation would otherwise drop the hooks.
        jvm.addTransformer(new Agent(), true);
        jvm.retransformClasses(java.io.File.class, Paths.get("").getClass(), Class.class, Thread.class,
                ProcessBuilder.class);
    }

    private static void recordClassPath(Coverage coverage, Path root, Instrumentation jvm) {
        Recording recording = new Recording(new Instrumenter(), coverage, root);
        // As this transformer takes no part in retransformation, its probes survive that of a mocking library.
        jvm.addTransformer(new ClassPathTransformer(recording, root), false);
        recording.start(ClassLoader.getSystemClassLoader());
        Once.observer = recording;
    }

    /** Whether every hook is in place. On a JDK whose internals differ from those we know, recordings have gaps. */
    static boolean hasAllHooks() {
        return PLACED.size() == HOOKS.size();
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        if (old == null || loader != null) {
            return null;
        }
        Set<String> placed = new HashSet<>();
        byte[] hooked = Instrumenter.prepend(bytes, (code, method, descriptor) -> {
            String hook = HOOKS.get(name + "." + method);
            if (hook != null) {
                code.visitVarInsn(Opcodes.ALOAD, 0);
                code.visitMethodInsn(Opcodes.INVOKESTATIC, Instrumenter.TRACE, hook, "(Ljava/lang/Object;)V", false);
                placed.add(name + "." + method);
            }
        });
        PLACED.addAll(placed);
        return placed.isEmpty() ? null : hooked;
    }
}
