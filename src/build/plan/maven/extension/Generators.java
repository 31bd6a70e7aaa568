package regminer.plan;

import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.apache.maven.model.Build;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.PluginExecution;
import org.apache.maven.model.Resource;
import org.apache.maven.plugin.MojoExecution;
import org.apache.maven.project.MavenProject;

/** Runs the plugins of one module that may shape its sources. */
final class Generators {
  private static final String LAST = "process-test-resources";
  private static final List<String> PHASES = Mojos.PHASES.subList(0, Mojos.PHASES.indexOf(LAST) + 1);
  private static final List<String> AFTER_JAVAC = Arrays.asList("compile", "process-classes");

  final List<Object> mainWeaves = new ArrayList<>();
  /** The other compilers that the module sets up. */
  final Set<String> languages = new TreeSet<>();

  private final Mojos mojos;
  private final MavenProject project;
  private final Findings findings;

  Generators(Mojos mojos, Findings findings) {
    this.mojos = mojos;
    this.project = mojos.project;
    this.findings = findings;
  }

  static boolean isRunIn(String phase) {
    return PHASES.contains(phase) && !AFTER_JAVAC.contains(phase);
  }

  void run() {
    List<MojoExecution> bound = new ArrayList<>();
    for (Plugin plugin : project.getBuildPlugins()) {
      String compiler = new Settings(project, plugin.getConfiguration()).get("compilerId");
      Mojos.LANGUAGES.stream().filter(String.valueOf(compiler)::contains).forEach(languages::add);
      if (!Mojos.isIgnored(plugin) && !plugin.getArtifactId().equals(Javac.PLUGIN)) {
        Plugin early = plugin.clone();
        early.getExecutions().removeIf(execution -> !isToRun(plugin, execution));
        if (!early.getExecutions().isEmpty()) {
          mojos.attempt(plugin, () -> bound.addAll(mojos.bind(early, LAST)));
        }
      }
    }
    bound.sort(Mojos.IN_ORDER);
    for (MojoExecution mojo : bound) {
      mojos.attempt(mojo.getPlugin(), () -> execute(mojo));
    }
  }

  /** Decides what it can without downloading the plugin, and notes weaves and other compilers. */
  private boolean isToRun(Plugin plugin, PluginExecution execution) {
    String phase = execution.getPhase();
    Settings settings = new Settings(project, execution.getConfiguration());
    if (execution.getGoals().isEmpty() || phase != null && !PHASES.contains(phase)
        || "true".equals(settings.get("skip"))) {
      return false;
    }
    String name = plugin.getArtifactId();
    if (execution.getGoals().stream().anyMatch(goal -> Mojos.isOtherCompiler(name, goal))) {
      Mojos.LANGUAGES.stream().filter(name::contains).forEach(languages::add);
      return false;
    }
    List<String> command = name.equals("exec-maven-plugin") ? javaCommand(execution, settings) : new ArrayList<>();
    if (AFTER_JAVAC.contains(phase) && !command.isEmpty() && !needsOtherLibraries(settings)) {
      String main = command.remove(0);
      mainWeaves.add(Json.object("main_class", main, "args", command, "working_dir", project.getBasedir()));
      return false;
    }
    if (name.equals("maven-resources-plugin") && execution.getId().startsWith("default-")) {
      return !filtered(project.getResources()).isEmpty() && execution.getGoals().contains("resources")
          || !filtered(project.getTestResources()).isEmpty() && execution.getGoals().contains("testResources");
    }
    return true;
  }

  /** A weave gets only the class path of the main sources. */
  private static boolean needsOtherLibraries(Settings exec) {
    return !exec.child("executableDependency").children().isEmpty()
        || "true".equals(exec.get("includePluginDependencies")) || "test".equals(exec.get("classpathScope"));
  }

  /** The main class that `exec:java`, or `exec:exec` of `java`, would run, and its arguments. */
  private static List<String> javaCommand(PluginExecution execution, Settings settings) {
    List<String> command = settings.list("arguments");
    if (settings.get("commandlineArgs") != null) {
      command.addAll(Arrays.asList(settings.get("commandlineArgs").split("\\s+")));
    }
    if (execution.getGoals().contains("java") && settings.get("mainClass", "exec.mainClass") != null) {
      command.add(0, settings.get("mainClass", "exec.mainClass"));
    } else if (String.valueOf(settings.get("executable")).matches("(.*/)?java") && !command.contains("-jar")) {
      while (!command.isEmpty() && !command.get(0).matches("\\w+(\\.[\\w$]+)*")) {
        command.remove(0);
      }
    } else {
      command.clear();
    }
    return command;
  }

  private void execute(MojoExecution mojo) throws Exception {
    boolean copies = mojo.getArtifactId().equals("maven-resources-plugin");
    boolean addsRoot = mojo.getArtifactId().equals("build-helper-maven-plugin") && mojo.getGoal().startsWith("add-");
    if (AFTER_JAVAC.contains(mojo.getLifecyclePhase()) && !copies && !addsRoot) {
      findings.skipped(mojo.getPlugin().getKey());
      return;
    }
    findings.usesVersion |= mojo.getGoal().equals("parse-version");
    if (!addsRoot) {
      mojos.noteReads(mojo);
    }
    if (!copies) {
      mojos.execute(mojo);
      return;
    }
    Build build = project.getBuild();
    build.getFilters().forEach(new Reads(project, findings)::note);
    List<Resource> main = build.getResources();
    List<Resource> tests = build.getTestResources();
    try {
      build.setResources(filtered(main));
      build.setTestResources(filtered(tests));
      mojos.execute(mojo);
    } finally {
      build.setResources(main);
      build.setTestResources(tests);
    }
  }

  private List<Resource> filtered(List<Resource> resources) {
    return resources.stream()
        .filter(each -> each.isFiltering() && new File(Reporter.resolve(project, each.getDirectory())).isDirectory())
        .collect(Collectors.toList());
  }
}
