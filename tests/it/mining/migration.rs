//! Carrying a test to versions that it was not written for.

use regminer::model::{Framework, Migration, Record};

use super::{Outcome, names};
use crate::support::{Pom, Project};

#[track_caller]
fn assert_migrated(record: &Record, steps: &[Migration]) {
    assert!(steps.iter().all(|step| record.migrations.contains(step)), "{:#?}", record.migrations);
}

#[test]
fn helpers_resources_libraries_and_a_new_framework_are_carried() {
    let mut project = Project::maven(Framework::Junit4);
    let wc = project.class("Calc", "static int twice(int n) { return n * 2; }").commit("Add");
    let ric = project.edit("Calc", "n * 2", "n * n").commit("Break");
    project.pom(&Pom::new(Framework::Junit5).dependency("org.hamcrest:hamcrest:2.2", "test"));
    project.class("Newer", "static int one() { return 1; }").file("src/test/resources/three.txt", "3");
    let base = r#"public class Base {
        int read() throws Exception { return getClass().getResourceAsStream("/three.txt").read() - '0'; }
        int unused() { return Newer.one(); }
    }"#;
    project.test_source("Base", base).commit("Modernise");
    let test = "class CalcTest extends Base {
        @org.junit.jupiter.api.Test void doubles() throws Exception {
            org.hamcrest.MatcherAssert.assertThat(Calc.twice(read()), org.hamcrest.Matchers.is(6));
        }
        @org.junit.jupiter.api.Test void counts() { org.junit.jupiter.api.Assertions.assertEquals(1, Newer.one()); }
    }";
    let rfc = project.edit("Calc", "n * n", "n + n").test_source("CalcTest", test).commit("Fix");

    let outcome = Outcome::of(project, &[]);
    let record = outcome.fixed_by(rfc);
    assert_eq!((record.wc, record.ric, names(record)), (wc, ric, vec!["demo.CalcTest#doubles"]));
    let base = || "src/test/java/demo/Base.java".to_owned();
    let steps = [
        Migration::Carried { path: base() },
        Migration::Carried { path: "src/test/resources/three.txt".into() },
        Migration::MemberRemoved { path: base(), member: "unused".into() },
        Migration::Library { artifact: "org.hamcrest:hamcrest:2.2".into() },
    ];
    assert_migrated(record, &steps);
}

#[test]
fn renames_moves_and_changed_signatures_are_undone() {
    let mut project = Project::maven(Framework::Junit4);
    let members = |name: &str, throws: &str, body: &str| {
        format!(
            "static int one() {{ return 1; }} static int two() {{ return 2; }} static int three() {{ return 3; }}
            static int four() {{ return 4; }} static int {name}(int n) {throws} {{ return {body}; }}"
        )
    };
    project.class("old.Stays", "");
    let wc = project.class("old.Maths", &members("dbl", "throws Exception", "n * 2")).commit("Add");
    let ric = project.edit("old.Maths", "n * 2", "n * n").commit("Break");
    project.delete("old.Maths").class("Calc", &members("twice", "", "n * n"));
    project.delete("old.Stays").class("Stays", "").commit("Rename");
    let test = "public class CalcTest {
        @org.junit.Test public void doubles() { org.junit.Assert.assertEquals(6, Calc.twice(3)); }
    }";
    let rfc = project.edit("Calc", "n * n", "n + n").test_source("CalcTest", test).commit("Fix");

    let outcome = Outcome::of(project, &[]);
    let record = outcome.fixed_by(rfc);
    assert_eq!((record.wc, record.ric), (wc, ric));
    let renamed = |from: &str, to: &str| Migration::Renamed { from: from.into(), to: to.into() };
    let steps =
        [renamed("demo.Calc", "old.Maths"), renamed("demo", "old"), renamed("twice", "dbl"), Migration::ThrowsAdded];
    assert_migrated(record, &steps);
}

#[test]
fn an_integration_test_follows_its_module_beyond_a_stretch_where_it_cannot_fit() {
    let mut project = Project::maven(Framework::Junit4);
    let wc = project.class("Calc", "static int twice(int n) { return n * 2; }").commit("Add");
    let ric = project.edit("Calc", "n * 2", "n * n").commit("Break");
    project.class("Calc", "").commit("Withdraw");
    project.class("Calc", "static int twice(int n) { return n * n; }").commit("Bring back");
    let parent = Pom::new(Framework::Junit4).with("<packaging>pom</packaging><modules><module>core</module></modules>");
    project.pom(&parent).file("core/pom.xml", Pom::new(Framework::Junit4).artifact("core").xml());
    project.rename("src", "core/src").commit("Make a module");
    project.test("CalcIT", &[("doubles", "assertEquals(6, Calc.twice(3));")]).rename("src/test", "core/src/test");
    let rfc = project.edit("core/src/main/java/demo/Calc.java", "n * n", "n + n").commit("Fix");

    let outcome = Outcome::of(project, &[]);
    let record = outcome.fixed_by(rfc);
    assert_eq!((record.wc, record.ric, record.ric_exact, &*record.module), (wc, ric, true, "core"));
}
