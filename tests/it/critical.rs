//! Critical changes, and what people say of them.

use std::{fs, process::Command, sync::LazyLock};

use regminer::model::{Framework, Reduction};
use serde_json::json;

use crate::support::{Mined, Pom, Project, Regminer, Run, Served, eventually, json_of};

const TANGLED: &str = "src/main/java/demo/ConcurrentFileReader.java";
const LATIN: &str = "src/main/java/demo/Latin.java";

pub fn story() -> &'static Mined {
    static STORY: LazyLock<Mined> = LazyLock::new(|| Mined::of("critical", &history()));
    &STORY
}

/// One commit breaks four things among much that is harmless, and each is then fixed by itself.
fn history() -> Project {
    let class = |name: &str, imports: &str, lines: &[&str]| {
        format!("package demo;\n{imports}\npublic class {name} {{\n{}\n}}\n", lines.join("\n"))
    };
    let tangled = |imports, lines: &[&str]| class("ConcurrentFileReader", imports, lines).replace('\n', "\r\n");
    let latin = |lines: &[&str]| -> Vec<u8> {
        let lines = [&["static int check(int n) { // café"], lines, &["return n;", "}"]].concat();
        class("Latin", "", &lines).chars().map(|c| c as u8).collect()
    };
    let pom = |arguments: &str| {
        let compiler = "<artifactId>maven-compiler-plugin</artifactId><configuration><encoding>ISO-8859-1</encoding>";
        Pom::new(Framework::Junit4).with(&format!(
            "<build><plugins><plugin>{compiler}\n<compilerArgs>{arguments}</compilerArgs>\n</configuration></plugin></plugins></build>"
        ))
    };
    let settings = "static String get(String key) throws Exception {\njava.util.Properties all = new java.util.Properties();\n\
        all.load(Settings.class.getResourceAsStream(\"/settings\"));\nreturn all.getProperty(key);\n}";

    let mut project = Project::empty();
    project
        .pom(&pom("<arg>-parameters</arg>"))
        .class("Settings", settings)
        .class("Named", "public void call(int count) {}");
    project.file("src/main/resources/settings", "size=1\nmode=fast\n").file(LATIN, latin(&[]));
    project.file(TANGLED, tangled("", &["static int twice(int n) {", "Log.note(n);", "return n * 2;", "}"]));
    project
        .class("Log", "static void note(int n) {}")
        .class("Unused", "static int one() { return 1; }")
        .commit("Start");

    let twice = ["/** Doubles. */", "static int twice(int n)", "{", "Log.note(n, \"twice\");", "int unused = 0;"];
    let helper = ["return square(n);", "}", "static int square(int n) {", "return IntStream.of(n).sum() * n;", "}"];
    project.file(TANGLED, tangled("import java.util.stream.IntStream;\n", &[&twice[..], &helper].concat()));
    project.edit("Log", "int n", "int n, String why").delete("Unused").class("Added", "static int two() { return 2; }");
    project.file(LATIN, latin(&["n = -n;", "if (n != 0) throw new IllegalStateException();"]));
    project.file("src/main/resources/settings", "size=2\nmode=slow\n").file("NOTES", "Tidied.\n");
    project.pom(&pom("").dependency("org.hamcrest:hamcrest-core:1.3", "compile")).commit("Tidy");

    let fixture = "int n = new java.io.FileInputStream(\"src/test/three\").read() - '0';";
    let doubles = format!("{fixture} assertEquals(6, ConcurrentFileReader.twice(n));");
    project
        .edit(TANGLED, "square(n);", "n + n;")
        .file("src/test/three", "3")
        .test("TangledTest", &[("doubles", &doubles)]);
    project.commit("Fix a race in the file reader's socket");
    project
        .file(LATIN, latin(&[]))
        .test("LatinTest", &[("takesOne", "assertEquals(1, Latin.check(1));")])
        .commit("Fix Latin");
    project.edit("src/main/resources/settings", "slow", "fast");
    project
        .test("SettingsTest", &[("isFast", "assertEquals(\"fast\", Settings.get(\"mode\"));")])
        .commit("Fix the mode");
    let named = "assertEquals(\"count\", Named.class.getMethod(\"call\", int.class).getParameters()[0].getName());";
    project.pom(&pom("<arg>-parameters</arg>")).test("NamedTest", &[("keepsNames", named)]).commit("Fix the names");
    project
}

