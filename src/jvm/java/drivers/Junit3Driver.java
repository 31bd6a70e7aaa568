package regminer.drivers;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import junit.framework.AssertionFailedError;
import junit.framework.Test;
import junit.framework.TestCase;
import junit.framework.TestListener;
import junit.framework.TestResult;
import junit.framework.TestSuite;
import regminer.Driver;

/** JUnit 3.8. */
public final class Junit3Driver implements Driver {
    @Override
    public void run(Class<?> type, List<String> methods, String variant, Results results) throws Exception {
        TestResult result = new TestResult();
        result.addListener(new Listener(results));
        List<Test> own = ownTests(type, methods);
        Method suite = suiteMethod(type);
        if (suite == null || methods != null && !own.isEmpty()) {
            for (Test test : own) {
                test.run(result);
            }
            return;
        }
        try {
            ((Test) suite.invoke(null)).run(result);
        } catch (InvocationTargetException e) {
            results.failed(null, null, e.getCause());
        }
    }

    /** The test methods of the class that are among {@code methods}, or all if that is null. */
    private static List<Test> ownTests(Class<?> type, List<String> methods) {
        List<Test> tests = new ArrayList<>();
        if (TestCase.class.isAssignableFrom(type)) {
            for (Object test : Collections.list(new TestSuite(type.asSubclass(TestCase.class)).tests())) {
                // For a class that it cannot run, JUnit makes up a failing test of a class of its own.
                String name = type.isInstance(test) ? ((TestCase) test).getName() : null;
                if (name != null && (methods == null || methods.contains(name))) {
                    tests.add((Test) test);
                }
            }
        }
        return tests;
    }

    /** The static method {@code suite()}, or null. */
    private static Method suiteMethod(Class<?> type) {
        try {
            Method suite = type.getMethod("suite");
            return Modifier.isStatic(suite.getModifiers()) ? suite : null;
        } catch (NoSuchMethodException e) {
            return null;
        }
    }

    private static final class Listener implements TestListener {
        /** A suite may give its tests any name. What follows the first word is the case. */
        private static final Pattern NAME = Pattern.compile("(\\p{javaJavaIdentifierPart}+)(?:\\[(.*)\\]|(.+))?");

        private final Results results;
        private boolean hasFailed;
        /** Null outside a test, as when the set-up of a suite fails. */
        private String method;
        private String variant;

        Listener(Results results) {
            this.results = results;
        }

        @Override
        public void startTest(Test test) {
            String text = test instanceof TestCase ? ((TestCase) test).getName() : test.toString();
            Matcher name = NAME.matcher(String.valueOf(text).replaceAll("\\p{Cc}", " "));
            boolean isNamed = name.matches();
            method = isNamed ? name.group(1) : "test";
            variant = !isNamed ? null : name.group(2) == null ? name.group(3) : name.group(2);
            hasFailed = false;
            results.started(method);
        }

        @Override
        public void addError(Test test, Throwable cause) {
            hasFailed = true;
            results.failed(method, variant, cause);
        }

        @Override
        public void addFailure(Test test, AssertionFailedError cause) {
            addError(test, cause);
        }

        @Override
        public void endTest(Test test) {
            if (!hasFailed) {
                results.passed(method, variant);
            }
            method = null;
            variant = null;
        }
    }
}
