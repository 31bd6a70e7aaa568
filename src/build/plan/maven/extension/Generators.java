package regminer.plan;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.lifecycle.LifecycleExecutor;
import org.apache.maven.model.Build;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.PluginExecution;
import org.apache.maven.model.Resource;
import org.apache.maven.plugin.BuildPluginManager;
import org.apache.maven.plugin.MojoExecution;
import org.apache.maven.plugin.PluginParameterExpressionEvaluator;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.PlexusContainer;
import org.codehaus.plexus.component.configurator.expression.ExpressionEvaluationException;
import org.codehaus.plexus.component.configurator.expression.ExpressionEvaluator;
import org.codehaus.plexus.util.xml.Xpp3Dom;

/** Runs the plugins of one module that may shape its sources, one by one, so that a failure stops only itself. */
final class Generators {
  private static final List<String> PHASES = Arrays.asList("validate", "initialize", "generate-sources",
      "process-sources", "generate-resources", "process-resources", "compile", "process-classes",
      "generate-test-sources", "process-test-sources", "generate-test-resources", "process-test-resources");
  private static final List<String> AFTER_JAVAC = Arrays.asList("compile", "process-classes");
  private static final List<String> READ_NOT_RUN =
      Arrays.asList("maven-compiler-plugin", "maven-surefire-plugin", "maven-failsafe-plugin");
  private static final List<String> IGNORED = Arrays.asList(System.getProperty("regminer.ignored").split(","));
  private static final List<String> LANGUAGES = Arrays.asList("kotlin", "groovy", "gmaven", "scala", "aspectj");

  final List<Object> mainWeaves = new ArrayList<>();
  /** The other compilers that the module sets up. */
  final Set<String> languages = new TreeSet<>();

  private final PlexusContainer container;
  private final MavenSession session;
  private final MavenProject project;
  private final Findings findings;

  Generators(PlexusContainer container, MavenSession session, MavenProject project, Findings findings) {
    this.container = container;
    this.session = session;
    this.project = project;
    this.findings = findings;
  }

  void run(Set<Artifact> dependencies) {
    project.setResolvedArtifacts(dependencies);
    project.setArtifactFilter(artifact -> true);
    List<MojoExecution> mojos = new ArrayList<>();
    for (Plugin plugin : project.getBuildPlugins()) {
      String compiler = new Settings(project, plugin.getConfiguration()).get("compilerId");
      LANGUAGES.stream().filter(String.valueOf(compiler)::contains).forEach(languages::add);
      if (!IGNORED.contains(plugin.getArtifactId()) && !READ_NOT_RUN.contains(plugin.getArtifactId())) {
        Plugin early = plugin.clone();
        early.getExecutions().removeIf(execution -> !isToRun(plugin, execution));
        if (!early.getExecutions().isEmpty()) {
          attempt(plugin, () -> mojos.addAll(bind(early)));
        }
      }
    }
    mojos.sort(Comparator.comparing(mojo -> PHASES.indexOf(mojo.getLifecyclePhase())));
    for (MojoExecution mojo : mojos) {
      attempt(mojo.getPlugin(), () -> execute(mojo));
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
    if (execution.getGoals().stream().anyMatch(goal -> goal.matches("(?i).*(compile|stubs)"))
        && LANGUAGES.stream().anyMatch(name::contains)) {
      LANGUAGES.stream().filter(name::contains).forEach(languages::add);
      return false;
    }
    List<String> command = name.equals("exec-maven-plugin") ? javaCommand(execution, settings) : new ArrayList<>();
    if (AFTER_JAVAC.contains(phase) && !command.isEmpty()) {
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

  /** Has Maven find the phase and the whole configuration of each execution of one plugin. */
  private List<MojoExecution> bind(Plugin plugin) throws Exception {
    Build build = project.getBuild();
    List<Plugin> all = build.getPlugins();
    try {
      build.setPlugins(new ArrayList<>(Collections.singleton(plugin)));
      build.flushPluginMap();
      String last = PHASES.get(PHASES.size() - 1);
      return container.lookup(LifecycleExecutor.class).calculateExecutionPlan(session, last).getMojoExecutions();
    } finally {
      build.setPlugins(all);
      build.flushPluginMap();
    }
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
      noteReads(mojo.getConfiguration(), new PluginParameterExpressionEvaluator(session, mojo));
    }
    if (!copies) {
      container.lookup(BuildPluginManager.class).executeMojo(session, mojo);
      return;
    }
    Build build = project.getBuild();
    build.getFilters().forEach(this::noteRead);
    List<Resource> main = build.getResources();
    List<Resource> tests = build.getTestResources();
    try {
      build.setResources(filtered(main));
      build.setTestResources(filtered(tests));
      container.lookup(BuildPluginManager.class).executeMojo(session, mojo);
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

  /** Takes every path in a configuration, the plugin's defaults included, for an input. */
  private void noteReads(Xpp3Dom dom, ExpressionEvaluator evaluator) throws ExpressionEvaluationException {
    List<Object> values = new ArrayList<>();
    Object own = dom.getValue() == null ? null : evaluator.evaluate(dom.getValue());
    values.add(own);
    for (String name : dom.getAttributeNames()) {
      boolean overridden = name.equals("default-value") && (own != null || dom.getChildCount() > 0);
      if (!overridden && !name.equals("implementation")) {
        values.add(evaluator.evaluate(dom.getAttribute(name)));
      }
    }
    for (Object value : values) {
      if (value instanceof String || value instanceof File) {
        noteRead(value.toString());
        // Scripts and command lines have paths among their words. The root's own may hold any character.
        for (String word : value.toString().replace(Reporter.ROOT.toString(), "\0").split("[\\s,;\"'()=]+")) {
          noteRead(word.replace("\0", Reporter.ROOT.toString()));
        }
      }
    }
    for (Xpp3Dom child : dom.getChildren()) {
      noteReads(child, evaluator);
    }
  }

  private void noteRead(String text) {
    String fixed = text.replaceFirst("(?s)[^/]*[*?].*", "");
    Path path = new File(Reporter.resolve(project, fixed)).toPath();
    if (!project.getBasedir().toPath().startsWith(path) && !path.startsWith(project.getBuild().getDirectory())
        && !fixed.contains("\n") && (fixed.contains("/") || Files.exists(path))) {
      findings.reads.add(path.toString());
    }
  }

  private interface Step {
    void run() throws Exception;
  }

  private void attempt(Plugin plugin, Step step) {
    try {
      step.run();
    } catch (Exception | LinkageError failure) {
      System.out.println("[WARNING] Going on without " + plugin.getKey() + ": " + failure);
      findings.skipped(plugin.getKey());
    }
  }
}
