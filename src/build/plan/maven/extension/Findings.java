package regminer.plan;

import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/** What is learnt on the way about the build as a whole. */
final class Findings {
  final Set<Map<String, Object>> repairs = new LinkedHashSet<>();
  /** Files and folders that generators were pointed at. */
  final Set<String> reads = new TreeSet<>();
  /** Files and folders of which it matters only whether they exist. */
  final Set<String> probes = new TreeSet<>();
  /** A generator took the project's version apart, so its output may depend on it without quoting it. */
  boolean usesVersion;

  void replaced(String artifact, String wanted, String used) {
    repairs.add(Json.object("kind", "nearest-release", "artifact", artifact, "wanted", wanted, "used", used));
  }

  void dropped(String artifact) {
    repairs.add(Json.object("kind", "dependency-dropped", "artifact", artifact));
  }

  void skipped(String plugin) {
    repairs.add(Json.object("kind", "plugin-skipped", "plugin", plugin));
  }

  void missing(String path) {
    repairs.add(Json.object("kind", "file-missing", "path", path));
  }
}
