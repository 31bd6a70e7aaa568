package regminer.trace;

/**
 * The delay of a schedule, during one run. A thread that comes to its site is paused. If the delay has a partner, that
 * happens once, when another thread is at the partner's site too: whichever comes first waits for the other.
 */
public final class Delay {
    private static volatile Delay current = new Delay(0, 0, 0, 0, new long[2]);

    private final long millis;
    private final long hits;
    private final long threads;
    /** How long a thread waits for its partner, or 0 if there is none. */
    private final long meetingMillis;
    private final ThreadLocal<long[]> hitsOfThread = new ThreadLocal<>();
    /** These three have an entry for the site, and one for the partner. */
    private final long[] skipped;
    private final int[] waiting = new int[2];
    private final int[] threadsDelayed = new int[2];
    private long delayedMillis;
    private boolean haveMet;

    private Delay(long millis, long hits, long threads, long meetingMillis, long[] skipped) {
        this.skipped = skipped;
        this.millis = millis;
        this.hits = hits;
        this.threads = threads;
        this.meetingMillis = meetingMillis;
    }

    public static void start(long millis, long hits, long threads, long meetingMillis, long[] skipped) {
        current = new Delay(millis, hits, threads, meetingMillis, skipped);
    }

    /** How long all threads together have been delayed. Null unless a thread has come to each of the sites. */
    public static Long delayedMillis() {
        Delay delay = current;
        synchronized (delay) {
            int[] delayed = delay.threadsDelayed;
            boolean hasFired = delayed[0] > 0 && (delay.meetingMillis == 0 || delayed[1] > 0);
            return hasFired ? Long.valueOf(delay.delayedMillis) : null;
        }
    }

    public static void atSite() {
        Delay delay = current;
        if (!delay.takesHit(0)) {
            return;
        }
        // The partner may be far ahead by the time that this thread wakes from their meeting.
        Accesses.Pause pause = Accesses.beginPause();
        if (delay.meetingMillis == 0 || delay.meet(0)) {
            delay.sleep();
            Accesses.endPause(pause);
        } else {
            Accesses.cancelPause(pause);
        }
    }

    public static void atPartner() {
        Delay delay = current;
        if (delay.takesHit(1)) {
            delay.meet(1);
        }
    }

    private boolean takesHit(int side) {
        if (hitsOfThread.get() == null) {
            hitsOfThread.set(new long[] {-skipped[0], -skipped[1]});
        }
        long[] own = hitsOfThread.get();
        if (own[side] < 0 || own[side] >= hits) {
            own[side]++;
            return false;
        }
        synchronized (this) {
            boolean isDelayed = !haveMet && (own[side] > 0 || threadsDelayed[side]++ < threads);
            own[side] = isDelayed ? own[side] + 1 : hits;
            return isDelayed;
        }
    }

    private synchronized boolean meet(int side) {
        haveMet |= waiting[1 - side] > 0;
        notifyAll();
        waiting[side]++;
        long deadline = System.nanoTime() + meetingMillis * 1_000_000;
        boolean wasInterrupted = false;
        while (!haveMet && millisUntil(deadline) > 0) {
            try {
                wait(Math.max(1, millisUntil(deadline)));
            } catch (InterruptedException e) {
                wasInterrupted = true;
            }
        }
        waiting[side]--;
        delayedMillis += meetingMillis - Math.max(0, millisUntil(deadline));
        restore(wasInterrupted);
        return haveMet;
    }

    /** As when the system takes a thread's core away, an interrupt neither ends the pause nor is lost. */
    private void sleep() {
        synchronized (this) {
            delayedMillis += millis;
        }
        long deadline = System.nanoTime() + millis * 1_000_000;
        boolean wasInterrupted = false;
        for (long left = millis; left > 0; left = millisUntil(deadline)) {
            try {
                Thread.sleep(left);
            } catch (InterruptedException e) {
                wasInterrupted = true;
            }
        }
        restore(wasInterrupted);
    }

    private static long millisUntil(long deadline) {
        return (deadline - System.nanoTime()) / 1_000_000;
    }

    private static void restore(boolean wasInterrupted) {
        if (wasInterrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
