package regminer.drivers;

import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.Launcher;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import regminer.Driver;

/** The JUnit Platform. A case is named by the number of its invocation, from 1. */
public final class Junit5Driver implements Driver {
    private static final Pattern INVOCATION = Pattern.compile(":#(\\d+)\\]");

    @Override
    public void run(Class<?> type, List<String> methods, String variant, Results results) {
        // A nested class is a class of its own to us, so its tests do not run with those of the outer one.
        PostDiscoveryFilter only = test -> {
            TestSource source = test.getSource().orElse(null);
            return FilterResult.includedIf(!(source instanceof MethodSource)
                    || isOf(type, ((MethodSource) source).getClassName())
                    && (methods == null || methods.contains(((MethodSource) source).getMethodName())));
        };
        Launcher launcher = LauncherFactory.create();
        launcher.execute(LauncherDiscoveryRequestBuilder.request().selectors(DiscoverySelectors.selectClass(type))
                .filters(only).build(), new Listener(results));
    }

    /** A class that is nested in a base class can run only as part of an heir. */
    private static boolean isOf(Class<?> type, String className) {
        for (Class<?> base = type.getSuperclass(); base != null; base = base.getSuperclass()) {
            if (className.startsWith(base.getName() + "$") && !type.getName().startsWith(base.getName() + "$")) {
                return true;
            }
        }
        return className.equals(type.getName());
    }

    private static final class Listener implements TestExecutionListener {
        private final Results results;
        private TestPlan plan;

        Listener(Results results) {
            this.results = results;
        }

        @Override
        public void testPlanExecutionStarted(TestPlan started) {
            plan = started;
        }

        @Override
        public void executionStarted(TestIdentifier test) {
            if (test.isTest()) {
                results.started(methodOf(test));
            }
        }

        @Override
        public void executionSkipped(TestIdentifier test, String reason) {
            results.skipped(methodOf(test), variantOf(test), reason);
        }

        @Override
        public void executionFinished(TestIdentifier test, TestExecutionResult result) {
            Throwable cause = result.getThrowable().orElse(null);
            if (result.getStatus() == TestExecutionResult.Status.SUCCESSFUL) {
                if (test.isTest()) {
                    results.passed(methodOf(test), variantOf(test));
                }
            } else if (result.getStatus() == TestExecutionResult.Status.FAILED && cause != null
                    && test.getParentId().isPresent()) {
                results.failed(methodOf(test), variantOf(test), cause);
            } else {
                results.skipped(methodOf(test), variantOf(test), String.valueOf(cause));
            }
        }

        /** A dynamic test may have no source of its own; its factory has. */
        private String methodOf(TestIdentifier test) {
            TestSource source = test.getSource().orElse(null);
            return source instanceof MethodSource ? ((MethodSource) source).getMethodName()
                    : plan.getParent(test).map(this::methodOf).orElse(null);
        }

        private static String variantOf(TestIdentifier test) {
            String variant = null;
            for (Matcher number = INVOCATION.matcher(test.getUniqueId()); number.find();) {
                variant = variant == null ? number.group(1) : variant + "." + number.group(1);
            }
            return variant;
        }
    }
}
