package regminer;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import regminer.trace.Trace;

/** Makes each method of the project say that it ran. No member is added, so reflection sees no difference. */
final class Instrumenter {
    static final String TRACE = "regminer/trace/Trace";

    private final Map<String, Integer> numbers = new HashMap<>();
    private final List<String> methods = new ArrayList<>();
    /** By class, the bytes last seen and what was made of them. Most classes are the same from probe to probe. */
    private final Map<String, byte[][]> last = new HashMap<>();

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

    synchronized byte[] instrument(String className, byte[] bytes) {
        byte[][] known = last.get(className);
        if (known == null || !Arrays.equals(known[0], bytes)) {
            known = new byte[][] {bytes, prepend(bytes, (code, method, descriptor) -> {
                code.visitLdcInsn(number(className + " " + method + descriptor));
                code.visitMethodInsn(Opcodes.INVOKESTATIC, TRACE, "ran", "(I)V", false);
            })};
            last.put(className, known);
        }
        return known[1];
    }

    private int number(String method) {
        if (numbers.putIfAbsent(method, methods.size()) == null) {
            methods.add(method);
        }
        return numbers.get(method);
    }

    /** The methods that ran since the last call, each as {@code pkg.Class name(descriptor)}. */
    synchronized List<String> takeRan() {
        List<String> ran = new ArrayList<>();
        for (int i = 0; i < methods.size(); i++) {
            if (Trace.RAN[i]) {
                Trace.RAN[i] = false;
                ran.add(methods.get(i));
            }
        }
        return ran;
    }

    synchronized boolean isNearlyFull() {
        return methods.size() > Trace.RAN.length / 2;
    }
}
