package regminer.plan;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.component.configurator.expression.ExpressionEvaluationException;
import org.codehaus.plexus.component.configurator.expression.ExpressionEvaluator;
import org.codehaus.plexus.util.xml.Xpp3Dom;

/** Notes the files that the plugins of one module are pointed at. */
final class Reads {
  private final MavenProject project;
  private final Findings findings;

  Reads(MavenProject project, Findings findings) {
    this.project = project;
    this.findings = findings;
  }

  /** Takes every path in a configuration, the plugin's defaults included, for an input. */
  void note(Xpp3Dom dom, ExpressionEvaluator evaluator) throws ExpressionEvaluationException {
    List<Object> values = new ArrayList<>();
    Object own = dom.getValue() == null ? null : evaluator.evaluate(dom.getValue());
    values.add(own);
    for (String name : dom.getAttributeNames()) {
      boolean overridden = name.equals("default-value") && (own != null || dom.getChildCount() > 0);
      if (!overridden && !name.equals("implementation")) {
        values.add(evaluator.evaluate(dom.getAttribute(name)));
      }
    }
    for (Object value : values) {
      if (value instanceof String || value instanceof File) {
        note(value.toString());
        // Scripts and command lines have paths among their words. The root's own may hold any character.
        for (String word : value.toString().replace(Reporter.ROOT.toString(), "\0").split("[\\s,;\"'()=]+")) {
          note(word.replace("\0", Reporter.ROOT.toString()));
        }
      }
    }
    for (Xpp3Dom child : dom.getChildren()) {
      note(child, evaluator);
    }
  }

  void note(String text) {
    String fixed = text.replaceFirst("(?s)[^/]*[*?].*", "");
    Path path = new File(Reporter.resolve(project, fixed)).toPath();
    if (!project.getBasedir().toPath().startsWith(path) && !path.startsWith(project.getBuild().getDirectory())
        && !fixed.contains("\n") && (fixed.contains("/") || Files.exists(path))) {
      findings.reads.add(path.toString());
    }
  }
}
