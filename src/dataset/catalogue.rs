//! JSON Lines of entries, and snapshots: the same lines under a heading that holds their digest.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{DatasetError, Document, JsonLines, JsonLinesWriter, TextStream, text::content_lines};
use crate::{
    model::{
        Change, CommitId, Digest, EngineKind, Entry, MaybeUnknown, Record, RegressionId, Remark, Status, StatusEvent,
        SummaryBy, TestId, Verdict, Versions,
    },
    package::MAX_TIMES,
};

const SNAPSHOT_FORMAT: u32 = 1;

/// The first line of a snapshot's file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heading {
    /// The snapshot's name.
    pub snapshot: String,
    pub format: u32,
    /// The SHA-256 of all the lines that follow.
    pub digest: Digest,
    pub count: usize,
}

/// A snapshot as its file has it.
pub struct SnapshotFile {
    pub heading: Heading,
    /// The lines below the heading.
    pub lines: JsonLines,
}

impl SnapshotFile {
    pub fn new(name: String, lines: JsonLines) -> Self {
        let heading = Heading { snapshot: name, format: SNAPSHOT_FORMAT, digest: lines.digest, count: lines.count };
        Self { heading, lines }
    }
}

/// Passes each entry of a dump, a catalogue or a snapshot to `each`, and returns the snapshot if the file is one.
/// The file is known to be valid only once this has succeeded.
pub fn read<E: From<DatasetError>>(
    TextStream { head, input }: TextStream,
    cache: &Path,
    mut each: impl FnMut(Entry) -> Result<(), E>,
) -> Result<Option<SnapshotFile>, E> {
    let mut lines = content_lines(input).map(|line| line.map_err(|error| head.read_error(error)));
    let Some(first) = lines.next().transpose()? else { return Ok(None) };
    let parse = |(line, text): &(usize, String)| entry(text).map_err(|cause| head.fault_at(*line, cause));
    let Some(heading) = heading(&head, &first)? else {
        return [Ok(first)].into_iter().chain(lines).try_for_each(|line| each(parse(&line?)?)).map(|()| None);
    };

    // A bad line is reported after the digest is checked, since a wrong digest explains it better.
    let mut first_error = None;
    let mut copy = JsonLinesWriter::new(cache);
    for line in lines {
        let line = line?;
        copy.push_json(&line.1)?;
        match parse(&line) {
            Ok(entry) => each(entry)?,
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    let lines = copy.finish()?;
    if heading.digest != lines.digest || heading.count != lines.count {
        return Err(head.fault("does not match its digest: it was altered or cut short; get it again").into());
    }
    first_error.map_or(Ok(Some(SnapshotFile { heading, lines })), |error| Err(error.into()))
}

/// The heading that a file's first line is, if the file is a snapshot.
fn heading(file: &Document, (line, text): &(usize, String)) -> Result<Option<Heading>, DatasetError> {
    if text.starts_with('[') {
        return Err(file.fault("is a JSON array; put one record on each line, as `jq -c '.[]'` does"));
    }
    if !text.contains("\"snapshot\":") {
        return Ok(None);
    }
    let damaged = |error| file.fault_at(*line, format!("the snapshot's heading is damaged ({error})"));
    let heading: Heading = serde_json::from_str(text).map_err(damaged)?;
    if heading.format > SNAPSHOT_FORMAT {
        return Err(file.fault(format!("is a snapshot of format {}; upgrade regminer", heading.format)));
    }
    Ok(Some(heading))
}

/// Parses and checks a line of a dump. An instance of SWE-bench holds its entry in a field.
pub(super) fn entry(line: &str) -> Result<Entry, String> {
    #[derive(Deserialize)]
    struct Instance {
        regminer_record: String,
    }
    let of_instance = |error| {
        serde_json::from_str::<Instance>(line).map_or(Err(error), |it| serde_json::from_str(&it.regminer_record))
    };
    let entry: Entry = serde_json::from_str(line).or_else(of_instance).map_err(|error| {
        let cause = error.to_string().replace(" at line 1 column", " at column");
        format!("this is not a record as `regminer dump` writes them, one per line ({cause})")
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
    if entry.record.reproduction.iter().flat_map(|it| it.natural.iter()).any(|(_, it)| it.failures > it.runs) {
        return Err("its reproduction has more failures than runs".into());
    }
    Ok(entry)
}

/// The entry without the project's own words and build, and without what happened to it on this machine.
pub fn facts(mut entry: Entry) -> Entry {
    // The record has the latest summary.
    entry.annotations.retain(|annotation| !matches!(annotation.remark, Remark::Summary { .. }));
    let mut record = entry.record;
    record.summarise();
    record.verdicts = Versions::from_fn(|version| {
        let mut verdict = record.verdicts[version].clone();
        if let Verdict::Fail { signature } | Verdict::Flaky { signature: Some(signature), .. } = &mut verdict {
            signature.message.clear();
            signature.frame = None;
            signature.causes = Box::default();
        }
        verdict
    });
    record.fixing.message = None;
    record.inducing.message = None;
    record.apply(StatusEvent::Listed);
    Entry { record: Record { repairs: Vec::new(), migrations: Vec::new(), ..record }, ..entry }
}

/// The record for a row of a list. Whatever the row does not give is unknown.
pub fn listed(project: String, repository: String, rfc: CommitId, ric: Option<CommitId>, tests: Vec<TestId>) -> Record {
    let ric = ric.unwrap_or(CommitId::UNKNOWN);
    Record {
        id: RegressionId::of(rfc, ric),
        summary: String::new(),
        summary_by: SummaryBy::Facts,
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
        author_dates: Versions::from_fn(|_| MaybeUnknown::UNKNOWN),
        inducing: Change::default(),
        fixing: Change::default(),
        verdicts: Versions::from_fn(|_| Verdict::NotRun { reason: "listed, and not yet verified".into() }),
        failure_since: None,
        runs_needed: 1,
        reproduction: None,
        jdk: Versions::from_fn(|_| MaybeUnknown::UNKNOWN),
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
        status: Status::INITIAL,
        status_reason: None,
    }
}

/// Whether `found`, which has the fix of `claimed`, is the regression that was meant. One commit may fix several.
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
