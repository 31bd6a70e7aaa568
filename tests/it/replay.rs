//! A package replays alike whatever the machine: one project that depends on all that may differ.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regminer::{
    model::{Control, Framework, Weave},
    store::Store,
    toolchain::Toolchains,
};
use serde_json::json;
use tar::EntryType;

use crate::{
    rerun::each,
    support::{Archive, Elsewhere, Mined, Pom, Project, Regminer, Run, User, cache},
};

const BUILD: &str = r#"<build>
    <testResources><testResource><directory>src/test/resources</directory></testResource>
      <testResource><directory>src/test/filtered</directory><filtering>true</filtering></testResource></testResources>
    <plugins>
      <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.13.0</version>
        <configuration><encoding>ISO-8859-1</encoding></configuration></plugin>
      <plugin><artifactId>maven-surefire-plugin</artifactId><version>3.2.5</version><configuration>
        <systemPropertyVariables><quoted>it's "$HOME" `a` *</quoted></systemPropertyVariables>
        <environmentVariables><DATA>${project.basedir}/data files</DATA></environmentVariables>
      </configuration></plugin>
    </plugins></build>"#;

/// Each line but the last holds only where the environment is the recorded one.
const CHECKS: &str = r#"
        assertEquals(0, java.util.TimeZone.getDefault().getRawOffset(), "time zone");
        assertEquals("TITLE 1.5", String.format("%S %.1f", "title", 1.5), "locale");
        assertEquals(2, "\u00e9".getBytes().length, "encoding");
        assertNull(System.getProperty("leaked"), "JAVA_TOOL_OPTIONS");
        assertEquals("caf\u00e9", Names.CAFE, "Latin-1 source");
        assertEquals("it's \"$HOME\" `a` *", System.getProperty("quoted"), "quoting");
        java.io.File own = new java.io.File(System.getProperty("user.home"), "own");
        assertTrue(own.createNewFile() && own.setReadOnly(), "an empty home");
        assertThrows(java.io.IOException.class, () -> new java.io.FileWriter(own), "root's rights");
        java.nio.file.Path link = java.nio.file.Paths.get(System.getenv("DATA"), "link");
        assertTrue(java.nio.file.Files.isSymbolicLink(link), "link");
        assertEquals("a\r\nb\r\n", new String(java.nio.file.Files.readAllBytes(link)), "CRLF");
        assertTrue(new java.io.File("data files/na\u00efve.txt").exists(), "a name beyond ASCII");
        assertNotNull(getClass().getResource("/LONG/deep.txt"), "long path");
        assertEquals("1.0", new java.util.Scanner(getClass().getResourceAsStream("/version.txt")).next(), "generated");
        assertEquals(6, Calc.twice(3), "the bug");"#;

fn awkward() -> &'static Mined {
    static AWKWARD: LazyLock<Mined> = LazyLock::new(|| {
        let (mut project, long) = (Project::maven(Framework::Junit5), ["a-rather-long-name"; 8].join("/"));
        let names = b"package demo;\r\n\r\nclass Names {\r\n    static String CAFE = \"caf\xe9\";\r\n}\r\n";
        project
            .pom(&Pom::new(Framework::Junit5).with(BUILD))
            .file("src/main/java/demo/Names.java", names)
            .file("src/test/filtered/version.txt", "${project.version}")
            .file("data files/naïve.txt", "")
            .file(&format!("src/test/resources/{long}/deep.txt"), "a\r\nb\r\n")
            .class("Stamp", r#"public static void main(String[] a) { System.out.println("Woven " + a[0]); }"#);
        project
            .author
            .write_as("data files/link", format!("..//src/test/resources/{long}/deep.txt"), git2::FileMode::Link)
            .unwrap();
        project.author.write_as("outside", "../elsewhere", git2::FileMode::Link).unwrap();
        project.class("Calc", "static int twice(int n) { return n * 2; }").commit("Add twice");
        project.edit("Calc", "n * 2", "n * n").commit("Break twice");
        project.edit("Calc", "n * n", "n + n").test("CalcTest", &[("doubles", &CHECKS.replace("LONG", &long))]);
        project.commit("Fix twice");
        Mined::of("awkward", &project)
    });
    &AWKWARD
}

fn jdk(major: u32) -> PathBuf {
    Toolchains::new(&cache()).jdk(major, &Control::silent()).unwrap().home
}

fn recorded_jdk() -> u32 {
    awkward().record("CalcTest").jdk.rfc
}

fn pack(regminer: &Regminer) -> String {
    let file = regminer.path("bug.tar.zst");
    regminer.run(&["pack", &awkward().id("CalcTest"), "-o", &file]).exits(0);
    file
}

fn unpacked(file: &str) -> Elsewhere {
    Elsewhere::unpack(Path::new(file))
}

