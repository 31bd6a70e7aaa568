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

/** Makes each method or line of the project say that it ran. No member is added, so reflection sees no difference. */
final class Instrumenter {
    static final String TRACE = "regminer/trace/Trace";

    private final Map<String, Integer> numbers = new HashMap<>();
    private final List<String> methods = new ArrayList<>();
    /** By class, the bytes last seen and what was made of them. Most classes are the same from probe to probe. */
    private final Map<String, byte[][]> last = new HashMap<>();

    /** How much is to be told. The host has the same names. */
    enum Detail { Methods, Lines, ByTest }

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

    synchronized byte[] instrument(String className, byte[] bytes, Detail detail) {
        byte[][] known = last.get(className);
        if (known == null || !Arrays.equals(known[0], bytes)) {
            known = new byte[][] {bytes, prepend(bytes, (code, method, descriptor) -> {
                code.visitLdcInsn(number(className + " " + method + descriptor));
                code.visitMethodInsn(Opcodes.INVOKESTATIC, TRACE, "ran", "(I)V", false);
            }), null};
            last.put(className, known);
        }
        if (detail == Detail.ByTest && known[2] == null) {
            try {
                known[2] = markLines(className, known[1], detail);
            } catch (MethodTooLargeException noRoomForLines) {
                known[2] = markLines(className, known[1], Detail.Methods);
            }
        }
        return detail == Detail.Lines ? markLines(className, known[1], detail)
                : known[detail == Detail.ByTest ? 2 : 1];
    }

    /** Stack map frames are dropped: a call at the start of a line would displace them, and nothing verifies here. */
    private byte[] markLines(String className, byte[] bytes, Detail detail) {
        ClassWriter writer = new ClassWriter(0);
        new ClassReader(bytes).accept(new ClassVisitor(Opcodes.ASM9, writer) {
            @Override
            public MethodVisitor visitMethod(
                    int access, String name, String descriptor, String generic, String[] thrown) {
                boolean isInitialiser = detail != Detail.Lines && name.equals("<clinit>");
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
                        if (detail != Detail.Methods) {
                            super.visitLdcInsn(number(className + ":" + line));
                            String hook = detail == Detail.Lines ? "line" : "ran";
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

    private int number(String method) {
        if (numbers.putIfAbsent(method, methods.size()) == null) {
            methods.add(method);
        }
        return numbers.get(method);
    }

    /**
     * What ran since the last call: methods as {@code pkg.Class name(descriptor)}, lines as {@code pkg.Class:12}, and
     * the classes whose lines ran on several threads.
     */
    synchronized Json takeRan() {
        List<String> ran = new ArrayList<>();
        List<String> lines = new ArrayList<>();
        Set<String> shared = new TreeSet<>();
        Map<String, Object> threads = new HashMap<>();
        for (int i = 0; i < methods.size(); i++) {
            Object thread = Trace.actor(Trace.THREADS[i]);
            if (Trace.RAN[i]) {
                Trace.RAN[i] = false;
                ran.add(methods.get(i));
            } else if (thread != null) {
                Trace.THREADS[i] = null;
                lines.add(methods.get(i));
                String className = methods.get(i).substring(0, methods.get(i).indexOf(':'));
                if (thread == Trace.SEVERAL || threads.computeIfAbsent(className, first -> thread) != thread) {
                    shared.add(className);
                }
            }
        }
        return new Json().put("methods", ran).put("lines", lines).put("shared", shared);
    }

    /** Moves the marks of {@link Trace} into a set. */
    synchronized void drain(boolean[] marks, BitSet into) {
        for (int i = 0; i < methods.size(); i++) {
            if (marks[i]) {
                marks[i] = false;
                into.set(i);
            }
        }
    }

    synchronized String nameOf(int number) {
        return methods.get(number);
    }

    synchronized boolean isNearlyFull() {
        return methods.size() > Trace.RAN.length / 2;
    }
}
