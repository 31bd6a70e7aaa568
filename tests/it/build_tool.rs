//! Probes by the project's own Maven or Gradle. Each is a run of the tool, so the histories are short.

use std::{fs, path::Path};

use regminer::{
    model::{CommitId, Control, Framework},
    toolchain::Toolchains,
};
use serde_json::{Value, json};

use crate::support::{Elsewhere, Pom, Project, Regminer, Run, User, cache};

const GROOVY: &str = "<build><plugins><plugin>
    <groupId>org.codehaus.gmavenplus</groupId><artifactId>gmavenplus-plugin</artifactId><version>3.0.2</version>
    <executions><execution><goals><goal>compile</goal></goals></execution></executions>
  </plugin></plugins></build>";
const VANISHED: &str = "<build><plugins><plugin>
    <groupId>invalid.sample</groupId><artifactId>vanished-maven-plugin</artifactId><version>1</version>
    <executions><execution><phase>process-classes</phase><goals><goal>enhance</goal></goals></execution></executions>
  </plugin></plugins></build>";

/// Breaks `Calc.twice` in `file`, and fixes it with a test. Gives wc and ric.
fn break_and_fix(project: &mut Project, file: &str) -> [CommitId; 2] {
    let wc = project.commit("Add twice");
    let ric = project.edit(file, "n * 2", "n * n").commit("Break twice");
    project.edit(file, "n * n", "n + n").test("CalcTest", &[("doubles", "assertEquals(6, Calc.twice(3));")]);
    project.commit("Fix twice");
    [wc, ric]
}

fn only_record(mined: &Value) -> &Value {
    assert_eq!(mined["regressions"].as_array().unwrap().len(), 1, "{mined:#}");
    &mined["regressions"][0]
}

#[test]
fn another_language_is_compiled_only_for_tests_that_need_it() {
    let (regminer, mut project) = (Regminer::new(), Project::empty());
    let file = "src/main/groovy/demo/Calc.groovy";
    project.pom(&Pom::new(Framework::Junit4).dependency("org.codehaus.groovy:groovy:2.4.21", "compile").with(GROOVY));
    project.file(file, "package demo\nclass Calc { static int twice(int n) { n * 2 } }");
    project.class("Half", "static int of(int n) { return n / 2; }");
    let [wc, ric] = break_and_fix(&mut project, file);
    project.file(file, "class Calc { does not compile").commit("Spoil the Groovy");
    let java_ric = project.edit("Half", "n / 2", "n - 2").commit("Break half");
    project.edit("Half", "n - 2", "n >> 1").test("HalfTest", &[("halves", "assertEquals(3, Half.of(6));")]);
    project.commit("Fix half");

    let mined = regminer.json(&["mine", project.source()]);
    let with_ric = |ric: CommitId| mined["regressions"].as_array().unwrap().iter().find(|it| it["ric"] == json!(ric));
    assert_eq!(with_ric(java_ric).expect("the regression in Java")["ric_exact"], true);
    let record = with_ric(ric).expect("the regression in Groovy");
    assert_eq!([&record["engine"], &record["wc"]], [&json!("resident"), &json!(wc)]);
    assert_replays_and_grades(&regminer, record);
}

#[test]
fn what_a_skipped_plugin_may_shape_is_made_by_maven_on_request_and_shipped_prebuilt() {
    let (regminer, mut project) = (Regminer::new(), Project::empty());
    project.pom(&Pom::new(Framework::Junit4).with(VANISHED));
    project.class("Calc", "static int twice(int n) { return n * 2; }");
    let [wc, ric] = break_and_fix(&mut project, "Calc");

    let mined = regminer.json(&["mine", project.source(), "--engine", "build-tool"]);
    let record = only_record(&mined);
    assert_eq!([&record["engine"], &record["wc"], &record["ric"]], [&json!("build-tool"), &json!(wc), &json!(ric)]);
    let manifest = assert_replays_and_grades(&regminer, record);
    assert!(manifest["environments"]["ric"]["prerequisites"][0]["prebuilt"].is_object());
}

