//! Merges what an import brings with what the store has. It removes nothing, and may be repeated.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::Serialize;

use super::{
    ServiceError,
    catalogues::{Catalogues, IncomingEntry},
    error::SnapshotError,
    numbers,
    snapshots::{self, SnapshotSummary},
};
use crate::{
    dataset::catalogue,
    model::{
        Annotation, CommitId, Control, Curation, Digest, Entry, MaybeUnknown, Record, RegressionId, Side, Sides,
        Status, StatusEvent,
    },
    package::{Contents, Extras, PackageError, Unpacked},
    store::{IDS, REGRESSIONS, Store, StoreError, StoredRegression, Transaction},
};

#[derive(Debug, Default, Serialize, utoipa::ToSchema)]
pub struct Imported {
    /// Regressions that the store did not know.
    pub added: Vec<RegressionId>,
    /// Regressions that it knew, and that gained contents, facts, annotations, a number or a snapshot.
    pub updated: Vec<RegressionId>,
    /// Regressions that it has in the same or a better form.
    pub kept: Vec<RegressionId>,
    pub snapshots: Vec<SnapshotSummary>,
    /// The first that was added or updated, and has a package here or at its origin.
    #[serde(skip)]
    pub first_with_package: Option<RegressionId>,
}

/// Writes an import to `transaction`, with one regression in memory at a time.
pub(super) fn merge(
    store: &Store,
    transaction: &mut Transaction,
    packages: &BTreeMap<RegressionId, IncomingPackage>,
    catalogues: &mut Catalogues,
    control: &Control,
) -> Result<Imported, ServiceError> {
    let mut imported = Imported { snapshots: put_snapshots(store, transaction, catalogues)?, ..Imported::default() };
    let same_fixes = with_same_fix(store, catalogues, control)?;
    // Several incoming ids may lead to one regression. Each pair is that regression's id, and an incoming one.
    let mut targets = Vec::new();
    for id in packages.keys().copied().chain(catalogues.ids()) {
        control.check()?;
        let present = store.watch(transaction, &IDS, id)?.or(same_fixes.get(&id).copied());
        targets.push((present.unwrap_or(id), id));
    }
    targets.sort_unstable();
    targets.dedup();

    let mut numbering = Numbering::default();
    for group in targets.chunk_by(|a, b| a.0 == b.0) {
        control.check()?;
        let id = group[0].0;
        let found = store.watch(transaction, &REGRESSIONS, id)?;
        let mut merged = found.clone();
        for package in group.iter().filter_map(|(_, incoming)| packages.get(incoming)) {
            package.merge_into(merged.get_or_insert_with(|| package.record.clone().into()));
        }
        for incoming in group.iter().flat_map(|(_, incoming)| catalogues.entries(*incoming)) {
            let IncomingEntry { entry, snapshot, repeats_number, origin } = incoming?;
            let origin = origin.filter(|_| entry.record.id == id);
            let number = entry.number;
            let known = merged.take();
            let stored = merged.insert(merge_entry(known, entry));
            stored.curation.snapshots.extend(snapshot);
            if origin.is_some() && stored.bundle.is_none() {
                stored.origin = origin;
            }
            if let Some(number) = number.filter(|number| !stored.curation.numbers.contains(number))
                && (repeats_number || !numbering.claim(store, transaction, stored, number)?)
            {
                numbering.clashes += 1;
            }
        }
        match merged.filter(|merged| found.as_ref() != Some(merged)) {
            None => imported.kept.push(id),
            Some(merged) => {
                transaction.put_regression(&merged);
                if merged.bundle.is_some() || merged.origin.is_some() {
                    imported.first_with_package.get_or_insert(id);
                }
                if found.is_some() { &mut imported.updated } else { &mut imported.added }.push(id);
            }
        }
    }
    if numbering.clashes > 0 {
        control.note(format!(
            "Bug numbers already in use in this store: {}. Those bugs get local numbers.",
            numbering.clashes
        ));
    }
    Ok(imported)
}

fn put_snapshots(
    store: &Store,
    transaction: &mut Transaction,
    catalogues: &mut Catalogues,
) -> Result<Vec<SnapshotSummary>, ServiceError> {
    let mut summaries = Vec::<SnapshotSummary>::new();
    for snapshot in catalogues.snapshots() {
        let heading = &snapshot.heading;
        if let Some(other) = summaries.iter().find(|it| it.name == heading.snapshot && it.digest != heading.digest) {
            return Err(SnapshotError::Frozen { name: other.name.clone(), digest: other.digest }.into());
        }
        summaries.push(heading.clone().into());
        snapshots::put_snapshot(store, transaction, snapshot)?;
    }
    Ok(summaries)
}

/// Maps the id of each entry that names no ric to the stored regression that it means, among those with its fix.
fn with_same_fix(
    store: &Store,
    catalogues: &Catalogues,
    control: &Control,
) -> Result<HashMap<RegressionId, RegressionId>, ServiceError> {
    let mut meant = HashMap::new();
    if !catalogues.has_open_ric {
        return Ok(meant);
    }
    for row in store.iter(&REGRESSIONS, "") {
        control.check()?;
        let (_, StoredRegression { record, .. }) = row?;
        let open_id = RegressionId::of(record.rfc, CommitId::UNKNOWN);
        if open_id != record.id
            && let Some(incoming) = catalogues.entries(open_id).next()
            && catalogue::means(&incoming?.entry.record, &record)
        {
            meant.entry(open_id).or_insert(record.id);
        }
    }
    Ok(meant)
}

