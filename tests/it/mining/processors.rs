//! Annotation processors stay loaded and see only changed sources, which must never change a verdict.

use std::{sync::Arc, time::Duration};

use regminer::{
    model::{CommitId, Control, Framework},
    probe::{Compile, EngineChoice, Prepared, RunSpec},
};

use super::{executor, migrator, planned};
use crate::support::{Pom, Project};

fn with_lombok() -> Project {
    let mut project = Project::maven(Framework::Junit4);
    project.pom(&Pom::new(Framework::Junit4).dependency("org.projectlombok:lombok:1.18.42", "provided"));
    project
}

/// Adds the test that `sightings` runs.
fn look_at(project: &mut Project, expression: &str) {
    project.test("SightTest", &[("sees", &format!(r#"fail("" + ({expression}));"#))]);
}

/// Compiles each commit from the one before, and gives what the test sees there.
fn sightings<const N: usize>(project: &Project, commits: [CommitId; N]) -> [(String, Prepared); N] {
    let (mut executor, control, limit) = (executor(), Control::silent(), Duration::from_secs(60));
    let first = planned(&executor, project, commits[0]);
    let migrated = migrator(&mut executor, &first, "SightTest#sees").migrate(&mut executor, &first, &control).unwrap();
    let recipe = migrated.prepared.recipe;
    commits.map(|commit| {
        let version = planned(&executor, project, commit).runnable(Default::default(), recipe.clone());
        let prepared = executor.build(&version, Compile::Transient, EngineChoice::Auto, &control).unwrap();
        let run =
            executor.run(&prepared, &["demo.SightTest#sees"], &RunSpec::resident(limit), &control).unwrap().remove(0);
        (run.verdict.signature().unwrap().message.clone(), prepared)
    })
}

#[test]
fn lombok_sees_its_settings_and_what_a_class_delegates_to_and_no_other_source() {
    let mut project = with_lombok();
    project.class("Inner", "public void one() {}").class("Other", "");
    project.main_source("Outer", "public class Outer { @lombok.experimental.Delegate Inner inner; }");
    project.main_source("Point", "@lombok.ToString public class Point { int x = 1; }");
    look_at(&mut project, r#"new Point() + " " + Outer.class.getDeclaredMethods().length"#);
    let commits = [
        project.commit("Start"),
        project.edit("Inner", "one() {}", "one() {} public void two() {}").commit("Add a method"),
        project.file("lombok.config", "lombok.toString.includeFieldNames = false\n").commit("Shorten"),
    ];

    let seen = sightings(&project, commits);
    assert_eq!(seen.each_ref().map(|it| &*it.0), ["Point(x=1) 1", "Point(x=1) 2", "Point(1) 2"]);
    let [first, second, _] = seen.map(|it| it.1.tests.upstream.0[0].units["src/main/java/demo/Other.java"].clone());
    assert!(Arc::ptr_eq(&first, &second), "an unrelated source is not compiled again");
}

/// The index that JMH writes lists the benchmarks of all sources, and not only of the one that changed.
#[test]
fn a_processor_that_writes_files_sees_every_source() {
    let mut project = Project::maven(Framework::Junit4);
    let jmh = |pom: Pom, name| pom.dependency(&format!("org.openjdk.jmh:jmh-{name}:1.37"), "compile");
    project.pom(&["core", "generator-annprocess"].into_iter().fold(Pom::new(Framework::Junit4), jmh));
    let list = r#"java.nio.file.Paths.get("target/classes/META-INF/BenchmarkList")"#;
    look_at(&mut project, &format!("{list}.toFile().exists() ? java.nio.file.Files.readAllLines({list}).size() : 0"));
    let benchmark = "@org.openjdk.jmh.annotations.Benchmark public void run() {}";
    let commits = [
        project.class("Other", "").commit("Start"),
        project.class("One", benchmark).commit("Add one"),
        project.class("Two", benchmark).commit("Add two"),
    ];
    assert_eq!(sightings(&project, commits).map(|it| it.0), ["0", "1", "2"]);
}

#[test]
fn a_change_to_the_projects_own_processor_is_seen() {
    let mut project = Project::maven(Framework::Junit4);
    project.file("src/main/resources/META-INF/services/javax.annotation.processing.Processor", "demo.Noter\n");
    project.main_source(
        "Noter",
        r#"import javax.annotation.processing.*;
        @SupportedAnnotationTypes("*") public class Noter extends AbstractProcessor {
            public boolean process(java.util.Set<? extends javax.lang.model.element.TypeElement> all, RoundEnvironment round) {
                if (Boolean.FALSE && round.processingOver()) try {
                    processingEnv.getFiler().createResource(javax.tools.StandardLocation.CLASS_OUTPUT, "", "note").openWriter().close();
                } catch (java.io.IOException e) { throw new AssertionError(e); }
                return false;
            }
        }"#,
    );
    look_at(&mut project, r#"getClass().getResource("/note") != null"#);
    let commits = [project.commit("Start"), project.edit("Noter", "FALSE", "TRUE").commit("Write a note")];
    assert_eq!(sightings(&project, commits).map(|it| it.0), ["false", "true"]);
}
