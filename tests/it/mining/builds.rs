//! Builds whose tests need more than a class path, that are unusable or large, or that are not all Java.

use std::path::Path;

use regminer::{
    model::{CommitId, Control, Framework, Record, Repair, TestFate, Version},
    store::{REGRESSIONS, Store},
    tags::Observation,
    toolchain::Toolchains,
};

use super::Outcome;
use crate::support::{Elsewhere, Pom, Project, Run, User, cache};

const TWICE: &str = "public static int twice(int n) { return n * 2; }";
const DOUBLES: &str = "assertEquals(6, Calc.twice(3));";

fn plugins(list: &[String]) -> String {
    format!("<build><plugins>{}</plugins></build>", list.concat())
}

fn plugin(name: &str, version: &str, body: &str) -> String {
    format!("<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version>{body}</plugin>")
}

fn execution(phase: &str, goal: &str, configuration: &str) -> String {
    format!(
        "<executions><execution><id>own</id><phase>{phase}</phase><goals><goal>{goal}</goal></goals>\
         <configuration>{configuration}</configuration></execution></executions>"
    )
}

/// A commit with `Calc.twice`, one that breaks it in `file`, and the edit that fixes it. Gives wc and ric.
fn break_twice(project: &mut Project, file: &str) -> [CommitId; 2] {
    let wc = project.commit("Add twice");
    let ric = project.edit(file, "n * 2", "n * n").commit("Break twice");
    project.edit(file, "n * n", "n + n");
    [wc, ric]
}

/// The regression that `rfc` fixes, once its package has passed at wc and failed at ric by `run.sh` alone.
#[track_caller]
fn replayed(outcome: &Outcome, rfc: CommitId, [wc, ric]: [CommitId; 2]) -> &Record {
    let record = outcome.fixed_by(rfc);
    assert_eq!([record.wc, record.ric], [wc, ric]);
    let package = outcome.regminer.path(&format!("{}.tar.zst", record.id));
    outcome.regminer.run(&["pack", &record.id.to_string(), "-o", &package]).exits(0);
    let elsewhere = Elsewhere::unpack(Path::new(&package));
    for (version, code) in [(Version::Wc, 0), (Version::Ric, 1)] {
        let jdk = Toolchains::new(&cache()).jdk(record.jdk[version], &Control::silent()).unwrap();
        Run::of(&mut elsewhere.command(User::Ordinary, &jdk.home, &[&version.to_string()])).exits(code);
    }
    record
}

#[test]
fn a_test_gets_all_that_surefire_gives_it() {
    let settings = "<configuration>
        <argLine>@{coverage} -javaagent:${settings.localRepository}/com/github/jbellis/jamm/0.3.3/jamm-0.3.3.jar
            -XX:AutoBoxCacheMax=5000 -Dlate=@{late.value} -Dfork=${surefire.forkNumber}</argLine>
        <additionalClasspathElements><element>${basedir}/extra</element></additionalClasspathElements>
        <classpathDependencyExcludes><exclude>org.opentest4j:opentest4j</exclude></classpathDependencyExcludes>
        <systemPropertiesFile>tests.properties</systemPropertiesFile>
        <environmentVariables><PLACE>${project.build.directory}/made</PLACE></environmentVariables>
        <enableAssertions>false</enableAssertions>
      </configuration>";
    let script = r#"<exportAntProperties>true</exportAntProperties><target><property name="late.value" value="set"/>
        <echo file="target/made/note.txt">made</echo><mkdir dir="target/empty"/></target>"#;
    let build = plugins(&[
        plugin("surefire", "3.2.5", settings),
        plugin("antrun", "3.1.0", &execution("process-test-classes", "run", script)),
    ]);
    let pom = Pom::new(Framework::Junit4).dependency("org.opentest4j:opentest4j:1.2.0", "compile");
    let pom = pom.dependency("com.github.jbellis:jamm:0.3.3", "test").dependency("com.sun:tools:1.8", "system");
    let mut project = Project::empty();
    project.pom(&pom.with(&build));
    project.edit("pom.xml", "system</scope>", "system</scope><systemPath>${java.home}/../lib/tools.jar</systemPath>");
    project.file("tests.properties", "from.file=yes").class("Calc", TWICE);
    let culprit = break_twice(&mut project, "Calc");
    let checks = r#"
        assertTrue(org.github.jamm.MemoryMeter.hasInstrumentation());
        assertTrue(com.sun.tools.attach.VirtualMachine.class.getName().endsWith("Machine"));
        assertTrue(com.sun.tools.jconsole.JConsolePlugin.class.getName().endsWith("Plugin"));
        assertSame(Integer.valueOf(4000), Integer.valueOf(4000));
        assertEquals("set 1 yes", System.getProperty("late") + " " + System.getProperty("fork") + " " + System.getProperty("from.file"));
        assertNotNull(getClass().getResource("/added.txt"));
        assertNull(getClass().getResource("/org/opentest4j/TestAbortedException.class"));
        assertTrue(new java.io.File(System.getenv("PLACE"), "note.txt").isFile() && new java.io.File("target/empty").isDirectory());
        assert false;"#;
    project.file("extra/added.txt", "").test("CalcTest", &[("doubles", &format!("{checks}{DOUBLES}"))]);
    let rfc = project.commit("Fix twice");
    replayed(&Outcome::of(project, &[]), rfc, culprit);
}

