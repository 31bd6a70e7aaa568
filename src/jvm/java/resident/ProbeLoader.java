package regminer;

import java.io.File;
import java.io.IOException;
import java.net.MalformedURLException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.security.CodeSigner;
import java.security.CodeSource;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import regminer.trace.Trace;

/**
 * The class path of one probe. The project and its libraries are loaded again, so that no static state is
 * left from another probe; only the test framework, which is slow to load, is shared.
 */
final class ProbeLoader extends URLClassLoader {
    static final ClassLoader JDK = ClassLoader.getSystemClassLoader().getParent();

    private static final String[] SHARED =
        {"regminer.", "org.junit.", "junit.", "org.testng.", "org.hamcrest.", "org.opentest4j.", "org.apiguardian."};
    /** The names that the JDK was asked for in vain. Asking again would cost two exceptions for each class. */
    private static final Set<String> NOT_IN_JDK = ConcurrentHashMap.newKeySet();

    static {
        registerAsParallelCapable();
    }

    private final Map<File, CodeSource> folders = new LinkedHashMap<>();
    private final Set<String> packages = ConcurrentHashMap.newKeySet();
    private final ClassLoader framework;
    /** Null unless the run is recorded. */
    private final Recording recording;

    ProbeLoader(List<String> classpath, ClassLoader framework, Recording recording) throws MalformedURLException {
        super(urls(classpath), JDK);
        this.framework = framework;
        this.recording = recording;
        for (String entry : classpath) {
            if (!entry.endsWith(".jar")) {
                File folder = new File(entry);
                folders.put(folder, new CodeSource(folder.toURI().toURL(), (CodeSigner[]) null));
            }
        }
    }

    static URL[] urls(List<String> classpath) throws MalformedURLException {
        URL[] urls = new URL[classpath.size()];
        for (int i = 0; i < urls.length; i++) {
            urls[i] = new File(classpath.get(i)).toURI().toURL();
        }
        return urls;
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (!NOT_IN_JDK.contains(name)) {
            return super.loadClass(name, resolve);
        }
        synchronized (getClassLoadingLock(name)) {
            Class<?> loaded = findLoadedClass(name);
            return loaded == null ? findClass(name) : loaded;
        }
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        Object muted = Trace.MUTED.get();
        Trace.MUTED.set(this);
        try {
            for (File folder : folders.keySet()) {
                File file = new File(folder, name.replace('.', '/') + ".class");
                if (file.isFile()) {
                    return define(name, Files.readAllBytes(file.toPath()), folder);
                }
            }
            return Trace.startsWithAny(name, SHARED) ? framework.loadClass(name) : super.findClass(name);
        } catch (IOException | ClassNotFoundException e) {
            if (recording != null) {
                recording.noteMissing(name);
            }
            throw new ClassNotFoundException(name, e);
        } finally {
            Trace.MUTED.set(muted);
        }
    }

    private Class<?> define(String name, byte[] original, File folder) {
        NOT_IN_JDK.add(name);
        byte[] bytes = recording == null ? original : recording.load(name, original);
        String packageName = name.substring(0, Math.max(0, name.lastIndexOf('.')));
        if (!packageName.isEmpty() && !packages.contains(packageName)) {
            try {
                definePackage(packageName, null, null, null, null, null, null, null);
            } catch (IllegalArgumentException definedAlready) {
                // There is no way to ask for it that every JDK has and none deprecates.
            }
            packages.add(packageName);
        }
        return defineClass(name, bytes, 0, bytes.length, folders.get(folder));
    }
}
