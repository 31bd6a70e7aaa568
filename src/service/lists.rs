//! Lists of repositories and of fixes, as requests to mine.

use std::{collections::HashSet, path::Path};

use super::{
    Service, ServiceError,
    sources::{self, place},
};
use crate::{
    dataset::{
        Document,
        list::{self, ListRow},
    },
    git::{self, Repo, Source},
    mine::{Mining, Options},
    model::Control,
};

pub fn listed_repositories(path: &Path) -> Result<Vec<String>, ServiceError> {
    let document = Document::read(path)?;
    let rows = list::rows(&document)?;
    if let Some(row) = rows.iter().find(|row| row.repository.is_none()) {
        return Err(document.fault_at(row.line, "the row names no repository; --fixes takes a list of commits").into());
    }
    Ok(repositories(&rows))
}

/// The listed fixes of `sources`, or without any, of every repository that the list names.
pub fn prepare_fixes(
    service: &Service,
    path: &Path,
    sources: &[String],
    options: &Options,
    control: &Control,
) -> Result<Vec<Mining>, ServiceError> {
    let document = Document::read(path)?;
    let rows = list::rows(&document)?;
    if let Some(row) = rows.iter().find(|row| row.rfc.is_none()) {
        return Err(document.fault_at(row.line, "the row names no fix commit; put one in a column rfc").into());
    }
    let sources = match (sources, rows.iter().find(|row| row.repository.is_none())) {
        ([], None) => repositories(&rows),
        ([], Some(_)) if rows.iter().all(|row| row.repository.is_none()) => vec![".".into()],
        ([], Some(row)) => return Err(document.fault_at(row.line, "the row names no repository").into()),
        _ => sources.to_vec(),
    };
    let mut minings = Vec::new();
    // For each row, whether its commit exists. `None` while no source is its repository.
    let mut is_found = vec![None; rows.len()];
    for source in &sources {
        let repo = sources::open_source(service, source, control)?;
        let mut fixes = options.fixes.clone();
        for (row, is_found) in rows.iter().zip(&mut is_found) {
            if row.repository.as_ref().is_none_or(|named| named == source || is_same(named, &repo)) {
                let commit = row.rfc.as_ref().and_then(|hash| repo.resolve(hash.as_str()).ok());
                *is_found = Some(commit.is_some()).max(*is_found);
                fixes.extend(commit.map(String::from));
            }
        }
        if !fixes.is_empty() {
            minings.push(Mining::new(repo, Options { fixes, ..options.clone() })?);
        }
    }
    let missing = rows.iter().zip(is_found).filter(|(_, is_found)| *is_found == Some(false));
    let mut faults = missing.map(|(row, _)| {
        let hash = row.rfc.as_ref().map_or("", list::HashPrefix::as_str);
        document.fault_at(row.line, format!("the repository has no commit {hash}, or several with that prefix"))
    });
    if minings.is_empty() {
        let none = || document.fault(format!("lists no fix of {}", sources.join(" or ")));
        return Err(faults.next().unwrap_or_else(none).into());
    }
    // Published lists name commits of forks and of deleted branches, which must not stop the rest.
    faults.for_each(|fault| control.note(format!("Warning: {fault}; it is skipped.")));
    Ok(minings)
}

/// The repositories of the rows in order, each once however it is spelled.
fn repositories(rows: &[ListRow]) -> Vec<String> {
    let mut seen = HashSet::new();
    rows.iter().filter_map(|row| row.repository.clone()).filter(|named| seen.insert(place(named))).collect()
}

/// Whether a row names this repository. A clone without a remote has no owner, so there the name alone decides.
fn is_same(named: &str, repo: &Repo) -> bool {
    let project = match Source::parse(named) {
        Source::Path(path) => Repo::open(&path).map_or_else(|_| folder_name(named), |repo| repo.project),
        source => source.identity().map_or_else(|| folder_name(named), |(project, _)| project),
    };
    let (owner, name) = git::split(&project);
    let (our_owner, our_name) = git::split(&repo.project);
    name.eq_ignore_ascii_case(our_name)
        && (owner.is_empty() || our_owner.is_empty() || owner.eq_ignore_ascii_case(our_owner))
}

/// The name of a project whose address tells no owner.
pub(super) fn folder_name(named: &str) -> String {
    git::split(named.trim_end_matches('/')).1.trim_end_matches(".git").to_owned()
}
