package regminer.plan;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.util.xml.Xpp3Dom;

/** The configuration of a plugin that is read, not run. */
final class Settings {
  /** What is left after Maven's own interpolation: late properties, and those of plugins that never ran. */
  static final Pattern PLACEHOLDER = Pattern.compile("[$@]\\{([^}]*)}");

  private final MavenProject project;
  private final Xpp3Dom dom;

  Settings(MavenProject project, Object dom) {
    this.project = project;
    this.dom = dom == null ? new Xpp3Dom("configuration") : (Xpp3Dom) dom;
  }

  String name() {
    return dom.getName();
  }

  /** The element's own text, in which placeholders without a value stay as they are. */
  String text() {
    return expand(dom.getValue());
  }

  /** The value of a parameter, or null if it has none. */
  String get(String name) {
    return known(child(name).text());
  }

  /** The value of a parameter, or else of the property that it defaults to. */
  String get(String name, String property) {
    return get(name) != null ? get(name) : known(property(property));
  }

  String property(String name) {
    return expand(project.getProperties().getProperty(name));
  }

  Settings child(String name) {
    return new Settings(project, dom.getChild(name));
  }

  List<Settings> children() {
    List<Settings> children = new ArrayList<>();
    for (Xpp3Dom child : dom.getChildren()) {
      children.add(new Settings(project, child));
    }
    return children;
  }

  List<String> list(String name) {
    if (get(name) != null) {
      return new ArrayList<>(Arrays.asList(get(name).split("\\s*,\\s*")));
    }
    List<String> values = new ArrayList<>();
    child(name).children().forEach(each -> values.add(known(each.text())));
    values.removeAll(Collections.singleton(null));
    return values;
  }

  /** The children that have a value, written as {@code <name>value</name>} or as a {@code name} and a {@code value}. */
  Map<String, String> asProperties() {
    Map<String, String> values = new TreeMap<>();
    for (Settings property : children()) {
      boolean isPair = property.get("name") != null;
      String value = known((isPair ? property.child("value") : property).text());
      if (value != null) {
        values.put(isPair ? property.get("name") : property.name(), value);
      }
    }
    return values;
  }

  Xpp3Dom copy() {
    return new Xpp3Dom(dom);
  }

  static String known(String text) {
    return text.isEmpty() || PLACEHOLDER.matcher(text).find() ? null : text;
  }

  private String expand(String text) {
    StringBuffer expanded = new StringBuffer();
    Matcher matcher = PLACEHOLDER.matcher(text == null ? "" : text.trim());
    while (matcher.find()) {
      String value = project.getProperties().getProperty(matcher.group(1), matcher.group());
      matcher.appendReplacement(expanded, Matcher.quoteReplacement(value));
    }
    return matcher.appendTail(expanded).toString();
  }
}
