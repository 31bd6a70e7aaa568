package regminer;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Tells an endless loop from a test that is still starting up, or waiting: the loop computes, and loads no class. */
final class SpinWatch {
    private static final long FIRST_LOOK_MILLIS = 200;
    private static final long LOOK_MILLIS = 50;

    private SpinWatch() {
    }

    /**
     * Waits up to {@code limitMillis} for a test to end. True as soon as its threads have computed for
     * {@code spinMillis} since the last class was loaded.
     */
    static boolean spins(Thread test, ThreadGroup threads, long spinMillis, long limitMillis)
            throws InterruptedException {
        long start = System.nanoTime();
        long classes = -1;
        long quietSince = 0;
        long cpuBefore = 0;
        test.join(FIRST_LOOK_MILLIS);
        while (test.isAlive() && System.nanoTime() - start < limitMillis * 1_000_000) {
            long loaded = ManagementFactory.getClassLoadingMXBean().getTotalLoadedClassCount();
            if (loaded != classes) {
                classes = loaded;
                quietSince = System.nanoTime();
                cpuBefore = cpuNanos(threads);
            } else if (Math.min(System.nanoTime() - quietSince, cpuNanos(threads) - cpuBefore)
                    > spinMillis * 1_000_000) {
                return true;
            }
            test.join(LOOK_MILLIS);
        }
        return false;
    }

    private static long cpuNanos(ThreadGroup group) {
        ThreadMXBean clocks = ManagementFactory.getThreadMXBean();
        Thread[] threads = new Thread[group.activeCount() + 1];
        long sum = 0;
        for (int i = group.enumerate(threads) - 1; i >= 0; i--) {
            sum += Math.max(0, clocks.getThreadCpuTime(threads[i].getId()));
        }
        return sum;
    }
}
