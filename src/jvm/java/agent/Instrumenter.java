package regminer;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodTooLargeException;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import regminer.trace.Trace;

/** Adds probes to the project's methods and lines. No member is added, so reflection sees no difference. */
final class Instrumenter {
    static final String TRACE = "regminer/trace/Trace";

    /** The name of each probe, by its number: {@code pkg.Class name(descriptor)} or {@code pkg.Class:12}. */
    private final List<String> names = new ArrayList<>();
    private final Map<String, Integer> numbers = new HashMap<>();
    /** The latest version of each class. Most classes are the same from run to run. */
    private final Map<String, CachedClass> cache = new HashMap<>();

    private static final class CachedClass {
        byte[] original;
        byte[] withMethodProbes;
        /** Null until it is needed. */
        byte[] withProbesByTest;
        /** Null until it is needed. */
        byte[] withMethodProbesByTest;
    }

    /** Code for the start of a method, which may use one slot of the stack. */
    interface Prologue {
        void write(MethodVisitor code, String method, String descriptor);
    }

    static byte[] prepend(byte[] bytes, Prologue prologue) {
        ClassReader reader = new ClassReader(bytes);
        ClassWriter writer = new ClassWriter(reader, 0);
        reader.accept(new ClassVisitor(Opcodes.ASM9, writer) {
            @Override
            public MethodVisitor visitMethod(
                    int access, String name, String descriptor, String generic, String[] thrown) {
                return new MethodVisitor(Opcodes.ASM9, super.visitMethod(access, name, descriptor, generic, thrown)) {
                    @Override
                    public void visitCode() {
                        super.visitCode();
                        prologue.write(mv, name, descriptor);
                    }

                    @Override
                    public void visitMaxs(int stack, int locals) {
                        super.visitMaxs(Math.max(stack, 1), locals);
                    }
                };
            }
        }, 0);
        return writer.toByteArray();
    }

    synchronized byte[] instrument(String className, byte[] bytes, Coverage coverage) {
        CachedClass cached = cache.get(className);
        if (cached == null || !Arrays.equals(cached.original, bytes)) {
            cached = new CachedClass();
            cached.original = bytes;
            cached.withMethodProbes = prepend(bytes, (code, method, descriptor) -> {
                code.visitLdcInsn(number(className + " " + method + descriptor));
                code.visitMethodInsn(Opcodes.INVOKESTATIC, TRACE, "ran", "(I)V", false);
            });
            cache.put(className, cached);
        }
        if (coverage == Coverage.METHODS || coverage == Coverage.SITES) {
            return cached.withMethodProbes;
        }
        if (coverage == Coverage.LINES) {
            return markLines(className, cached.withMethodProbes, coverage);
        }
        if (coverage == Coverage.METHODS_BY_TEST) {
            if (cached.withMethodProbesByTest == null) {
                cached.withMethodProbesByTest = markLines(className, cached.withMethodProbes, Coverage.METHODS);
            }
            return cached.withMethodProbesByTest;
        }
        if (cached.withProbesByTest == null) {
            try {
                cached.withProbesByTest = markLines(className, cached.withMethodProbes, coverage);
            } catch (MethodTooLargeException noRoomForLines) {
                cached.withProbesByTest = markLines(className, cached.withMethodProbes, Coverage.METHODS);
            }
        }
        return cached.withProbesByTest;
    }

    /**
     * Adds a probe to each line, unless only methods are asked for, and marks where static initialisers begin and end.
     * Stack map frames are dropped, as a call at the start of a line would displace them, so the JVM must not verify.
     */
    private byte[] markLines(String className, byte[] bytes, Coverage coverage) {
        ClassWriter writer = new ClassWriter(0);
        new ClassReader(bytes).accept(new ClassVisitor(Opcodes.ASM9, writer) {
            @Override
            public MethodVisitor visitMethod(
                    int access, String name, String descriptor, String generic, String[] thrown) {
                boolean isInitialiser = coverage != Coverage.LINES && name.equals("<clinit>");
                return new MethodVisitor(Opcodes.ASM9, super.visitMethod(access, name, descriptor, generic, thrown)) {
                    @Override
                    public void visitCode() {
                        super.visitCode();
                        if (isInitialiser) {
                            super.visitMethodInsn(Opcodes.INVOKESTATIC, TRACE, "enterInitialiser", "()V", false);
                        }
                    }

                    @Override
                    public void visitInsn(int opcode) {
                        if (isInitialiser && opcode == Opcodes.RETURN) {
                            super.visitMethodInsn(Opcodes.INVOKESTATIC, TRACE, "leaveInitialiser", "()V", false);
                        }
                        super.visitInsn(opcode);
                    }

                    @Override
                    public void visitLineNumber(int line, Label start) {
                        super.visitLineNumber(line, start);
                        if (coverage != Coverage.METHODS) {
                            super.visitLdcInsn(number(className + ":" + line));
                            String hook = coverage == Coverage.LINES ? "line" : "ran";
                            super.visitMethodInsn(Opcodes.INVOKESTATIC, TRACE, hook, "(I)V", false);
                        }
                    }

                    @Override
                    public void visitMaxs(int stack, int locals) {
                        super.visitMaxs(stack + 1, locals);
                    }
                };
            }
        }, ClassReader.SKIP_FRAMES);
        return writer.toByteArray();
    }

    private int number(String name) {
        if (numbers.putIfAbsent(name, names.size()) == null) {
            names.add(name);
        }
        return numbers.get(name);
    }

    /** Moves the lines of {@link Trace#THREADS} into a set, and gives the classes that ran on several threads. */
    synchronized Set<String> drainLinesWithThreads(BitSet into) {
        Set<String> concurrentClasses = new TreeSet<>();
        Map<String, Object> firstThreads = new HashMap<>();
        for (int i = 0; i < names.size(); i++) {
            if (Trace.THREADS[i] == null) {
                continue;
            }
            Object thread = Trace.logicalThread(Trace.THREADS[i]);
            Trace.THREADS[i] = null;
            into.set(i);
            String className = names.get(i).substring(0, names.get(i).indexOf(':'));
            if (thread == Trace.SEVERAL || firstThreads.computeIfAbsent(className, first -> thread) != thread) {
                concurrentClasses.add(className);
            }
        }
        return concurrentClasses;
    }

    /** Moves the marks of {@link Trace} into a set. */
    synchronized void drain(boolean[] marks, BitSet into) {
        for (int i = 0; i < names.size(); i++) {
            if (marks[i]) {
                marks[i] = false;
                into.set(i);
            }
        }
    }

    synchronized List<String> namesOf(BitSet probes) {
        List<String> some = new ArrayList<>();
        for (int number = probes.nextSetBit(0); number >= 0; number = probes.nextSetBit(number + 1)) {
            some.add(names.get(number));
        }
        return some;
    }

    synchronized boolean isNearlyFull() {
        return names.size() > Trace.RAN.length / 2;
    }
}
