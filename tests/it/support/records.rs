//! Made-up regressions, for tests of what stores, finds and shows them.

use regminer::{
    model::{
        Bundle, Change, CommitId, Digest, EngineKind, Framework, MaybeUnknown, Recipe, Record, RegressionId, Signature,
        Snapshot, Status, SummaryBy, TestId, Verdict, Version, Versions,
    },
    store::Store,
};

pub fn commit(name: &str) -> CommitId {
    Digest::of(name).to_string()[..40].parse().unwrap()
}

pub fn failure(exception: &str, message: &str, frame: &str) -> Verdict {
    Verdict::Fail {
        signature: Signature {
            exception: exception.into(),
            message: message.into(),
            frame: Some(frame.into()),
            causes: Box::default(),
        },
    }
}

/// Its commits, and so its id, derive from `fix`, which is also the message of its fix.
pub fn record(fix: &str) -> Record {
    let Versions { wc, ric, buggy, rfc } = Versions::from_fn(|version| commit(&format!("{version} {fix}")));
    let failed = failure("java.lang.AssertionError", "", "demo.UnitTest.works");
    let change =
        |message: &str| Change { message: Some(message.into()), paths: vec!["Unit.java".into()], ..Change::default() };
    let mut record = Record {
        id: RegressionId::of(rfc, ric),
        summary: String::new(),
        summary_by: SummaryBy::Facts,
        project: "demo/unit".into(),
        repository: None,
        license: None,
        module: String::new(),
        tests: vec![TestId::new("demo.UnitTest", "works")],
        rfc,
        buggy,
        ric,
        wc,
        ric_exact: true,
        ric_candidates: vec![ric],
        dates: Versions::from_fn(|version| format!("2020-0{}-01T12:00:00Z", version as u8 + 1).parse().unwrap()),
        author_dates: Versions::from_fn(|_| MaybeUnknown::UNKNOWN),
        inducing: change("Tidy"),
        fixing: change(fix),
        verdicts: Versions::from_fn(|version: Version| if version.has_bug() { failed.clone() } else { Verdict::Pass }),
        failure_since: None,
        runs_needed: 1,
        reproduction: None,
        jdk: Versions::from_fn(|_| 8),
        engine: EngineKind::Resident,
        marks: Vec::new(),
        repairs: Vec::new(),
        migrations: Vec::new(),
        tags: Vec::new(),
        evidence: Vec::new(),
        tag_rules: None,
        critical: Default::default(),
        faulty_lines: Vec::new(),
        quality: Default::default(),
        doubts: Vec::new(),
        checks: None,
        status: Status::Catalogued,
        status_reason: None,
    };
    record.summarise();
    record
}

/// A bundle of no files, whose fix adds `line`. It cannot be run.
pub fn bundle_adding(store: &Store, line: &str) -> Bundle {
    let diff = format!("diff --git a/Unit.java b/Unit.java\n@@ -1 +1,2 @@\n untouched\n+{line}\n");
    let empty = store.blobs().put(b"").unwrap();
    let snapshot = Snapshot {
        files: Default::default(),
        generated: Default::default(),
        migrated: Default::default(),
        migration_diff: empty,
        recipe: Recipe {
            ignored_build_files: Vec::new(),
            jdk: 8,
            prerequisites: Vec::new(),
            tests: Default::default(),
            test_files: Vec::new(),
            test_names: Default::default(),
            test_patterns: None,
            framework: Framework::Junit4,
            launch: Default::default(),
            conditions: Default::default(),
        },
    };
    let fixing_diff = store.blobs().put(diff.as_bytes()).unwrap();
    Bundle { versions: Versions::from_fn(|_| snapshot.clone()), inducing_diff: empty, fixing_diff }
}

pub fn put_records(store: &Store, records: impl IntoIterator<Item = Record>) {
    let records: Vec<_> = records.into_iter().map(Into::into).collect();
    let written = store.transact(|batch| {
        records.iter().for_each(|record| batch.put_regression(record));
        Ok::<_, regminer::store::StoreError>(())
    });
    written.unwrap();
}
