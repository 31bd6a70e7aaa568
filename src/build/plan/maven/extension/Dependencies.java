package regminer.plan;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.maven.RepositoryUtils;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.model.Repository;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.PlexusContainer;
import org.codehaus.plexus.component.repository.exception.ComponentLookupException;
import org.eclipse.aether.RepositorySystem;
import org.eclipse.aether.RepositorySystemSession;
import org.eclipse.aether.artifact.Artifact;
import org.eclipse.aether.artifact.ArtifactProperties;
import org.eclipse.aether.collection.CollectRequest;
import org.eclipse.aether.collection.DependencyCollectionException;
import org.eclipse.aether.graph.Dependency;
import org.eclipse.aether.graph.DependencyNode;
import org.eclipse.aether.resolution.ArtifactRequest;
import org.eclipse.aether.resolution.ArtifactResolutionException;
import org.eclipse.aether.resolution.ArtifactResult;
import org.eclipse.aether.util.graph.visitor.PreorderNodeListGenerator;

/** Has Maven resolve class paths, and goes on where an artifact cannot be had. */
final class Dependencies {
  /** A substitute may itself need one, but not for ever. */
  private static final int MAX_ROUNDS = 4;

  private final RepositorySystem system;
  private final RepositorySystemSession repositories;
  private final MavenSession session;
  private final MavenProject project;
  private final Findings findings;
  private final Releases releases;
  /** Versions to use instead, by `group:name`. */
  private final Map<String, String> substitutes = new HashMap<>();

  Dependencies(PlexusContainer container, MavenSession session, MavenProject project, Findings findings)
      throws ComponentLookupException {
    this.system = container.lookup(RepositorySystem.class);
    this.repositories = session.getRepositorySession();
    this.session = session;
    this.project = project;
    this.findings = findings;
    this.releases = new Releases(system, repositories, project.getRemoteProjectRepositories());
  }

  /** Dependencies with their files, in the order of the class path. */
  final class Resolved {
    private final List<Dependency> dependencies = new ArrayList<>();

    List<Object> classpath(boolean tests) {
      List<Object> entries = new ArrayList<>();
      for (Dependency dependency : dependencies) {
        if (tests || !dependency.getScope().matches("test|runtime")) {
          entries.add(describe(dependency.getArtifact()));
        }
      }
      return entries;
    }

    Set<org.apache.maven.artifact.Artifact> artifacts() {
      Set<org.apache.maven.artifact.Artifact> artifacts = new LinkedHashSet<>();
      for (Dependency dependency : dependencies) {
        org.apache.maven.artifact.Artifact artifact = RepositoryUtils.toArtifact(dependency.getArtifact());
        artifact.setScope(dependency.getScope());
        artifacts.add(artifact);
      }
      return artifacts;
    }
  }

  Resolved ofProject() {
    return resolve(convert(project.getDependencies()), managed());
  }

  /** For each direct dependency whose POM is not here yet, a job that downloads the POMs of all that it needs. */
  List<Runnable> pomDownloads() {
    List<Runnable> jobs = new ArrayList<>();
    List<Dependency> managed = managed();
    Path local = repositories.getLocalRepository().getBasedir().toPath();
    for (Dependency dependency : convert(project.getDependencies())) {
      Artifact artifact = dependency.getArtifact();
      if (sibling(artifact) == null && artifact.getVersion().matches("\\d[^,]*")
          && !Files.isDirectory(local.resolve(repositoryPath(artifact)).getParent())) {
        jobs.add(() -> collect(Collections.singletonList(dependency), managed));
      }
    }
    return jobs;
  }

  List<Object> ofProcessors(List<org.apache.maven.model.Dependency> processors) {
    List<Dependency> known = convert(project.getDependencies());
    known.addAll(managed());
    for (org.apache.maven.model.Dependency processor : processors) {
      for (Dependency each : known) {
        if (processor.getVersion() == null
            && name(each.getArtifact()).equals(processor.getGroupId() + ":" + processor.getArtifactId())) {
          processor.setVersion(each.getArtifact().getVersion());
        }
      }
    }
    return resolve(convert(processors), new ArrayList<>()).classpath(true);
  }

  private List<Dependency> managed() {
    return project.getDependencyManagement() == null
        ? new ArrayList<>() : convert(project.getDependencyManagement().getDependencies());
  }

  private List<Dependency> convert(List<org.apache.maven.model.Dependency> declared) {
    List<Dependency> converted = new ArrayList<>();
    declared.forEach(each -> converted.add(RepositoryUtils.toDependency(each, repositories.getArtifactTypeRegistry())));
    return converted;
  }

  private Resolved resolve(List<Dependency> direct, List<Dependency> managed) {
    direct.removeIf(dependency -> !pin(dependency.getArtifact()));
    for (int round = 1; ; round++) {
      direct.replaceAll(this::substituted);
      managed.replaceAll(this::substituted);
      Resolved resolved = new Resolved();
      List<Artifact> missing = new ArrayList<>();
      for (Dependency dependency : download(collect(direct, managed))) {
        if (dependency.getArtifact().getFile() != null) {
          resolved.dependencies.add(dependency);
        } else {
          missing.add(dependency.getArtifact());
        }
      }
      boolean again = false;
      for (Artifact artifact : missing) {
        boolean tried = round == MAX_ROUNDS || substitutes.containsKey(name(artifact)) || localPath(artifact) != null;
        String nearest = tried ? null : releases.nearest(artifact);
        if (nearest == null) {
          findings.dropped(name(artifact));
        } else {
          substitute(artifact, nearest);
          managed.add(0, new Dependency(artifact, ""));
          again = true;
        }
      }
      if (!again) {
        return resolved;
      }
    }
  }

