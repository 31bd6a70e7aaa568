package regminer.drivers;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.testng.ITestNGListener;
import org.testng.ITestResult;
import org.testng.TestListenerAdapter;
import org.testng.TestNG;
import org.testng.annotations.Test;
import org.testng.xml.XmlClass;
import org.testng.xml.XmlSuite;
import org.testng.xml.XmlTest;
import regminer.Driver;

/** TestNG. A case is named by the number of its row of data, from 0. */
public final class TestNgDriver implements Driver {
    @Override
    public void run(Class<?> type, List<String> methods, String variant, Results results) {
        XmlClass xmlClass = new XmlClass(type);
        if (methods != null) {
            Set<String> names = new LinkedHashSet<>();
            for (String method : methods) {
                addWithDependencies(type, method, names);
            }
            include(xmlClass, names);
        }
        XmlSuite suite = new XmlSuite();
        suite.setName("regminer");
        suite.setVerbose(0);
        XmlTest test = new XmlTest(suite);
        test.setName("regminer");
        test.setXmlClasses(new ArrayList<>(Collections.singletonList(xmlClass)));

        TestNG testng = new TestNG(false);
        testng.setVerbose(0);
        testng.setXmlSuites(new ArrayList<>(Collections.singletonList(suite)));
        ITestNGListener listener = new Listener(results);
        testng.addListener(listener);
        testng.run();
    }

    /** Early releases of TestNG 5 have no {@code XmlInclude}, and take the names themselves. */
    private static void include(XmlClass xmlClass, Set<String> names) {
        try {
            List<Object> includes = new ArrayList<>();
            try {
                Class<?> type = Class.forName("org.testng.xml.XmlInclude");
                for (String name : names) {
                    includes.add(type.getConstructor(String.class).newInstance(name));
                }
            } catch (ClassNotFoundException early) {
                includes.addAll(names);
            }
            XmlClass.class.getMethod("setIncludedMethods", List.class).invoke(xmlClass, includes);
        } catch (ReflectiveOperationException failure) {
            throw new IllegalStateException(failure);
        }
    }

    private static void addWithDependencies(Class<?> type, String name, Set<String> names) {
        if (!names.add(name)) {
            return;
        }
        for (Method method : type.getMethods()) {
            Test test = method.getName().equals(name) ? method.getAnnotation(Test.class) : null;
            for (String dependency : test == null ? new String[0] : test.dependsOnMethods()) {
                addWithDependencies(type, dependency, names);
            }
        }
    }

    private static final class Listener extends TestListenerAdapter {
        private final Results results;
        private final Map<String, Integer> rows = new HashMap<>();

        Listener(Results results) {
            this.results = results;
        }

        @Override
        public void onTestStart(ITestResult result) {
            results.started(result.getMethod().getMethodName());
        }

        @Override
        public void onTestSuccess(ITestResult result) {
            results.passed(result.getMethod().getMethodName(), variantOf(result));
        }

        @Override
        public void onTestFailure(ITestResult result) {
            results.failed(result.getMethod().getMethodName(), variantOf(result), result.getThrowable());
        }

        @Override
        public void onTestSkipped(ITestResult result) {
            results.skipped(
                    result.getMethod().getMethodName(), variantOf(result), String.valueOf(result.getThrowable()));
        }

        @Override
        public void onConfigurationFailure(ITestResult result) {
            results.failed(null, null, result.getThrowable());
        }

        private synchronized String variantOf(ITestResult result) {
            if (result.getParameters() == null || result.getParameters().length == 0) {
                return null;
            }
            return String.valueOf(rows.merge(result.getMethod().getMethodName(), 1, Integer::sum) - 1);
        }
    }
}