fn reduce(regminer: &Regminer, id: &str, options: &[&str]) -> Reduction {
    serde_json::from_value(regminer.json(&[&["critical", id], options].concat())).unwrap()
}

fn changed_lines(patch: &str) -> Vec<&str> {
    let is_change = |line: &&str| line.starts_with(['+', '-']) && !line.starts_with("+++") && !line.starts_with("---");
    patch.lines().filter(is_change).collect()
}

/// The file at the reduction's base, after `git apply`.
fn patched(reduction: &Reduction, path: &str) -> Vec<u8> {
    let dir = tempfile::tempdir().unwrap();
    let git = |args: &[&str]| Run::of(Command::new("git").current_dir(dir.path()).args(args)).exits(0);
    git(&["clone", "-q", story().repository.to_str().unwrap(), "."]);
    git(&["checkout", "-q", &reduction.base.to_string()]);
    fs::write(dir.path().join("critical.patch"), &reduction.patch).unwrap();
    git(&["apply", "critical.patch"]);
    fs::read(dir.path().join(path)).unwrap()
}

#[test]
fn a_change_keeps_its_helper_and_import_and_loses_all_else() {
    let (regminer, id) = (story().copy(), story().id("TangledTest"));
    let ric = reduce(&regminer, &id, &[]);
    let wanted = ["+import java.util.stream.IntStream;", "-return n * 2;", "+return square(n);", "+}"];
    let helper = ["+static int square(int n) {", "+return IntStream.of(n).sum() * n;"];
    assert_eq!(changed_lines(&ric.patch), [&wanted[..], &helper].concat());
    assert_eq!((ric.critical.minimal, ric.critical.lines, ric.base), (true, 6, story().record("TangledTest").wc));
    assert!(patched(&ric, TANGLED).ends_with(b"return IntStream.of(n).sum() * n;\r\n}\r\n}\r\n"));
    assert_eq!(regminer.json(&["show", &id])["critical"]["ric"], json!(ric.critical));
    assert_eq!(regminer.run(&["critical", &id]).exits(0).says("6 of the").stdout, ric.patch);

    let rfc = reduce(&regminer, &id, &["--of", "rfc"]);
    assert_eq!(changed_lines(&rfc.patch), ["-return square(n);", "+return n + n;"]);
    let total = |query| regminer.total(query);
    assert_eq!(["critical:6 critical-fix:<=2", "critical:>6", "analysed:no"].map(total), [1, 0, 3]);
}

#[test]
fn the_published_algorithms_reduce_hunks_and_replace_no_finer_result() {
    let (regminer, id) = (story().copy(), story().id("SettingsTest"));
    assert_eq!(changed_lines(&reduce(&regminer, &id, &[]).patch), ["-mode=fast", "+mode=slow"]);
    for algorithm in ["ddmin", "probdd"] {
        let reduction = reduce(&regminer, &id, &["--algorithm", algorithm]);
        // Hunks that need each other to compile may stay, as no single one of them can go.
        let (lines, harmless) = (changed_lines(&reduction.patch), ["Added", "Unused", "Latin", "NOTES", "pom.xml"]);
        assert!(lines.ends_with(&["-size=1", "-mode=fast", "+size=2", "+mode=slow"]), "{algorithm}: {lines:?}");
        assert!(!harmless.iter().any(|file| reduction.patch.contains(file)), "{algorithm}: {}", reduction.patch);
        assert!(json!(reduction.steps).to_string().contains("no-effect") && reduction.critical.minimal);
    }
    assert_eq!(reduce(&regminer, &id, &[]).critical.lines, 2);
}

#[test]
fn a_build_file_is_reduced_like_any_other() {
    let reduction = reduce(&story().copy(), &story().id("NamedTest"), &[]);
    let wanted = ["-<compilerArgs><arg>-parameters</arg></compilerArgs>", "+<compilerArgs></compilerArgs>"];
    assert_eq!(changed_lines(&reduction.patch), wanted);
}

