//! What the index holds of a regression. Any change here needs a new [`LAYOUT`].

use std::{borrow::Cow, collections::BTreeSet};

use serde::Deserialize;
use tantivy::{
    TantivyDocument, Term,
    schema::{FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions},
};

use super::{
    clues::clues,
    field::{NumberField, TextField},
    kinds::KIND_TAGS,
};
use crate::{
    model::{Digest, MaybeUnknown, Record, RegressionId, Verdict, Version, spelling},
    store::{blobs::Blobs, stored::StoredRegression},
};

/// The version of what the index holds. An index of another version is rebuilt.
pub(super) const LAYOUT: u32 = 6;
pub(super) const TOKENIZER: &str = "words";
/// How much of each diff is searchable.
const DIFF_BYTES: u64 = 128 * 1024;

type Texts<'a> = Box<dyn Iterator<Item = Cow<'a, str>> + 'a>;

impl TextField {
    /// A regression's texts in this field. A diff is read only when it is reached.
    pub fn values<'a>(self, stored: &'a StoredRegression, blobs: &'a Blobs) -> Texts<'a> {
        fn texts<'a, T: Into<Cow<'a, str>> + 'a>(texts: impl IntoIterator<Item = T> + 'a) -> Texts<'a> {
            Box::new(texts.into_iter().map(Into::into))
        }
        let record = &stored.record;
        let changes = [&record.fixing, &record.inducing].into_iter();
        match self {
            Self::Message => texts(changes.filter_map(|change| change.message.as_deref())),
            Self::Test => texts(record.tests.iter().map(ToString::to_string)),
            Self::Failure => texts(failures(record).map(failure_text)),
            Self::CriticalMethod => texts(changes.flat_map(|change| &change.critical_methods)),
            Self::Method => texts(changes.flat_map(|change| &change.methods)),
            Self::Summary => texts([&record.summary]),
            Self::Path => texts(changes.flat_map(|change| &change.paths)),
            Self::Tag => texts(&record.tags),
            Self::Project => texts([&record.project]),
            Self::Comment => texts(stored.curation.comments()),
            Self::Diff => texts(diffs(stored, blobs)),
        }
    }
}

impl NumberField {
    fn value(self, record: &Record) -> Option<i64> {
        match self {
            Self::Id => Some(i64::from_be_bytes(record.id.0)),
            Self::Fixed => record.dates.rfc.known().map(|date| date.as_second()),
            Self::Introduced => record.dates.ric.known().map(|date| date.as_second()),
            Self::Days => record.days_lived(),
            Self::Seconds => record.seconds_lived(),
            Self::Jdk => record.jdk.buggy.known().map(i64::from),
            Self::Critical => record.critical.ric.as_ref().map(|critical| critical.lines.into()),
            Self::CriticalFix => record.critical.rfc.as_ref().map(|critical| critical.lines.into()),
        }
    }
}

/// tantivy's schema, and its handle for each field.
pub(super) struct Fields {
    pub schema: Schema,
    texts: [Field; TextField::ALL.len()],
    numbers: [Field; NumberField::ALL.len()],
    /// `name:value` in lower case, to filter by.
    labels: Field,
    /// `name:value` as shown, to count.
    facets: Field,
    /// The names that a stack trace may hold.
    clues: Field,
}

impl Fields {
    pub const FACETS: &str = "facets";

    pub fn new() -> Self {
        let indexing = |tokenizer, option| {
            let indexing = TextFieldIndexing::default().set_tokenizer(tokenizer).set_index_option(option);
            TextOptions::default().set_indexing_options(indexing)
        };
        let mut schema = Schema::builder();
        let words = indexing(TOKENIZER, IndexRecordOption::WithFreqsAndPositions);
        Self {
            texts: TextField::ALL.map(|text| schema.add_text_field(text.name(), words.clone())),
            numbers: NumberField::ALL.map(|number| schema.add_i64_field(number.name(), INDEXED | FAST)),
            labels: schema.add_text_field("labels", indexing("raw", IndexRecordOption::Basic)),
            facets: schema.add_text_field(Self::FACETS, FAST),
            clues: schema.add_text_field("clues", indexing("raw", IndexRecordOption::Basic)),
            schema: schema.build(),
        }
    }

    pub fn word(&self, text: TextField, stem: &str) -> Term {
        Term::from_field_text(self.texts[text as usize], stem)
    }

    pub fn number(&self, number: NumberField, value: i64) -> Term {
        Term::from_field_i64(self.numbers[number as usize], value)
    }

    pub fn label(&self, name: &str, value: &str) -> Term {
        Term::from_field_text(self.labels, &format!("{name}:{value}"))
    }

    pub fn clue(&self, clue: &str) -> Term {
        Term::from_field_text(self.clues, clue)
    }

    pub fn id(&self, id: RegressionId) -> Term {
        self.number(NumberField::Id, i64::from_be_bytes(id.0))
    }

