//! The built-in sample: the history of a small key-value store, to be mined like any other.
//!
//! Each file in `history` is one commit: headers, an empty line, the message, and a patch as
//! `git diff` prints it. The headers are `Date` and `Branch`, and optionally `Merge` and `Tag`.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use crate::{
    git::{Author, AuthorError},
    model::ErrorKind,
};

const NAME: &str = "larder";
const LICENSE: &str = include_str!("../../../LICENSE");

macro_rules! history {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("history/", $name, ".patch"))),)*] };
}

const HISTORY: &[(&str, &str)] = history![
    "01-store",
    "02-durations",
    "03-journal",
    "04-load",
    "05-patterns",
    "06-server",
    "07-sizes",
    "08-describe-protocol",
    "09-remove",
    "10-milliseconds",
    "11-journal-nio",
    "12-keys-request",
    "13-idle-clients",
    "14-limit-requests",
    "15-fix-sizes",
    "16-no-delay",
    "17-merge",
    "18-release",
    "19-drop-lock",
    "20-fix-durations",
    "21-spring-cleaning",
    "22-fix-journal",
    "23-ping",
    "24-fix-pipelining",
    "25-fix-unfinished-line",
    "26-fix-race",
    "27-describe-settings",
    "28-fix-patterns",
    "29-release",
];

#[derive(Debug, thiserror::Error)]
pub enum SampleError {
    #[error("cannot write the sample into {}: {source}; make that folder writable", dir.display())]
    Folder { dir: PathBuf, source: io::Error },
    #[error(transparent)]
    Author(#[from] AuthorError),
    #[error("the sample's commit {0} lacks a valid date or branch; this is a bug in regminer")]
    Malformed(&'static str),
}

impl SampleError {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::Environment
    }
}

/// Writes the sample's repository under `dir`, unless it is there already, and returns its path.
/// Its commits have the same hashes on every machine.
pub fn create(dir: &Path) -> Result<PathBuf, SampleError> {
    // A release with another history gets another folder, and leaves the old records their repository.
    let edition =
        HISTORY.iter().fold(Sha256::new_with_prefix(LICENSE), |digest, (_, step)| digest.chain_update(step)).finalize();
    let parent = dir.join(hex::encode(&edition[..4]));
    let repository = parent.join(NAME);
    if !repository.exists() {
        let unwritable = |source| SampleError::Folder { dir: dir.to_owned(), source };
        let draft = fs::create_dir_all(&parent).and_then(|()| tempfile::tempdir_in(&parent)).map_err(unwritable)?;
        let draft_repository = draft.path().join(NAME);
        write(&draft_repository)?;
        // If another process was faster, it wrote the same.
        fs::rename(draft_repository, &repository)
            .or_else(|error| if repository.exists() { Ok(()) } else { Err(unwritable(error)) })?;
    }
    Ok(repository)
}

fn write(dir: &Path) -> Result<(), SampleError> {
    let mut author = Author::init(dir)?;
    author.write("LICENSE", LICENSE.replace('\r', ""))?;
    let mut current = "main";
    let mut branches = HashSet::from(["main"]);
    for (name, text) in HISTORY {
        let step = SampleCommit::parse(text).ok_or(SampleError::Malformed(name))?;
        if branches.insert(step.branch) {
            author.branch(step.branch)?;
        } else if step.branch != current {
            author.checkout(step.branch)?;
        }
        current = step.branch;
        author.set_date(step.date);
        match step.merge {
            Some(other) => author.merge(other, step.message, &[])?,
            None => author.apply(step.patch)?.commit(step.message)?,
        };
        if let Some(tag) = step.tag {
            author.tag(tag)?;
        }
    }
    Ok(author.write_work_tree()?)
}

struct SampleCommit<'a> {
    date: jiff::Timestamp,
    branch: &'a str,
    merge: Option<&'a str>,
    tag: Option<&'a str>,
    message: &'a str,
    patch: &'a str,
}

impl<'a> SampleCommit<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (headers, body) = text.split_once("\n\n")?;
        let header = |name: &str| headers.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        let (message, patch) = body.split_at(body.find("diff --git ").unwrap_or(body.len()));
        let date = header("Date")?.parse().ok()?;
        let branch = header("Branch")?;
        Some(Self { date, branch, merge: header("Merge"), tag: header("Tag"), message, patch })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_history_is_the_same_everywhere_and_written_once() {
        let dir = tempfile::tempdir().unwrap();
        let path = create(dir.path()).unwrap();
        let repo = git2::Repository::open(&path).unwrap();
        // The ids of the sample's regressions derive from its hashes, so changing it is a decision.
        assert_eq!(repo.refname_to_id("HEAD").unwrap().to_string(), "557d0c9e000635331271c412491655e097c69cd6");
        assert!(repo.statuses(None).unwrap().is_empty());

        fs::write(path.join("notes"), "mine").unwrap();
        assert_eq!(create(dir.path()).unwrap(), path);
        assert!(path.join("notes").exists());
    }
}
