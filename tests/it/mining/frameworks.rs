//! Tests are run by their own frameworks. Each of these shows its regression only if the framework's features work.

use regminer::model::Framework;

use super::{Outcome, names};
use crate::support::Project;

/// `twice` comes to be wrong for 3 alone, and `check` stops throwing.
#[track_caller]
fn assert_found(framework: Framework, sources: &[(&str, &str)], expected: &[&str]) {
    let mut project = Project::maven(framework);
    let members = "static int twice(int n) { return n * 2; }\n\
        static void check() { throw new IllegalStateException(); }";
    let wc = project.class("Calc", members).commit("Add");
    let ric = project.edit("Calc", "n * 2", "n * n").edit("Calc", "throw new", "new").commit("Break");
    for (name, source) in sources {
        project.test_source(name, source);
    }
    let rfc = project.class("Calc", members).commit("Fix");
    let outcome = Outcome::of(project, &[]);
    let record = outcome.fixed_by(rfc);
    let mut tests = names(record);
    tests.sort();
    assert_eq!((record.wc, record.ric, &tests[..]), (wc, ric, expected));
}

#[test]
fn junit_3_with_an_inherited_test_and_set_up() {
    let base = "public abstract class Base extends junit.framework.TestCase {
        int n;
        public void testDoubles() { assertEquals(6, Calc.twice(n)); }
    }";
    let test = "public class CalcTest extends Base { protected void setUp() { n = 3; } }";
    assert_found(Framework::Junit3, &[("Base", base), ("CalcTest", test)], &["demo.CalcTest#testDoubles"]);
}

#[test]
fn junit_4_with_parameters_a_rule_and_an_expected_exception() {
    let test = "import org.junit.*;
    import org.junit.runners.Parameterized;
    @org.junit.runner.RunWith(Parameterized.class)
    public class CalcTest {
        @Rule public org.junit.rules.TemporaryFolder folder = new org.junit.rules.TemporaryFolder();
        @Parameterized.Parameter public int n;
        @Parameterized.Parameters public static Object[] data() { return new Object[] {2, 3}; }
        @Test public void doubles() { folder.getRoot(); Assert.assertEquals(n + n, Calc.twice(n)); }
        @Test(expected = IllegalStateException.class) public void checks() { Assume.assumeTrue(n == 2); Calc.check(); }
    }";
    assert_found(Framework::Junit4, &[("CalcTest", test)], &["demo.CalcTest#checks[0]", "demo.CalcTest#doubles[1]"]);
}

#[test]
fn junit_5_with_a_nested_parameterised_test() {
    let test = "import org.junit.jupiter.api.*;
    import org.junit.jupiter.params.*;
    class CalcTest {
        int two;
        @BeforeEach void prepare() { two = 2; }
        @Nested class Twice {
            @ParameterizedTest @org.junit.jupiter.params.provider.ValueSource(ints = {2, 3})
            void doubles(int n) { Assertions.assertEquals(two * n, Calc.twice(n)); }
        }
    }";
    assert_found(Framework::Junit5, &[("CalcTest", test)], &["demo.CalcTest$Twice#doubles[2]"]);
}

#[test]
fn testng_with_a_data_provider_and_an_expected_exception() {
    let test = r#"import org.testng.annotations.*;
    public class CalcTest {
        int two;
        @BeforeMethod public void prepare() { two = 2; }
        @DataProvider public Object[][] numbers() { return new Object[][] {{2}, {3}}; }
        @Test(dataProvider = "numbers") public void doubles(int n) { org.testng.Assert.assertEquals(Calc.twice(n), two * n); }
        @Test(expectedExceptions = IllegalStateException.class) public void checks() { Calc.check(); }
    }"#;
    assert_found(Framework::TestNg, &[("CalcTest", test)], &["demo.CalcTest#checks", "demo.CalcTest#doubles[1]"]);
}
