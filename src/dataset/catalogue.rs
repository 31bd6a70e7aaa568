//! JSON Lines of entries, and snapshots: the same lines under a heading that holds their digest.

use serde::{Deserialize, Serialize};

use super::{DatasetError, Document};
use crate::{
    model::{
        Change, CommitId, Digest, EngineKind, Entry, MaybeUnknown, Record, RegressionId, Status, TestId, Verdict,
        Versions,
    },
    package::MAX_TIMES,
};

const SNAPSHOT_FORMAT: u32 = 1;

/// The first line of a snapshot's file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heading {
    /// Its name.
    pub snapshot: String,
    pub format: u32,
    /// The SHA-256 of all the lines that follow.
    pub digest: Digest,
    pub count: usize,
}

impl Heading {
    pub fn of(name: String, lines: &str) -> Self {
        Self { snapshot: name, format: SNAPSHOT_FORMAT, digest: Digest::of(lines), count: lines.lines().count() }
    }
}

#[derive(Default)]
pub struct Catalogue {
    pub entries: Vec<Entry>,
    /// Of a snapshot: its heading, and the lines that it has been checked against.
    pub snapshot: Option<(Heading, String)>,
}

impl Catalogue {
    pub fn parse(document: &Document) -> Result<Self, DatasetError> {
        let heading = match document.lines().next() {
            Some((_, text)) if text.starts_with('[') => {
                return Err(document.fault("is a JSON array; put one record on each line, as `jq -c '.[]'` does"));
            }
            Some((line, text)) if text.contains("\"snapshot\":") => {
                let damaged = |error| document.fault_at(line, format!("the snapshot's heading is damaged ({error})"));
                Some(serde_json::from_str::<Heading>(text).map_err(damaged)?)
            }
            _ => None,
        };
        let lines: Vec<_> = document.lines().skip(heading.iter().len()).collect();
        let snapshot =
            heading.map(|heading| (heading, lines.iter().flat_map(|(_, line)| [line, "\n"]).collect::<String>()));
        if let Some((heading, lines)) = &snapshot {
            if heading.format > SNAPSHOT_FORMAT {
                return Err(document.fault(format!("is a snapshot of format {}; upgrade regminer", heading.format)));
            }
            if (heading.digest, heading.count) != (Digest::of(lines), lines.lines().count()) {
                return Err(document.fault("does not match its digest: it was altered or cut short; get it again"));
            }
        }
        let entries = lines.into_iter().map(|(line, text)| entry(text).map_err(|cause| document.fault_at(line, cause)));
        Ok(Self { entries: entries.collect::<Result<_, _>>()?, snapshot })
    }
}

fn entry(line: &str) -> Result<Entry, String> {
    let entry: Entry = serde_json::from_str(line).map_err(|error| {
        let cause = error.to_string().replace(" at line 1 column", " at column");
        format!("this is not a record as `regminer dump` writes them, one a line ({cause})")
    })?;
    let Record { id, rfc, ric, .. } = entry.record;
    if id != RegressionId::of(rfc, ric) {
        return Err(format!("the id {id} is not that of the record's rfc and ric, so the line was altered"));
    }
    if entry.record.project.trim().is_empty() {
        return Err("the record names no project".into());
    }
    if !(1..=MAX_TIMES).contains(&entry.record.runs_needed) {
        return Err(format!("runs_needed is not from 1 to {MAX_TIMES}"));
    }
    Ok(entry)
}

pub fn lines<T: Serialize>(values: &[T]) -> String {
    let line = |value| serde_json::to_string(value).expect("records have only string keys") + "\n";
    values.iter().map(line).collect()
}

/// The entry without the project's own words and build, and without what happened to it on this machine.
pub fn facts(entry: Entry) -> Entry {
    let mut record = entry.record;
    record.verdicts = Versions::from_fn(|version| {
        let mut verdict = record.verdicts[version].clone();
        if let Verdict::Fail { signature } | Verdict::Flaky { signature: Some(signature), .. } = &mut verdict {
            (signature.message, signature.frame) = (String::new(), None);
        }
        verdict
    });
    (record.fixing.message, record.inducing.message) = (None, None);
    (record.status, record.status_reason) = (Status::Catalogued, None);
    Entry { record: Record { repairs: Vec::new(), migrations: Vec::new(), ..record }, ..entry }
}

/// A record of no more than a row of a list claims.
pub fn listed(project: String, repository: String, rfc: CommitId, ric: Option<CommitId>, tests: Vec<TestId>) -> Record {
    let ric = ric.unwrap_or(CommitId::UNKNOWN);
    Record {
        id: RegressionId::of(rfc, ric),
        project,
        repository: Some(repository),
        license: None,
        module: String::new(),
        tests,
        rfc,
        buggy: CommitId::UNKNOWN,
        ric,
        wc: CommitId::UNKNOWN,
        ric_exact: ric.known().is_some(),
        ric_candidates: ric.known().into_iter().collect(),
        dates: Versions::from_fn(|_| MaybeUnknown::UNKNOWN),
        inducing: Change::default(),
        fixing: Change::default(),
        verdicts: Versions::from_fn(|_| Verdict::NotRun { reason: "listed, and not yet verified".into() }),
        runs_needed: 1,
        jdk: Versions::from_fn(|_| MaybeUnknown::UNKNOWN),
        engine: EngineKind::Resident,
        marks: Vec::new(),
        repairs: Vec::new(),
        migrations: Vec::new(),
        tags: Vec::new(),
        evidence: Vec::new(),
        critical: Default::default(),
        status: Status::Catalogued,
        status_reason: None,
    }
}

/// Whether `found`, which has the fix of `claimed`, is the regression that was meant. One fix may mend several.
pub fn means(claimed: &Record, found: &Record) -> bool {
    let is_found = |test: &TestId| found.tests.iter().any(|it| it.is_same_method(test));
    found.ric_candidates.contains(&claimed.ric)
        || claimed.ric_candidates.contains(&found.ric)
        || claimed.tests.is_empty()
        || claimed.tests.iter().any(is_found)
}

/// The name that bug numbers count within, in the style of Defects4J: `CommonsIo` for `apache/commons-io`.
pub fn project_id(project: &str) -> String {
    let words =
        crate::git::split(project).1.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let id: String = words.map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect();
    if id.is_empty() { "Project".into() } else { id }
}
