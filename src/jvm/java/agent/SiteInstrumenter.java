package regminer;

import java.util.HashMap;
import java.util.Map;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/**
 * Adds code before the sites of a class: the places where a thread may be delayed. They are the start and the ends of a
 * method, taking and releasing a monitor, reading and writing a field, and a call.
 */
final class SiteInstrumenter extends ClassVisitor {
    private static final String DELAY = "regminer/trace/Delay";
    private static final String ACCESSES = "regminer/trace/Accesses";

    private final Map<String, Integer> firstLines;
    /** These two are null if the schedule has none. */
    private final String site;
    private final String partner;
    private final boolean isRecorded;
    private String internalName;
    private String className;
    private int majorVersion;

    private SiteInstrumenter(
            ClassVisitor next, Map<String, Integer> firstLines, String site, String partner, boolean isRecorded) {
        super(Opcodes.ASM9, next);
        this.firstLines = firstLines;
        this.site = site;
        this.partner = partner;
        this.isRecorded = isRecorded;
    }

    static byte[] instrument(byte[] bytes, String site, String partner, boolean isRecorded) {
        ClassReader reader = new ClassReader(bytes);
        ClassWriter writer = new ClassWriter(reader, 0);
        reader.accept(new SiteInstrumenter(writer, firstLines(reader), site, partner, isRecorded), 0);
        return writer.toByteArray();
    }

    /** Anonymous classes get other numbers from version to version, so a schedule names the class around them. */
    static String topLevel(String className) {
        int dollar = className.indexOf('$', className.lastIndexOf('.') + 2);
        return dollar < 0 ? className : className.substring(0, dollar);
    }

    private static Map<String, Integer> firstLines(ClassReader reader) {
        Map<String, Integer> lines = new HashMap<>();
        reader.accept(new ClassVisitor(Opcodes.ASM9) {
            @Override
            public MethodVisitor visitMethod(
                    int access, String name, String descriptor, String generic, String[] thrown) {
                return new MethodVisitor(Opcodes.ASM9) {
                    @Override
                    public void visitLineNumber(int line, Label start) {
                        lines.putIfAbsent(name + descriptor, line);
                    }
                };
            }
        }, ClassReader.SKIP_FRAMES);
        return lines;
    }

    @Override
    public void visit(int version, int access, String name, String generic, String parent, String[] interfaces) {
        internalName = name;
        className = name.replace('/', '.');
        majorVersion = version & 0xFFFF;
        super.visit(version, access, name, generic, parent, interfaces);
    }

    @Override
    public MethodVisitor visitMethod(int access, String name, String descriptor, String generic, String[] thrown) {
        Integer line = firstLines.get(name + descriptor);
        if (line == null || name.equals("<clinit>") || (access & Opcodes.ACC_BRIDGE) != 0) {
            return super.visitMethod(access, name, descriptor, generic, thrown);
        }
        // The JVM takes the monitor of a synchronized method before any code of ours could run. Where a thread is to be
        // delayed before that, the method has to take it by itself. Old class files cannot name their own class.
        String lock = key(line, "lock", "");
        boolean isStatic = (access & Opcodes.ACC_STATIC) != 0;
        boolean locksItself = (access & Opcodes.ACC_SYNCHRONIZED) != 0 && (lock.equals(site) || lock.equals(partner))
                && (!isStatic || majorVersion >= Opcodes.V1_5);
        int newAccess = locksItself ? access & ~Opcodes.ACC_SYNCHRONIZED : access;
        MethodVisitor code = super.visitMethod(newAccess, name, descriptor, generic, thrown);
        return new MethodSites(code, name, access, line, locksItself);
    }

    /** The numbers of the compiler's accessors change with any edit, so they are left out. */
    private String key(int line, String action, String member) {
        String stable = member.startsWith("access$") ? "access$" : member;
        return topLevel(className) + ":" + line + ":" + action + ":" + stable;
    }

    private final class MethodSites extends MethodVisitor {
        private final String method;
        private final boolean isStatic;
        private final boolean isSynchronized;
        private final boolean locksItself;
        private final Label body = new Label();
        private int line;

        MethodSites(MethodVisitor code, String method, int access, int firstLine, boolean locksItself) {
            super(Opcodes.ASM9, code);
            this.method = method;
            this.locksItself = locksItself;
            isStatic = (access & Opcodes.ACC_STATIC) != 0;
            isSynchronized = (access & Opcodes.ACC_SYNCHRONIZED) != 0;
            line = firstLine;
        }

        @Override
        public void visitCode() {
            super.visitCode();
            addSite(isSynchronized ? "lock" : "enter", "", "", isSynchronized ? 1 : 0);
            if (locksItself) {
                monitor(Opcodes.MONITORENTER);
                super.visitLabel(body);
            }
        }

