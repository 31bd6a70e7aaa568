package regminer.plan;

import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.maven.project.MavenProject;

/** What Maven is to compile and run, where it is asked for more than a plan. */
final class Request {
  private Request() {}

  static boolean isGiven() {
    return !get("outputs").isEmpty();
  }

  /** Whether the test is the witness, which the project's own test task is to run. */
  static boolean isObservation() {
    return !get("observedTask").isEmpty();
  }

  static String get(String name) {
    return System.getProperty("regminer.request." + name, "").replace("${root}", Reporter.ROOT.toString());
  }

  static List<String> list(String name) {
    return Arrays.stream(get(name).split("\n")).filter(line -> !line.isEmpty()).collect(Collectors.toList());
  }

  static boolean builds(MavenProject project) {
    return names("outputs", project.getBuild().getOutputDirectory())
        || names("outputs", project.getBuild().getTestOutputDirectory());
  }

  /** Whether a list of the request has this absolute path. */
  static boolean names(String name, String path) {
    return list(name).stream().anyMatch(each -> Reporter.ROOT.resolve(each).equals(Reporter.ROOT.resolve(path)
        .normalize()));
  }
}
