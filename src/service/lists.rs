//! Lists of repositories and of fixes, as requests to mine. A bad row costs only itself.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use super::{
    ServiceError,
    sources::place,
    target::{ListedFix, Target},
};
use crate::{
    dataset::{
        DatasetError, Document,
        list::{self, ListRow},
    },
    git::{self, Repo, Source},
    mine::Options,
    model::Control,
};

/// A row that cannot be used.
pub struct BadRow {
    /// As in `list.csv:3`.
    pub place: String,
    pub error: DatasetError,
}

/// The repositories of a list. Its bad rows are added to `bad_rows`.
pub fn listed_repositories(path: &Path, bad_rows: &mut Vec<BadRow>) -> Result<Vec<String>, ServiceError> {
    let document = Document::read(path)?;
    let check = |row: &ListRow| {
        row.repository.is_none().then_some("the row names no repository; --fixes takes a list of commits")
    };
    Ok(repositories(&usable_rows(&document, list::rows(&document)?, check, bad_rows)?))
}

/// The listed fixes of `sources`, or without any, of every repository that the list names.
pub fn listed_fixes(
    path: &Path,
    sources: Vec<String>,
    options: &Options,
    bad_rows: &mut Vec<BadRow>,
    control: &Control,
) -> Result<Vec<Target>, ServiceError> {
    let document = Document::read(path)?;
    let rows = list::rows(&document)?;
    let names_repositories = sources.is_empty() && rows.iter().flatten().any(|row| row.repository.is_some());
    let check = |row: &ListRow| match row {
        ListRow { rfc: None, .. } => Some("the row names no fix commit; put one in a column rfc"),
        ListRow { repository: None, .. } if names_repositories => Some("the row names no repository"),
        _ => None,
    };
    let rows = usable_rows(&document, rows, check, bad_rows)?;
    let sources = match &sources[..] {
        [] if names_repositories => repositories(&rows),
        [] => vec![".".into()],
        _ => sources,
    };
    let names: HashSet<_> = rows.iter().filter_map(|row| row.repository.as_ref()).chain(&sources).collect();
    let projects: HashMap<_, _> = names.into_iter().map(|named| (named, project_name(named))).collect();
    let target = |source: &String| {
        let is_own = |named: &String| is_same(&projects[named], &projects[source]);
        let own = rows.iter().filter(|row| row.repository.as_ref().is_none_or(is_own));
        let listed = own.filter_map(|row| {
            let origin = format!("{}, line {}", path.display(), row.line);
            Some(ListedFix { commit: row.rfc.as_ref()?.as_str().to_owned(), origin })
        });
        Target { listed: listed.collect(), ..Target::new(source.clone(), options.clone()) }
    };
    let (targets, unlisted): (Vec<_>, Vec<_>) = sources.iter().map(target).partition(Target::names_fixes);
    if !unlisted.is_empty() {
        let names: Vec<_> = unlisted.iter().map(Target::shown_source).collect();
        let fault = document.fault(format!("lists no fix of {}", names.join(" or ")));
        if targets.is_empty() {
            return Err(fault.into());
        }
        control.note(format!("Warning: {fault}."));
    }
    Ok(targets)
}

/// The rows that can be read, and for which `check` names no fault. A file without one is no list of this kind.
fn usable_rows(
    document: &Document,
    rows: Vec<Result<ListRow, DatasetError>>,
    check: impl Fn(&ListRow) -> Option<&'static str>,
    bad_rows: &mut Vec<BadRow>,
) -> Result<Vec<ListRow>, DatasetError> {
    let mut usable = Vec::new();
    let mut bad = Vec::new();
    for row in rows {
        match row.and_then(|row| check(&row).map(|fault| document.fault_at(row.line, fault)).map_or(Ok(row), Err)) {
            Ok(row) => usable.push(row),
            Err(error @ DatasetError::Line { line, .. }) => {
                bad.push(BadRow { place: format!("{}:{line}", document.path.display()), error });
            }
            Err(error) => return Err(error),
        }
    }
    if usable.is_empty() {
        return Err(bad.remove(0).error);
    }
    bad_rows.extend(bad);
    Ok(usable)
}

/// The repositories of the rows in order, each once however it is spelled.
fn repositories(rows: &[ListRow]) -> Vec<String> {
    let mut seen = HashSet::new();
    rows.iter().filter_map(|row| row.repository.clone()).filter(|named| seen.insert(place(named))).collect()
}

/// The `owner/name` of a repository, or else its name. The network is not used.
fn project_name(named: &str) -> String {
    match Source::parse(named) {
        Source::Path(path) => Repo::open(&path).map_or_else(|_| folder_name(named), |repo| repo.project),
        source => source.identity().map_or_else(|| folder_name(named), |(project, _)| project),
    }
}

/// Whether two projects are the same. A clone without a remote has no owner, so there the name alone decides.
fn is_same(project: &str, other: &str) -> bool {
    let (owner, name) = git::split(project);
    let (other_owner, other_name) = git::split(other);
    name.eq_ignore_ascii_case(other_name)
        && (owner.is_empty() || other_owner.is_empty() || owner.eq_ignore_ascii_case(other_owner))
}

/// The name of a project whose address tells no owner.
pub(super) fn folder_name(named: &str) -> String {
    git::split(named.trim_end_matches('/')).1.trim_end_matches(".git").to_owned()
}
