//! Doubts, and the other facts that checking a regression gives.

use std::{fs, sync::LazyLock};

use regminer::{
    model::{Framework, MaybeUnknown, Record, Versions},
    store::{Store, Table},
};
use serde_json::{Value, json};

use crate::support::{Mined, Project, Regminer, Run, Served, put_records, record};

/// Each class tells one story. All of them break in one commit, and each is fixed in a commit of its own.
fn history() -> Project {
    let mut project = Project::maven(Framework::Junit4);
    let method = |heading: &str, lines: &[&str]| format!("{heading} {{\n{}\n}}", lines.join("\n"));
    let number = |lines: &[&str]| method("static int of(int n)", lines);
    let text = |members: &[&str]| [&["static String separator() {\nreturn null;\n}"], members].concat().join("\n");
    let hook = "int step() {\nreturn 1;\n}";
    project
        .class("Sound", &number(&["return n * 2;"]))
        .class("Swapped", &number(&["int m = n;", "m += 0;", "return m;"]))
        .class("Exporter", &method("static void export(String name)", &["System.out.flush();"]))
        .class("Lister", &method("static int[] all()", &["return new int[0];"]))
        .class("Moved", &number(&["n += 1;", "return n;"]))
        .class("Meant", &number(&["return n + 1;"]))
        .test("MeantTest", &[("adds", "assertEquals(2, Meant.of(1));")])
        .main_source(
            "Hooked",
            &format!("public class Hooked {{\nprivate {hook}\nint twice() {{\nreturn step() * 0 + 2;\n}}\n}}"),
        )
        .class("Shared", &text(&["String name = \"a\";", "Shared() {\n}", "String name() {\nreturn name.trim();\n}"]))
        .date("2020-01-01")
        .commit("Start");

    project
        .edit("Sound", "n * 2", "n * n")
        .edit("Swapped", "int m = n;", "if (n == 7) throw new IllegalArgumentException();\nint m = n;")
        .edit("Exporter", "flush();", "flush();\nSystem.out.print(name.charAt(0));")
        .edit("Lister", "int[0]", "int[] {-1}")
        .edit("Moved", "n += 1;", "n += 2;")
        .edit("Meant", "n + 1", "n + 2")
        .test("MeantTest", &[("addsTwo", "assertEquals(3, Meant.of(1));")])
        .edit("Hooked", "0 + 2", "0 + 3")
        .edit("Shared", "String name = \"a\";", "String name;\nfinal ThreadLocal<String> own = new ThreadLocal<>();")
        .edit("Shared", "Shared() {", "Shared() {\nname = \"a\";\nown.set(name);")
        .edit("Shared", "return name.trim();", "return Names.clean(own.get());")
        .class("Names", &method("static String clean(String name)", &["return name.trim();"]))
        .date("2020-01-11")
        .commit("Break");
    project.edit("Sound", "static int of", "static int unused;\n\nstatic int of").commit("Move the line");
    project.edit("Moved", "n += 2;", "n = n + 2;").commit("Reword the line");
    project.edit("Swapped", "m += 0;", "m += 1;").commit("Hide a second bug behind the first");
    project.edit("Swapped", "if (n == 7) throw new IllegalArgumentException();\n", "").commit("Allow seven");
    project.file("NOTES", "Nothing.\n").commit("Write notes");

    project.edit("Sound", "n * n", "n + n").test("SoundTest", &[("doubles", "assertEquals(6, Sound.of(3));")]);
    project.date("2020-02-10").commit("Fix Sound");
    project.edit("Swapped", "m += 1;", "m *= 1;").test("SwappedTest", &[("keeps", "assertEquals(7, Swapped.of(7));")]);
    project.commit("Fix Swapped");
    project.edit("Exporter", "name.charAt(0)", "name").test("ExporterTest", &[("exports", "Exporter.export(\"\");")]);
    project.commit("Fix Exporter");
    let positive = "for (int n : Lister.all()) {\nassertTrue(n > 0);\n}";
    project.edit("Lister", "-1", "1").test("ListerTest", &[("isPositive", positive)]).commit("Fix Lister");
    project.edit("Moved", "return n;", "return n - 1;").test("MovedTest", &[("adds", "assertEquals(2, Moved.of(1));")]);
    project.commit("Fix Moved");
    project.edit("Meant", "n + 2", "1 + n").test("MeantTest", &[("addsOne", "assertEquals(6, Meant.of(5));")]);
    project.commit("Fix Meant");
    let hooked = "Hooked hooked = new Hooked() {\nint step() {\nreturn 5;\n}\n};\nassertEquals(2, hooked.twice());";
    project.edit("Hooked", "private int", "int").edit("Hooked", "0 + 3", "0 + 1 + 1");
    project.test("HookedTest", &[("overrides", hooked)]).commit("Fix Hooked");
    let shared = "Shared shared = new Shared();\nString[] seen = new String[1];\n\
        Thread other = new Thread(() -> seen[0] = shared.name());\nother.start();\nother.join();\nassertEquals(\"a\", seen[0]);";
    project.edit("Shared", "own.get()", "name").test("SharedTest", &[("shares", shared)]).commit("Fix Shared");
    project
}

