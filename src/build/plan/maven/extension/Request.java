package regminer.plan;

import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;

/** What Maven is to compile and run, where it is asked for more than a plan. */
final class Request {
  private Request() {}

  static boolean isGiven() {
    return !get("outputs").isEmpty();
  }

  static String get(String name) {
    return System.getProperty("regminer.request." + name, "").replace("${root}", Reporter.ROOT.toString());
  }

  static List<String> list(String name) {
    return Arrays.stream(get(name).split("\n")).filter(line -> !line.isEmpty()).collect(Collectors.toList());
  }

  /** Whether a list of the request has this absolute path. */
  static boolean names(String name, String path) {
    return list(name).stream().anyMatch(each -> Reporter.ROOT.resolve(each).equals(Reporter.ROOT.resolve(path)
        .normalize()));
  }
}
