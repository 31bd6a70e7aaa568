package regminer;

import java.io.File;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.List;
import java.util.Map;

/** Writes down how its JVM was started. A project's own test task runs it, in the package of one of its tests. */
final class RegminerWitness {
  private final StringBuilder facts = new StringBuilder();

  private RegminerWitness() {}

  /** Each fact is a kind, a name and a value, and each of those ends with a NUL. */
  static void writeTo(String file) throws Exception {
    RegminerWitness witness = new RegminerWitness();
    // By reflection, as this class may be in a module that does not read java.management.
    Object runtime = Class.forName("java.lang.management.ManagementFactory").getMethod("getRuntimeMXBean").invoke(null);
    Class<?> type = Class.forName("java.lang.management.RuntimeMXBean");
    for (Object argument : (List<?>) type.getMethod("getInputArguments").invoke(runtime)) {
      witness.add("argument", "", argument);
    }
    if (!RegminerWitness.class.desiredAssertionStatus()) {
      witness.add("argument", "", "-da");
    }
    for (Map.Entry<Object, Object> property : System.getProperties().entrySet()) {
      witness.add("property", property.getKey(), property.getValue());
    }
    for (Map.Entry<String, String> variable : System.getenv().entrySet()) {
      witness.add("variable", variable.getKey(), variable.getValue());
    }
    witness.add("folder", "", new File("").getAbsolutePath());
    Files.write(Paths.get(file), witness.facts.toString().getBytes(StandardCharsets.UTF_8));
  }

  private void add(String kind, Object name, Object value) {
    facts.append(kind).append('\0').append(name).append('\0').append(value).append('\0');
  }
}