    pub fn document(&self, stored: &StoredRegression, blobs: &Blobs) -> TantivyDocument {
        let mut document = TantivyDocument::new();
        for text in TextField::ALL {
            text.values(stored, blobs).for_each(|value| document.add_text(self.texts[text as usize], value));
        }
        for number in NumberField::ALL {
            if let Some(value) = number.value(&stored.record) {
                document.add_i64(self.numbers[number as usize], value);
            }
        }
        clues(&stored.record).iter().for_each(|clue| document.add_text(self.clues, clue));
        let facets = facets(stored);
        for (name, value) in &facets {
            document.add_text(self.facets, format!("{name}:{value}"));
        }
        for (name, value) in facets.into_iter().chain(other_labels(stored)) {
            document.add_text(self.labels, format!("{name}:{}", value.to_lowercase()));
        }
        document
    }
}

/// A record's facets as names and values. Each name is also a filter that selects exactly what was counted.
fn facets(stored: &StoredRegression) -> BTreeSet<(&'static str, String)> {
    let record = &stored.record;
    let mut facets = BTreeSet::from([("project", record.project.clone()), ("status", spelling(&record.status))]);
    facets.extend(record.jdk.buggy.known().map(|jdk| ("jdk", jdk.to_string())));
    facets.extend(record.dates.rfc.known().map(|date| ("year", date.strftime("%Y").to_string())));
    facets.extend(record.tags.iter().map(|tag| ("tag", tag.clone())));
    facets.extend(record.tags.iter().filter(|tag| KIND_TAGS.contains(&tag.as_str())).map(|tag| ("kind", tag.clone())));
    let has_failed = |verdict: &&Verdict| verdict.shows_bug();
    facets.extend(failures(record).filter(has_failed).map(|verdict| ("verdict", verdict.name().to_owned())));
    facets.insert(("fetched", if stored.has_files() { "yes" } else { "no" }.into()));
    facets.insert(("quality", spelling(&record.quality)));
    facets.extend(record.doubts.iter().map(|doubt| ("doubt", doubt.to_string())));
    facets.extend(record.marks.iter().map(|mark| ("mark", spelling(mark))));
    facets.extend(exceptions(record).map(|name| ("exception", name.rsplit(['.', '$']).take(1).collect())));
    facets
}

fn other_labels(stored: &StoredRegression) -> Vec<(&'static str, String)> {
    let record = &stored.record;
    let mut labels = vec![("project", record.project.rsplit('/').take(1).collect())];
    labels.extend(record.ric_exact.then(|| ("exact", "yes".into())));
    labels.extend(stored.is_fully_analysed().then(|| ("analysed", "yes".into())));
    labels.extend(record.checks.as_ref().map(|checks| ("checked", checks.revision.to_string())));
    labels.extend(record.is_examined().then(|| ("examined", "yes".into())));
    labels.extend(exceptions(record).map(|name| ("exception", name.to_owned())));
    labels.extend(stored.former_ids.iter().chain([&record.id]).map(|id| ("id", id.to_string())));
    let commit = |version: Version| Some((version.name(), record.commit(version).known()?.to_string()));
    labels.extend(Version::ALL.into_iter().filter_map(commit));
    labels.extend(stored.curation.withdrawal().map(|_| ("withdrawn", "yes".into())));
    labels.extend(stored.curation.snapshots.iter().map(|name| ("snapshot", name.clone())));
    labels.extend(record.ric_candidates.iter().map(|commit| ("ric", commit.to_string())));
    labels
}

fn failures(record: &Record) -> impl Iterator<Item = &Verdict> {
    let at_ric = Some(&record.verdicts.ric).filter(|ric| **ric != record.verdicts.buggy);
    [&record.verdicts.buggy].into_iter().chain(at_ric)
}

fn exceptions(record: &Record) -> impl Iterator<Item = &str> {
    failures(record).filter_map(Verdict::signature).map(|signature| signature.exception.as_str())
}

fn failure_text(verdict: &Verdict) -> String {
    let Some(signature) = verdict.signature() else { return verdict.to_string() };
    let frame = signature.frame.as_ref().map(|frame| format!(" at {frame}")).unwrap_or_default();
    let causes: String = signature.causes.iter().map(|it| format!("\n{}: {}", it.exception, it.message)).collect();
    format!("{}: {}{frame}{causes}", signature.exception, signature.message)
}

/// The changed lines and hunk headings of both diffs. A damaged blob costs only its own words.
fn diffs(stored: &StoredRegression, blobs: &Blobs) -> impl Iterator<Item = String> {
    /// Spares building a bundle's listings of thousands of files.
    #[derive(Deserialize)]
    struct Diffs {
        fixing_diff: Digest,
        inducing_diff: Digest,
    }
    let diffs = stored.bundle.and_then(|bundle| blobs.get_json::<Diffs>(bundle).ok());
    let fetched = stored.fetched.iter().flat_map(|fetched| [fetched.diffs.rfc, fetched.diffs.ric]).flatten();
    let digests = diffs.into_iter().flat_map(|diffs| [diffs.fixing_diff, diffs.inducing_diff]).chain(fetched);
    let changed = |diff: String| {
        let lines = diff.lines().filter(|line| !line.starts_with("+++ ") && !line.starts_with("--- "));
        let heading = |line| str::strip_prefix(line, "@@").and_then(|rest| Some(rest.split_once("@@")?.1));
        lines.filter_map(|line| line.strip_prefix(['+', '-']).or(heading(line))).collect::<Vec<_>>().join("\n")
    };
    digests.filter_map(|digest| blobs.head(digest, DIFF_BYTES).ok()).map(changed)
}
