//! Reads the catalogues, snapshots and lists of an import, and sorts their entries by id in a scratch file.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::{Service, ServiceError, import_sources::PackageSource, lists::folder_name, numbers, snapshots, sources};
use crate::{
    dataset::{
        DatasetError, SortedFile, SortedFileWriter, TextStream,
        catalogue::{self, SnapshotFile},
        list::{self, HashPrefix, ListRow},
    },
    git::{Repo, Source},
    model::{Annotation, CommitId, Control, Entry, MaybeUnknown, RegressionId, TestId},
    store::Origin,
};

/// An entry to import, and what is known of its origin.
#[derive(Serialize, Deserialize)]
pub(super) struct IncomingEntry {
    pub entry: Entry,
    /// The name of the snapshot that it came in.
    pub snapshot: Option<String>,
    /// Whether an earlier entry of the import has the same bug number.
    pub repeats_number: bool,
    pub origin: Option<Origin>,
}

/// What the scratch file holds.
#[derive(Serialize, Deserialize)]
enum Staged {
    Entry { file: usize, entry: Box<Entry>, repeats_number: bool, origin: Option<Origin> },
    Row(ListedFix),
}

/// A row of a list with its repository and hashes resolved. It is a fraction of the size of its entry.
#[derive(Serialize, Deserialize)]
struct ListedFix {
    file: usize,
    project: String,
    repository: String,
    rfc: CommitId,
    ric: Option<CommitId>,
    tests: Vec<TestId>,
    annotations: BTreeSet<Annotation>,
}

pub(super) struct CatalogueReader<'a> {
    service: &'a Service,
    control: &'a Control,
    staged: SortedFileWriter<RegressionId, Staged>,
    /// For each file read so far, the snapshot that it is.
    snapshots: Vec<Option<SnapshotFile>>,
    /// Where the packages of the file that is being read are.
    packages: Option<PackageSource>,
    /// The bug numbers seen so far, with their projects.
    numbers: HashSet<(String, u32)>,
    has_open_ric: bool,
    /// The project and the repository that a list's name for them stands for.
    identities: quick_cache::unsync::Cache<String, (String, String)>,
    /// The clones that short hashes have needed, by repository.
    clones: HashMap<String, Repo>,
}

impl<'a> CatalogueReader<'a> {
    pub fn new(service: &'a Service, control: &'a Control) -> Self {
        Self {
            service,
            control,
            staged: SortedFileWriter::new(&service.settings().cache),
            snapshots: Vec::new(),
            packages: None,
            numbers: HashSet::new(),
            has_open_ric: false,
            identities: quick_cache::unsync::Cache::new(1024),
            clones: HashMap::new(),
        }
    }

    /// Reads and checks a dump, a catalogue, a snapshot or a list. Returns the snapshot, if the file is one.
    pub fn read(
        &mut self,
        text: TextStream,
        packages: Option<PackageSource>,
    ) -> Result<Option<&SnapshotFile>, ServiceError> {
        self.packages = packages;
        let path = text.path().to_owned();
        let mut snapshot = if text.is_json() || self.packages.is_some() {
            catalogue::read(text, &self.service.settings().cache, |entry| self.add_entry(entry, &path))?
        } else {
            list::read(text, |row| self.add_row(row, &path)).map(|()| None)?
        };
        if let Some(SnapshotFile { heading, .. }) = &mut snapshot {
            heading.snapshot = snapshots::snapshot_name(&heading.snapshot)?;
        }
        self.snapshots.push(snapshot);
        Ok(self.snapshots.last().and_then(Option::as_ref))
    }

    pub fn finish(self) -> Result<Catalogues, ServiceError> {
        Ok(Catalogues { staged: self.staged.finish()?, snapshots: self.snapshots, has_open_ric: self.has_open_ric })
    }

    fn add_entry(&mut self, entry: Entry, path: &Path) -> Result<(), ServiceError> {
        self.control.check()?;
        let id = entry.record.id;
        check_repository(id, entry.record.repository.as_deref(), path)?;
        self.has_open_ric |= entry.record.ric.known().is_none();
        let repeats_number =
            entry.number.is_some_and(|number| !self.numbers.insert((numbers::project_key(&entry.record), number)));
        let origin = self.packages.as_ref().and_then(|packages| packages.origin_of(&entry.record));
        Ok(self
            .staged
            .push(id, &Staged::Entry { file: self.snapshots.len(), entry: entry.into(), repeats_number, origin })?)
    }

    fn add_row(&mut self, row: ListRow, path: &Path) -> Result<(), ServiceError> {
        if let Some(entry) = row.entry {
            return self.add_entry(*entry, path);
        }
        self.control.check()?;
        let line = row.line;
        let fix = self.resolve(row);
        self.control.check()?;
        let fix = fix.map_err(|cause| DatasetError::Line { path: path.to_owned(), line, cause })?;
        let id = RegressionId::of(fix.rfc, fix.ric.unwrap_or(CommitId::UNKNOWN));
        check_repository(id, Some(&fix.repository), path)?;
        self.has_open_ric |= fix.ric.and_then(MaybeUnknown::known).is_none();
        Ok(self.staged.push(id, &Staged::Row(fix))?)
    }