  /** Settles a version range. Tells whether the dependency stays. */
  private boolean pin(Artifact artifact) {
    if (!artifact.getVersion().matches("[\\[(].*,.*|LATEST|RELEASE|") || sibling(artifact) != null) {
      return true;
    }
    String version = releases.newestThatLoads(artifact);
    if (version == null) {
      findings.dropped(name(artifact));
    } else {
      substitute(artifact, version);
    }
    return version != null;
  }

  private void substitute(Artifact artifact, String version) {
    substitutes.put(name(artifact), version);
    findings.replaced(name(artifact), artifact.getVersion(), version);
  }

  private Dependency substituted(Dependency dependency) {
    String version = substitutes.get(name(dependency.getArtifact()));
    return version == null ? dependency : dependency.setArtifact(dependency.getArtifact().setVersion(version));
  }

  private List<Dependency> collect(List<Dependency> direct, List<Dependency> managed) {
    CollectRequest request = new CollectRequest(direct, managed, project.getRemoteProjectRepositories());
    request.setRootArtifact(RepositoryUtils.toArtifact(project.getArtifact()));
    DependencyNode root;
    try {
      root = system.collectDependencies(repositories, request).getRoot();
    } catch (DependencyCollectionException failure) {
      root = failure.getResult().getRoot();
      if (root == null) {
        throw new IllegalStateException(failure.getMessage(), failure);
      }
    }
    PreorderNodeListGenerator nodes = new PreorderNodeListGenerator();
    root.accept(nodes);
    List<Dependency> found = nodes.getDependencies(true);
    // One whose POM is beyond reading has no node, but its jar may be sound.
    for (Dependency dependency : direct) {
      if (found.stream().noneMatch(each -> name(each.getArtifact()).equals(name(dependency.getArtifact())))
          && root.getChildren().stream().allMatch(child -> child.getRelocations().isEmpty())) {
        found.add(dependency);
      }
    }
    found.removeIf(dependency -> !dependency.getArtifact().getExtension().equals("jar"));
    return found;
  }

  /** Gives each dependency its file, if it has one. */
  private List<Dependency> download(List<Dependency> dependencies) {
    List<ArtifactRequest> requests = new ArrayList<>();
    for (Dependency dependency : dependencies) {
      if (local(dependency.getArtifact()) == null) {
        requests.add(new ArtifactRequest(dependency.getArtifact(), project.getRemoteProjectRepositories(), null));
      }
    }
    List<ArtifactResult> results;
    try {
      results = system.resolveArtifacts(repositories, requests);
    } catch (ArtifactResolutionException failure) {
      results = failure.getResults();
    }
    Map<Artifact, Artifact> downloaded = new HashMap<>();
    for (ArtifactResult result : results) {
      if (result.isResolved()) {
        downloaded.put(result.getRequest().getArtifact(), result.getArtifact());
      }
    }
    dependencies.replaceAll(each -> each.setArtifact(
        downloaded.getOrDefault(each.getArtifact(), each.getArtifact().setFile(local(each.getArtifact())))));
    return dependencies;
  }

  /** The output of another module, or a jar that the project brings itself. */
  private File local(Artifact artifact) {
    MavenProject sibling = sibling(artifact);
    if (sibling != null) {
      boolean tests = artifact.getClassifier().equals("tests");
      return new File(tests ? sibling.getBuild().getTestOutputDirectory() : sibling.getBuild().getOutputDirectory());
    }
    List<String> places = new ArrayList<>();
    if (localPath(artifact) != null) {
      places.add(localPath(artifact));
    }
    for (Repository repository : project.getModel().getRepositories()) {
      if (String.valueOf(repository.getUrl()).startsWith("file:")) {
        places.add(repository.getUrl().replaceFirst("^file:(//)?", "") + "/" + repositoryPath(artifact));
      }
    }
    places.replaceAll(place -> Reporter.resolve(project, place));
    findings.probes.addAll(places);
    return places.stream().map(File::new).filter(File::isFile).findFirst().orElse(null);
  }

  private MavenProject sibling(Artifact artifact) {
    for (MavenProject other : session.getProjects()) {
      boolean current = artifact.getBaseVersion().equals(other.getVersion()) || artifact.isSnapshot();
      if (other != project && current && name(artifact).equals(other.getGroupId() + ":" + other.getArtifactId())) {
        return other;
      }
    }
    return null;
  }

  private Object describe(Artifact artifact) {
    if (local(artifact) != null) {
      return Json.object(sibling(artifact) != null ? "output" : "file", local(artifact));
    }
    return Json.object("jar", repositoryPath(artifact));
  }

  private static String repositoryPath(Artifact artifact) {
    String classifier = artifact.getClassifier().isEmpty() ? "" : "-" + artifact.getClassifier();
    return String.join("/", artifact.getGroupId().replace('.', '/'), artifact.getArtifactId(),
        artifact.getBaseVersion(), artifact.getArtifactId() + "-" + artifact.getVersion() + classifier + ".jar");
  }

  private static String localPath(Artifact artifact) {
    return artifact.getProperty(ArtifactProperties.LOCAL_PATH, null);
  }

  private static String name(Artifact artifact) {
    return artifact.getGroupId() + ":" + artifact.getArtifactId();
  }
}