fn mined() -> &'static Mined {
    static MINED: LazyLock<Mined> = LazyLock::new(|| Mined::of("doubts", &history()));
    &MINED
}

fn commit_named(subject: &str) -> String {
    let mut git = std::process::Command::new("git");
    git.current_dir(&mined().repository).args(["log", "--format=%H", "--grep", subject]);
    Run::of(&mut git).exits(0).stdout.trim().to_owned()
}

fn findings(record: &Value) -> Vec<&str> {
    record["checks"]["findings"].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap()).collect()
}

#[test]
fn mining_checks_what_an_earlier_run_stored_and_each_doubt_has_its_evidence() {
    let regminer = mined().copy();
    assert_eq!(regminer.total("quality:unchecked checked:no"), 8);
    let mut mine = regminer.command(&["mine", mined().repository.to_str().unwrap(), "--jobs", "1"]);
    let summary = Run::of(mine.env_remove("REGMINER_NO_CHECK")).exits(0).stdout;
    let record = |test| regminer.json(&["show", &mined().id(test)]);
    for (test, doubts, kinds) in [
        ("SoundTest", json!([]), &["undoing-ric-passes"][..]),
        ("SharedTest", json!([]), &["undoing-ric-passes"]),
        ("MovedTest", json!([]), &["fix-passes-at-ric"]),
        ("ListerTest", json!(["vacuous"]), &["undoing-ric-passes", "assertion-skipped"]),
        ("SwappedTest", json!(["other-cause"]), &["failure-changes"]),
        ("ExporterTest", json!(["vacuous"]), &["undoing-ric-passes", "asserts-nothing"]),
        ("MeantTest", json!(["deliberate"]), &["undoing-ric-passes", "fix-reverses-test"]),
        ("HookedTest", json!(["test-differs"]), &["undoing-ric-passes", "override-skipped"]),
    ] {
        let record = record(test);
        assert_eq!((&record["doubts"], &findings(&record)[..]), (&doubts, kinds), "{test}");
    }
    assert!(summary.contains("Core: 3. Doubtful: 5. Unchecked: 0."), "{summary}");
    assert_eq!(regminer.json(&["check"])["regressions"], json!([]), "nothing is left to do");

    let line_of = |class: &str, text: &str, commit: &str| {
        let mut git = std::process::Command::new("git");
        git.current_dir(&mined().repository).args(["show", &format!("{commit}:src/main/java/demo/{class}.java")]);
        Run::of(&mut git).stdout.lines().position(|line| line.contains(text)).unwrap() + 1
    };
    let sound = record("SoundTest");
    let line = line_of("Sound", "n * n", sound["buggy"].as_str().unwrap());
    assert_ne!(sound["critical"]["ric"]["changes"][0]["new"]["start"], line, "the line has moved since ric");
    let faulty = |of| json!({ "of": of, "path": "src/main/java/demo/Sound.java", "start": line, "count": 1, "is_omission": false });
    assert_eq!(sound["faulty_lines"], json!([faulty("ric"), faulty("rfc")]));
    assert_eq!(
        (&sound["failure_since"], &record("SwappedTest")["failure_since"]),
        (&json!(null), &json!(commit_named("Allow seven")))
    );

    // Without the initialiser alone, the other thread dies too, but elsewhere.
    let patch = regminer.run(&["critical", &mined().id("SharedTest")]).exits(0).stdout;
    assert!(patch.contains("+return Names.clean(own.get());") && !patch.contains("-String name = "), "{patch}");
    let shown = regminer.run(&["show", &mined().id("SharedTest")]).exits(0).stdout;
    assert!(shown.contains("In another thread: java.lang.NullPointerException at demo.Names.clean"), "{shown}");

    annotations_overrule_and_exports_carry_the_doubts(&regminer);
}

