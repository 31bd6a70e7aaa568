package regminer.plan;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import org.apache.maven.model.Dependency;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.PluginExecution;
import org.apache.maven.project.MavenProject;

/** What the compiler plugin would tell javac for a module's main or test sources. */
final class Javac {
  static final String PLUGIN = "maven-compiler-plugin";
  private static final String VERSIONS = "META-INF/versions";
  private static final String ROOTS = "compileSourceRoots";

  /** The id of the execution that compiles them, if there is one. */
  final String execution;
  private final MavenProject project;
  private final boolean tests;
  private final Settings settings;
  /** What other executions compile alike, to the same folder. */
  private final List<String> furtherRoots = new ArrayList<>();

  Javac(MavenProject project, boolean tests) {
    this.project = project;
    this.tests = tests;
    Plugin plugin = project.getPlugin("org.apache.maven.plugins:" + PLUGIN);
    Map<Settings, String> candidates = new LinkedHashMap<>();
    for (PluginExecution execution : plugin.getExecutions()) {
      Settings each = new Settings(project, execution.getConfiguration());
      if (execution.getGoals().contains(tests ? "testCompile" : "compile") && !"none".equals(execution.getPhase())
          && !isAside(each)) {
        candidates.put(each, execution.getId());
      }
    }
    // Of several executions, those for chosen files or a higher level are there for `module-info.java` and the like.
    settings = candidates.keySet().stream()
        .min(Comparator.comparing((Settings each) -> compilesElsewhere(each))
            .thenComparing(each -> !each.list(tests ? "testIncludes" : "includes").isEmpty())
            .thenComparing(each -> level(each), Comparator.nullsLast(Comparator.naturalOrder()))
            .thenComparing(each -> !each.list(ROOTS).isEmpty()))
        .orElse(new Settings(project, plugin.getConfiguration()));
    execution = candidates.get(settings);
    for (Settings other : candidates.keySet()) {
      if (other != settings && !compilesElsewhere(other) && Objects.equals(level(other), level(settings))) {
        furtherRoots.addAll(other.list(ROOTS));
      }
    }
  }

  private boolean compilesElsewhere(Settings execution) {
    String own = execution.get("outputDirectory");
    String usual = tests ? project.getBuild().getTestOutputDirectory() : project.getBuild().getOutputDirectory();
    return own != null && !Reporter.resolve(project, own).equals(Reporter.resolve(project, usual));
  }

  private Javac(MavenProject project, PluginExecution execution) {
    this.project = project;
    this.tests = false;
    this.execution = execution.getId();
    this.settings = new Settings(project, execution.getConfiguration());
  }

  /** The executions that compile the versioned sources of a multi-release jar. */
  static List<Javac> versioned(MavenProject project) {
    return project.getPlugin("org.apache.maven.plugins:" + PLUGIN).getExecutions().stream()
        .filter(execution -> execution.getGoals().contains("compile") && !"none".equals(execution.getPhase()))
        .map(execution -> new Javac(project, execution))
        .filter(javac -> isVersioned(javac.settings))
        .collect(Collectors.toList());
  }

  String versionedOutput() {
    String own = settings.get("outputDirectory");
    return own != null && own.contains(VERSIONS) ? Reporter.resolve(project, own)
        : project.getBuild().getOutputDirectory() + "/" + VERSIONS + "/" + level();
  }

  private static boolean isVersioned(Settings execution) {
    return "true".equals(execution.get("multiReleaseOutput"))
        || String.valueOf(execution.get("outputDirectory")).contains(VERSIONS);
  }

  /** Null if none is declared. */
  Integer level() {
    return level(settings);
  }

  private static boolean isAside(Settings execution) {
    List<String> includes = execution.list("includes");
    return isVersioned(execution)
        || "only".equals(execution.get("proc"))
        || !includes.isEmpty() && includes.stream().allMatch(include -> include.endsWith("module-info.java"));
  }

  private Integer level(Settings execution) {
    List<String> names = tests
        ? Arrays.asList("testRelease", "release", "testSource", "source", "testTarget", "target")
        : Arrays.asList("release", "source", "target");
    for (String name : names) {
      String value = execution.get(name, "maven.compiler." + name);
      if (value != null && value.matches("(1\\.)?\\d{1,2}(\\.0)?")) {
        return Integer.valueOf(value.replaceFirst("^1\\.|\\.0$", ""));
      }
    }
    return null;
  }

  Map<String, Object> describe(Dependencies dependencies, List<String> roots) {
    List<String> dirs = new ArrayList<>(settings.list(ROOTS).isEmpty() ? roots : settings.list(ROOTS));
    dirs.addAll(furtherRoots);
    List<Object> sources = new ArrayList<>();
    for (String dir : dirs) {
      sources.add(Json.object("dir", Reporter.resolve(project, dir), "includes",
          settings.list(tests ? "testIncludes" : "includes"), "excludes",
          settings.list(tests ? "testExcludes" : "excludes")));
    }
    List<Dependency> processors = new ArrayList<>();
    for (Settings path : settings.child("annotationProcessorPaths").children()) {
      Dependency processor = new Dependency();
      processor.setGroupId(path.get("groupId"));
      processor.setArtifactId(path.get("artifactId"));
      processor.setVersion(path.get("version"));
      processor.setClassifier(path.get("classifier"));
      processors.add(processor);
    }
    String encoding = settings.get("encoding", "encoding");
    return Json.object("sources", sources, "level", level(settings), "args", arguments(), "encoding",
        encoding != null ? encoding : Settings.known(settings.property("project.build.sourceEncoding")), "processors",
        processors.isEmpty() ? null : dependencies.ofProcessors(processors));
  }

  private List<String> arguments() {
    List<String> arguments = settings.list("compilerArgs");
    String line = settings.get(tests && settings.get("testCompilerArgument") != null
        ? "testCompilerArgument" : "compilerArgument");
    if (line != null) {
      arguments.addAll(Arrays.asList(line.split("\\s+")));
    }
    for (Settings argument : settings.child("compilerArguments").children()) {
      arguments.add("-" + argument.name() + (argument.text().isEmpty() ? "" : "=" + argument.text()));
    }
    if ("true".equals(settings.get("parameters", "maven.compiler.parameters"))) {
      arguments.add("-parameters");
    }
    if ("true".equals(settings.get("enablePreview", "maven.compiler.enablePreview"))) {
      arguments.add("--enable-preview");
    }
    if ("none".equals(settings.get("proc", "maven.compiler.proc"))) {
      arguments.add("-proc:none");
    }
    if (!settings.list("annotationProcessors").isEmpty()) {
      arguments.addAll(Arrays.asList("-processor", String.join(",", settings.list("annotationProcessors"))));
    }
    return arguments;
  }
}