#[test]
fn a_search_that_was_cut_short_is_redone_for_the_failure_of_ric_and_keeps_bytes_that_are_not_utf_8() {
    let (regminer, id) = (story().copy(), story().id("LatinTest"));
    let cut = reduce(&regminer, &id, &["--budget", "0s"]);
    assert!(!cut.critical.minimal && cut.critical.lines > 10);
    assert_eq!(regminer.json(&["show", &id])["critical"]["ric"]["minimal"], false);
    regminer.json(&["critical", &id, "--of", "rfc"]);
    assert_eq!(regminer.total(&format!("id:{id} analysed:no")), 1, "what was cut short is not done");

    let reduction = reduce(&regminer, &id, &[]);
    let text: String = patched(&reduction, LATIN).into_iter().map(char::from).collect();
    assert!(text.ends_with("// café\nif (n != 0) throw new IllegalStateException();\nreturn n;\n}\n}\n"), "{text}");
    assert!(json!(reduction.steps).to_string().contains("other-failure") && reduction.critical.lines == 1);
}

#[test]
fn annotations_edit_the_changes_and_outlast_mining_recomputing_and_travel() {
    let (regminer, id) = (story().copy(), story().id("SettingsTest"));
    let annotate = |options: &[&str]| regminer.run(&[&["annotate", &id, "--author", "reviewer"], options].concat());
    let edited = |regminer: &Regminer| regminer.run(&["critical", &id, "--edited"]).exits(0).stdout;
    reduce(&regminer, &id, &[]);
    annotate(&["--reject", "settings:2", "--add", "resources/settings:old:1", "--check"]).exits(1).says("pass");
    assert_eq!(changed_lines(&edited(&regminer)), ["-size=1", "+size=2"]);
    annotate(&["--confirm", "settings:2", "--check", "--tag", "Config", "--comment", "Only the gizmo minds"]).exits(0);
    annotate(&["--add", "settings:9", "--comment", "lost"]).exits(2).says("changes no code at");
    annotate(&["--add", "settings:9-2"]).exits(2).says("FILE:12-15");
    annotate(&["--tag", "two words"]).exits(2).says("cannot be a tag");
    annotate(&["--dispute", "socket"]).exits(2).says("does not have the tag");

    let source = story().repository.to_str().unwrap();
    regminer.json(&["mine", source, "--again", "--fix", &story().record("SettingsTest").rfc.to_string()]);
    assert_eq!(regminer.json(&["show", &id])["critical"]["ric"]["lines"], 2);
    let reduction = reduce(&regminer, &id, &["--again"]);
    let said = regminer.json(&["annotate", &id])["annotations"].take();
    let kinds: Vec<_> = said.as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["reject-change", "add-change", "check", "confirm-change", "add-tag", "comment", "check"]);
    assert_eq!((&said[2]["effect"], &said[6]["effect"]), (&json!("no-effect"), &json!("reproduces")));

    let (package, dump) = (regminer.path("bug.tar.zst"), regminer.path("dump.jsonl"));
    regminer.json(&["pack", &id, "-o", &package]);
    regminer.json(&["dump", "-o", &dump]);
    let [by_package, by_dump, knowing] = [Regminer::new(), Regminer::new(), story().copy()];
    for (other, file) in [(&by_package, &package), (&by_dump, &dump), (&knowing, &package)] {
        other.json(&["import", file]);
        let found = other.json(&["search", "gizmo tag:config critical:2"]);
        assert_eq!((&found["total"], &other.json(&["annotate", &id])["annotations"]), (&json!(1), &said));
    }
    assert_eq!((reduce(&by_package, &id, &[]), edited(&by_package)), (reduction, edited(&regminer)));
}

#[test]
fn a_server_reduces_on_request_and_in_the_background() {
    let (regminer, id) = (story().copy(), story().id("LatinTest"));
    for other in ["TangledTest", "SettingsTest", "NamedTest"] {
        regminer.json(&["annotate", &story().id(other), "--withdraw", "not wanted here"]);
    }
    let route = format!("/api/v1/regressions/{id}/critical-changes");
    let server = Served::start(&regminer, &[]);
    assert_eq!(server.get(&format!("{route}/ric")).status(), 404);
    let job = json_of(server.post(&route, r#"{"of": "ric"}"#).send().unwrap());
    let job = format!("/api/v1/jobs/{}", job["id"].as_str().unwrap());
    assert!(server.text(&format!("{job}/events")).contains(r#""event":"reducing""#));
    assert_eq!(server.json(&job)["result"], server.json(&format!("{route}/ric")));
    drop(server);

    let server = Served::as_usual(&regminer, &[]);
    let fixing = || server.json(&format!("/api/v1/regressions/{id}"))["critical"]["rfc"]["lines"].as_u64();
    assert_eq!(eventually(fixing), 2);
}
