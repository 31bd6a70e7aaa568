package regminer;

import java.util.List;

/** Runs tests through one framework. Each driver is compiled against the project's own copy of it. */
public interface Driver {
    /**
     * Runs some methods of the class, or every test in it if {@code methods} is null. If {@code variant} is not
     * null, only that case of a parameterised test is wanted; a driver may still run and report the others.
     */
    void run(Class<?> type, List<String> methods, String variant, Results results) throws Exception;

    /** Where a driver reports. A null method stands for the class as a whole, as when its set-up fails. */
    interface Results {
        void started(String method);

        void passed(String method, String variant);

        void failed(String method, String variant, Throwable cause);

        void skipped(String method, String variant, String reason);

        /** The framework cannot run the class at all. */
        void refused(String reason);
    }
}
