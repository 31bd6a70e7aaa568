package regminer;

import java.util.HashMap;
import java.util.Map;

/**
 * What the host asks of the agent, as {@code name=value,name=value}. The value of {@code root} may hold commas, so it
 * comes last.
 */
final class Options {
    private final Map<String, String> values = new HashMap<>();

    Options(String text) {
        String rest = text;
        while (!rest.isEmpty()) {
            int equals = rest.indexOf('=');
            int comma = rest.startsWith("root=") ? -1 : rest.indexOf(',');
            values.put(rest.substring(0, equals), rest.substring(equals + 1, comma < 0 ? rest.length() : comma));
            rest = comma < 0 ? "" : rest.substring(comma + 1);
        }
    }

    /** Null if it was not given. */
    String text(String name) {
        return values.get(name);
    }

    /** Null if it was not given. */
    Long number(String name) {
        return values.containsKey(name) ? Long.valueOf(values.get(name)) : null;
    }
}
