package regminer;

import java.io.File;
import java.lang.instrument.ClassFileTransformer;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.List;

/**
 * Instruments the project's classes in a fresh JVM, where the JVM's own loader defines them. That loader does not tell
 * which classes it failed to find, but the files that it looked for are recorded like any others.
 */
final class ClassPathTransformer implements ClassFileTransformer {
    private final ClassLoader systemLoader = ClassLoader.getSystemClassLoader();
    /** The folders with the project's classes. The JVM may load those from a module, or from a jar that has copies. */
    private final List<File> folders = new ArrayList<>();
    private final Recording recording;

    ClassPathTransformer(Recording recording, Path root) {
        this.recording = recording;
        String entries = System.getProperty("java.class.path") + File.pathSeparator
                + System.getProperty("regminer.outputs", "");
        for (String entry : entries.split(File.pathSeparator)) {
            if (!entry.endsWith(".jar") && Paths.get(entry).startsWith(root)) {
                folders.add(new File(entry));
            }
        }
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        if (loader != systemLoader || old != null) {
            return null;
        }
        // Libraries have no such file, and nor have classes that are generated at run time.
        for (File folder : folders) {
            if (new File(folder, name + ".class").isFile()) {
                return recording.load(name.replace('/', '.'), bytes);
            }
        }
        return null;
    }
}