fn is_better_checked(record: &Record, other: &Record) -> bool {
    let revision = |record: &Record| record.checks.as_ref().map(|checks| checks.revision);
    revision(record) > revision(other)
}

/// A known regression keeps its record. It gains the entry's id, annotations and written summary, and the names of methods
/// and author dates that it lacks. One that is only catalogued also gains the other facts that it lacks,
/// and newer checks.
fn merge_entry(known: Option<StoredRegression>, Entry { record, annotations, .. }: Entry) -> StoredRegression {
    let record = record.after(StatusEvent::Listed);
    let mut stored = match known {
        None => record.into(),
        Some(mut stored) => {
            stored.record.take_written_summary(&record);
            let has_same_commits = (stored.record.id, stored.record.wc) == (record.id, record.wc);
            if has_same_commits && stored.record.author_dates.rfc.known().is_none() {
                stored.record.author_dates = record.author_dates.clone();
            }
            if stored.record.id != record.id {
                stored.former_ids.insert(record.id);
            } else if stored.record.wc.known().is_none() && record.wc.known().is_some() {
                // A full record tells more than a row of a list did.
                stored.replace_record(record);
                stored.fetched = None;
                stored.timeline = None;
            } else if stored.record.status == Status::Catalogued {
                // The checks go with the critical changes and tags that they were made with.
                if is_better_checked(&record, &stored.record) {
                    let old = stored.record.clone();
                    stored.replace_record(record);
                    add_facts(&mut stored.record, old);
                } else {
                    add_facts(&mut stored.record, record);
                }
            } else if stored.record.lacks_methods() {
                stored.record.take_methods(&record);
            }
            stored
        }
    };
    stored.curation.annotations.extend(annotations);
    stored.curation.amend(&mut stored.record);
    stored
}

fn add_facts(to: &mut Record, from: Record) {
    to.keep_analysis_of(&from);
    for side in Side::ALL {
        let message = &mut to.change_mut(side).message;
        *message = message.take().or_else(|| from.change(side).message.clone());
    }
    if to.tag_rules.is_none() && from.tag_rules.is_some() {
        to.tag_rules = from.tag_rules;
        to.tags = from.tags;
        to.evidence = from.evidence;
    }
}

/// The bug numbers that one import has given. A transaction does not show its own writes.
#[derive(Default)]
struct Numbering {
    given: HashSet<(String, u32)>,
    clashes: usize,
}

impl Numbering {
    /// Gives the regression a catalogue's number, and tells whether that was free.
    fn claim(
        &mut self,
        store: &Store,
        transaction: &mut Transaction,
        to: &mut StoredRegression,
        number: u32,
    ) -> Result<bool, StoreError> {
        Ok((1..Curation::FIRST_LOCAL_NUMBER).contains(&number)
            && self.given.insert((numbers::project_key(&to.record), number))
            && numbers::claim(store, transaction, to, number)?)
    }
}

/// A package whose contents are among the blobs.
pub(super) struct IncomingPackage {
    record: Record,
    annotations: BTreeSet<Annotation>,
    bundle: Digest,
    timeline: Option<Digest>,
    reductions: Sides<Digest>,
}

impl IncomingPackage {
    /// Adds a package's contents to the blobs. This also repairs any of them that the store has lost.
    pub fn store_contents(
        store: &Store,
        package: Unpacked,
        contents: &dyn Contents,
        control: &Control,
    ) -> Result<Self, ServiceError> {
        let Unpacked { record, bundle, extras: Extras { timeline, annotations, reductions } } = package;
        let blobs = store.blobs();
        for digest in bundle.contents().collect::<BTreeSet<_>>() {
            control.check()?;
            if !blobs.contains(digest) {
                blobs.put_stream(contents.open(digest).map_err(PackageError::Scratch)?)?;
            }
        }
        let timeline = timeline.map(|timeline| blobs.put_json(&timeline)).transpose()?;
        let [ric, rfc] = Side::ALL.map(|side| reductions[side].as_ref().map(|it| blobs.put_json(it)).transpose());
        let reductions = Sides { ric: ric?, rfc: rfc? };
        Ok(Self { record, annotations, bundle: blobs.put_json(&bundle)?, timeline, reductions })
    }

    pub fn merge_into(&self, stored: &mut StoredRegression) {
        stored.curation.annotations.extend(self.annotations.iter().cloned());
        // What was mined here is a fact of this store even while it is broken.
        let is_trusted = stored.record.status == Status::Verified || stored.bundle.is_some() && !stored.is_imported;
        if stored.record.id == self.record.id && !is_trusted {
            stored.replace_record(self.record.clone());
            stored.set_bundle(self.bundle);
            stored.timeline = self.timeline;
            stored.is_imported = true;
        }
        for (side, reduction) in self.reductions.iter() {
            if stored.analysis.reductions[side].is_none() && stored.record.shares_change(&self.record, side) {
                stored.analysis.reductions[side] = Some(*reduction);
                stored.record.set_critical(side, self.record.critical[side].clone());
            }
        }
        stored.record.keep_written_summary_of(&self.record);
        if stored.record.lacks_methods() {
            stored.record.take_methods(&self.record);
        }
        stored.curation.amend(&mut stored.record);
    }
}
