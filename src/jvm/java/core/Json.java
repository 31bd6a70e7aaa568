package regminer;

/** A JSON object under construction. The worker may bring no library that a project could clash with. */
final class Json {
    private final StringBuilder text = new StringBuilder();

    /** Adds a field. The value is null, a string, a number, a boolean, a Json or an Iterable of these. */
    Json put(String name, Object value) {
        text.append(text.length() == 0 ? "\"" : ",\"").append(name).append("\":");
        append(value);
        return this;
    }

    private void append(Object value) {
        if (value instanceof String) {
            quote((String) value);
        } else if (value instanceof Iterable) {
            String separator = "";
            text.append('[');
            for (Object item : (Iterable<?>) value) {
                text.append(separator);
                append(item);
                separator = ",";
            }
            text.append(']');
        } else {
            text.append(value);
        }
    }

    private void quote(String value) {
        text.append('"');
        for (int i = 0; i < value.length(); i++) {
            char c = value.charAt(i);
            if (c < ' ' || c == '"' || c == '\\') {
                text.append("\\u00").append(Character.forDigit(c >> 4, 16)).append(Character.forDigit(c & 15, 16));
            } else {
                text.append(c);
            }
        }
        text.append('"');
    }

    @Override
    public String toString() {
        return "{" + text + "}";
    }
}
