//! What is a test, as JUnit 3, 4 and 5 and TestNG see it, and where tests are kept.

use super::{Declaration, Kind};

/// Besides those whose names end in `Test`.
const TEST_ANNOTATIONS: [&str; 3] = ["TestFactory", "TestTemplate", "Theory"];
/// These have a method called, but never as a test. So have those whose names begin with `Before` or `After`.
const CALLBACK_ANNOTATIONS: [&str; 9] =
    ["Override", "PostConstruct", "PreDestroy", "Inject", "Autowired", "Setup", "TearDown", "Benchmark", "Subscribe"];
/// These make no framework call a member of its own accord.
const PASSIVE_ANNOTATIONS: [&str; 6] =
    ["SuppressWarnings", "Deprecated", "SafeVarargs", "DataProvider", "Ignore", "Disabled"];
const JUNIT3_FIXTURES: [&str; 4] = ["setUp", "tearDown", "runTest", "runBare"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Test,
    /// A method with an annotation that we do not know, such as the project's own. Only the framework can tell whether
    /// it is a test or a fixture.
    Unknown,
    /// It may take part in every test of its class without being named: set-up, a rule, a constructor, an override.
    Fixture,
    /// It matters only to code that names it.
    Helper,
}

pub fn role(class: &Declaration, member: &Declaration) -> Role {
    let is_active = member.annotations.iter().any(|it| !PASSIVE_ANNOTATIONS.contains(&&**it));
    let is_open_method = member.kind == Kind::Method && member.is_public && !member.is_static && !member.is_abstract;
    let is_junit3 = member.name().starts_with("test") && member.parameters == 0 && !class.supertypes.is_empty();
    // TestNG takes `@Test` on a class to mean all its public methods.
    let is_implied = class.has_annotation(&["Test"]) && member.annotations.is_empty();
    match member.kind {
        Kind::Method if is_marked_as_test(member) || is_open_method && (is_junit3 || is_implied) => Role::Test,
        Kind::Method if may_be_test(class, member) => Role::Unknown,
        Kind::Constructor | Kind::Initializer => Role::Fixture,
        Kind::Method | Kind::Field if is_active || JUNIT3_FIXTURES.contains(&member.name()) => Role::Fixture,
        Kind::Method | Kind::Field | Kind::Type => Role::Helper,
    }
}

fn is_callback(annotation: &str) -> bool {
    CALLBACK_ANNOTATIONS.contains(&annotation) || annotation.starts_with("Before") || annotation.starts_with("After")
}

fn is_marked_as_test(method: &Declaration) -> bool {
    let is_test = |it: &str| TEST_ANNOTATIONS.contains(&it) || it.ends_with("Test") && !is_callback(it);
    method.annotations.iter().any(|it| is_test(it))
}

/// The annotated getters and setters of data classes, of which some suites have thousands, are not taken for tests.
fn may_be_test(class: &Declaration, method: &Declaration) -> bool {
    let is_test_class = || {
        subject_of(class.name()) != class.name()
            || class.has_annotation(&["Nested", "RunWith"])
            || class.members.iter().any(is_marked_as_test)
    };
    method.unknown_annotations().next().is_some()
        && !method.annotations.iter().any(|it| is_callback(it))
        && !(method.is_static || method.is_abstract || method.is_private)
        && (method.has_annotation(&["Property", "Example"])
            || method.is_void && (method.parameters == 0 || is_test_class()))
}

impl Declaration {
    /// The test methods that this type declares itself.
    pub fn tests(&self) -> impl Iterator<Item = &Declaration> {
        self.members.iter().filter(|member| role(self, member) == Role::Test)
    }

    /// Those, and the methods that the framework may take for tests.
    pub fn possible_tests(&self) -> impl Iterator<Item = &Declaration> {
        self.members.iter().filter(|member| matches!(role(self, member), Role::Test | Role::Unknown))
    }

    pub fn has_annotation(&self, names: &[&str]) -> bool {
        self.annotations.iter().any(|it| names.contains(&&**it))
    }

    /// The annotations that may have a framework call this member.
    pub fn unknown_annotations(&self) -> impl Iterator<Item = &String> {
        self.annotations.iter().filter(|it| !PASSIVE_ANNOTATIONS.contains(&&***it))
    }

