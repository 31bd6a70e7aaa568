//! Tests that need what their sources do not name: a newer JDK, or something that a framework finds by convention.

use regminer::model::{DropReason, Framework};

use super::{Outcome, names};
use crate::support::{Pom, Project};

const TWICE: &str = "static int twice(int n) { return n * 2; }";

#[test]
fn the_jdk_has_the_apis_in_use_whatever_the_language_level() {
    let mut project = Project::maven(Framework::Junit4);
    let classes = ["Compiled", "Reflected", "Inherited"];
    classes.iter().for_each(|name| _ = project.class(name, TWICE));
    let wc = project.commit("Add");
    classes.iter().for_each(|name| _ = project.edit(name, "n * 2", "n * n"));
    let ric = project.commit("Break");
    let needs = [
        r#"" ".isBlank();"#,
        r#"String.class.getMethod("strip");"#,
        // The error names only the project's class.
        "class Bytes extends java.io.ByteArrayOutputStream {} new Bytes().writeBytes(new byte[0]);",
    ];
    let fixes = Vec::from_iter(classes.iter().zip(needs).map(|(name, need)| {
        let body = format!("{need} assertEquals(6, {name}.twice(3));");
        project.class(name, TWICE).test(&format!("{name}Test"), &[("doubles", &body)]).commit("Fix")
    }));
    let main_wc = project.class("Text", &format!(r#"{TWICE} static String s = "a".repeat(2);"#)).commit("Add text");
    let main_ric = project.edit("Text", "n * 2", "n * n").commit("Break text");
    project.edit("Text", "n * n", "n + n").test("TextTest", &[("doubles", "assertEquals(6, Text.twice(3));")]);
    let main_fix = project.commit("Fix text");

    let outcome = Outcome::of(project, &[]);
    let found = |fix| {
        let record = outcome.fixed_by(fix);
        (record.wc, record.ric, record.jdk.wc, record.jdk.rfc)
    };
    assert_eq!(Vec::from_iter(fixes.into_iter().map(found)), [(wc, ric, 11, 11), (wc, ric, 11, 11), (wc, ric, 17, 17)]);
    assert_eq!(found(main_fix), (main_wc, main_ric, 11, 11));
}

#[test]
fn the_framework_decides_what_a_test_is_and_what_it_needs() {
    let mut project = Project::maven(Framework::Junit5);
    let services = "src/test/resources/META-INF/services";
    let listener = format!("{services}/org.junit.platform.launcher.TestExecutionListener");
    let contract = "abstract class Contract {
        abstract int twice(int n);
        @org.junit.jupiter.api.Test void doubles() { org.junit.jupiter.api.Assertions.assertEquals(6, twice(3)); }
    }";
    project
        .test_source("Contract", contract)
        .file(&listener, "demo.Gone\n")
        .test_source("Gone", "public class Gone {}");
    let classes = ["Composed", "Served", "Heir", "Counted", "Specified"];
    classes.iter().for_each(|name| _ = project.class(name, TWICE));
    let wc = project.commit("Add");
    classes.iter().for_each(|name| _ = project.edit(name, "n * 2", "n * n"));
    let ric = project.commit("Break");

    let annotation = |name: &str, meaning: &str| {
        format!(
            "@java.lang.annotation.Retention(java.lang.annotation.RetentionPolicy.RUNTIME)
            @org.junit.jupiter.api.{meaning} @interface {name} {{}}"
        )
    };
    project.delete(&listener).delete("Gone");
    project.test_source("Quick", &annotation("Quick", "Test")).test_source("First", &annotation("First", "BeforeEach"));
    let composed = "class ComposedTest {
        int three;
        @First void prepare() { three = 3; }
        @Quick void doubles() { assert Composed.twice(three) == 6; }
        @Quick void isNew() { new Newer(); }
    }";
    let composed =
        project.class("Newer", "").class("Composed", TWICE).test_source("ComposedTest", composed).commit("Fix");

    let heir = "class HeirTest extends Contract { int twice(int n) { return Heir.twice(n); } }";
    let heir = project.class("Heir", TWICE).test_source("HeirTest", heir).commit("Fix");

    let counts =
        "assertEquals(4, Counted.twice(2)); assertEquals(6, Counted.twice(getClass().getDeclaredMethods().length));";
    let counted = project.class("Counted", TWICE).test("CountedTest", &[("doubles", counts), ("one", ""), ("two", "")]);
    let counted = counted.commit("Fix");

    let extension = "public class Setting implements org.junit.jupiter.api.extension.Extension {}";
    project.test_source("other.Setting", extension);
    project.file(&format!("{services}/org.junit.jupiter.api.extension.Extension"), "other.Setting\n");
    project.file("src/test/resources/junit-platform.properties", "junit.jupiter.extensions.autodetection.enabled=true");
    project.class("Served", TWICE).test("ServedTest", &[("doubles", "assertEquals(6, Served.twice(3));")]);
    let served = project.commit("Fix");

    let groovy =
        project.class("Specified", TWICE).file("src/test/groovy/demo/Spec.groovy", "class Spec {}").commit("Tidy");

    let outcome = Outcome::of(project, &[]);
    for (fix, class) in [(composed, "Composed"), (heir, "Heir"), (counted, "Counted"), (served, "Served")] {
        let record = outcome.fixed_by(fix);
        assert_eq!((record.wc, record.ric, names(record)), (wc, ric, vec![&*format!("demo.{class}Test#doubles")]));
    }
    let report = outcome.report(groovy);
    assert_eq!(report.drop_reason(), Some(DropReason::OtherLanguage));
    assert_eq!(report.drop_detail(), Some("src/test/groovy/demo/Spec.groovy is written in Groovy, and was not run"));
}

#[test]
fn rows_that_a_runner_finds_by_name_are_kept() {
    let mut project = Project::empty();
    let pom =
        |version| Pom::new(Framework::Junit4).dependency(&format!("pl.pragmatists:JUnitParams:{version}"), "test");
    let wc = project.pom(&pom("1.0.5")).class("Old", TWICE).class("New", TWICE).commit("Add");
    let ric = project.edit("Old", "n * 2", "n * n").edit("New", "n * 2", "n * n").commit("Break");
    let fixes = [("Old", "1.0.5"), ("New", "1.1.1")].map(|(class, version)| {
        let test = format!(
            "@org.junit.runner.RunWith(junitparams.JUnitParamsRunner.class)
            public class {class}Test {{
                Object parametersForDoubles() {{ return new Object[] {{2, 3}}; }}
                @org.junit.Test @junitparams.Parameters
                public void doubles(int n) {{ assert {class}.twice(n) == n + n; }}
            }}"
        );
        project.pom(&pom(version)).class(class, TWICE).test_source(&format!("{class}Test"), &test).commit("Fix")
    });
    let outcome = Outcome::of(project, &[]);
    for (fix, test) in fixes.into_iter().zip(["demo.OldTest#doubles[1]", "demo.NewTest#doubles[(3) [1]]"]) {
        let record = outcome.fixed_by(fix);
        assert_eq!((record.wc, record.ric, names(record)), (wc, ric, vec![test]));
    }
}
