use std::{fs, path::PathBuf};

use regminer::{model::Digest, store::Store};

use super::{check, doctor};
use crate::support::{CALC, Regminer, Served, calculator};

fn blob(regminer: &Regminer, digest: Digest) -> PathBuf {
    let name = digest.to_string();
    regminer.data().join(format!("blobs/{}/{}.zst", &name[..2], &name[2..]))
}

/// The files of the regression's bundle, of a source in it, and of its timeline.
fn blobs(regminer: &Regminer, id: &str) -> [PathBuf; 3] {
    let store = Store::open(regminer.data()).unwrap();
    let stored = store.regression(&id.parse().unwrap()).unwrap();
    let source = store.bundle(&stored).unwrap().unwrap().versions.ric.files[CALC].sha256;
    [stored.bundle.unwrap(), source, stored.timeline.unwrap()].map(|digest| blob(regminer, digest))
}

#[test]
fn lost_blobs_come_back_from_a_backup() {
    let (regminer, id) = (calculator().copy(), calculator().id("CalcTest"));
    let snapshot = serde_json::from_value(regminer.json(&["snapshot", "paper"])["digest"].take()).unwrap();
    regminer.json(&["backup", "good"]);
    let (before, [bundle, source, timeline]) = (regminer.dump(""), blobs(&regminer, &id));
    fs::write(bundle, "torn").unwrap();
    [source, timeline, blob(&regminer, snapshot)].into_iter().for_each(|file| fs::remove_file(file).unwrap());

    regminer.run(&["pack", &id, "-o", "bug.tar.zst"]).exits(3).says("regminer doctor --repair");
    assert_eq!(regminer.run(&["--json", "backup", "worse"]).exits(1).json()["damaged"].as_array().unwrap().len(), 1);
    let (state, detail) = check(&doctor(&regminer, &[], 1), "store");
    assert!(state == "problem" && detail.contains(&id) && detail.contains("paper"), "{detail}");

    assert_eq!(check(&doctor(&regminer, &["--repair", "--from", "good"], 0), "store").0, "repaired");
    assert_eq!(check(&doctor(&regminer, &[], 0), "store").0, "ok");
    assert_eq!(regminer.dump(""), before);
    regminer.json(&["pack", &id, "-o", "bug.tar.zst"]);
}

#[test]
fn without_a_backup_the_record_stays_and_mining_makes_its_contents_again() {
    let (regminer, id) = (calculator().copy(), calculator().id("CalcTest"));
    regminer.json(&["annotate", &id, "--author", "tester", "--comment", "Keep this"]);
    let (before, [_, source, _]) = (regminer.dump(""), blobs(&regminer, &id));
    fs::write(source, "torn").unwrap();

    assert_eq!(check(&doctor(&regminer, &["--repair"], 0), "store").0, "repaired");
    assert_eq!(regminer.json(&["show", &id])["status"], "catalogued");
    regminer.json(&["mine", calculator().repository.to_str().unwrap()]);
    assert_eq!(regminer.dump(""), before);
    regminer.json(&["pack", &id, "-o", "bug.tar.zst"]);
    doctor(&regminer, &[], 0);
}

#[test]
fn a_store_that_cannot_be_opened_is_a_problem_and_is_left_alone() {
    let regminer = calculator().copy();
    fs::write(regminer.data().join("format.json"), r#"{"format": 99}"#).unwrap();
    let log = fs::read(regminer.data().join("db/db")).unwrap();
    let (state, detail) = check(&doctor(&regminer, &["--repair"], 1), "store");
    assert!(state == "problem" && detail.contains("upgrade regminer"), "{detail}");
    assert!(fs::read(regminer.data().join("db/db")).unwrap() == log);
}

#[test]
fn an_index_that_lacks_a_regression_is_rebuilt_under_a_running_server() {
    let regminer = calculator().copy();
    regminer.json(&["search"]);
    // Without its mark, the index never learns of a write.
    Store::open(regminer.data())
        .map(|store| crate::support::put_records(&store, [crate::support::record("fix")]))
        .unwrap();
    let db =
        std::iter::repeat_with(|| sled::open(regminer.data().join("db"))).take(10_000).find_map(Result::ok).unwrap();
    db.scan_prefix("index/stale/").keys().for_each(|mark| drop(db.remove(mark.unwrap())));
    db.flush().unwrap();
    drop(db);

    let server = Served::start(&regminer, &[]);
    assert_eq!(check(&doctor(&regminer, &[], 1), "index").0, "problem");
    assert_eq!(check(&doctor(&regminer, &["--repair"], 0), "index").0, "repaired");
    assert_eq!(server.json("/api/v1/regressions")["total"], 2);
}

#[test]
fn damaged_files_of_the_cache_are_deleted_and_sound_ones_kept() {
    let regminer = Regminer::new();
    let (cache, sound) = (PathBuf::from(regminer.path("cache")), Digest::of("sound"));
    let files = [
        (format!("jars/{sound}.jar"), "sound", true),
        (format!("jars/{}.jar", Digest::of("whole")), "who", false),
        ("maven/a/b/1/b-1.pom".into(), "<project></project>", true),
        ("maven/a/b/2/b-2.pom".into(), "<project><", false),
        ("maven/a/b/1/b-1.jar".into(), "PK", false),
        ("clones/0123012301230123/cut.git/HEAD".into(), "ref: refs/heads/main", false),
        // It may have been made from the damaged downloads.
        (format!("plans/v2/files/{sound}"), "sound", false),
        // The user's own files, in a folder that they also named as the cache.
        ("plans/v2/holiday.txt".into(), "mine", true),
        ("clones/project/README.md".into(), "mine", true),
        ("clones/old/project.git/HEAD".into(), "mine", true),
        ("maven/drafts/half.pom".into(), "<project><", true),
        ("scratch/project/notes.txt".into(), "mine", true),
    ];
    for (path, content, _) in &files {
        fs::create_dir_all(cache.join(path).parent().unwrap()).unwrap();
        fs::write(cache.join(path), content).unwrap();
    }
    git2::build::RepoBuilder::new()
        .bare(true)
        .clone(calculator().repository.to_str().unwrap(), &cache.join("clones/4567456745674567/whole.git"))
        .unwrap();

    assert_eq!(check(&doctor(&regminer, &[], 1), "cache").0, "problem");
    assert!(files.iter().all(|(path, ..)| cache.join(path).exists()));
    assert_eq!(check(&doctor(&regminer, &["--repair"], 0), "cache").0, "repaired");
    files.iter().for_each(|(path, _, stays)| assert_eq!(cache.join(path).exists(), *stays, "{path}"));
    assert!(cache.join("clones/4567456745674567/whole.git").exists() && !regminer.data().exists());
}
