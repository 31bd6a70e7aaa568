//! Lists and catalogues: what `mine` and `import` make of them, and the first use of an entry.

use std::{collections::BTreeSet, fs};

use regminer::model::{CommitId, Framework, MaybeUnknown, Record, RegressionId, Verdict};
use rustix::process::{Signal, kill_process};
use serde_json::json;

use crate::support::{GATE, Gate, Project, Regminer, Served, calculator, commit, record};

fn write(regminer: &Regminer, name: &str, text: &str) {
    fs::write(regminer.path(name), text).unwrap();
}

/// The folder that holds the project, as `demo`.
fn mirror() -> &'static str {
    calculator().repository.parent().unwrap().to_str().unwrap()
}

#[test]
fn a_list_of_fixes_is_limited_to_the_source_and_names_the_lines_it_cannot_use() {
    let (regminer, found) = (calculator().copy(), calculator().record("doubles"));
    let (source, rfc, stray) = (calculator().repository.to_str().unwrap(), found.rfc, commit("stray"));
    let mine = |args: &[&str], text: &str| {
        write(&regminer, "list.csv", text);
        regminer.run(&[&["--json", "--mirror", mirror(), "mine"], args, &["list.csv"]].concat())
    };
    let short = rfc.short().to_uppercase();
    let saved = format!("\u{feff}Fixes\r\n\r\nRepo;RFC\r\nacme/other;{stray}\r\nacme/Demo.git;{short}\r\n");
    let bugs = format!("bug.id,revision.id.buggy,revision.id.fixed,report.id\n1,{},{rfc},X-1\n", found.buggy);
    for (args, text) in [
        (&[source, "--fixes"][..], saved),
        (&[source, "--fixes"], bugs),
        (&["--fixes"], format!("repository,rfc\nacme/demo,{rfc}\n")),
        (&["--list"], format!("# Ours\n{source}\n{source}/\n")),
    ] {
        let mined = mine(args, &text).exits(0).json();
        assert_eq!(
            (&mined["regressions"][0]["id"], &mined["funnel"]["candidates"]),
            (&json!(found.id), &json!(1)),
            "{text}"
        );
    }
    mine(&[source, "--fixes"], &format!("{rfc}\n{stray}\n")).exits(0).says("line 2: the repository has no commit");
    mine(&[source, "--fixes"], &format!("repo,rfc\nacme/other,{rfc}\n")).exits(2).says("lists no fix of");
    mine(&[source, "--fixes"], &format!("rfc\n\n{rfc}\nmain\n")).exits(2).says("line 4: \"main\" is not a commit hash");
    mine(&["--list"], &format!("{rfc}\n")).exits(2).says("line 1: the row names no repository");
}

#[test]
fn a_listed_fix_is_verified_on_first_use_and_keeps_its_id_and_number() {
    let (regminer, found) = (Regminer::new(), calculator().record("doubles"));
    // Nothing is fetched: a whole hash needs no clone, and every later command has a mirror.
    let rows =
        format!("repository,rfc,tests\nacme/demo,{},demo.CalcTest::doubles\nacme/demo,{},\n", found.rfc, found.buggy);
    write(&regminer, "fixes.csv", &rows);
    regminer.json(&["import", "fixes.csv"]);
    let [listed, false_one] = [found.rfc, found.buggy].map(|rfc| RegressionId::of(rfc, CommitId::UNKNOWN).to_string());
    let shown = regminer.json(&["show", &listed]);
    assert_eq!((&shown["status"], &shown["ric"]), (&json!("catalogued"), &json!(null)));
    let numbers = || regminer.run(&["d4j", "query", "-p", "Demo", "-q", "revision.id.fixed"]).exits(0).stdout;
    let before = numbers();

    regminer.run(&["--mirror", &regminer.path(""), "run", &listed]).exits(3).says("holds no clone of acme/demo");
    regminer.run(&["--mirror", mirror(), "run", &listed, "--at", "ric"]).exits(0).says("Verifying");
    let shown = regminer.json(&["show", &listed]);
    assert_eq!(json!([shown["id"], shown["status"], shown["project"]]), json!([found.id, "verified", "acme/demo"]));
    assert_eq!(regminer.total("shifting"), 1);
    assert_eq!(numbers(), before);
    assert_eq!(regminer.json(&["import", "fixes.csv"])["added"], json!([]));

    let attempts = ["run", "run", "verify"].map(|command| {
        let run = regminer.run(&["--mirror", mirror(), command, &false_one]);
        run.exits(1).says("marked as broken").stderr.contains("Verifying")
    });
    assert_eq!(attempts, [true, false, true]);
    assert_eq!(regminer.json(&["show", &false_one])["status"], "broken");
}

