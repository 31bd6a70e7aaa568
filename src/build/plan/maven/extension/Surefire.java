package regminer.plan;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.util.xml.Xpp3Dom;
import org.codehaus.plexus.util.xml.Xpp3DomBuilder;
import org.codehaus.plexus.util.xml.pull.XmlPullParserException;

/** How Surefire and Failsafe would start the test JVM, as far as their configuration tells. */
final class Surefire {
  /** The parameters that are read here and in {@link TestTask}. */
  private static final List<String> READ = Arrays.asList("argLine", "environmentVariables", "excludes", "includes",
      "properties", "skip", "skipITs", "skipTests", "suiteXmlFiles", "systemProperties", "systemPropertyVariables",
      "workingDirectory");
  private static final List<String> IGNORED = Arrays.asList(System.getProperty("regminer.ignoredSettings").split(","));
  /** The properties that stand in for parameters which are not read. */
  private static final List<String> UNREAD_PROPERTIES = Arrays.asList("enableAssertions",
      "maven.test.additionalClasspath", "maven.test.additionalClasspathDependencies", "maven.test.dependency.excludes",
      "surefire.systemPropertiesFile");

  private Surefire() {}

  /** Describes the first execution of each plugin. Where the two disagree, Surefire wins. */
  static Object describe(MavenProject project, Findings findings) {
    Map<String, String> properties = new TreeMap<>();
    Map<String, String> environment = new TreeMap<>();
    String argLine = "";
    String dir = project.getBasedir().getPath();
    properties.put("basedir", dir);
    List<TestTask> tasks = TestTask.of(project);
    List<TestTask> described = new ArrayList<>();
    tasks.stream().filter(TestTask::isFailsafe).findFirst().ifPresent(described::add);
    tasks.stream().findFirst().ifPresent(described::add);
    for (TestTask task : described) {
      Settings settings = task.settings;
      String line = settings.child("argLine").text();
      argLine = !line.isEmpty() ? line : !argLine.isEmpty() ? argLine : settings.property("argLine");
      properties.putAll(frameworkParameters(project, settings, findings));
      properties.putAll(settings.child("systemProperties").asProperties());
      properties.putAll(settings.child("systemPropertyVariables").asProperties());
      environment.putAll(settings.child("environmentVariables").asProperties());
      if (settings.get("workingDirectory") != null) {
        dir = Reporter.resolve(project, settings.get("workingDirectory"));
      }
    }
    return Json.object("arg_line", argLine, "properties", properties, "environment", environment, "working_dir", dir,
        "classes", tasks.stream().map(TestTask::classes).collect(Collectors.toList()),
        "unread", tasks.isEmpty() ? new TreeSet<String>() : unread(project, tasks.get(0).settings));
  }

  private static Set<String> unread(MavenProject project, Settings settings) {
    Set<String> names = new TreeSet<>(UNREAD_PROPERTIES);
    names.retainAll(project.getProperties().keySet());
    settings.children().forEach(each -> names.add(each.name()));
    names.removeAll(READ);
    names.removeAll(IGNORED);
    if ("false".equals(settings.get("useModulePath"))) {
      names.remove("useModulePath");
    }
    if ("true".equals(settings.get("enableAssertions"))) {
      names.remove("enableAssertions");
    }
    return names;
  }

  /**
   * What Surefire hands to the test framework itself. The JUnit Platform and TestNG also look for these among the
   * system properties.
   */
  static Map<String, String> frameworkParameters(MavenProject project, Settings settings, Findings findings) {
    Map<String, String> parameters = new TreeMap<>();
    try {
      Properties platform = new Properties();
      platform.load(
          new StringReader(settings.child("properties").asProperties().getOrDefault("configurationParameters", "")));
      // We run one test at a time.
      platform.stringPropertyNames().stream().filter(name -> !name.contains(".parallel."))
          .forEach(name -> parameters.put(name, platform.getProperty(name).trim()));
      for (String name : settings.list("suiteXmlFiles")) {
        File suite = new File(Reporter.resolve(project, name));
        findings.reads.add(suite.getPath());
        try (InputStream input = Files.newInputStream(suite.toPath())) {
          addParameters(Xpp3DomBuilder.build(input, "UTF-8"), parameters);
        }
      }
    } catch (IOException | XmlPullParserException | IllegalArgumentException unreadable) {
      System.out.println("[WARNING] Continuing without the test framework's parameters: " + unreadable);
    }
    return parameters;
  }

  private static void addParameters(Xpp3Dom element, Map<String, String> parameters) {
    if (element.getName().equals("parameter") && element.getAttribute("name") != null) {
      parameters.putIfAbsent(element.getAttribute("name"), String.valueOf(element.getAttribute("value")));
    }
    for (Xpp3Dom child : element.getChildren()) {
      addParameters(child, parameters);
    }
  }
}
