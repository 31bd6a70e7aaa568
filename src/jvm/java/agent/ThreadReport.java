package regminer;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadInfo;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import regminer.trace.Accesses;

/** What the threads of a run did, and where they are stuck at its end. */
final class ThreadReport {
    private ThreadReport() {
    }

    /** The classes are those of the project and its tests. Threads that are in none of them are left out. */
    static Json of(Set<String> classes) {
        List<Json> sites = new ArrayList<>();
        for (Accesses.Site site : Accesses.sites()) {
            Json threads = new Json();
            site.millisByThread.forEach((thread, millis) -> threads.put(thread.toString(), millis));
            sites.add(new Json().put("site", site.name).put("hits", site.hits).put("threads", threads)
                    .put("was_unlocked", site.wasUnlocked));
        }
        List<Json> pauses = new ArrayList<>();
        for (Accesses.Pause pause : Accesses.pauses()) {
            synchronized (pause) {
                pauses.add(new Json().put("before", steps(pause.before)).put("meanwhile", steps(pause.meanwhile()))
                        .put("after", steps(pause.after)));
            }
        }
        return new Json().put("sites", sites).put("pauses", pauses).put("stuck", stuck(classes));
    }

    private static List<Json> steps(Collection<Accesses.Step> steps) {
        List<Json> list = new ArrayList<>();
        for (Accesses.Step step : steps) {
            list.add(new Json().put("thread", step.thread).put("site", step.site).put("holds_lock", step.holdsLock));
        }
        return list;
    }

    private static List<Json> stuck(Set<String> classes) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long[] found = threads.findDeadlockedThreads();
        long[] deadlocked = found == null ? new long[0] : found;
        List<Json> stuck = new ArrayList<>();
        for (ThreadInfo thread : threads.dumpAllThreads(false, false)) {
            List<Json> frames = new ArrayList<>();
            boolean isOurs = false;
            for (StackTraceElement frame : thread.getStackTrace()) {
                isOurs |= classes.contains(frame.getClassName());
                frames.add(new Json().put("class", frame.getClassName()).put("method", frame.getMethodName())
                        .put("line", Math.max(0, frame.getLineNumber())));
            }
            Thread.State state = thread.getThreadState();
            if (isOurs && (state == Thread.State.BLOCKED || state == Thread.State.WAITING)) {
                stuck.add(new Json().put("thread", thread.getThreadName()).put("owner", thread.getLockOwnerName())
                        .put("lock", thread.getLockName()).put("frames", frames)
                        .put("is_deadlocked", Arrays.stream(deadlocked).anyMatch(id -> id == thread.getThreadId())));
            }
        }
        return stuck;
    }
}