#[test]
fn an_ordinary_user_elsewhere_sees_the_recorded_failure_and_no_other() {
    let elsewhere = unpacked(&pack(&awkward().copy()));
    let run = |args| Run::of(&mut elsewhere.command(User::Ordinary, &jdk(recorded_jdk()), args));
    let failed = run(&["ric"]).exits(1);
    assert!(failed.stdout.contains("the bug ==> expected: <6> but was: <9>"), "{failed:?}");
    assert!(!failed.stderr.contains("Picked up") && !failed.stderr.contains("recorded under"), "{failed:?}");
    assert_eq!(elsewhere.litter(), [""; 0].map(PathBuf::from));

    run(&[]).exits(2).says("usage");
    run(&["head"]).exits(2).says("usage");
    run(&["wc", "0"]).exits(2).says("TIMES");
    Run::of(&mut elsewhere.command(User::Ordinary, &elsewhere.package, &["wc"])).exits(2).says("no JDK works");
}

#[test]
fn root_under_another_jdk_is_told_so_and_each_run_of_a_race_starts_afresh() {
    let (regminer, id) = (awkward().copy(), awkward().record("CalcTest").id);
    let store = Store::open(regminer.data()).unwrap();
    let stored = store.update_regression(id, |stored| stored.record.runs_needed = 2).unwrap();
    let mut bundle = store.bundle(&stored).unwrap().unwrap();
    let weave = Weave { main_class: "demo.Stamp".into(), args: vec!["${root}/a b".into()], working_dir: "new".into() };
    bundle.versions.wc.recipe.prerequisites[0].weaves.push(weave);
    store.put_regression(&stored.record, Some(&bundle), None, &[]).unwrap();

    let (elsewhere, other) = (unpacked(&pack(&regminer)), if recorded_jdk() == 17 { 11 } else { 17 });
    let run = Run::of(&mut elsewhere.command(User::Root, &jdk(other), &["wc"])).exits(0);
    let run = run.says(&format!("this is JDK {other}, and wc was recorded under JDK {}", recorded_jdk()));
    assert_eq!(run.stdout.matches("#doubles: pass").count(), 2, "{run:?}");
    assert!(run.stdout.lines().any(|line| line.starts_with("Woven /") && line.ends_with("/project/a b")), "{run:?}");
    assert_eq!(elsewhere.litter(), [""; 0].map(PathBuf::from));
}

#[test]
fn neither_an_exit_nor_a_missing_test_nor_a_broken_build_is_a_pass() {
    let elsewhere = unpacked(&pack(&awkward().copy()));
    let edit = |path: &str, old: &str, new: &str| {
        let path = elsewhere.package.join("versions").join(path);
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(old, new)).unwrap();
    };
    let run = |version| Run::of(&mut elsewhere.command(User::Ordinary, &jdk(recorded_jdk()), &[version]));
    edit("wc/project/src/main/java/demo/Calc.java", "return", "System.exit(0); return");
    run("wc").exits(1).says("ends its JVM with code 0");
    edit("rfc/migrated/src/test/java/demo/CalcTest.java", "doubles", "renamed");
    run("rfc").exits(2).says("did not run the tests");
    edit("ric/project/src/main/java/demo/Calc.java", "return", "give");
    run("ric").exits(2).says("does not compile");
}

#[test]
fn a_file_is_verified_with_no_store_no_maven_and_no_network() {
    let (source, regminer) = (awkward().copy(), Regminer::new());
    let file = pack(&source);
    let mut archive = Archive::open(&file);
    assert_eq!(archive.member("versions/wc/project/data files/link").kind, EntryType::Symlink);
    assert_eq!(archive.member("versions/wc/project/outside").kind, EntryType::Regular);

    // With an empty cache, a channel that has nothing and only a later JDK, that one has to do.
    let later = if recorded_jdk() < 17 { 17 } else { recorded_jdk() };
    let mut verify = regminer.command(&["--json", "verify", &file]);
    verify.env("REGMINER_CACHE", regminer.path("cache")).env("REGMINER_JDKS", jdk(later));
    verify.env("REGMINER_CONDA_CHANNEL", format!("file://{}", regminer.path("channel")));
    verify.envs([("TZ", "Asia/Tokyo"), ("LC_ALL", "POSIX"), ("JAVA_TOOL_OPTIONS", "-Dleaked=yes")]);
    let run = Run::of(&mut verify).exits(0);
    assert_eq!(run.stderr.contains("so verdicts may differ"), later != recorded_jdk(), "{run:?}");
    assert_eq!(each(&run.json(), "verdict"), json!(["pass", "fail", "fail", "pass"]));
    assert_eq!(each(&run.json(), "signature_differs"), json!([false, false, false, false]));
    assert!(!regminer.data().exists() && !Path::new(&regminer.path("cache/toolchains/maven-3.9")).exists());
}
