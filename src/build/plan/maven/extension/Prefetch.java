package regminer.plan;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.PlexusContainer;

/** Downloads the POMs of dependencies in parallel. Maven itself would ask for one after the other. */
final class Prefetch {
  /** As many as the gateway answers at once. */
  private static final int THREADS = 8;

  private Prefetch() {}

  static void run(PlexusContainer container, MavenSession session) throws Exception {
    List<Runnable> jobs = new ArrayList<>();
    for (MavenProject project : session.getProjects()) {
      if (!"pom".equals(project.getPackaging()) && (!Request.isGiven() || Request.builds(project))) {
        jobs.addAll(new Dependencies(container, session, project, new Findings()).pomDownloads());
      }
    }
    ExecutorService threads = Executors.newFixedThreadPool(THREADS);
    try {
      List<Future<?>> started = new ArrayList<>();
      jobs.forEach(job -> started.add(threads.submit(job)));
      for (int done = 0; done < started.size(); done++) {
        Progress.show("resolving dependencies", done, started.size());
        try {
          started.get(done).get();
        } catch (ExecutionException failure) {
          // Resolving the module meets the same failure, and repairs or reports it.
        }
      }
    } finally {
      threads.shutdownNow();
    }
  }
}
