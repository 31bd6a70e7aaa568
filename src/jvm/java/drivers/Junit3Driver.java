package regminer.drivers;

import java.util.Collections;
import java.util.List;
import junit.framework.Test;
import junit.framework.TestCase;
import junit.framework.TestFailure;
import junit.framework.TestResult;
import junit.framework.TestSuite;
import regminer.Driver;

/** JUnit 3.8. */
public final class Junit3Driver implements Driver {
    @Override
    public void run(Class<?> type, List<String> methods, String variant, Results results) {
        for (Object test : Collections.list(new TestSuite(type.asSubclass(TestCase.class)).tests())) {
            // For a class that it cannot run, JUnit makes up a failing test of a class of its own.
            String name = type.isInstance(test) ? ((TestCase) test).getName() : null;
            if (name == null || methods != null && !methods.contains(name)) {
                continue;
            }
            TestResult result = new TestResult();
            results.started(name);
            ((Test) test).run(result);
            if (result.wasSuccessful()) {
                results.passed(name, null);
            } else {
                Object failure = (result.errorCount() > 0 ? result.errors() : result.failures()).nextElement();
                results.failed(name, null, ((TestFailure) failure).thrownException());
            }
        }
    }
}
