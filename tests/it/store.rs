//! The data folder: blobs, tables, and sharing it between processes.

use std::{fs, io::Read, path::Path, thread};

use regminer::{
    model::{CandidateReport, Digest, ErrorKind, Record, RegressionId},
    store::{
        Store, StoreError, Table,
        search::{Query, SearchRequest},
    },
};
use walkdir::WalkDir;

use crate::support::{Regminer, Served, bundle_adding, commit, put_records, record};

const COUNTS: Table<u32> = Table::new("counts", 1);

fn total(store: &Store, query: &str) -> usize {
    store.search(&SearchRequest::all(query.parse::<Query>().unwrap())).unwrap().total
}

fn files(dir: &Path) -> Vec<std::path::PathBuf> {
    WalkDir::new(dir).into_iter().map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file()).collect()
}

fn increment(store: &Store) {
    let written = store.transact(|batch| {
        let count = store.watch(batch, &COUNTS, "a")?.unwrap_or(0) + 1;
        ["a", "b"].iter().for_each(|key| batch.put(&COUNTS, key, &count));
        Ok::<_, StoreError>(())
    });
    written.unwrap();
}

#[test]
fn a_damaged_blob_is_never_returned_and_storing_it_again_repairs_it() {
    let dir = tempfile::tempdir().unwrap();
    let content = b"class A {}".repeat(10_000);
    let digest = Store::open(&dir).unwrap().blobs().put_stream(&content[..]).unwrap();
    assert_eq!(digest, Digest::of(&content));
    let [file] = &files(&dir.path().join("blobs"))[..] else { panic!("one blob is one file") };
    let sound = fs::read(file).unwrap();
    for damage in [Vec::new(), sound[..sound.len() / 2].to_vec(), zstd::encode_all(&b"other"[..], 0).unwrap()] {
        fs::write(file, damage).unwrap();
        let store = Store::open(&dir).unwrap();
        assert!(matches!(store.blobs().get(digest), Err(StoreError::DamagedBlob(_))));
        assert!(store.blobs().reader(digest).unwrap().read_to_end(&mut Vec::new()).is_err());
        store.blobs().put(&content).unwrap();
        assert_eq!(store.blobs().get(digest).unwrap(), content);
    }
}

#[test]
fn a_regression_whose_contents_are_missing_is_not_stored() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(&dir).unwrap();
    let mut bundle = bundle_adding(&store, "x");
    bundle.inducing_diff = Digest::of("never stored");
    let refused = store.put_regression(&record("one"), Some(&bundle), None, &[]);
    assert!(matches!(refused, Err(StoreError::MissingBlob(digest)) if digest == bundle.inducing_diff));
    assert_eq!(total(&store, ""), 0);
}

#[test]
fn ids_resolve_by_unique_prefix_and_through_every_move_of_ric() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(&dir).unwrap();
    let [first, second, third, other] = ["aa11", "aa22", "bb33", "bb44"]
        .map(|start| Record { id: format!("{start:0<16}").parse().unwrap(), ..record(start) });
    let found = |prefix: &str| store.regression(&prefix.parse()?).map(|stored| stored.record.id);
    put_records(&store, [first.clone(), other.clone()]);
    store.put_regression(&second, None, None, &[first.id]).unwrap();
    store.put_regression(&third, None, None, &[second.id]).unwrap();
    assert_eq!(["AA1", "aa", " bb3"].map(|prefix| found(prefix).unwrap()), [third.id; 3]);
    assert_eq!((total(&store, ""), total(&store, "id:aa11")), (2, 1));
    let kinds = ["bb", "cc", "zz", ""].map(|prefix| found(prefix).unwrap_err().kind());
    assert_eq!(kinds, [ErrorKind::BadInput, ErrorKind::NotFound, ErrorKind::BadInput, ErrorKind::BadInput]);

    store.put_regression(&first, None, None, &[]).unwrap();
    store.update_regression(third.id, |stored| stored.record.tags.push("io".into())).unwrap();
    let ids: [RegressionId; 2] = ["aa1", "aa2"].map(|prefix| found(prefix).unwrap());
    assert_eq!(ids, [first.id, third.id]);
}

