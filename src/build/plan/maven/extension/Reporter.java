package regminer.plan;

import java.io.File;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.maven.AbstractMavenLifecycleParticipant;
import org.apache.maven.MavenExecutionException;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.model.Resource;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.PlexusContainer;

/** Takes over once Maven has read the POMs: resolves, generates, writes the report and ends the build. */
public final class Reporter extends AbstractMavenLifecycleParticipant {
  static final Path ROOT = Paths.get(System.getProperty("regminer.root"));
  static final Path REPORT = ROOT.resolve(System.getProperty("regminer.report"));

  private final Findings findings = new Findings();

  public Reporter() {}

  @Override
  public void afterProjectsRead(MavenSession session) throws MavenExecutionException {
    try {
      Files.write(REPORT, Json.write(report(session)).getBytes(StandardCharsets.UTF_8));
    } catch (Exception failure) {
      throw new MavenExecutionException(String.valueOf(failure.getMessage()), failure);
    }
    if (Request.isGiven()) {
      Runtime.getRuntime().halt(0);
    }
    throw new MavenExecutionException("regminer has its report", (File) null);
  }

  @SuppressWarnings("deprecation") // Nothing else hands out the container under both ways of injection.
  private Map<String, Object> report(MavenSession session) throws Exception {
    PlexusContainer container = session.getContainer();
    List<Object> modules = new ArrayList<>();
    Lifecycle lifecycle = new Lifecycle(container, session, findings);
    String license = null;
    String inheritedLicense = null;
    Prefetch.run(container, session);
    for (MavenProject project : session.getProjects()) {
      if (!project.getLicenses().isEmpty()) {
        String name = project.getLicenses().get(0).getName();
        if (declaresLicense(project)) {
          license = license == null ? name : license;
        } else {
          inheritedLicense = inheritedLicense == null ? name : inheritedLicense;
        }
      }
      for (String file : DefaultPomReader.SWITCHES) {
        findings.probes.add(resolve(project, file.replaceFirst("^\\$\\{(project\\.)?basedir}/?", "")));
      }
      if (!"pom".equals(project.getPackaging())) {
        session.setCurrentProject(project);
        if (Request.isGiven()) {
          lifecycle.run(project);
        } else {
          Progress.show("planning the modules", modules.size(), session.getProjects().size());
          modules.add(module(container, session, project));
        }
      }
    }
    DefaultPomReader.MISSING_MODULES.forEach(findings::missing);
    Path repository = session.getRepositorySession().getLocalRepository().getBasedir().toPath();
    List<Path> snapshots = DefaultPomReader.READ.stream()
        .map(Paths::get)
        .filter(pom -> pom.startsWith(repository) && pom.toString().endsWith("-SNAPSHOT.pom"))
        .map(repository::relativize)
        .collect(Collectors.toList());
    return Json.object("modules", modules, "license", license, "inherited_license", inheritedLicense,
        "repairs", findings.repairs, "snapshots", snapshots, "reads", findings.reads, "probes", findings.probes,
        "uses_version", findings.usesVersion, "work", lifecycle.work());
  }

  /** Whether the module's licence stands in a POM of the project, and not in a parent from a repository. */
  private static boolean declaresLicense(MavenProject module) {
    for (MavenProject pom = module; pom != null && isInProject(pom); pom = pom.getParent()) {
      if (!pom.getOriginalModel().getLicenses().isEmpty()) {
        return true;
      }
    }
    return false;
  }

  private static boolean isInProject(MavenProject pom) {
    return pom.getFile() != null && pom.getFile().toPath().normalize().startsWith(ROOT);
  }

  private Object module(PlexusContainer container, MavenSession session, MavenProject project) throws Exception {
    Dependencies dependencies = new Dependencies(container, session, project, findings);
    Dependencies.Resolved resolved = dependencies.ofProject();
    Mojos mojos = new Mojos(container, session, project, findings);
    mojos.provide(resolved.artifacts());
    Generators generators = new Generators(mojos, findings);
    generators.run();

    Map<String, Object> main = new Javac(project, false).describe(dependencies, project.getCompileSourceRoots());
    main.putAll(Json.object("output", project.getBuild().getOutputDirectory(), "classpath", resolved.classpath(false),
        "resources", resources(project, project.getResources()), "weaves", generators.mainWeaves));
    Map<String, Object> tests = new Javac(project, true).describe(dependencies, project.getTestCompileSourceRoots());
    tests.putAll(Json.object("output", project.getBuild().getTestOutputDirectory(), "classpath",
        resolved.classpath(true), "resources", resources(project, project.getTestResources())));
    // Versioned classes are loaded from a jar alone, and only Failsafe runs tests on one.
    List<Object> versioned = new ArrayList<>();
    if (TestTask.of(project).stream().anyMatch(task -> task.isFailsafe() && !task.execution.getGoals().isEmpty())) {
      for (Javac javac : Javac.versioned(project)) {
        Map<String, Object> set = javac.describe(dependencies, new ArrayList<>());
        set.putAll(Json.object("output", javac.versionedOutput(), "classpath", resolved.classpath(false)));
        versioned.add(set);
      }
    }
    return Json.object("dir", project.getBasedir(), "main", main, "tests", tests, "versioned", versioned,
        "launch", Surefire.describe(project, findings), "languages", generators.languages);
  }

  private static List<Object> resources(MavenProject project, List<Resource> resources) {
    List<Object> described = new ArrayList<>();
    for (Resource resource : resources) {
      Object files = Json.object("dir", resolve(project, resource.getDirectory()), "includes", resource.getIncludes(),
          "excludes", resource.getExcludes());
      described.add(
          Json.object("files", files, "target", resource.getTargetPath(), "filtered", resource.isFiltering()));
    }
    return described;
  }

  static String resolve(MavenProject project, String path) {
    String portable = String.valueOf(path).replace('\\', File.separatorChar);
    return project.getBasedir().toPath().resolve(portable).normalize().toString();
  }
}
