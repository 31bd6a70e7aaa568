//! Taking in catalogues, snapshots and lists of fixes, whose regressions are verified on first use.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    Service, ServiceError,
    curation::{self, CurationError, SnapshotSummary},
    import::Intake,
    lists::folder_name,
    numbers,
};
use crate::{
    dataset::{
        Document,
        catalogue::{self, Catalogue},
        list::{self, Hash},
    },
    git::{Repo, Source},
    model::{Control, Curation, Entry, MaybeUnknown, Record, RegressionId, Status},
    store::IDS,
};

impl Service {
    /// Reads and checks a dump, a catalogue, a snapshot or a list.
    pub(super) fn catalogue(&self, document: &Document, control: &Control) -> Result<Catalogue, ServiceError> {
        if !document.is_json() {
            return Ok(Catalogue { entries: self.listed(document, control)?, snapshot: None });
        }
        let mut catalogue = Catalogue::parse(document)?;
        if let Some((heading, _)) = &mut catalogue.snapshot {
            heading.snapshot = curation::snapshot_name(&heading.snapshot)?;
        }
        Ok(catalogue)
    }

    /// It takes nothing from what is already here, and may be repeated. Gives the snapshots among the catalogues.
    pub(super) fn enter_catalogues(
        &self,
        catalogues: &[Catalogue],
        intake: &mut Intake,
        control: &Control,
    ) -> Result<Vec<SnapshotSummary>, ServiceError> {
        let (mut snapshots, mut claimed, mut clashes) = (Vec::<SnapshotSummary>::new(), HashSet::new(), 0);
        for Catalogue { entries, snapshot } in catalogues {
            if let Some((heading, lines)) = snapshot {
                if let Some(twin) =
                    snapshots.iter().find(|it| it.name == heading.snapshot && it.digest != heading.digest)
                {
                    return Err(CurationError::Frozen { name: twin.name.clone(), digest: twin.digest }.into());
                }
                curation::put_snapshot(intake.store, intake.batch, heading, lines)?;
                snapshots.push(heading.clone().into());
            }
            for entry in entries {
                control.check()?;
                let record = Record { status: Status::Catalogued, status_reason: None, ..entry.record.clone() };
                let id = match intake.store.watch(intake.batch, &IDS, record.id)? {
                    Some(present) => present,
                    None => self.with_same_fix(&record)?.unwrap_or(record.id),
                };
                let mut stored = intake.row(id)?.take().unwrap_or_else(|| record.clone().into());
                stored.former_ids.extend(Some(record.id).filter(|listed| *listed != id));
                // A full record tells more than a row of a list did.
                if id == record.id && stored.record.wc.known().is_none() && record.wc.known().is_some() {
                    stored.record = record;
                }
                stored.curation.annotations.extend(entry.annotations.iter().cloned());
                stored.curation.snapshots.extend(snapshot.iter().map(|(heading, _)| heading.snapshot.clone()));
                if let Some(number) = entry.number.filter(|number| !stored.curation.numbers.contains(number)) {
                    let is_given = (1..Curation::FIRST_LOCAL_NUMBER).contains(&number)
                        && claimed.insert((numbers::project_key(&stored.record), number))
                        && numbers::claim(intake.store, intake.batch, &mut stored, number)?;
                    clashes += usize::from(!is_given);
                }
                *intake.row(id)? = Some(stored);
            }
        }
        if clashes > 0 {
            control.note(format!("Bug numbers that are taken here: {clashes}. Those bugs get local ones."));
        }
        Ok(snapshots)
    }

    /// A row that names no ric means whichever regression its fix mends.
    fn with_same_fix(&self, record: &Record) -> Result<Option<RegressionId>, ServiceError> {
        if record.ric.known().is_some() {
            return Ok(None);
        }
        let found = self.matching(&format!("rfc:{} withdrawn:any", record.rfc), usize::MAX)?;
        Ok(found.iter().find(|stored| catalogue::means(record, &stored.record)).map(|stored| stored.record.id))
    }

    fn listed(&self, document: &Document, control: &Control) -> Result<Vec<Entry>, ServiceError> {
        let (mut entries, mut opened) = (Vec::<Entry>::new(), HashMap::<String, Repo>::new());
        let mut places = HashMap::new();
        for row in list::rows(document)? {
            let fault = |cause: &dyn ToString| ServiceError::from(document.fault_at(row.line, cause.to_string()));
            let named = row.repository.as_ref().ok_or_else(|| {
                fault(&"the row names no repository; add that column, or use `regminer mine REPOSITORY --fixes FILE`")
            })?;
            let rfc = row.rfc.as_ref().ok_or_else(|| fault(&"the row names no fix commit; put one in a column rfc"))?;
            let (project, repository) = match Source::parse(named) {
                Source::Path(path) => {
                    let repo = self.clone_of(Some(named), named, control).map_err(|error| fault(&error))?;
                    (repo.project, path.canonicalize().map_or(named.clone(), |path| path.display().to_string()))
                }
                source => source.identity().map_or_else(
                    || (folder_name(named), named.clone()),
                    |(project, url)| (project, url.trim_end_matches('/').trim_end_matches(".git").to_owned()),
                ),
            };
            // An id is made of whole hashes, and only the project can tell what a short one stands for.
            let mut whole = |hash: &Hash| -> Result<_, ServiceError> {
                if let Some(commit) = hash.full() {
                    return Ok(commit);
                }
                if !opened.contains_key(&repository) {
                    let repo = self.clone_of(Some(&repository), &project, control);
                    control.check()?;
                    let needed = |error| fault(&format!("the short hash {} needs its project: {error}", hash.as_str()));
                    opened.insert(repository.clone(), repo.map_err(needed)?);
                }
                opened[&repository].resolve(hash.as_str()).map_err(|error| fault(&error))
            };
            let (rfc, ric) = (whole(rfc)?, row.ric.as_ref().map(whole).transpose()?);
            let record = catalogue::listed(project, repository, rfc, ric, Vec::new());
            let place = *places.entry(record.id).or_insert_with(|| {
                entries.push(Entry { record, number: None, annotations: BTreeSet::new() });
                entries.len() - 1
            });
            let tests = &mut entries[place].record.tests;
            tests.extend(row.tests.iter().filter(|test| !tests.contains(test)).cloned().collect::<Vec<_>>());
        }
        Ok(entries)
    }
}
