package regminer.plan;

import java.io.File;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.maven.model.Plugin;
import org.apache.maven.model.PluginExecution;
import org.apache.maven.plugin.MojoExecution;
import org.codehaus.plexus.util.xml.Xpp3Dom;
import org.codehaus.plexus.util.xml.Xpp3DomBuilder;

/** Runs the requested tests with Surefire, and reads its XML reports. */
final class TestRun {
  /** One version for all, as older ones cannot select a method, or do not know the JUnit Platform. */
  private static final String VERSION = "3.2.5";
  private static final File REPORTS = Reporter.ROOT.resolve(".regminer-reports").toFile();

  private final Mojos mojos;
  private final MojoExecution surefire;

  TestRun(Mojos mojos) throws Exception {
    this.mojos = mojos;
    PluginExecution execution = new PluginExecution();
    execution.addGoal("test");
    execution.setConfiguration(configuration());
    Plugin plugin = new Plugin();
    plugin.setArtifactId("maven-surefire-plugin");
    plugin.setVersion(VERSION);
    plugin.addExecution(execution);
    surefire = mojos.bind(plugin, "test").get(0);
  }

  /** What the project's own configuration says of the JVM is in the request. The rest selects and reports. */
  private static Xpp3Dom configuration() {
    Xpp3Dom configuration = new Xpp3Dom("configuration");
    String[] settings = {
      // The second form takes in the cases of a parameterised JUnit 4 test.
      "test", Request.list("tests").stream().map(test -> test.contains("#") ? test + "," + test + "[*]" : test)
          .collect(Collectors.joining(",")),
      "argLine", Request.list("jvmArgs").stream().map(TestRun::quote).collect(Collectors.joining(" ")),
      "workingDirectory", Reporter.ROOT.resolve(Request.get("workingDir")).toString(),
      "reportsDirectory", REPORTS.getPath(),
      "forkedProcessTimeoutInSeconds", Request.get("seconds"),
      "failIfNoSpecifiedTests", "false",
      "useModulePath", "false",
      // The project's properties would otherwise decide these.
      "skip", "false",
      "skipTests", "false",
      "testFailureIgnore", "false",
      "rerunFailingTestsCount", "0",
      "forkCount", "1",
      "trimStackTrace", "false",
    };
    for (int i = 0; i < settings.length; i += 2) {
      add(configuration, settings[i], settings[i + 1]);
    }
    Xpp3Dom appended = add(configuration, "additionalClasspathElements", null);
    Request.list("appended").forEach(path -> add(appended, "element", Reporter.ROOT.resolve(path).toString()));
    Xpp3Dom excluded = add(configuration, "classpathDependencyExcludes", null);
    Request.list("excluded").forEach(artifact -> add(excluded, "artifact", artifact));
    Xpp3Dom environment = add(configuration, "environmentVariables", null);
    Request.list("environment").forEach(line -> add(environment, line.split("=", 2)[0], line.split("=", 2)[1]));
    return configuration;
  }

  static Xpp3Dom add(Xpp3Dom parent, String name, String value) {
    Xpp3Dom child = new Xpp3Dom(name);
    child.setValue(value);
    parent.addChild(child);
    return child;
  }

  private static String quote(String word) {
    return '"' + word.replace("\"", "\"'\"'\"") + '"';
  }

  void run(Map<String, Object> work) throws Exception {
    long start = System.nanoTime();
    try {
      mojos.execute(surefire);
    } finally {
      work.put("millis", (System.nanoTime() - start) / 1_000_000);
      work.put("cases", cases());
    }
  }

  private static List<Object> cases() throws Exception {
    List<Object> cases = new ArrayList<>();
    File[] reports = REPORTS.listFiles((dir, name) -> name.startsWith("TEST-") && name.endsWith(".xml"));
    for (File report : reports == null ? new File[0] : reports) {
      try (InputStream input = Files.newInputStream(report.toPath())) {
        for (Xpp3Dom each : Xpp3DomBuilder.build(input, "UTF-8").getChildren("testcase")) {
          cases.add(describe(each));
        }
      }
    }
    return cases;
  }

  private static Object describe(Xpp3Dom test) {
    Xpp3Dom fault = test.getChild("failure") != null ? test.getChild("failure") : test.getChild("error");
    String status = fault != null ? "failed" : test.getChild("skipped") != null ? "skipped" : "passed";
    Map<String, Object> described = Json.object("class", test.getAttribute("classname"), "name",
        test.getAttribute("name"), "status", status, "seconds", Double.valueOf(test.getAttribute("time")));
    if (fault != null) {
      described.putAll(Json.object("exception", fault.getAttribute("type"), "message", fault.getAttribute("message"),
          "trace", fault.getValue()));
    }
    return described;
  }
}
