package regminer.plan;

import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.regex.Matcher;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.PluginExecution;
import org.apache.maven.plugin.MojoExecution;
import org.apache.maven.plugin.PluginParameterExpressionEvaluator;
import org.codehaus.plexus.util.xml.Xpp3Dom;

/** Runs the witness with the project's own Surefire or Failsafe, changed only in which tests it runs. */
final class ObservedRun {
  private static final List<String> REMOVED = Arrays.asList("debugForkedProcess", "dependenciesToScan",
      "excludedGroups", "excludeJUnit5Engines", "forkNode", "groups", "includeJUnit5Engines", "jdkToolchain", "jvm",
      "suiteXmlFiles");

  private final Mojos mojos;
  private final TestTask task;
  private final Findings findings;

  ObservedRun(Mojos mojos, Findings findings) {
    this.mojos = mojos;
    this.task = TestTask.of(mojos.project).get(Integer.parseInt(Request.get("observedTask")));
    this.findings = findings;
  }

  String phaseBefore() {
    return task.phaseBefore();
  }

  void run() throws Exception {
    PluginExecution execution = new PluginExecution();
    execution.addGoal(task.goal());
    execution.setPhase("test");
    Xpp3Dom configuration = task.settings.copy();
    Lifecycle.remove(configuration, String.join("|", REMOVED));
    REMOVED.forEach(mojos.project.getProperties()::remove);
    execution.setConfiguration(configuration);
    Plugin plugin = task.plugin.clone();
    plugin.getExecutions().clear();
    plugin.addExecution(execution);
    MojoExecution mojo = mojos.bind(plugin, "test").get(0);
    PluginParameterExpressionEvaluator evaluator = new PluginParameterExpressionEvaluator(mojos.session, mojo);
    new Reads(mojos.project, findings).note(task.settings.copy(), evaluator);

    String[] settings = {
      "test", Request.get("tests").replaceFirst(".*\\.", ""),
      "skip", "false",
      "skipTests", "false",
      "skipITs", "false",
      "forkCount", "1",
      "forkMode", "once",
      "forkedProcessTimeoutInSeconds", Request.get("seconds"),
      // The class path is then the JVM's own.
      "useSystemClassLoader", "true",
      "useManifestOnlyJar", "false",
    };
    for (int i = 0; i < settings.length; i += 2) {
      set(mojo, settings[i], settings[i + 1]);
    }
    // A placeholder without a value waits for a plugin that is never run, such as one that measures coverage.
    Properties properties = mojos.project.getProperties();
    Matcher placeholder =
        Settings.PLACEHOLDER.matcher(task.settings.child("argLine").text() + task.settings.property("argLine"));
    while (placeholder.find()) {
      String name = placeholder.group(1);
      if (!name.startsWith("surefire.") && evaluator.evaluate("${" + name + "}") == null) {
        properties.setProperty(name, "");
      }
    }
    mojos.session.getUserProperties().putAll(Surefire.frameworkParameters(mojos.project, task.settings, findings));
    mojos.execute(mojo);
  }

  /** Sets a parameter, if this version of the plugin has it. */
  private static void set(MojoExecution mojo, String name, String value) {
    Xpp3Dom configuration = mojo.getConfiguration();
    Lifecycle.remove(configuration, name);
    if (mojo.getMojoDescriptor().getParameterMap().containsKey(name)) {
      TestRun.add(configuration, name, value);
    }
  }
}
