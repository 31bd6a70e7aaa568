package regminer;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.List;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Handle;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import regminer.trace.Clock;
import regminer.trace.Trace;

/**
 * Makes all code, the JDK's included, use {@link Clock}. The JVM tells the date through three native methods, which
 * cannot be instrumented themselves, so the calls of them are.
 */
final class ClockTransformer implements ClassFileTransformer {
    private static final String CLOCK = "regminer/trace/Clock";
    private static final String MILLIS = "currentTimeMillis";
    private static final String NANO_ADJUSTMENT = "getNanoTimeAdjustment";
    private static final String PARK_DESCRIPTOR = "(ZJ)V";
    /** The core of the JDK only measures durations, and this Unsafe hands its deadline on to another. */
    private static final String[] EXEMPT = {"regminer/", "java/lang/", "sun/misc/Unsafe"};
    /** The classes that may deal with dates, of those that a JVM can load before its agents. */
    private static final String[] LOADED_EARLY = {"java.time.", "java.util.Date", "java.util.Calendar",
        "java.util.GregorianCalendar", "java.util.concurrent.locks.", "java.util.concurrent.ForkJoinPool",
        "sun.util.calendar.", "sun.security.provider.", "sun.security.x509."};

    private ClockTransformer() {
    }

    static void install(Instrumentation jvm) throws UnmodifiableClassException {
        Clock.startAt(null);
        jvm.addTransformer(new ClockTransformer(), true);
        List<Class<?>> loaded = new ArrayList<>();
        for (Class<?> type : jvm.getAllLoadedClasses()) {
            if (Trace.startsWithAny(type.getName(), LOADED_EARLY) && jvm.isModifiableClass(type)) {
                loaded.add(type);
            }
        }
        jvm.retransformClasses(loaded.toArray(new Class<?>[0]));
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        if (name == null || Trace.startsWithAny(name, EXEMPT)) {
            return null;
        }
        String text = new String(bytes, StandardCharsets.ISO_8859_1);
        boolean mayPark = text.contains(PARK_DESCRIPTOR) && text.contains("/Unsafe");
        if (!text.contains(MILLIS) && (loader != null || !mayPark && !text.contains(NANO_ADJUSTMENT))) {
            return null;
        }
        ClassReader reader = new ClassReader(bytes);
        ClassWriter writer = new ClassWriter(reader, 0);
        boolean seesClock = seesBootClassPath(loader);
        reader.accept(new ClassVisitor(Opcodes.ASM9, writer) {
            @Override
            public MethodVisitor visitMethod(
                    int access, String method, String descriptor, String generic, String[] thrown) {
                return new CallRewriter(super.visitMethod(access, method, descriptor, generic, thrown), seesClock);
            }
        }, 0);
        return writer.toByteArray();
    }

    /** A container's loader may show its classes nothing of the boot class path but the JDK. */
    private static boolean seesBootClassPath(ClassLoader loader) {
        return loader == null || loader.getClass().getClassLoader() == null
                || loader.getClass().getName().startsWith("regminer.");
    }

    private static final class CallRewriter extends MethodVisitor {
        private final boolean seesClock;

        CallRewriter(MethodVisitor code, boolean seesClock) {
            super(Opcodes.ASM9, code);
            this.seesClock = seesClock;
        }

        private static boolean isMillis(String owner, String name) {
            return name.equals(MILLIS) && owner.equals("java/lang/System");
        }

        @Override
        public void visitMethodInsn(int opcode, String owner, String name, String descriptor, boolean isInterface) {
            if (isMillis(owner, name)) {
                readMillis();
                return;
            }
            if (name.equals(NANO_ADJUSTMENT) && owner.equals("jdk/internal/misc/VM")) {
                super.visitMethodInsn(Opcodes.INVOKESTATIC, CLOCK, "realSecond", "(J)J", false);
            } else if (seesClock && name.equals("park") && owner.endsWith("misc/Unsafe")) {
                // From (isAbsolute, time) on the stack to (isAbsolute, time, isAbsolute).
                super.visitInsn(Opcodes.DUP2_X1);
                super.visitInsn(Opcodes.POP2);
                super.visitInsn(Opcodes.DUP_X2);
                super.visitMethodInsn(Opcodes.INVOKESTATIC, CLOCK, "realParkTime", "(JZ)J", false);
            }
            super.visitMethodInsn(opcode, owner, name, descriptor, isInterface);
        }

        private void readMillis() {
            if (seesClock) {
                super.visitMethodInsn(Opcodes.INVOKESTATIC, CLOCK, MILLIS, "()J", false);
                return;
            }
            super.visitTypeInsn(Opcodes.NEW, "java/util/Date");
            super.visitInsn(Opcodes.DUP);
            super.visitMethodInsn(Opcodes.INVOKESPECIAL, "java/util/Date", "<init>", "()V", false);
            super.visitMethodInsn(Opcodes.INVOKEVIRTUAL, "java/util/Date", "getTime", "()J", false);
        }

        /** Rewrites {@code System::currentTimeMillis}. */
        @Override
        public void visitInvokeDynamicInsn(String name, String descriptor, Handle bootstrap, Object... arguments) {
            Object[] rewritten = arguments.clone();
            for (int i = 0; i < rewritten.length; i++) {
                Handle method = rewritten[i] instanceof Handle ? (Handle) rewritten[i] : null;
                if (seesClock && method != null && isMillis(method.getOwner(), method.getName())) {
                    rewritten[i] = new Handle(Opcodes.H_INVOKESTATIC, CLOCK, MILLIS, "()J", false);
                }
            }
            super.visitInvokeDynamicInsn(name, descriptor, bootstrap, rewritten);
        }

        @Override
        public void visitMaxs(int stack, int locals) {
            super.visitMaxs(stack + 2, locals);
        }
    }
}
