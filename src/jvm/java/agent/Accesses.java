package regminer.trace;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

/** Which threads came to which sites in the current run, and what happened around the pauses of its schedule. */
public final class Accesses {
    private static final int MAX_THREADS_OF_SITE = 4;
    private static final int MAX_VISITS_OF_THREAD = 3;
    private static final int MAX_HITS = 1000;
    private static final int MAX_PAUSES = 8;
    /** How many steps of a paused thread are kept, before its pause and after it. */
    private static final int NEARBY_STEPS = 24;
    private static final int MAX_STEPS_MEANWHILE = 200_000;

    private static volatile Accesses current = new Accesses();

    private final long start = System.nanoTime();
    private final Map<String, Site> sites = new ConcurrentHashMap<>();
    private final List<Site> sitesInOrder = new ArrayList<>();
    private final List<Pause> pauses = new CopyOnWriteArrayList<>();
    private final Map<Object, Integer> threadNumbers = new IdentityHashMap<>();
    private final ThreadLocal<ThreadState> states = new ThreadLocal<>();

    /** A site that was reached. */
    public static final class Site {
        public final String name;
        /** For the first threads that came once the test had started one, the times of their first visits. */
        public final Map<Integer, List<Long>> millisByThread = new ConcurrentHashMap<>();
        /** Threads may lose each other's counts, which does no harm. */
        public int hits;
        /** Whether a thread came that held no lock. */
        public boolean wasUnlocked;

        Site(String name) {
            this.name = name;
        }
    }

    /** One thread's visit of a site. */
    public static final class Step {
        public final String thread;
        public final String site;
        public final boolean holdsLock;
        /** The object whose field it accesses, if any. */
        private final Object holder;

        Step(ThreadState state, String site, Object holder) {
            this.holder = holder;
            thread = state.name;
            this.site = site;
            holdsLock = state.locks > 0;
        }
    }

    /** One pause of a thread. Its lists are guarded by its monitor. */
    public static final class Pause {
        public final List<Step> before = new ArrayList<>();
        public final List<Step> after = new ArrayList<>();
        private final List<Step> ofOthers = new ArrayList<>();
        private ThreadState paused;
        private volatile boolean isOver;

        /** Once the pause is over, no thread takes the monitor for a step that is not kept. */
        private boolean wants(ThreadState state) {
            return state == paused ? after.size() < NEARBY_STEPS : !isOver && ofOthers.size() < MAX_STEPS_MEANWHILE;
        }

        private synchronized void add(ThreadState state, Step step) {
            (state == paused ? after : ofOthers).add(step);
        }

        /** The first visit of each site by each other thread, but for fields of objects that are no concern of this. */
        public synchronized List<Step> meanwhile() {
            Set<Object> holders = Collections.newSetFromMap(new IdentityHashMap<>());
            holders.add(null);
            before.forEach(step -> holders.add(step.holder));
            after.forEach(step -> holders.add(step.holder));
            Set<String> seen = new HashSet<>();
            List<Step> steps = new ArrayList<>(ofOthers);
            steps.removeIf(step -> !holders.contains(step.holder) || !seen.add(step.thread + step.site));
            return steps;
        }
    }

    /** What is known of one thread. */
    private static final class ThreadState {
        final Deque<Step> latest = new ArrayDeque<>();
        Integer number;
        String name;
        /** An exception that leaves a synchronized method is not seen, so this may be too high. */
        int locks;
    }

    private Accesses() {
    }

    public static void restart() {
        current = new Accesses();
    }

    /** The sites in the order in which they were first reached. */
    public static List<Site> sites() {
        Accesses run = current;
        synchronized (run) {
            return new ArrayList<>(run.sitesInOrder);
        }
    }

    public static List<Pause> pauses() {
        return current.pauses;
    }

    /** Called just before the operation of a site, which may take a lock (1) or release one (-1). */
    public static void visit(Object holder, String name, int lockChange) {
        Accesses run = current;
        ThreadState state = run.state();
        Site site = run.sites.get(name);
        if (site == null) {
            site = run.add(name);
        }
        // Threads that write to one object at every visit would slow each other down.
        if (site.hits < MAX_HITS) {
            site.hits++;
        }
        if (!site.wasUnlocked && state.locks == 0) {
            site.wasUnlocked = true;
        }
        List<Long> visits = site.millisByThread.get(state.number);
        if (visits == null && site.millisByThread.size() < MAX_THREADS_OF_SITE && Trace.STARTED.contains("thread")) {
            visits = new CopyOnWriteArrayList<>();
            site.millisByThread.put(state.number, visits);
        }
        if (visits != null && visits.size() < MAX_VISITS_OF_THREAD) {
            visits.add((System.nanoTime() - run.start) / 1_000_000);
        }
        Step step = new Step(state, name, holder);
        state.locks = Math.max(0, state.locks + lockChange);
        state.latest.addLast(step);
        if (state.latest.size() > NEARBY_STEPS) {
            state.latest.removeFirst();
        }
        for (Pause pause : run.pauses) {
            if (pause.wants(state)) {
                pause.add(state, step);
            }
        }
    }

    static Pause beginPause() {
        Accesses run = current;
        Pause pause = new Pause();
        pause.paused = run.state();
        pause.before.addAll(pause.paused.latest);
        if (run.pauses.size() < MAX_PAUSES) {
            run.pauses.add(pause);
        }
        return pause;
    }

    static void endPause(Pause pause) {
        pause.isOver = true;
    }

    static void cancelPause(Pause pause) {
        current.pauses.remove(pause);
    }

    private synchronized Site add(String name) {
        if (!sites.containsKey(name)) {
            sites.put(name, new Site(name));
            sitesInOrder.add(sites.get(name));
        }
        return sites.get(name);
    }

    private ThreadState state() {
        ThreadState state = states.get();
        if (state == null) {
            state = new ThreadState();
            // All threads on which a framework runs the test are one.
            Object thread = Trace.logicalThread(Thread.currentThread());
            state.name = thread == Thread.currentThread() ? Thread.currentThread().getName() : "main";
            synchronized (this) {
                threadNumbers.putIfAbsent(thread, threadNumbers.size());
                state.number = threadNumbers.get(thread);
            }
            states.set(state);
        }
        return state;
    }
}