    pub fn has_tests_within(&self) -> bool {
        self.all().iter().any(|class| class.tests().next().is_some())
    }
}

/// Whether a file belongs to the tests, going by the names of its folders, which is all that is known
/// before a build has been asked.
pub fn is_test_path(path: &str) -> bool {
    let mut folders = crate::git::split(path).0.split('/');
    let mut before = "";
    let verdict = folders.find_map(|folder| {
        let is_source_set = std::mem::replace(&mut before, folder) == "src";
        match folder {
            "main" if is_source_set => Some(false),
            "test" | "tests" | "testdata" | "test-data" | "test-resources" | "testsrc" | "test-src" => Some(true),
            _ => (is_source_set && (folder == "it" || folder.to_lowercase().contains("test"))).then_some(true),
        }
    });
    verdict.unwrap_or(false)
}

/// The language of a source file that is compiled for the JVM, but not by javac.
pub fn other_language(path: &str) -> Option<&'static str> {
    match path.rsplit_once('.')?.1 {
        "groovy" => Some("Groovy"),
        "kt" => Some("Kotlin"),
        "scala" => Some("Scala"),
        _ => None,
    }
}

/// The class that a test class is named after: `Lexer` of `LexerTest` or `TestLexer`.
pub fn subject_of(test_class: &str) -> &str {
    let endings = ["TestCases", "TestCase", "Tests", "Test", "ITCase", "IT"];
    let stem = endings.into_iter().find_map(|ending| test_class.strip_suffix(ending));
    stem.or(test_class.strip_prefix("Test")).unwrap_or(test_class)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::java::JavaSource;

    #[test]
    fn each_framework_has_its_way_of_marking_tests() {
        let tests = |code: &str| {
            let source = JavaSource::parse(code.as_bytes());
            source.types[0].tests().map(|test| test.name().to_owned()).collect::<Vec<_>>()
        };
        let junit3 = "class A extends TestCase { public void testA() {} void testB() {} public void testC(int x) {} }";
        assert_eq!(tests(junit3), ["testA"]);
        assert_eq!(
            tests("class A { @Test void a() {} @ParameterizedTest void b(int x) {} public void testC() {} }"),
            ["a", "b"]
        );
        assert_eq!(tests("@Test class A { public void a() {} @BeforeMethod public void b() {} void c() {} }"), ["a"]);
    }

    #[test]
    fn an_unknown_annotation_may_make_a_test_of_a_method_that_looks_like_one() {
        let roles = |code: &str| {
            let source = JavaSource::parse(code.as_bytes());
            let class = &source.types[0];
            class.members.iter().map(|member| role(class, member)).collect::<Vec<_>>()
        };
        let tests =
            "class ATest { @Quick void a(TestInfo it) {} @Property boolean b(int n) {} @RetryingTest void c() {} }";
        assert_eq!(roles(tests), [Role::Unknown, Role::Unknown, Role::Test]);
        let fixtures = "class ATest { @BeforeTest void a() {} @Quick static void b() {} @Quick private void c() {}
            @Override @Quick public void d() {} @Bean Clock e() {} }";
        assert_eq!(roles(fixtures), [Role::Fixture; 5]);
        assert_eq!(
            roles("class Item { @Json void setA(int a) {} @Quick void b() {} }"),
            [Role::Fixture, Role::Unknown]
        );
    }

    #[test]
    fn a_test_class_is_named_after_its_subject() {
        for name in ["TestFiles", "FilesTest", "FilesTests", "FilesTestCase", "FilesIT"] {
            assert_eq!(subject_of(name), "Files", "{name}");
        }
    }

    #[test]
    fn a_package_named_test_in_production_code_is_not_a_test_folder() {
        for path in ["src/test/java/A.java", "core/src/integrationTest/A.java", "test/A.java", "src/it/a.txt"] {
            assert!(is_test_path(path), "{path}");
        }
        for path in ["src/main/java/a/test/A.java", "src/java/Test.java", "latest/src/main/A.java"] {
            assert!(!is_test_path(path), "{path}");
        }
    }
}
