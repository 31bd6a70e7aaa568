package regminer.plan;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.model.Dependency;
import org.apache.maven.model.Plugin;
import org.apache.maven.plugin.MojoExecution;
import org.apache.maven.plugin.PluginExecutionException;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.PlexusContainer;
import org.codehaus.plexus.util.xml.Xpp3Dom;

/** Carries out a request with the project's own plugins, under the repairs that a plan has. */
final class Lifecycle {
  private static final String MAIN = "process-classes";
  private static final String TESTS = "process-test-classes";
  private static final String LINT = "(?s)\\s*(-Werror|-Xplugin:ErrorProne.*)";

  private final PlexusContainer container;
  private final MavenSession session;
  private final Findings findings;
  private final List<Object> built = new ArrayList<>();
  private final Map<String, Object> work = Json.object("built", built);

  Lifecycle(PlexusContainer container, MavenSession session, Findings findings) {
    this.container = container;
    this.session = session;
    this.findings = findings;
  }

  Object work() {
    return work;
  }

  /** Modules come in Maven's order. Tests are not run once anything has failed. */
  void run(MavenProject project) {
    String output = project.getBuild().getOutputDirectory();
    boolean isTested = Request.names("tested", project.getBuild().getTestOutputDirectory());
    boolean withTests = Request.names("outputs", project.getBuild().getTestOutputDirectory());
    if (!Request.builds(project)) {
      return;
    }
    Mojos mojos = new Mojos(container, session, project, findings);
    String step = "main";
    try {
      if (isTested) {
        Request.list("libraries").forEach(library -> carry(project, library.split(":")));
      }
      mojos.provide(new Dependencies(container, session, project, findings).ofProject().artifacts());
      ObservedRun observed = isTested && Request.isObservation() ? new ObservedRun(mojos, findings) : null;
      List<MojoExecution> bound = bind(mojos, observed != null ? observed.phaseBefore() : withTests ? TESTS : MAIN);
      for (MojoExecution mojo : bound) {
        Progress.show("running the plugins of " + project.getArtifactId(), bound.indexOf(mojo), bound.size());
        step = isTested && isAfter(mojo.getLifecyclePhase(), MAIN) ? "tests" : "main";
        execute(mojos, mojo, isTested);
      }
      built.add(Json.object("output", output, "dirs", Collections.singleton(output)));
      if (observed != null && !work.containsKey("failure")) {
        step = "run";
        observed.run();
      } else if (isTested && !work.containsKey("failure")) {
        TestRun tests = new TestRun(mojos);
        step = "run";
        tests.run(work);
      }
    } catch (Exception | LinkageError failure) {
      String cause = String.valueOf(failure.getMessage());
      System.out.println("[ERROR] " + cause);
      if (failure instanceof PluginExecutionException) {
        failure.printStackTrace(System.out);
      }
      work.putIfAbsent("failure", Json.object("step", step, "cause", "Maven: " + cause));
    }
  }

  private static boolean isAfter(String phase, String other) {
    return Mojos.PHASES.indexOf(phase) > Mojos.PHASES.indexOf(other);
  }

  /** Gives the tests a library that they had where they were written. */
  private static void carry(MavenProject project, String[] coordinates) {
    Dependency library = new Dependency();
    library.setGroupId(coordinates[0]);
    library.setArtifactId(coordinates[1]);
    library.setVersion(coordinates[2]);
    library.setClassifier(coordinates.length > 3 ? coordinates[3] : null);
    library.setScope("test");
    List<Dependency> dependencies = new ArrayList<>(project.getDependencies());
    for (Dependency own : project.getDependencies()) {
      if (own.getManagementKey().equals(library.getManagementKey())) {
        library.setScope(own.getScope());
        dependencies.remove(own);
      }
    }
    dependencies.add(library);
    project.setDependencies(dependencies);
  }

  private static List<MojoExecution> bind(Mojos mojos, String last) throws Exception {
    List<MojoExecution> bound = new ArrayList<>();
    for (Plugin plugin : mojos.project.getBuildPlugins()) {
      Plugin early = plugin.clone();
      early.getExecutions().removeIf(execution -> execution.getGoals().isEmpty() || execution.getPhase() != null
          && (!Mojos.PHASES.contains(execution.getPhase()) || isAfter(execution.getPhase(), last)));
      if (Mojos.isIgnored(plugin) || early.getExecutions().isEmpty()) {
        continue;
      }
      String name = plugin.getArtifactId();
      if (name.equals(Javac.PLUGIN) || early.getExecutions().stream().flatMap(each -> each.getGoals().stream())
          .anyMatch(goal -> Mojos.isOtherCompiler(name, goal))) {
        bound.addAll(mojos.bind(early, last));
      } else {
        mojos.attempt(plugin, () -> bound.addAll(mojos.bind(early, last)));
      }
    }
    bound.sort(Mojos.IN_ORDER);
    return bound;
  }

  /** Only a compiler's failure stops the build. */
  private static void execute(Mojos mojos, MojoExecution mojo, boolean isTested) throws Exception {
    boolean tests = mojo.getGoal().equals("testCompile");
    Javac javac = new Javac(mojos.project, tests);
    if (mojo.getArtifactId().equals(Javac.PLUGIN) && mojo.getExecutionId().equals(javac.execution)) {
      repair(mojo.getConfiguration(), javac.level(), Request.get(tests && isTested ? "testLevel" : "lowestLevel"));
      mojos.execute(mojo);
    } else if (Mojos.isOtherCompiler(mojo.getArtifactId(), mojo.getGoal())) {
      mojos.execute(mojo);
    } else {
      mojos.attempt(mojo.getPlugin(), () -> {
        // What earlier plugins read is part of the plan.
        if (Request.isObservation() && !Generators.isRunIn(mojo.getLifecyclePhase())) {
          mojos.noteReads(mojo);
        }
        mojos.execute(mojo);
      });
    }
  }

  /** As in a plan, the level is one that the JDK takes, and nothing that only finds fault stops the build. */
  private static void repair(Xpp3Dom configuration, Integer declared, String lowest) {
    int level = Math.max(declared == null ? 8 : declared, Integer.parseInt(lowest));
    remove(configuration, "(test)?[rR]elease|test(Source|Target)|failOnWarning");
    for (Xpp3Dom setting : configuration.getChildren()) {
      if (setting.getName().matches("source|target")) {
        setting.setValue(level <= 8 ? "1." + level : String.valueOf(level));
      }
      remove(setting, "Werror");
    }
  }

  static void remove(Xpp3Dom dom, String names) {
    for (int i = dom.getChildCount() - 1; i >= 0; i--) {
      if (dom.getChild(i).getName().matches(names) || String.valueOf(dom.getChild(i).getValue()).matches(LINT)) {
        dom.removeChild(i);
      }
    }
  }
}
