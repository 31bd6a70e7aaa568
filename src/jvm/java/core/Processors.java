package regminer;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The class loaders of annotation processors. javac would make one for each compilation, and some processors take
 * seconds to load. One is kept only while it cannot remember anything that matters: no file that its processors
 * wrote, and no class of the project.
 */
final class Processors {
    /** Main code and tests, of a module or two. */
    private static final int MAX_KEPT = 4;

    private final Map<String, Loader> kept = new LinkedHashMap<>();

    /** Takes the loader for this path and these settings, which {@link #release} gives back. */
    Loader take(List<File> path, List<String> settings, ClassLoader parent) throws IOException {
        String key = path + " " + settings;
        Loader loader = kept.remove(key);
        if (loader != null) {
            return loader;
        }
        URL[] urls = new URL[path.size()];
        for (int i = 0; i < urls.length; i++) {
            urls[i] = path.get(i).toURI().toURL();
        }
        return new Loader(key, urls, parent);
    }

    void release(Loader loader) throws IOException {
        if (loader.isSpent || loader.getURLs().length == 0) {
            loader.discard();
            return;
        }
        kept.put(loader.key, loader);
        if (kept.size() > MAX_KEPT) {
            Iterator<Loader> oldest = kept.values().iterator();
            oldest.next().discard();
            oldest.remove();
        }
    }

    static final class Loader extends URLClassLoader {
        boolean isSpent;
        private final String key;

        private Loader(String key, URL[] urls, ClassLoader parent) {
            super(urls, parent);
            this.key = key;
        }

        @Override
        protected Class<?> findClass(String name) throws ClassNotFoundException {
            Class<?> found = super.findClass(name);
            isSpent |= found.getProtectionDomain().getCodeSource().getLocation().getPath().endsWith("/");
            return found;
        }

        /** javac calls this at the end of each compilation. */
        @Override
        public void close() {
        }

        private void discard() throws IOException {
            super.close();
        }
    }
}
