package regminer.plan;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.lifecycle.LifecycleExecutor;
import org.apache.maven.model.Build;
import org.apache.maven.model.Plugin;
import org.apache.maven.plugin.BuildPluginManager;
import org.apache.maven.plugin.MojoExecution;
import org.apache.maven.plugin.PluginParameterExpressionEvaluator;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.PlexusContainer;

/** Runs the plugins of one module one by one, so that a failure need stop only itself. */
final class Mojos {
  static final List<String> PHASES = Arrays.asList("validate", "initialize", "generate-sources", "process-sources",
      "generate-resources", "process-resources", "compile", "process-classes", "generate-test-sources",
      "process-test-sources", "generate-test-resources", "process-test-resources", "test-compile",
      "process-test-classes", "test", "prepare-package", "package", "pre-integration-test");
  /** Within a phase, Maven's own bindings go first. */
  static final Comparator<MojoExecution> IN_ORDER =
      Comparator.comparing((MojoExecution mojo) -> PHASES.indexOf(mojo.getLifecyclePhase()))
          .thenComparing(mojo -> !mojo.getExecutionId().startsWith("default-"));
  /** The words in the names of other compilers' plugins. */
  static final List<String> LANGUAGES = Arrays.asList("kotlin", "groovy", "gmaven", "scala", "aspectj");
  private static final List<String> IGNORED = Arrays.asList(System.getProperty("regminer.ignored").split(","));
  /** The ignored plugins that shape a jar, on which Failsafe runs its tests. */
  private static final List<String> PACKING = Arrays.asList("bnd-maven-plugin", "maven-assembly-plugin",
      "maven-bundle-plugin", "maven-jar-plugin", "maven-shade-plugin");

  final MavenSession session;
  final MavenProject project;
  private final PlexusContainer container;
  private final Findings findings;

  Mojos(PlexusContainer container, MavenSession session, MavenProject project, Findings findings) {
    this.container = container;
    this.session = session;
    this.project = project;
    this.findings = findings;
  }

  static boolean isIgnored(Plugin plugin) {
    if (Request.isObservation() && PACKING.contains(plugin.getArtifactId())) {
      return false;
    }
    return IGNORED.contains(plugin.getArtifactId()) || plugin.getArtifactId().matches("maven-(surefire|failsafe)-.*");
  }

  static boolean isOtherCompiler(String plugin, String goal) {
    return goal.matches("(?i).*(compile(tests)?|stubs)") && LANGUAGES.stream().anyMatch(plugin::contains);
  }

  @SuppressWarnings("deprecation") // Plugins that were written for Maven 2 ask for the direct dependencies.
  void provide(Set<Artifact> dependencies) {
    project.setResolvedArtifacts(dependencies);
    project.setDependencyArtifacts(dependencies);
    project.setArtifactFilter(artifact -> true);
  }

  /** Has Maven find the phase and the whole configuration of each execution of one plugin, up to a phase. */
  List<MojoExecution> bind(Plugin plugin, String last) throws Exception {
    Build build = project.getBuild();
    List<Plugin> all = build.getPlugins();
    try {
      build.setPlugins(new ArrayList<>(Collections.singleton(plugin)));
      build.flushPluginMap();
      return container.lookup(LifecycleExecutor.class).calculateExecutionPlan(session, last).getMojoExecutions();
    } finally {
      build.setPlugins(all);
      build.flushPluginMap();
    }
  }

  void execute(MojoExecution mojo) throws Exception {
    container.lookup(BuildPluginManager.class).executeMojo(session, mojo);
  }

  void noteReads(MojoExecution mojo) throws Exception {
    new Reads(project, findings).note(mojo.getConfiguration(), new PluginParameterExpressionEvaluator(session, mojo));
  }

  interface Step {
    void run() throws Exception;
  }

  void attempt(Plugin plugin, Step step) {
    try {
      step.run();
    } catch (Exception | LinkageError failure) {
      System.out.println("[WARNING] Continuing without " + plugin.getKey() + ": " + failure);
      findings.skipped(plugin.getKey());
    }
  }
}
