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
    /** The folders of the class path that are in the project's tree. */
    private final List<File> folders = new ArrayList<>();
    private final Recording recording;

    ClassPathTransformer(Recording recording, Path root) {
        this.recording = recording;
        for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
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