        @Override
        public void visitLineNumber(int number, Label start) {
            line = number;
            super.visitLineNumber(number, start);
        }

        @Override
        public void visitInsn(int opcode) {
            if (opcode == Opcodes.MONITORENTER) {
                addSite("lock", "", "", 1);
            } else if (opcode == Opcodes.MONITOREXIT) {
                addSite("unlock", "", "", -1);
            } else if (opcode >= Opcodes.IRETURN && opcode <= Opcodes.RETURN) {
                addSite(isSynchronized ? "unlock" : "return", "", "", isSynchronized ? -1 : 0);
                if (locksItself) {
                    monitor(Opcodes.MONITOREXIT);
                }
            }
            super.visitInsn(opcode);
        }

        @Override
        public void visitFieldInsn(int opcode, String owner, String name, String descriptor) {
            String action = opcode == Opcodes.GETFIELD || opcode == Opcodes.GETSTATIC ? "read" : "write";
            addDelay(action, name);
            if (isRecorded) {
                pushHolder(opcode, Type.getType(descriptor));
                addProbe(action, owner, name, 0);
            }
            super.visitFieldInsn(opcode, owner, name, descriptor);
        }

        @Override
        public void visitMethodInsn(int opcode, String owner, String name, String descriptor, boolean isInterface) {
            if (!owner.startsWith("regminer/")) {
                boolean isOfLock = owner.startsWith("java/util/concurrent/locks/");
                boolean locks = name.startsWith("lock") || name.equals("tryLock");
                addSite("call", owner, name, !isOfLock ? 0 : locks ? 1 : name.startsWith("unlock") ? -1 : 0);
            }
            super.visitMethodInsn(opcode, owner, name, descriptor, isInterface);
        }

        @Override
        public void visitMaxs(int stack, int locals) {
            if (locksItself) {
                Label handler = new Label();
                super.visitTryCatchBlock(body, handler, handler, null);
                super.visitLabel(handler);
                if (majorVersion >= Opcodes.V1_6) {
                    Object[] receiver = {internalName};
                    super.visitFrame(Opcodes.F_FULL, isStatic ? 0 : 1, receiver, 1,
                            new Object[] {"java/lang/Throwable"});
                }
                monitor(Opcodes.MONITOREXIT);
                super.visitInsn(Opcodes.ATHROW);
            }
            super.visitMaxs(stack + 3, locals);
        }

        private void monitor(int opcode) {
            if (isStatic) {
                super.visitLdcInsn(Type.getObjectType(internalName));
            } else {
                super.visitVarInsn(Opcodes.ALOAD, 0);
            }
            super.visitInsn(opcode);
        }

        /** Pushes the object whose field is accessed. It is null for a static field, and may not be made yet. */
        private void pushHolder(int opcode, Type field) {
            if (opcode == Opcodes.GETFIELD) {
                super.visitInsn(Opcodes.DUP);
            } else if (opcode != Opcodes.PUTFIELD || method.equals("<init>")) {
                super.visitInsn(Opcodes.ACONST_NULL);
            } else if (field.getSize() == 1) {
                super.visitInsn(Opcodes.DUP2);
                super.visitInsn(Opcodes.POP);
            } else {
                super.visitInsn(Opcodes.DUP2_X1);
                super.visitInsn(Opcodes.POP2);
                super.visitInsn(Opcodes.DUP_X2);
            }
        }

        private void addSite(String action, String owner, String member, int lockChange) {
            addDelay(action, member);
            if (isRecorded) {
                super.visitInsn(Opcodes.ACONST_NULL);
                addProbe(action, owner, member, lockChange);
            }
        }

        private void addDelay(String action, String member) {
            String key = key(line, action, member);
            if (key.equals(site) || key.equals(partner)) {
                super.visitMethodInsn(
                        Opcodes.INVOKESTATIC, DELAY, key.equals(site) ? "atSite" : "atPartner", "()V", false);
            }
        }

        /** It takes the holder of the field, or null, from the stack. */
        private void addProbe(String action, String owner, String member, int lockChange) {
            String target = owner.isEmpty() ? "" : owner.replace('/', '.') + "." + member;
            super.visitLdcInsn(className + ":" + method + ":" + line + ":" + action + ":" + target);
            super.visitInsn(Opcodes.ICONST_0 + lockChange);
            super.visitMethodInsn(
                    Opcodes.INVOKESTATIC, ACCESSES, "visit", "(Ljava/lang/Object;Ljava/lang/String;I)V", false);
        }
    }
}