#[test]
fn an_entry_is_verified_though_its_test_came_long_after_its_fix() {
    let mut project = Project::maven(Framework::Junit4);
    project.class("Calc", "static int twice(int n) { return n * 2; }");
    project.test("CalcTest", &[("doubles", "assertEquals(4, Calc.twice(2));")]).commit("Add twice");
    let ric = project.edit("Calc", "n * 2", "n * n").commit("Square");
    let rfc = project.edit("Calc", "n * n", "n + n").commit("Add instead");
    project.class("Other", "").commit("Add a class");
    project.edit("CalcTest", "4, Calc.twice(2)", "6, Calc.twice(3)").commit("Tell twice from squared");

    let regminer = Regminer::new();
    write(&regminer, "fixes.csv", &format!("repository,rfc,tests\n{},{rfc},demo.CalcTest#doubles", project.source()));
    regminer.json(&["import", "fixes.csv"]);
    let id = RegressionId::of(rfc, CommitId::UNKNOWN).to_string();
    regminer.run(&["verify", &id]).exits(0);
    let shown = regminer.json(&["show", &id]);
    assert_eq!(json!([shown["status"], shown["ric"], shown["marks"]]), json!(["verified", ric, ["neighbouring-test"]]));
}

#[test]
fn an_entry_leads_straight_to_its_break_and_a_wrong_one_is_corrected() {
    let mut project = Project::maven(Framework::Junit4);
    let first = project.class("Calc", "static int twice(int n) { return n * 2; }").commit("Add twice");
    let wc = project.edit("Calc", "n * 2", "2 * n").commit("Swap");
    let ric = project.edit("Calc", "2 * n", "n * n").commit("Square");
    let between = project.edit("Calc", "n * n", "n * n * n").commit("Cube");
    let buggy = project.edit("Calc", "n * n * n", "n").commit("Give up");
    project
        .edit("Calc", "return n", "return n + n")
        .test("CalcTest", &[("doubles", "assertEquals(6, Calc.twice(3));")]);
    let rfc = project.commit("Add instead");

    for (claimed_wc, claimed_ric) in [(wc, ric), (first, wc), (between, buggy)] {
        let (regminer, id) = (Regminer::new(), RegressionId::of(rfc, claimed_ric));
        let (tests, repository) = (vec!["demo.CalcTest#doubles".parse().unwrap()], Some(project.source().into()));
        let entry = Record { id, tests, repository, wc: claimed_wc, ric: claimed_ric, buggy, rfc, ..record("Any") };
        write(&regminer, "entry.jsonl", &json!(entry).to_string());
        regminer.json(&["import", "entry.jsonl"]);
        regminer.run(&["verify", &id.to_string()]).exits(0);
        assert_eq!(regminer.json(&["show", &id.to_string()])["ric"], json!(ric));
        if claimed_ric == ric {
            let timeline = Served::start(&regminer, &[]).json(&format!("/api/v1/regressions/{id}/timeline"));
            let probed = [wc, between].map(|commit| timeline["points"].to_string().contains(&commit.to_string()));
            assert_eq!(probed, [true, false]);
        }
    }

    let regminer = Regminer::new();
    let mut entry = Record { id: RegressionId::of(rfc, ric), wc, ric, buggy, rfc, ..record("Any") };
    entry.tests = vec!["demo.CalcTest#doubles".parse().unwrap()];
    entry.repository = Some(project.source().into());
    entry.verdicts.ric = Verdict::Hang;
    write(&regminer, "entry.jsonl", &json!(entry).to_string());
    regminer.json(&["import", "entry.jsonl"]);
    regminer.run(&["verify", &entry.id.to_string()]).exits(1).says("where the record has hang");
}