/// Runs a regression's package without the build tool, and grades its own fix. Gives its manifest.
fn assert_replays_and_grades(regminer: &Regminer, record: &Value) -> Value {
    let package = regminer.path("bug.tar.zst");
    regminer.run(&["pack", record["id"].as_str().unwrap(), "-o", &package]).exits(0);
    let elsewhere = Elsewhere::unpack(Path::new(&package));
    let manifest: Value = serde_json::from_slice(&fs::read(elsewhere.package.join("manifest.json")).unwrap()).unwrap();
    let jdk = Toolchains::new(&cache()).jdk(record["jdk"]["ric"].as_u64().unwrap() as u32, &Control::silent()).unwrap();
    for (version, code) in [("wc", 0), ("ric", 1)] {
        Run::of(&mut elsewhere.command(User::Ordinary, &jdk.home, &[version])).exits(code);
    }

    // Stale classes would make any patch look useless.
    let fix = elsewhere.package.join("fixing.diff");
    let grade = regminer.json(&["grade", record["id"].as_str().unwrap(), "--patch", fix.to_str().unwrap()]);
    assert_eq!(grade["outcome"], "fixes");
    manifest
}

#[test]
fn the_tool_that_is_asked_for_plans_and_reruns() {
    let (regminer, mut project) = (Regminer::new(), Project::empty());
    let script = "plugins { id 'java' }\nrepositories { mavenCentral() }\n\
                  java.toolchain { languageVersion = JavaLanguageVersion.of(8); vendor = JvmVendorSpec.IBM }\n\
                  dependencies { testImplementation 'junit:junit:4.13.2' }\ntest.doFirst { println 'Gradle at work' }";
    project.file("pom.xml", "<torn").file("build.gradle", script);
    project.file("gradle/wrapper/gradle-wrapper.properties", "distributionUrl=gradle-6.8.2-bin.zip");
    project.class("Calc", "static int twice(int n) { return n * 2; }");
    break_and_fix(&mut project, "Calc");

    let mined = regminer.json(&["mine", project.source(), "--build", "gradle"]);
    let record = only_record(&mined);
    assert_eq!(record["engine"], "resident");

    let rerun = |tool| {
        let id = record["id"].as_str().unwrap();
        regminer.run(&["--json", "run", id, "--at", "ric", "--engine", "build-tool", "--build", tool])
    };
    let outcome = rerun("gradle").exits(0).says("Gradle at work").json();
    assert_eq!(outcome["ric"]["signature"], record["verdicts"]["ric"]["signature"]);
    assert_eq!(rerun("maven").exits(1).json()["ric"]["verdict"], "unbuildable");
}

#[test]
fn maven_reduces_a_change_that_fails_in_a_class_of_its_own() {
    let (regminer, mut project) = (Regminer::new(), Project::maven(Framework::Junit4));
    project.class("Calc", "static int twice(int n) { return n * 2; }").commit("Add twice");
    project.class("Guard", "static int check(int n) { throw new IllegalStateException(); }");
    project.edit("Calc", "n * 2", "Guard.check(n) * 2").commit("Break twice");
    project.edit("Calc", "Guard.check(n)", "+n").test("CalcTest", &[("doubles", "assertEquals(6, Calc.twice(3));")]);
    project.commit("Fix twice");

    let mined = regminer.json(&["mine", project.source()]);
    let id = only_record(&mined)["id"].as_str().unwrap();
    let reduction = regminer.json(&["critical", id, "--engine", "build-tool", "--granularity", "files"]);
    let mut paths: Vec<_> = reduction["changes"].as_array().unwrap().iter().map(|it| it["path"].as_str()).collect();
    paths.dedup();
    assert_eq!(paths, [Some("src/main/java/demo/Calc.java"), Some("src/main/java/demo/Guard.java")]);
}