#[test]
fn tests_run_on_the_module_path_and_on_the_jar_where_the_build_runs_them_there() {
    let versioned = "<release>11</release><multiReleaseOutput>true</multiReleaseOutput>\
                     <compileSourceRoots><root>${basedir}/src/main/java11</root></compileSourceRoots>";
    let manifest = "<configuration><archive><manifestEntries><Multi-Release>true</Multi-Release></manifestEntries>\
                    </archive></configuration>";
    let build = plugins(&[
        plugin("compiler", "3.13.0", &execution("compile", "compile", versioned)),
        plugin("surefire", "3.2.5", ""),
        plugin("jar", "3.4.1", manifest),
        plugin("failsafe", "3.2.5", &execution("integration-test", "integration-test", "")),
    ]);
    // A module that takes its name from that of its file.
    let pom = Pom::new(Framework::Junit4).dependency("javax.inject:javax.inject:1", "compile").with(&build);
    let mut project = Project::empty();
    project.file("pom.xml", pom.xml().replace("1.8", "11"));
    let descriptor = "src/main/java/module-info.java";
    project.file(descriptor, "/* module old { */ module demo { requires javax.inject; exports demo; }");
    let for_java_11 = "src/main/java11/demo/Calc.java";
    project.class("Calc", "public static int twice(int n) { return 0; }");
    project.file(for_java_11, format!("package demo; public class Calc {{ {TWICE} }}"));
    let in_jar = break_twice(&mut project, for_java_11);
    let jar_fix = project.test("CalcIT", &[("doubles", DOUBLES)]).commit("Fix twice");

    // On the class path, this test passes at every commit.
    let ric = project.edit(descriptor, "exports demo;", "").commit("Hide the package");
    let is_exported = r#"assertTrue(Calc.class.getModule().isExported("demo"));"#;
    project.edit(descriptor, "inject;", "inject; exports demo;").test("ApiTest", &[("exports", is_exported)]);
    let module_fix = project.commit("Fix the exports");

    let outcome = Outcome::of(project, &[]);
    let id = replayed(&outcome, jar_fix, in_jar).id;
    replayed(&outcome, module_fix, [jar_fix, ric]);

    // Tags, reductions and schedules all start from what ran.
    let store = Store::open(outcome.regminer.data()).unwrap();
    let stored = store.get(&REGRESSIONS, id).unwrap().unwrap();
    let ran: Observation = store.blobs().get_json(stored.analysis.observation.unwrap()).unwrap();
    assert!(ran.buggy.files.keys().any(|path| path.ends_with("/Calc.java")), "{ran:?}");
}

#[test]
fn a_commit_with_no_usable_build_borrows_the_nearest() {
    let mut project = Project::empty();
    project.file("build.xml", "<project/>").file("code/demo/factor.txt", "");
    let body = r#"public static int twice(int n) { Calc.class.getResource("factor.txt").getPath(); return n * 2; }"#;
    project.file("code/demo/Calc.java", format!("package demo; public class Calc {{ {body} }}"));
    let wc = project.commit("Add twice");
    let ric = project.edit("code/demo/Calc.java", "n * 2", "n * n").file("pom.xml", "<torn").commit("Break twice");
    project.rename("code/demo/Calc.java", "src/main/java/demo/Calc.java");
    project.rename("code/demo/factor.txt", "src/main/resources/demo/factor.txt");
    let lender = project.pom(&Pom::new(Framework::Junit4)).commit("Move to Maven");
    let rfc = project.edit("Calc", "n * n", "n + n").test("CalcTest", &[("doubles", DOUBLES)]).commit("Fix twice");

    let outcome = Outcome::of(project, &[]);
    let record = replayed(&outcome, rfc, [wc, ric]);
    assert_eq!(record.repairs, [Repair::BorrowedPlan { commit: lender }]);
}

#[test]
fn sources_that_clash_with_java_8_are_compiled_against_the_api_of_their_level() {
    let table = "public class Table extends java.util.HashMap<String, String> {
        public void replace(String key, String value) {} }";
    let mut project = Project::empty();
    project.file("pom.xml", Pom::new(Framework::Junit4).xml().replace("1.8", "1.7")).main_source("Table", table);
    let culprit = break_twice(project.class("Calc", TWICE), "Calc");
    let rfc = project.test("CalcTest", &[("doubles", DOUBLES)]).commit("Fix twice");
    assert_eq!(replayed(&Outcome::of(project, &[]), rfc, culprit).jdk.buggy, 11);
}

