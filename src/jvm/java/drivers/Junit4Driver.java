package regminer.drivers;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.Request;
import org.junit.runner.manipulation.Filter;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;
import regminer.Driver;

/** JUnit 4, from 4.0 on, and the JUnit 3 tests that it runs. */
public final class Junit4Driver implements Driver {
    /** {@code method(pkg.Class)}, where a runner may put the case, in brackets or not, after the method. */
    private static final Pattern NAME =
            Pattern.compile("(\\p{javaJavaIdentifierPart}+)(?:\\[(.*)\\]|(.+))?\\([^()]*\\)", Pattern.DOTALL);
    /** {@code [case] values (method)(pkg.Class)}, as the first versions of JUnitParams write it. */
    private static final Pattern CASE_FIRST =
            Pattern.compile("\\[(\\d+)\\] .*\\((\\p{javaJavaIdentifierPart}+)\\)\\([^()]*\\)", Pattern.DOTALL);

    @Override
    public void run(Class<?> type, List<String> methods, String variant, Results results) {
        Request request = Request.aClass(type);
        JUnitCore core = new JUnitCore();
        core.addListener(new Listener(results));
        core.run(methods == null ? request : request.filterWith(new Only(methods, variant)));
    }

    private static String methodOf(Description test) {
        Matcher name = NAME.matcher(test.getDisplayName());
        Matcher caseFirst = CASE_FIRST.matcher(test.getDisplayName());
        return name.matches() ? name.group(1) : caseFirst.matches() ? caseFirst.group(2) : null;
    }

    private static String variantOf(Description test) {
        Matcher name = NAME.matcher(test.getDisplayName());
        Matcher caseFirst = CASE_FIRST.matcher(test.getDisplayName());
        if (caseFirst.matches()) {
            return caseFirst.group(1);
        }
        String variant = !name.matches() ? null : name.group(2) == null ? name.group(3) : name.group(2);
        return variant == null ? null : variant.replaceAll("\\p{Cc}", " ");
    }

    private static final class Only extends Filter {
        private final List<String> methods;
        private final String variant;

        Only(List<String> methods, String variant) {
            this.methods = methods;
            this.variant = variant;
        }

        @Override
        public boolean shouldRun(Description test) {
            for (Description child : test.getChildren()) {
                if (shouldRun(child)) {
                    return true;
                }
            }
            // Some runners ask about a method as a whole, and then run all its cases.
            return methods.contains(methodOf(test))
                    && (variant == null || variantOf(test) == null || variant.equals(variantOf(test)));
        }

        @Override
        public String describe() {
            return methods.toString();
        }
    }

    private static final class Listener extends RunListener {
        private final Results results;
        private final Set<Description> reported = new HashSet<>();

        Listener(Results results) {
            this.results = results;
        }

        @Override
        public void testStarted(Description test) {
            results.started(methodOf(test));
        }

        @Override
        public void testFailure(Failure failure) {
            Description test = failure.getDescription();
            reported.add(test);
            if (test.getDisplayName().startsWith("initializationError")) {
                results.refused(String.valueOf(failure.getException()));
            } else {
                results.failed(methodOf(test), variantOf(test), failure.getException());
            }
        }

        // No @Override: JUnit has this method only from 4.5.
        public void testAssumptionFailure(Failure failure) {
            Description test = failure.getDescription();
            reported.add(test);
            results.skipped(methodOf(test), variantOf(test), String.valueOf(failure.getException()));
        }

        @Override
        public void testIgnored(Description test) {
            reported.add(test);
            results.skipped(methodOf(test), variantOf(test), "the test is ignored");
        }

        @Override
        public void testFinished(Description test) {
            if (!reported.remove(test) && methodOf(test) != null) {
                results.passed(methodOf(test), variantOf(test));
            }
        }
    }
}
