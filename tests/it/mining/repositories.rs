//! A project that needs a Maven repository which the user adds only later.

use std::fs;

use regminer::{model::Framework, store::unique_name};

use crate::support::{Pom, Project, Regminer, Run, calculator};

#[test]
fn adding_a_repository_brings_back_the_candidates_that_lacked_it() {
    // This puts JUnit into the shared cache, where an earlier run of this test cannot have put a new name.
    calculator();
    let name = format!("parent-{}", unique_name());
    let coordinates = format!("<groupId>company</groupId><artifactId>{name}</artifactId><version>1</version>");
    let mut project = Project::empty();
    project.pom(&Pom::new(Framework::Junit4).with(&format!("<parent>{coordinates}</parent>")));
    project.class("Calc", "static int twice(int n) { return n * 2; }").commit("Start");
    project.edit("Calc", "n * 2", "n * n").commit("Break twice");
    project.edit("Calc", "n * n", "n + n").test("CalcTest", &[("doubles", "assertEquals(6, Calc.twice(3));")]);
    project.commit("Fix twice");

    let regminer = Regminer::new();
    let folder = regminer.path(&format!("company/company/{name}/1"));
    let parent =
        format!("<project><modelVersion>4.0.0</modelVersion>{coordinates}<packaging>pom</packaging></project>");
    fs::create_dir_all(&folder).and_then(|()| fs::write(format!("{folder}/{name}-1.pom"), parent)).unwrap();
    let mine = |repositories: &[&str]| {
        let mirror = |id: &&str| {
            format!("<mirror><id>{id}</id><mirrorOf>*</mirrorOf><url>file://{}</url></mirror>", regminer.path(id))
        };
        let mirrors: String = repositories.iter().map(mirror).collect();
        // The password is also part of the path of a download, so it would be logged if it were not masked.
        let server = format!("<server><id>company</id><username>me</username><password>{name}</password></server>");
        let settings = format!("<settings><mirrors>{mirrors}</mirrors><servers>{server}</servers></settings>");
        fs::write(regminer.path("settings.xml"), settings).unwrap();
        let mut command = regminer.command(&["--json", "mine", "-v", project.source()]);
        let run = Run::of(command.env("REGMINER_MAVEN_SETTINGS", "settings.xml")).exits(0);
        assert_eq!(run.stderr.contains("company/***/1/"), run.stderr.contains("candidate finished"));
        let file = fs::read_to_string(run.json()["logs"][0].as_str().unwrap()).unwrap();
        let logged = run.stderr.lines().filter(|line| line.contains(" regminer::"));
        assert_eq!(logged.chain(file.lines()).find(|line| line.contains(&name)), None);
        (run.json()["funnel"].take(), run.stderr.contains("candidate finished"))
    };
    for is_new in [true, false] {
        let (funnel, was_mined) = mine(&["empty"]);
        assert_eq!((&funnel["dropped"]["fix-unbuildable"], was_mined), (&1.into(), is_new));
    }
    assert_eq!(mine(&["empty", "company"]).0["regressions"], 1);
}