#[test]
fn a_migrated_test_replaces_its_namesake_in_any_source_folder() {
    let second_folder =
        execution("generate-test-sources", "add-test-source", "<sources><source>shared</source></sources>");
    let helper = format!(
        "<plugin><groupId>org.codehaus.mojo</groupId><artifactId>build-helper-maven-plugin</artifactId>\
         <version>3.5.0</version>{second_folder}</plugin>"
    );
    let (usual, shared) = ("src/test/java/demo/CalcTest.java", "shared/demo/CalcTest.java");
    let mut project = Project::empty();
    project.pom(&Pom::new(Framework::Junit4).with(&plugins(&[helper]))).class("Calc", TWICE);
    let [wc, _] = break_twice(project.test("CalcTest", &[("loads", "")]).rename(usual, shared), "Calc");
    let rfc = project.delete(shared).test("CalcTest", &[("doubles", DOUBLES)]).commit("Fix twice");
    let outcome = Outcome::of(project, &[]);
    let record = outcome.fixed_by(rfc);
    assert_eq!(record.wc, wc);
    outcome.regminer.run(&["run", &record.id.to_string(), "--at", "wc", "--engine", "build-tool"]).exits(0);
}

#[test]
fn one_method_is_run_by_testng_5_8() {
    let old = "<version>5.8</version><classifier>jdk15</classifier>";
    let mut project = Project::maven(Framework::TestNg);
    let culprit = break_twice(project.edit("pom.xml", "<version>7.5.1</version>", old).class("Calc", TWICE), "Calc");
    let rfc = project.test("CalcTest", &[("doubles", DOUBLES), ("fails", "fail();")]).commit("Fix twice");
    assert_eq!(replayed(&Outcome::of(project, &[]), rfc, culprit).tests.len(), 1);
}

#[test]
fn a_neglected_pom_gives_way_to_the_gradle_build_beside_it() {
    let build = "apply plugin: 'java'; repositories { mavenCentral() }
        dependencies { implementation 'org.opentest4j:opentest4j:1.2.0'; testImplementation 'junit:junit:4.13.2' }";
    let mut project = Project::maven(Framework::Junit4);
    project.file("build.gradle", build).class("Calc", &format!("org.opentest4j.ValueWrapper last; {TWICE}"));
    project.file(
        "gradle/wrapper/gradle-wrapper.properties",
        "distributionUrl=https://gradle.invalid/gradle-6.8.2-bin.zip",
    );
    let culprit = break_twice(&mut project, "Calc");
    let rfc = project.test("CalcTest", &[("doubles", DOUBLES)]).commit("Fix twice");
    let outcome = Outcome::of(project, &[]);
    let record = replayed(&outcome, rfc, culprit);
    assert_eq!(record.repairs, [Repair::OtherBuild { ignored: vec!["pom.xml".into()] }]);
    outcome.regminer.run(&["run", &record.id.to_string(), "--at", "rfc", "--engine", "build-tool"]).exits(0);
}

#[test]
fn a_test_of_an_abstract_class_is_run_by_its_subclass_in_another_module() {
    let module = |name| Pom::new(Framework::Junit4).artifact(name);
    let app = module("app").dependency("demo:core:1.0", "compile").dependency("demo:core:1.0", "provided").xml();
    let modules = "<packaging>pom</packaging><modules><module>core</module><module>app</module></modules>";
    let (calc, base) = ("core/src/main/java/demo/Calc.java", "core/src/test/java/demo/Laws.java");
    let mut project = Project::empty();
    project.pom(&module("root").with(modules)).file("core/pom.xml", module("core").xml());
    project.file("app/pom.xml", app.replace("<scope>provided</scope>", "<type>test-jar</type><scope>test</scope>"));
    project.file(calc, format!("package demo; public class Calc {{ {TWICE} }}"));
    project.file(base, "package demo; public abstract class Laws extends org.junit.Assert { /* none */ }");
    project.file("app/src/test/java/demo/AppTest.java", "package demo; public class AppTest extends Laws {}");
    let culprit = break_twice(&mut project, calc);
    let test = format!("@org.junit.Test public void doubles() {{ {DOUBLES} }}");
    let rfc = project.edit(base, "/* none */", &test).commit("Fix twice");
    let outcome = Outcome::of(project, &[]);
    assert_eq!(replayed(&outcome, rfc, culprit).tests[0].as_str(), "demo.AppTest#doubles");
}