fn annotations_overrule_and_exports_carry_the_doubts(regminer: &Regminer) {
    let [sound, meant] = ["SoundTest", "MeantTest"].map(|test| mined().id(test));
    let facets = regminer.json(&["search", ""])["facets"].take();
    assert_eq!(facets["quality"], json!([{ "value": "doubtful", "count": 5 }, { "value": "core", "count": 3 }]));
    regminer.run(&["search", "doubt:vague"]).exits(2).says("other-cause");
    regminer.run(&["annotate", &sound, "--dismiss", "vacuous"]).exits(2).says("nothing to dismiss");
    let evidence = "ric changed demo.MeantTest#addsTwo to suit its critical change";
    assert!(regminer.run(&["show", &meant]).stdout.contains(&format!("deliberate: {evidence}")));
    regminer.json(&["annotate", &sound, "--doubt", "unsteady"]);
    regminer.json(&["annotate", &meant, "--dismiss", "deliberate"]);
    regminer.json(&["check", "--again", &format!("id:{meant}")]);
    let page = Served::start(regminer, &[]).text(&format!("/regressions/{meant}"));
    assert!(page.contains("<s>deliberate</s> has been dismissed") && page.contains(evidence), "{page}");
    let table = regminer.run(&["dump", "doubt:unsteady", "--format", "csv"]).exits(0).stdout;
    assert!(table.contains(r#""doubtful","unsteady","With ric's critical change undone"#), "{table}");

    let catalogue = regminer.path("catalogue.jsonl");
    regminer.json(&["dump", "--format", "catalogue", "-o", &catalogue]);
    assert!(!fs::read_to_string(&catalogue).unwrap().contains("own.get()"));
    let other = Regminer::new();
    other.json(&["import", &catalogue]);
    let facts = |record: Value| {
        ["quality", "doubts", "checks", "faulty_lines", "failure_since", "author_dates"].map(|it| record[it].clone())
    };
    assert_eq!(
        Vec::from_iter(other.dump("").into_iter().map(facts)),
        Vec::from_iter(regminer.dump("").into_iter().map(facts))
    );
    assert_eq!(
        ["quality:core test:MeantTest", "quality:doubtful test:SoundTest"].map(|query| other.total(query)),
        [1, 1]
    );
}

#[test]
fn checking_a_catalogued_entry_verifies_it_and_searches_for_the_change_of_its_failure() {
    let regminer = Regminer::new();
    let mut entry = json!(mined().record("SwappedTest"));
    entry["repository"] = json!(mined().repository);
    entry["failure_since"] = json!(null);
    fs::write(regminer.path("entry.jsonl"), entry.to_string()).unwrap();
    regminer.json(&["import", "entry.jsonl"]);
    let record = regminer.json(&["check"])["regressions"][0].take();
    assert_eq!((&record["status"], &record["doubts"]), (&json!("verified"), &json!(["other-cause"])));
    assert_eq!(record["failure_since"], commit_named("Allow seven"));
}

#[test]
fn a_test_that_now_and_then_fails_at_wc_is_unsteady() {
    let (regminer, id) = (mined().copy(), mined().id("SoundTest"));
    assert_eq!(regminer.json(&["check", &format!("id:{id}")])["regressions"][0]["quality"], "core");
    // Mining would have dropped such a test, so it is put into the stored files. The logger counts the runs of a JVM.
    let unsteady = "package demo;\npublic class SoundTest { @org.junit.Test public void doubles() { System.nanoTime();\n\
        java.util.logging.Logger root = java.util.logging.Logger.getLogger(\"\");\n\
        root.addHandler(new java.util.logging.ConsoleHandler());\n\
        org.junit.Assert.assertTrue(Sound.of(3) == 6 && root.getHandlers().length != 20); } }";
    let store = Store::open(regminer.data()).unwrap();
    let stored = store.regression(&id.parse().unwrap()).unwrap();
    let mut bundle = store.bundle(&stored).unwrap().unwrap();
    let file = bundle.versions.wc.migrated.get_mut("src/test/java/demo/SoundTest.java").unwrap();
    file.sha256 = store.blobs().put(unsteady.as_bytes()).unwrap();
    store.put_regression(&stored.record, Some(&bundle), None, &[]).unwrap();
    drop(store);
    let record = regminer.json(&["check", "--again", &format!("id:{id}")])["regressions"][0].take();
    let finding = &record["checks"]["findings"][1];
    assert_eq!(record["doubts"], json!(["unsteady"]), "{record}");
    assert_eq!((&finding["version"], &finding["failures"]), (&json!("wc"), &json!(1)));
}

#[test]
fn a_reduction_ends_at_its_limit_of_probes_with_a_result_that_reproduces() {
    let reduction = mined().copy().json(&["critical", &mined().id("SharedTest"), "--max-probes", "3"]);
    assert_eq!((&reduction["probes"], &reduction["minimal"]), (&json!(3), &json!(false)));
    assert!(reduction["patch"].as_str().unwrap().contains("own.get()"));
}

#[test]
fn tags_follow_new_rules_by_themselves_and_no_tag_is_not_unexamined() {
    let regminer = mined().copy();
    let shared = mined().record("SharedTest");
    assert_eq!(regminer.total("examined:yes"), 8);
    let store = Store::open(regminer.data()).unwrap();
    let by_older_rules = store.update_regression(shared.id, |stored| {
        stored.record.set_evidence(Vec::new());
        stored.record.tag_rules = Some("older".into());
    });
    by_older_rules.unwrap();
    store.put(&Table::new("tag-rules", 1), "", &"older".to_owned()).unwrap();
    let unexamined = record("Listed");
    put_records(&store, [unexamined.clone()]);
    drop(store);
    let tags = |id: String| {
        let shown = regminer.run(&["show", &id]).exits(0).stdout;
        shown.lines().find_map(|line| Some(line.strip_prefix("tags")?.trim().to_owned())).unwrap()
    };
    assert!(tags(shared.id.to_string()).starts_with("concurrency"));
    assert_eq!([tags(mined().id("MeantTest")), tags(unexamined.id.to_string())], ["none", "not examined"]);
    assert_eq!(regminer.total("examined:no"), 1);
}

#[test]
fn a_lifetime_is_never_taken_from_flattened_committer_dates() {
    let sound = mined().record("SoundTest");
    let flat = Versions::from_fn(|version| format!("2021-01-01T00:00:0{}Z", version as u8).parse().unwrap());
    let unknown = Versions::from_fn(|_| MaybeUnknown::UNKNOWN);
    let days = |dates: &Versions<_>, author_dates: &Versions<_>| {
        Record { dates: dates.clone(), author_dates: author_dates.clone(), ..sound.clone() }.days_lived()
    };
    assert_eq!(
        [days(&flat, &sound.author_dates), days(&sound.dates, &unknown), days(&flat, &unknown)],
        [Some(30), Some(30), None]
    );
}
