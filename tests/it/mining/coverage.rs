//! Coverage in both kinds of JVM, and what a test that needs a fresh one gains by it.

use std::{collections::BTreeSet, time::Duration};

use regminer::{
    impact::SourceCoverage,
    java::Name,
    jvm::{Extent, Recording},
    model::{Control, Framework, Verdict},
    probe::{CoverageKind, JvmKind, RunSpec},
};
use serde_json::json;

use super::{executor, migrator, planned};
use crate::support::{Project, Regminer};

const LIMIT: Duration = Duration::from_secs(60);

const CALC: &str = "static int base = Integer.parseInt(\"1\");
static int sign(int n) {
if (n < 0) {
return -base; // Never runs.
}
return new StringBuilder(n > 5 ? \"many\" : \"few\").length(); // Always runs.
}";

/// The rows of a spectrum, in a form that does not depend on how a JVM numbered the code.
fn rows(recording: &Recording) -> Vec<BTreeSet<String>> {
    let spectrum = &recording.spectrum;
    let rows = [&spectrum.common, &spectrum.initialising].into_iter().chain(spectrum.tests.iter().map(|(_, row)| row));
    rows.map(|row| row.iter().map(|index| format!("{:?}", spectrum.code[*index as usize])).collect()).collect()
}

#[test]
fn a_fresh_jvm_reports_the_same_code_as_a_resident_one() {
    let body = r#"Thread other = new Thread(() -> Calc.sign(9)); other.start(); other.join(); Calc.sign(1);
        assertTrue(new java.io.File("pom.xml").exists());
        String options = java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments().toString();
        assertEquals(options, Boolean.getBoolean("plain"), !options.contains("-javaagent"));
        assertNull(Calc.class.getResource("/org/objectweb/asm/ClassReader.class"));"#;
    let mut project = Project::maven(Framework::Junit4);
    let commit = project.class("Calc", CALC).test("CalcTest", &[("signs", body)]).commit("Start");
    let control = Control::silent();
    let mut executor = executor();
    let planned = planned(&executor, &project, commit);
    let migrated = migrator(&mut executor, &planned, "CalcTest#signs").migrate(&mut executor, &planned, &control);
    let prepared = migrated.unwrap().prepared;
    let mut run = |jvm, coverage: &CoverageKind, times| {
        let mut spec = RunSpec::new(jvm, LIMIT).with_coverage(coverage.clone());
        // The test checks that this one kind of run has no agent.
        if spec == RunSpec::fresh(LIMIT) {
            spec.jvm_args.push("-Dplain=true".into());
        }
        let run = executor.run(&prepared, &vec!["demo.CalcTest#signs"; times], &spec, &control).unwrap().pop().unwrap();
        assert_eq!(run.verdict, Verdict::Pass, "{spec:?}: {}", run.log());
        run.report
    };

    for coverage in [CoverageKind::Methods, CoverageKind::Lines, CoverageKind::ByTest, CoverageKind::MethodsByTest] {
        // Even a second run has to show the static initialiser.
        let times = if coverage == CoverageKind::Lines { 2 } else { 1 };
        let [resident, fresh] =
            [JvmKind::Resident, JvmKind::Fresh].map(|jvm| run(jvm, &coverage, times).recording.unwrap());
        assert_eq!(rows(&fresh), rows(&resident), "{coverage:?}");
        assert_eq!(fresh.spectrum.concurrent_classes, resident.spectrum.concurrent_classes);
        assert!(fresh.spectrum.methods().any(|method| method == (Name::of("demo.Calc"), Name::of("sign(I)I"))));
        assert!(fresh.is_complete && fresh.starts_threads && fresh.files.contains(&"pom.xml".into()), "{fresh:?}");
        assert_eq!(
            fresh.spectrum.tests.len(),
            usize::from(matches!(coverage, CoverageKind::ByTest | CoverageKind::MethodsByTest))
        );
        if matches!(coverage, CoverageKind::Methods | CoverageKind::MethodsByTest) {
            assert!(fresh.spectrum.code.iter().all(|unit| matches!(unit.extent, Extent::Method(_))));
            continue;
        }

        let path = "src/main/java/demo/Calc.java";
        let source = String::from_utf8(prepared.layout.get(path).unwrap().read().unwrap()).unwrap();
        let lines = &SourceCoverage::of([Some(&fresh)].into_iter(), &prepared.tests).unwrap().lines[path];
        let has_run =
            |text| source.lines().zip(1..).any(|(line, number)| line.contains(text) && lines.contains(&number));
        assert_eq!(["parseInt", "Always runs", "Never runs"].map(has_run), [true, true, false]);
    }

    for jvm in [JvmKind::Resident, JvmKind::Fresh] {
        assert!(run(jvm, &CoverageKind::None, 1).recording.is_none());
        let data = run(jvm, &CoverageKind::Branches(vec!["demo.Calc".into()]), 1).jacoco_data.unwrap();
        assert!(data.contains(&hex::encode("demo/Calc")), "{jvm:?}");
    }
}

#[test]
fn a_test_that_passes_only_in_a_fresh_jvm_gets_tags_a_first_guess_and_its_whole_suite() {
    let unused: String = (0..7).map(|n| format!("static int unused{n}() {{\nreturn 0;\n}}\n")).collect();
    let calc = |unused: &str, result| format!("static int twice(int n) {{\nreturn {result};\n}}\n{unused}");
    let mut project = Project::maven(Framework::Junit4);
    project.class("Calc", &calc(&unused, "n * 2"));
    project.test("OtherTest", &[("isZero", "assertEquals(0, Calc.twice(0));")]).commit("Start");
    project.class("Calc", &calc(&unused.replace("return 0", "return 1"), "Math.abs(n)")).commit("Break");
    let body =
        "if (Calc.class.getClassLoader() != ClassLoader.getSystemClassLoader()) throw new IllegalStateException();
        assertEquals(6, Calc.twice(3));";
    project.edit("Calc", "Math.abs(n)", "n + n").test("CalcTest", &[("doubles", body)]).commit("Fix");

    let regminer = Regminer::new();
    let record = regminer.json(&["mine", project.source()])["regressions"][0].take();
    assert_eq!(record["tags"], json!(["arithmetic"]));

    // The first two steps are none of the change and all of it.
    let id = record["id"].as_str().unwrap();
    assert_eq!(regminer.json(&["critical", id])["steps"][2], json!({ "kept": [[0, 1]], "effect": "reproduces" }));

    regminer.json(&["checkout", id, "--at", "rfc", "-w", "fixed"]);
    assert!(regminer.run(&["d4j", "export", "-w", "fixed", "-p", "tests.all"]).exits(0).stdout.contains("OtherTest"));
}