#[test]
fn verifying_runs_only_the_four_versions_and_goes_on_where_it_was_interrupted() {
    let mut project = Project::maven(Framework::Junit4);
    let calc = |project: &mut Project, name: &str, result: &str| {
        let members = format!("static int twice(int n) {{ Gate.pass({name:?}); return {result}; }}");
        project.class("Gate", GATE).class("Calc", &members).commit(name)
    };
    let [_, wc, ric, _, buggy] = [("early", "2 * n"), ("wc", "n * 2"), ("ric", "n"), ("between", "n"), ("buggy", "n")]
        .map(|(name, result)| calc(&mut project, name, result));
    project.test("CalcTest", &[("doubles", "assertEquals(6, Calc.twice(3));")]);
    let rfc = calc(&mut project, "rfc", "n + n");
    let (tests, repository) = (vec!["demo.CalcTest#doubles".parse().unwrap()], Some(project.source().into()));
    let entry = Record { id: RegressionId::of(rfc, ric), tests, repository, wc, ric, buggy, rfc, ..record("Any") };
    let regminer = Regminer::new();
    write(&regminer, "entry.jsonl", &json!(entry).to_string());
    regminer.json(&["import", "entry.jsonl"]);

    // Confirmation comes to wc last.
    let pack = ["pack", &entry.id.to_string()];
    let mut places = [Vec::new(), Vec::new()];
    let interrupted = regminer.start(&pack);
    let process = interrupted.id();
    let stop_at_wc = |gate: Gate| match gate.place.ends_with("wc") {
        true if places[0].contains(&gate.place) => {}
        true => {
            places[0].push(gate.place);
            kill_process(process, Signal::INT).unwrap();
        }
        false => {
            places[0].push(gate.place.clone());
            gate.open();
        }
    };
    interrupted.finish_with(stop_at_wc).exits(130);
    let resumed = regminer.start(&pack).finish_with(|gate| {
        places[1].push(gate.place.clone());
        gate.open();
    });
    resumed.exits(0);
    let fresh =
        places.each_ref().map(|places| BTreeSet::from_iter(places.iter().filter_map(|it| it.strip_prefix("Once-"))));
    assert!(fresh[0].is_superset(&["ric", "buggy", "rfc"].into()) && fresh[1] == ["wc"].into(), "{places:?}");
    assert!(!places.concat().iter().any(|place| place.ends_with("early") || place.ends_with("between")), "{places:?}");
    assert_eq!(fs::read_dir(regminer.data().join("unfinished")).unwrap().count(), 0);

    let newcomer = Regminer::new();
    newcomer.json(&["import", &regminer.path("entry.jsonl")]);
    let mut fresh = Vec::new();
    let first_run = newcomer.start(&["run", &entry.id.to_string()]).finish_with(|gate| {
        fresh.extend(gate.place.strip_prefix("Once-").map(str::to_owned));
        gate.open();
    });
    assert_eq!(first_run.exits(0).says("expected:<6> but was:<3>").json()["ric"]["as_recorded"], true);
    assert_eq!(fresh, ["ric", "buggy", "rfc", "wc"]);
}

