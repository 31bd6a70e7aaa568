package regminer.trace;

/**
 * The wall clock as instrumented code sees it: the real one, moved by whole seconds. It keeps running, so durations and
 * timed waits are as they were.
 */
public final class Clock {
    private static long shiftSeconds;
    private static boolean wasRead;

    private Clock() {
    }

    /** Makes it that time now, in seconds since 1970, or the real time if it is null. */
    public static void startAt(Long second) {
        shiftSeconds = second == null ? 0 : second - System.currentTimeMillis() / 1000;
        wasRead = false;
    }

    /** Whether the project or one of its libraries has read it since it was started. */
    public static boolean wasRead() {
        return wasRead;
    }

    /** Takes the place of {@link System#currentTimeMillis}. */
    public static long currentTimeMillis() {
        noteReading();
        return System.currentTimeMillis() + 1000 * shiftSeconds;
    }

    /** Converts a second of this clock, from which {@code java.time} asks the JVM for the time that has passed. */
    public static long realSecond(long second) {
        noteReading();
        return second - shiftSeconds;
    }

    /** Converts the time that a thread is parked for, which is a deadline on this clock if it is absolute. */
    public static long realParkTime(long time, boolean isAbsolute) {
        if (!isAbsolute || time <= 0) {
            return time;
        }
        long real = time - 1000 * shiftSeconds;
        boolean hasOverflowed = shiftSeconds < 0 && real < time;
        return hasOverflowed ? Long.MAX_VALUE : Math.max(real, 1);
    }

    private static void noteReading() {
        if (!wasRead && Trace.isCalledByProject()) {
            wasRead = true;
        }
    }
}
