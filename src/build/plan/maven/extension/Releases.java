package regminer.plan;

import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.apache.maven.artifact.versioning.ComparableVersion;
import org.eclipse.aether.RepositorySystem;
import org.eclipse.aether.RepositorySystemSession;
import org.eclipse.aether.artifact.Artifact;
import org.eclipse.aether.repository.RemoteRepository;
import org.eclipse.aether.resolution.ArtifactRequest;
import org.eclipse.aether.resolution.ArtifactResolutionException;
import org.eclipse.aether.resolution.VersionRangeRequest;
import org.eclipse.aether.resolution.VersionRangeResolutionException;
import org.eclipse.aether.resolution.VersionRangeResult;

/** Chooses among the published versions of an artifact. */
final class Releases {
  private static final String UNFINISHED = "(?i).*(snapshot|alpha|beta|[.-](rc|cr|m|ea)[.-]?\\d+).*";

  private final RepositorySystem system;
  private final RepositorySystemSession session;
  private final List<RemoteRepository> repositories;

  Releases(RepositorySystem system, RepositorySystemSession session, List<RemoteRepository> repositories) {
    this.system = system;
    this.session = session;
    this.repositories = repositories;
  }

  /** The first release after the one wanted, or else the last before it. Null if there is none. */
  String nearest(Artifact artifact) {
    ComparableVersion wanted = new ComparableVersion(artifact.getBaseVersion());
    String nearest = null;
    for (String version : within(artifact, "[0,)")) {
      int order = new ComparableVersion(version).compareTo(wanted);
      nearest = order == 0 ? nearest : version;
      if (order > 0) {
        break;
      }
    }
    return nearest;
  }

  /** A range goes on growing after its commit, and comes to take in releases that the JDK cannot load. */
  String newestThatLoads(Artifact artifact) {
    List<String> versions = within(artifact, artifact.getVersion().contains(",") ? artifact.getVersion() : "[0,)");
    int low = 0;
    int high = versions.size() - 1;
    while (low < high) {
      int middle = (low + high + 1) / 2;
      if (loads(artifact.setVersion(versions.get(middle)))) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return versions.isEmpty() ? null : versions.get(low);
  }

  /** Oldest first. Unfinished versions count only where there is no other. */
  private List<String> within(Artifact artifact, String range) {
    List<String> versions = new ArrayList<>();
    try {
      VersionRangeResult result =
          system.resolveVersionRange(session, new VersionRangeRequest(artifact.setVersion(range), repositories, null));
      result.getVersions().forEach(version -> versions.add(version.toString()));
    } catch (VersionRangeResolutionException malformed) {
      return versions;
    }
    if (!versions.stream().allMatch(version -> version.matches(UNFINISHED))) {
      versions.removeIf(version -> version.matches(UNFINISHED));
    }
    return versions;
  }

  private boolean loads(Artifact artifact) {
    try {
      File jar =
          system.resolveArtifact(session, new ArtifactRequest(artifact, repositories, null)).getArtifact().getFile();
      return classVersion(jar) <= Double.parseDouble(System.getProperty("java.class.version"));
    } catch (ArtifactResolutionException | IOException failure) {
      return false;
    }
  }

  private static int classVersion(File jar) throws IOException {
    try (ZipFile zip = new ZipFile(jar)) {
      for (ZipEntry entry : Collections.list(zip.entries())) {
        // No package has a hyphen, so this passes over `module-info` and `META-INF/versions`.
        if (entry.getName().endsWith(".class") && !entry.getName().contains("-")) {
          return (int) new DataInputStream(zip.getInputStream(entry)).readLong() & 0xffff;
        }
      }
    }
    return 0;
  }
}
