package regminer;

import java.io.File;
import java.io.IOException;
import java.io.StringWriter;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import javax.lang.model.SourceVersion;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.StandardLocation;
import javax.tools.ToolProvider;

/**
 * Compiles one source set.
 *
 * <p>A request is a list of options, each followed by its value: {@code --level}, {@code --encoding} and
 * {@code --output} once, and any number of {@code --classpath}, {@code --processor}, {@code --arg} and
 * {@code --source}. A {@code --settings} stands for the files that decide what processors do. Given UTF-8 files with
 * one such word on each line, it compiles them in turn and exits with 0 or 1. Given nothing, it stays resident and
 * answers the host.
 */
public final class Javac {
    private static final int JDK = SourceVersion.latest().ordinal();

    private final JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
    /** Kept between requests, because it holds the index of the JDK and of every jar. */
    private StandardJavaFileManager files;
    private List<String> optionsOfFiles;
    private final Processors loaders = new Processors();

    private final List<Json> classes = new ArrayList<>();
    private final List<Diagnostic<? extends JavaFileObject>> errors = new ArrayList<>();

    private Javac() {
    }

    public static void main(String[] args) throws IOException {
        Javac javac = new Javac();
        if (args.length == 0) {
            javac.serve(new Wire());
            return;
        }
        for (String file : args) {
            List<String> request = Files.readAllLines(Paths.get(file), StandardCharsets.UTF_8);
            // A JDK newer than the project has classes, such as Record, that may clash with the project's own.
            if (!javac.compile(request, false) && !(JDK > 8 && javac.compile(request, true))) {
                for (Diagnostic<?> error : javac.errors) {
                    System.err.println(error);
                }
                System.exit(1);
            }
        }
        System.exit(0);
    }

    private void serve(Wire wire) throws IOException {
        for (List<String> request = wire.read(); !request.isEmpty(); request = wire.read()) {
            List<Json> problems = new ArrayList<>();
            try {
                if (!compileForItsLevel(request) && errors.isEmpty()) {
                    problems.add(new Json().put("line", 0).put("code", "").put("message", "javac failed"));
                }
            } catch (RuntimeException crash) {
                files = null;
                problems.add(new Json().put("line", 0).put("code", "").put("message", crash.toString()));
            }
            for (Diagnostic<? extends JavaFileObject> error : errors) {
                problems.add(new Json().put("path", pathOf(error.getSource()))
                        .put("line", Math.max(0, error.getLineNumber()))
                        .put("code", String.valueOf(error.getCode())).put("message", error.getMessage(Locale.ROOT)));
            }
            wire.send(new Json().put("errors", problems).put("classes", classes));
        }
    }

    /** Java 8 gave old interfaces methods that may clash with those of older code. A later JDK can hide them. */
    private boolean compileForItsLevel(List<String> request) throws IOException {
        if (compile(request, false)) {
            return true;
        }
        if (JDK <= 8 || JDK >= 20 || Integer.parseInt(Wire.value(request, "--level")) >= 8) {
            return false;
        }
        List<Diagnostic<? extends JavaFileObject>> first = new ArrayList<>(errors);
        if (compile(request, true)) {
            return true;
        }
        errors.clear();
        errors.addAll(first);
        return false;
    }

