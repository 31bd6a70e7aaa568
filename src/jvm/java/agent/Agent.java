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
import regminer.trace.Trace;

/**
 * The Java agent of every JVM whose runs are recorded. It makes the JDK tell {@link Trace} about files, reflection,
 * threads and processes, whoever asks for them.
 *
 * <p>With the argument {@code COVERAGE,ROOT} it records the test that {@link Once} runs, for a project whose tree is at
 * ROOT. {@link Resident} gives it no argument, and starts a recording for each run.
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
        // The transformer stays, since another agent's retransformation would otherwise drop the hooks.
        jvm.addTransformer(new Agent(), true);
        jvm.retransformClasses(java.io.File.class, Paths.get("").getClass(), Class.class, Thread.class,
                ProcessBuilder.class);
        if (arguments != null) {
            String[] parts = arguments.split(",", 2);
            recordClassPath(Coverage.valueOf(parts[0]), Paths.get(parts[1]), jvm);
        }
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