#[test]
fn our_own_dumps_are_imported_with_packages_all_or_nothing() {
    let (mined, regminer, found) = (calculator().copy(), Regminer::new(), calculator().record("doubles"));
    let id = found.id.to_string();
    mined.json(&["dump", "-o", &regminer.path("dump.csv")]);
    mined.json(&["dump", "--format", "catalogue", "-o", &regminer.path("facts.jsonl")]);
    mined.json(&["pack", &id, "-o", &regminer.path("bug.tar.zst")]);
    let line = serde_json::to_string(&record("Other")).unwrap();
    for (text, words) in [
        (format!("{line}\n\n{}", &line[..99]), "bad, line 3: this is not a record"),
        (line.replace(&record("Other").rfc.to_string(), &found.rfc.to_string()), "the line was altered"),
        (line.replace(r#""runs_needed":1"#, r#""runs_needed":10001"#), "runs_needed is not from 1 to 10000"),
        (format!("[\n{line}\n]"), "is a JSON array"),
        (format!("# Ours\n{}", line.replace("demo/unit", "")), "line 2: the record names no project"),
        (r#"{"snapshot":"s","count":"1"}"#.into(), "heading is damaged"),
        ("repo,rfc\nacme/demo,\n".into(), "line 2: the row names no fix commit"),
        ("r\0e\0p\0o\0".into(), "is not UTF-8 text"),
        (String::new(), "lists no repository and no commit"),
    ] {
        write(&regminer, "bad", &text);
        regminer.run(&["import", "bug.tar.zst", "facts.jsonl", "bad"]).exits(2).says(words);
    }
    fs::File::create(regminer.path("bad")).unwrap().set_len(1 << 30).unwrap();
    regminer.run(&["import", "bad"]).exits(2).says("limit of 256 MiB");
    assert!(!regminer.data().exists());

    let imported = regminer.json(&["--mirror", mirror(), "import", "dump.csv", "facts.jsonl", "bug.tar.zst"]);
    assert_eq!(imported["added"], json!([id]));
    let shown = regminer.json(&["show", &id]);
    assert_eq!((&shown["status"], &shown["number"]), (&json!("packaged"), &json!(1)));
}

#[test]
fn a_password_in_the_url_of_an_entry_is_refused_and_not_repeated() {
    let (regminer, mut entry) = (Regminer::new(), record("Close"));
    entry.repository = Some("https://miner:secret@example.test/acme/demo".into());
    write(&regminer, "entries.jsonl", &json!(entry).to_string());
    let refused = regminer.run(&["import", "entries.jsonl"]).exits(2).says("a name, a password or a query");
    assert!(!refused.stderr.contains("secret"));
    assert_eq!(regminer.json(&["search"])["total"], 0);
}

#[test]
fn the_shipped_catalogue_is_searchable_at_once_and_takes_nothing_from_what_is_there() {
    let files =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/dataset")).unwrap().map(|it| it.unwrap().path());
    let texts = files.filter(|path| path.extension().unwrap() == "jsonl").map(std::fs::read_to_string);
    let lines = texts.collect::<Result<String, _>>().unwrap();
    let mut own: regminer::model::Record = serde_json::from_str(lines.lines().next().unwrap()).unwrap();
    (own.status, own.tags) = (regminer::model::Status::Verified, vec!["mine".into()]);
    let (regminer, id) = (Regminer::new(), own.id.to_string());
    crate::support::put_records(&regminer::store::Store::open(regminer.data()).unwrap(), [own]);
    let mut expected = regminer.json(&["show", &id]);
    // It only gains the bug number that everyone else knows it by.
    expected["number"] =
        serde_json::from_str::<serde_json::Value>(lines.lines().next().unwrap()).unwrap()["number"].take();

    let added = |regminer: &Regminer| regminer.json(&["import", "--catalogue"])["added"].as_array().unwrap().len();
    assert_eq!([added(&regminer), added(&regminer)], [lines.lines().count() - 1, 0]);
    assert_eq!(regminer.total("status:catalogued"), lines.lines().count() as u64 - 1);
    assert_eq!(regminer.json(&["show", &id]), expected);
}

#[test]
fn a_known_regression_gains_its_author_dates_whatever_its_status() {
    let lines = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/dataset/zt-zip.jsonl")).unwrap();
    let line = lines.lines().next().unwrap();
    for status in ["catalogued", "verified"] {
        let mut old: serde_json::Value = serde_json::from_str(line).unwrap();
        let dates = old.as_object_mut().unwrap().remove("author_dates").unwrap();
        assert!(dates["rfc"].is_string());
        old["status"] = status.into();
        let old: regminer::model::Record = serde_json::from_value(old).unwrap();
        let (regminer, id) = (Regminer::new(), old.id.to_string());
        crate::support::put_records(&regminer::store::Store::open(regminer.data()).unwrap(), [old]);
        std::fs::write(regminer.path("entry.jsonl"), line).unwrap();
        regminer.json(&["import", "entry.jsonl"]);
        assert_eq!(regminer.json(&["show", &id])["author_dates"], dates, "{status}");
    }
}