    /// Resolves a row's repository and hashes. The error says what is wrong with the row.
    fn resolve(&mut self, row: ListRow) -> Result<ListedFix, String> {
        let named = row
            .repository
            .ok_or("the row names no repository; add that column, or use `regminer mine REPOSITORY --fixes FILE`")?;
        let rfc = row.rfc.ok_or("the row names no fix commit; put one in a column rfc")?;
        let (project, repository) = self.identify(named).map_err(|error| error.to_string())?;
        let rfc = self.commit(&rfc, &project, &repository)?;
        let ric = row.ric.map(|ric| self.commit(&ric, &project, &repository)).transpose()?;
        let file = self.snapshots.len();
        Ok(ListedFix { file, project, repository, rfc, ric, tests: row.tests, annotations: row.annotations })
    }

    /// The project's name and the repository's URL or absolute path.
    fn identify(&mut self, named: String) -> Result<(String, String), ServiceError> {
        if let Some(identity) = self.identities.get(&named) {
            return Ok(identity.clone());
        }
        let identity = match Source::parse(&named) {
            Source::Path(path) => {
                let repo = sources::clone_of(self.service, Some(&named), &named, self.control)?;
                (repo.project, path.canonicalize().map_or(named.clone(), |path| path.display().to_string()))
            }
            source => match source.identity() {
                Some((project, url)) => (project, url.trim_end_matches('/').trim_end_matches(".git").to_owned()),
                None => (folder_name(&named), named.clone()),
            },
        };
        self.identities.insert(named, identity.clone());
        Ok(identity)
    }

    /// The commit of a hash. An id is made of full hashes, and only the project can tell what a short one stands for.
    fn commit(&mut self, hash: &HashPrefix, project: &str, repository: &str) -> Result<CommitId, String> {
        if let Some(commit) = hash.full() {
            return Ok(commit);
        }
        if !self.clones.contains_key(repository) {
            let repo = sources::clone_of(self.service, Some(repository), project, self.control);
            let repo = repo.map_err(|error| format!("the short hash {} needs its project: {error}", hash.as_str()))?;
            self.clones.insert(repository.to_owned(), repo);
        }
        self.clones[repository].resolve(hash.as_str()).map_err(|error| error.to_string())
    }
}

/// Refuses a URL with credentials, since a record's repository is shown to everyone.
pub(super) fn check_repository(id: RegressionId, repository: Option<&str>, file: &Path) -> Result<(), DatasetError> {
    if !repository.is_some_and(Source::has_credentials) {
        return Ok(());
    }
    let cause = format!("gives {id} a URL with a name, a password or a query, which would be shown; remove it");
    Err(DatasetError::File { path: file.to_owned(), cause })
}

/// The entries of all catalogues, snapshots and lists of one import.
pub(super) struct Catalogues {
    staged: SortedFile<RegressionId, Staged>,
    /// For each file, the snapshot that it is.
    snapshots: Vec<Option<SnapshotFile>>,
    /// Whether any entry names no ric.
    pub has_open_ric: bool,
}

impl Catalogues {
    /// The distinct ids, in order.
    pub fn ids(&self) -> impl Iterator<Item = RegressionId> {
        self.staged.keys().copied()
    }

    pub fn snapshots(&mut self) -> impl Iterator<Item = &mut SnapshotFile> {
        self.snapshots.iter_mut().flatten()
    }

    /// The entries with this id, in the order of the files. The rows that one list has for it make one entry.
    pub fn entries(&self, id: RegressionId) -> impl Iterator<Item = Result<IncomingEntry, DatasetError>> {
        let mut staged = self.staged.get(id).peekable();
        std::iter::from_fn(move || {
            let mut fix = match staged.next()? {
                Ok(Staged::Row(fix)) => fix,
                Ok(Staged::Entry { file, entry, repeats_number, origin }) => {
                    let snapshot = self.snapshots[file].as_ref().map(|it| it.heading.snapshot.clone());
                    return Some(Ok(IncomingEntry { entry: *entry, snapshot, repeats_number, origin }));
                }
                Err(error) => return Some(Err(error)),
            };
            let file = fix.file;
            let mut known: HashSet<_> = fix.tests.iter().cloned().collect();
            while let Some(Ok(Staged::Row(more))) =
                staged.next_if(|next| matches!(next, Ok(Staged::Row(row)) if row.file == file))
            {
                fix.tests.extend(more.tests.into_iter().filter(|test| known.insert(test.clone())));
                fix.annotations.extend(more.annotations);
            }
            let record = catalogue::listed(fix.project, fix.repository, fix.rfc, fix.ric, fix.tests);
            let entry = Entry { record, number: None, annotations: fix.annotations };
            Some(Ok(IncomingEntry { entry, snapshot: None, repeats_number: false, origin: None }))
        })
    }
}