#[test]
fn mining_progress_outlasts_the_process() {
    let dir = tempfile::tempdir().unwrap();
    let report = CandidateReport {
        commit: commit("fix"),
        tests: Vec::new(),
        named: false,
        revision: CandidateReport::REVISION,
        potential: 0.5,
        obstacle: None,
        quick: false,
        repositories: None,
        build_logs: Default::default(),
    };
    Store::open(&dir).unwrap().put_reports(std::slice::from_ref(&report)).unwrap();
    assert_eq!(Store::open(&dir).unwrap().reports([commit("other"), commit("fix")]).unwrap(), [report]);
}

#[test]
fn a_newer_store_or_row_is_refused_and_left_alone() {
    let regminer = Regminer::new();
    fs::create_dir(regminer.data()).unwrap();
    fs::write(regminer.data().join("format.json"), r#"{"format": 2, "more": true}"#).unwrap();
    regminer.run(&["search"]).exits(3).says("has format 2").says("upgrade regminer");
    assert_eq!(fs::read_dir(regminer.data()).unwrap().count(), 1);

    let store = Store::open(regminer.path("other")).unwrap();
    store.put(&Table::<String>::new("counts", 2), "a", &"two".into()).unwrap();
    assert!(matches!(store.get(&COUNTS, "a"), Err(StoreError::Newer { found: 2, known: 1, .. })));
}

#[test]
fn no_update_is_lost_or_doubled_while_holders_come_and_go_in_a_deep_folder() {
    let dir = tempfile::tempdir().unwrap();
    let deep = dir.path().join("deep".repeat(40));
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| (0..5).for_each(|_| increment(&Store::open(&deep).unwrap())));
        }
    });
    assert_eq!(Store::open(&deep).unwrap().scan(&COUNTS, "").unwrap(), [("a".into(), 30), ("b".into(), 30)]);
}

#[test]
fn a_client_takes_over_from_a_killed_holder_and_the_index_agrees() {
    let regminer = Regminer::new();
    let server = Served::start(&regminer, &[]);
    let store = Store::open(regminer.data()).unwrap();
    let (progress, steps) = std::sync::mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(|| {
            for step in 0..20 {
                increment(&store);
                put_records(&store, [record(&format!("fix {step}"))]);
                progress.send(()).unwrap();
            }
        });
        steps.iter().take(3).for_each(drop);
        assert!(server.json("/api/v1/regressions")["total"].as_u64().unwrap() >= 3);
        drop(server);
    });
    assert_eq!((store.get(&COUNTS, "b").unwrap(), total(&store, "fix")), (Some(20), 20));
    assert_eq!(regminer.json(&["search"])["total"], 20);
}

#[test]
fn sixteen_commands_work_at_once_with_and_without_a_server() {
    let regminer = Regminer::new();
    for round in 0..2 {
        let _server = (round == 1).then(|| Served::start(&regminer, &[]));
        thread::scope(|scope| {
            for name in (0..8).map(|at| format!("t{round}-{at}")) {
                let regminer = &regminer;
                scope.spawn(move || regminer.json(&["token", "create", &name]));
                scope.spawn(|| regminer.json(&["search", "x"]));
            }
        });
    }
    assert_eq!(regminer.json(&["token", "list"]).as_array().unwrap().len(), 16);
}

#[test]
fn an_index_that_is_deleted_damaged_or_old_is_rebuilt() {
    let dir = tempfile::tempdir().unwrap();
    let (index, old) = (dir.path().join("index"), dir.path().join("old"));
    let add_and_count = |fix: &str| {
        let store = Store::open(&dir).unwrap();
        put_records(&store, [record(fix)]);
        total(&store, "fix")
    };
    assert_eq!(add_and_count("fix 1"), 1);
    fs::rename(&index, &old).unwrap();
    assert_eq!(add_and_count("fix 2"), 2);

    for file in files(&index).iter().filter(|file| file.extension().is_some_and(|kind| kind == "idx")) {
        let mut bytes = fs::read(file).unwrap();
        bytes[..24].iter_mut().for_each(|byte| *byte ^= 0xff);
        fs::write(file, bytes).unwrap();
    }
    assert_eq!(add_and_count("fix 3"), 3);

    fs::remove_dir_all(&index).unwrap();
    fs::rename(&old, &index).unwrap();
    assert_eq!(add_and_count("fix 4"), 4);

    let store = Store::open(&dir).unwrap();
    assert_eq!(total(&store, "fix"), 4);
    fs::remove_dir_all(&index).unwrap();
    put_records(&store, [record("fix 5")]);
    assert_eq!(total(&store, "fix"), 5);
}
