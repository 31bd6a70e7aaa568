//! What is a test, as JUnit 3, 4 and 5 and TestNG see it, and where tests are kept.

use super::{Declaration, Kind};

const TEST_ANNOTATIONS: [&str; 6] =
    ["Test", "ParameterizedTest", "RepeatedTest", "TestFactory", "TestTemplate", "Theory"];
/// These make no framework call a member of its own accord.
const PASSIVE_ANNOTATIONS: [&str; 6] =
    ["SuppressWarnings", "Deprecated", "SafeVarargs", "DataProvider", "Ignore", "Disabled"];
const JUNIT3_FIXTURES: [&str; 4] = ["setUp", "tearDown", "runTest", "runBare"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Test,
    /// It may take part in every test of its class without being named: set-up, a rule, a constructor, an override.
    Fixture,
    /// It matters only to code that names it.
    Helper,
}

pub fn role(class: &Declaration, member: &Declaration) -> Role {
    let has =
        |declaration: &Declaration, names: &[&str]| declaration.annotations.iter().any(|it| names.contains(&&**it));
    let is_active = member.annotations.iter().any(|it| !PASSIVE_ANNOTATIONS.contains(&&**it));
    let is_open_method = member.kind == Kind::Method && member.is_public && !member.is_static && !member.is_abstract;
    let is_junit3 = member.name().starts_with("test") && member.parameters == 0 && !class.supertypes.is_empty();
    // TestNG takes `@Test` on a class to mean all its public methods.
    let is_implied = has(class, &["Test"]) && member.annotations.is_empty();
    match member.kind {
        Kind::Method if has(member, &TEST_ANNOTATIONS) || is_open_method && (is_junit3 || is_implied) => Role::Test,
        Kind::Constructor | Kind::Initializer => Role::Fixture,
        Kind::Method | Kind::Field if is_active || JUNIT3_FIXTURES.contains(&member.name()) => Role::Fixture,
        Kind::Method | Kind::Field | Kind::Type => Role::Helper,
    }
}

impl Declaration {
    /// The test methods that this type declares itself.
    pub fn tests(&self) -> impl Iterator<Item = &Declaration> {
        self.members.iter().filter(|member| role(self, member) == Role::Test)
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