    private boolean compile(List<String> request, boolean hideNewerClasses) throws IOException {
        classes.clear();
        errors.clear();
        int oldestLevel = JDK >= 20 ? 8 : JDK >= 12 ? 7 : JDK >= 9 ? 6 : 3;
        int level = Math.min(JDK, Math.max(oldestLevel, Integer.parseInt(Wire.value(request, "--level"))));
        String levelName = level < 9 ? "1." + level : String.valueOf(level);
        List<String> options = new ArrayList<>(Arrays.asList("-g", "-nowarn", "-Xlint:none", "-implicit:none"));
        options.addAll(hideNewerClasses ? Arrays.asList("--release", String.valueOf(level))
                : Arrays.asList("-source", levelName, "-target", levelName));
        List<String> extra = Wire.values(request, "--arg");
        options.addAll(extra);
        List<File> processors = paths(request, "--processor");
        if (processors.isEmpty()) {
            options.add("-proc:none");
        }

        // Some options are taken in by the file manager, and would outlive their request.
        if (files == null || hideNewerClasses || !extra.equals(optionsOfFiles)) {
            if (files != null) {
                files.close();
            }
            files = compiler.getStandardFileManager(null, Locale.ROOT, StandardCharsets.UTF_8);
            optionsOfFiles = hideNewerClasses ? null : extra;
        }
        List<File> output = paths(request, "--output");
        files.setLocation(StandardLocation.CLASS_OUTPUT, output);
        files.setLocation(StandardLocation.SOURCE_OUTPUT, output);
        files.setLocation(StandardLocation.SOURCE_PATH, Collections.<File>emptyList());
        files.setLocation(StandardLocation.CLASS_PATH, paths(request, "--classpath"));
        files.setLocation(StandardLocation.ANNOTATION_PROCESSOR_PATH, processors);

        Charset encoding = Charset.forName(Wire.value(request, "--encoding"));
        List<JavaFileObject> sources = new ArrayList<>();
        for (String path : Wire.values(request, "--source")) {
            sources.add(new Source(path, encoding));
        }
        if (sources.isEmpty()) {
            return true;
        }
        DiagnosticCollector<JavaFileObject> diagnostics = new DiagnosticCollector<>();
        Processors.Loader loader =
                loaders.take(processors, Wire.values(request, "--settings"), compiler.getClass().getClassLoader());
        boolean compiled;
        try {
            compiled = compiler
                    .getTask(new StringWriter(), new Recorder(files, loader), diagnostics, options, null, sources)
                    .call();
        } catch (RuntimeException crash) {
            loader.isSpent = true;
            throw crash;
        } finally {
            loaders.release(loader);
        }
        for (Diagnostic<? extends JavaFileObject> diagnostic : diagnostics.getDiagnostics()) {
            if (diagnostic.getKind() == Diagnostic.Kind.ERROR) {
                errors.add(diagnostic);
            }
        }
        return compiled;
    }

    /** Folders are made if absent: the file manager would remember them as missing for good. */
    private static List<File> paths(List<String> request, String option) throws IOException {
        List<File> paths = new ArrayList<>();
        for (String value : Wire.values(request, option)) {
            File path = new File(value).getAbsoluteFile();
            if (!path.exists() && !value.endsWith(".jar")) {
                Files.createDirectories(path.toPath());
            }
            paths.add(path);
        }
        return paths;
    }

    private static String pathOf(FileObject file) {
        return file instanceof Source ? ((Source) file).path : null;
    }

    /** A source file in which, as under Maven, bytes that are not of the encoding are no error. */
    private static final class Source extends SimpleJavaFileObject {
        private final String path;
        private final Charset encoding;

        Source(String path, Charset encoding) {
            super(new File(path).toURI(), Kind.SOURCE);
            this.path = path;
            this.encoding = encoding;
        }

        @Override
        public CharSequence getCharContent(boolean ignoreEncodingErrors) throws IOException {
            return new String(Files.readAllBytes(Paths.get(path)), encoding);
        }
    }

    /** Notes which source each class comes from, and whether a processor writes a file. */
    private final class Recorder extends ForwardingJavaFileManager<JavaFileManager> {
        private final Processors.Loader loader;

        Recorder(JavaFileManager files, Processors.Loader loader) {
            super(files);
            this.loader = loader;
        }

        @Override
        public ClassLoader getClassLoader(Location location) {
            return location == StandardLocation.ANNOTATION_PROCESSOR_PATH ? loader : super.getClassLoader(location);
        }

        @Override
        public FileObject getFileForOutput(Location location, String packageName, String name, FileObject sibling)
                throws IOException {
            loader.isSpent = true;
            return super.getFileForOutput(location, packageName, name, sibling);
        }

        @Override
        public JavaFileObject getJavaFileForOutput(Location location, String name, JavaFileObject.Kind kind,
                FileObject sibling) throws IOException {
            if (kind == JavaFileObject.Kind.CLASS) {
                classes.add(new Json().put("name", name).put("source", pathOf(sibling)));
            }
            loader.isSpent |= kind != JavaFileObject.Kind.CLASS || !(sibling instanceof Source);
            return super.getJavaFileForOutput(location, name, kind, null);
        }

        @Override
        public boolean isSameFile(FileObject a, FileObject b) {
            return a instanceof Source || b instanceof Source ? a == b : super.isSameFile(a, b);
        }
    }
}
