package regminer.plan;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.PluginExecution;
import org.apache.maven.project.MavenProject;

/** How Surefire and Failsafe would start the test JVM. Where they disagree, Surefire wins. */
final class Surefire {
  private Surefire() {}

  static Object describe(MavenProject project) {
    Map<String, String> properties = new TreeMap<>();
    Map<String, String> environment = new TreeMap<>();
    List<Object> classes = new ArrayList<>();
    String argLine = "";
    String dir = project.getBasedir().getPath();
    properties.put("basedir", dir);
    for (String name : new String[] {"failsafe", "surefire"}) {
      Plugin plugin = project.getPlugin("org.apache.maven.plugins:maven-" + name + "-plugin");
      if (plugin == null) {
        continue;
      }
      Settings settings = new Settings(project, configuration(plugin));
      classes.add(classes(name, settings));
      String line = settings.child("argLine").text();
      argLine = !line.isEmpty() ? line : !argLine.isEmpty() ? argLine : settings.property("argLine");
      for (Settings property : settings.child("systemProperties").children()) {
        if (property.get("name") != null) {
          put(properties, property.get("name"), property.child("value"));
        } else {
          put(properties, property.name(), property);
        }
      }
      settings.child("systemPropertyVariables").children().forEach(each -> put(properties, each.name(), each));
      settings.child("environmentVariables").children().forEach(each -> put(environment, each.name(), each));
      if (settings.get("workingDirectory") != null) {
        dir = Reporter.resolve(project, settings.get("workingDirectory"));
      }
    }
    return Json.object("arg_line", argLine, "properties", properties, "environment", environment, "working_dir", dir,
        "classes", classes);
  }

  /** The patterns of the classes that a plugin runs. A file of TestNG's may name any. */
  private static Object classes(String plugin, Settings settings) {
    List<String> includes = settings.list("includes");
    if (includes.isEmpty() && settings.list("suiteXmlFiles").isEmpty()) {
      includes = plugin.equals("surefire") ? Arrays.asList("Test*", "*Test", "*Tests", "*TestCase")
          : Arrays.asList("IT*", "*IT", "*ITCase");
    }
    return Json.object("dir", "", "includes", includes, "excludes", settings.list("excludes"));
  }

  /** That of the first execution that runs tests, which has the plugin's own merged in. */
  private static Object configuration(Plugin plugin) {
    for (PluginExecution execution : plugin.getExecutions()) {
      if (!"none".equals(execution.getPhase()) && execution.getConfiguration() != null) {
        return execution.getConfiguration();
      }
    }
    return plugin.getConfiguration();
  }

  private static void put(Map<String, String> values, String name, Settings value) {
    if (Settings.known(value.text()) != null) {
      values.put(name, value.text());
    }
  }
}
