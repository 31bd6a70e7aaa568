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
fn what_javac_cannot_make_is_probed_by_maven_and_shipped_prebuilt() {
    let (regminer, mut project) = (Regminer::new(), Project::maven(Framework::Junit4));
    let file = "src/main/groovy/demo/Calc.groovy";
    project.pom(&Pom::new(Framework::Junit4).dependency("org.codehaus.groovy:groovy:2.4.21", "compile").with(GROOVY));
    project.file(file, "package demo\nclass Calc { static int twice(int n) { n * 2 } }");
    let [wc, ric] = break_and_fix(&mut project, file);

    let mined = regminer.json(&["mine", project.source()]);
    let record = only_record(&mined);
    assert_eq!([&record["engine"], &record["wc"], &record["ric"]], [&json!("build-tool"), &json!(wc), &json!(ric)]);

    let package = regminer.path("bug.tar.zst");
    regminer.run(&["pack", record["id"].as_str().unwrap(), "-o", &package]).exits(0);
    let elsewhere = Elsewhere::unpack(Path::new(&package));
    let manifest: Value = serde_json::from_slice(&fs::read(elsewhere.package.join("manifest.json")).unwrap()).unwrap();
    assert!(manifest["environments"]["ric"]["prerequisites"][0]["prebuilt"].is_object());
    let jdk = Toolchains::new(&cache()).jdk(record["jdk"]["ric"].as_u64().unwrap() as u32, &Control::silent()).unwrap();
    for (version, code) in [("wc", 0), ("ric", 1)] {
        Run::of(&mut elsewhere.command(User::Ordinary, &jdk.home, &[version])).exits(code);
    }

    // Stale classes would make any patch look useless.
    let fix = elsewhere.package.join("fixing.diff");
    let grade = regminer.json(&["grade", record["id"].as_str().unwrap(), "--patch", fix.to_str().unwrap()]);
    assert_eq!(grade["outcome"], "fixes");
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
