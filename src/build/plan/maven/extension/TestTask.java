package regminer.plan;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.PluginExecution;
import org.apache.maven.project.MavenProject;

/** One execution of Surefire or Failsafe that runs tests. */
final class TestTask {
  final Plugin plugin;
  final PluginExecution execution;
  final Settings settings;

  private TestTask(MavenProject project, Plugin plugin, PluginExecution execution) {
    this.plugin = plugin;
    this.execution = execution;
    Object configuration = execution.getConfiguration();
    this.settings = new Settings(project, configuration == null ? plugin.getConfiguration() : configuration);
  }

  /** Surefire's first. A plugin whose executions are all switched off still counts, as a developer can run it. */
  static List<TestTask> of(MavenProject project) {
    List<TestTask> tasks = new ArrayList<>();
    for (String name : Arrays.asList("surefire", "failsafe")) {
      Plugin plugin = project.getPlugin("org.apache.maven.plugins:maven-" + name + "-plugin");
      if (plugin == null) {
        continue;
      }
      List<TestTask> bound = new ArrayList<>();
      for (PluginExecution execution : plugin.getExecutions()) {
        TestTask task = new TestTask(project, plugin, execution);
        if (execution.getGoals().contains(task.goal()) && !"none".equals(execution.getPhase())) {
          bound.add(task);
        }
      }
      if (!bound.stream().allMatch(TestTask::isSkipped)) {
        bound.removeIf(TestTask::isSkipped);
      }
      if (bound.isEmpty()) {
        bound.add(new TestTask(project, plugin, new PluginExecution()));
      }
      tasks.addAll(bound);
    }
    return tasks;
  }

  boolean isFailsafe() {
    return plugin.getArtifactId().contains("failsafe");
  }

  String goal() {
    return isFailsafe() ? "integration-test" : "test";
  }

  /** The last phase that the build goes through before it. */
  String phaseBefore() {
    String phase = execution.getPhase() == null ? goal() : execution.getPhase();
    int index = Mojos.PHASES.indexOf(phase);
    return Mojos.PHASES.get(index < 0 ? Mojos.PHASES.size() - 1 : Math.max(index, Mojos.PHASES.indexOf("test")) - 1);
  }

  private boolean isSkipped() {
    return "true".equals(settings.get("skip")) || "true".equals(settings.get("skipTests"));
  }

  /** The patterns of the classes that it runs. A file of TestNG's may name any. */
  Object classes() {
    List<String> includes = settings.list("includes");
    if (includes.isEmpty() && settings.list("suiteXmlFiles").isEmpty()) {
      includes = isFailsafe() ? Arrays.asList("IT*", "*IT", "*ITCase")
          : Arrays.asList("Test*", "*Test", "*Tests", "*TestCase");
    }
    return Json.object("dir", "", "includes", includes, "excludes", settings.list("excludes"));
  }
}