#[test]
fn a_large_build_is_planned_for_the_test_alone_and_a_test_that_cannot_run_names_our_limit() {
    let names = ["core", "app", "remote", "a", "b", "c"];
    let modules: String = names.map(|name| format!("<module>{name}</module>")).concat();
    let repository =
        "<repositories><repository><id>own</id><url>https://maven.invalid/own</url></repository></repositories>";
    let module = |name| Pom::new(Framework::Junit4).artifact(name);
    let mut project = Project::empty();
    project.pom(&module("root").with(&format!("<packaging>pom</packaging><modules>{modules}</modules>")));
    for name in names {
        // If it were planned, the plan would have a repair.
        let pom = module(name).dependency("invalid.sample:lost:1", "test").with(repository);
        project.file(&format!("{name}/pom.xml"), pom.xml());
    }
    project.file("core/pom.xml", module("core").xml());
    project.file("app/pom.xml", module("app").dependency("demo:core:1.0", "compile").xml());
    let calc = "core/src/main/java/demo/Calc.java";
    project.file(calc, format!("package demo; public class Calc {{ {TWICE} }}"));
    let culprit = break_twice(&mut project, calc);
    for (module, class, body) in [("app", "CalcTest", DOUBLES), ("remote", "RemoteTest", "lost.Client.call();")] {
        let path = format!("src/test/java/demo/{class}.java");
        project.test(class, &[("works", body)]).rename(&path, &format!("{module}/{path}"));
    }
    let rfc = project.commit("Fix twice");

    let outcome = Outcome::of(project, &[]);
    let record = outcome.fixed_by(rfc);
    assert_eq!(([record.wc, record.ric], &record.repairs[..]), (culprit, &[][..]));
    let report = outcome.report(rfc);
    let remote = report.tests.iter().find(|it| it.test.class() == "demo.RemoteTest").unwrap();
    let TestFate::Dropped { detail, .. } = &remote.fate else { panic!("{remote:?}") };
    assert!(
        detail.contains("lack invalid.sample:lost") && detail.contains("add https://maven.invalid/own to"),
        "{detail}"
    );
}

#[test]
fn a_commit_that_fails_only_with_a_borrowed_library_shares_the_blame_with_its_lender() {
    let pom =
        |version| Pom::new(Framework::Junit4).dependency(&format!("org.opentest4j:opentest4j:{version}"), "compile");
    let body = r#"public static int twice(int n) {
        return Calc.class.getResource("/org/opentest4j/FileInfo.class") == null ? n * 2 : 0; }"#;
    let mut project = Project::empty();
    project.pom(&pom("1.2.0")).class("Calc", body).commit("Add twice");
    let torn = project.file("pom.xml", "<torn").commit("Tear the POM");
    let lender = project.pom(&pom("1.3.0")).commit("Upgrade");
    let rfc = project.class("Calc", TWICE).test("CalcTest", &[("doubles", DOUBLES)]).commit("Fix twice");
    let outcome = Outcome::of(project, &[]);
    let record = outcome.fixed_by(rfc);
    assert_eq!((record.ric_exact, &record.ric_candidates[..]), (false, &[torn, lender][..]));
}

#[test]
fn a_test_of_a_large_gradle_build_gets_the_jvm_that_its_task_starts() {
    let build = "allprojects { apply plugin: 'java'; repositories { mavenCentral() } }
        project(':app') {
            dependencies { implementation project(':core'); testImplementation 'junit:junit:4.13.2' }
            test.doFirst { file('build/note.txt').text = 'made' }
        }";
    let mut project = Project::empty();
    project
        .file("gradle/wrapper/gradle-wrapper.properties", "distributionUrl=https://gradle.invalid/gradle-8.9-bin.zip");
    project.file("build.gradle", build).file("settings.gradle", "include 'core', 'app', 'a', 'b', 'c', 'd', 'e'");
    for name in ["a", "b", "c", "d", "e"] {
        // If it were planned, the plan would have a repair.
        project.file(&format!("{name}/build.gradle"), "dependencies { implementation 'invalid.sample:lost:1' }");
        project.file(&format!("{name}/src/main/java/Unused.java"), "class Unused {}");
    }
    let calc = "core/src/main/java/demo/Calc.java";
    project.file(calc, format!("package demo; public class Calc {{ {TWICE} }}"));
    project.file("app/src/main/java/demo/App.java", "package demo; class App {}");
    let culprit = break_twice(&mut project, calc);
    let checks = r#"assertTrue(new java.io.File("build/note.txt").isFile());
        assertEquals(java.util.Locale.US, java.util.Locale.getDefault());"#;
    let path = "src/test/java/demo/CalcTest.java";
    project.test("CalcTest", &[("doubles", &format!("{checks}{DOUBLES}"))]).rename(path, &format!("app/{path}"));
    let rfc = project.commit("Fix twice");
    assert_eq!(replayed(&Outcome::of(project, &[]), rfc, culprit).repairs, []);
}
