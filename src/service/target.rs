//! One repository and what to mine of it. Nothing is cloned until it is opened.

use super::{
    Service, ServiceError,
    error::ProjectError,
    sources::{self, SAMPLE},
};
use crate::{
    git::{Repo, Source},
    mine::{Mining, Options},
    model::{CommitId, Control, Digest},
};

#[derive(Debug, Clone)]
pub struct Target {
    /// A path, a Git URL, `owner/name` or [`SAMPLE`].
    pub source: String,
    pub options: Options,
    /// More fixes than those of the options. Published lists name commits of forks and of deleted branches, so one that
    /// the repository lacks does not stop the rest.
    pub listed: Vec<ListedFix>,
}

#[derive(Debug, Clone)]
pub struct ListedFix {
    pub commit: String,
    /// Where it is listed, as in `fixes.csv, line 3`.
    pub origin: String,
}

impl Target {
    pub fn new(source: String, options: Options) -> Self {
        Self { source, options, listed: Vec::new() }
    }

    /// The same for every spelling of a repository.
    pub fn id(&self) -> String {
        sources::id(&sources::absolute(&self.source))
    }

    /// The source without any credentials.
    pub fn shown_source(&self) -> String {
        Source::without_credentials(&self.source)
    }

    /// A digest of the options that select its candidates, and say when one is finished.
    pub(super) fn request(&self) -> Digest {
        let Options { rev, all_refs, since, until, quick, engine, build, .. } = &self.options;
        Digest::of_json(&(Vec::from_iter(self.fixes()), rev, all_refs, since, until, quick, engine, build))
    }

    /// The named and the listed fixes.
    pub fn fixes(&self) -> impl Iterator<Item = &String> {
        self.options.fixes.iter().chain(self.listed.iter().map(|fix| &fix.commit))
    }

    pub(super) fn names_fixes(&self) -> bool {
        self.fixes().next().is_some()
    }

    /// Whether it asks for finished candidates to be mined again.
    pub(super) fn repeats_work(&self) -> bool {
        self.options.again || !self.options.retry.is_empty()
    }

    /// Clones the repository if need be, and checks the request against it. Also gives a warning for each listed fix
    /// that cannot be mined.
    pub fn open(&self, service: &Service, control: &Control) -> Result<(Mining, Vec<String>), ServiceError> {
        let repo = match &*self.source {
            SAMPLE => sources::sample_repo(service)?,
            source => sources::open_source(service, source, control)?,
        };
        self.check_against(repo)
    }

    pub(super) fn check_against(&self, repo: Repo) -> Result<(Mining, Vec<String>), ServiceError> {
        let mut fixes = self.options.fixes.iter().map(|fix| repo.resolve(fix)).collect::<Result<Vec<_>, _>>()?;
        let mut faults = Vec::new();
        for fix in &self.listed {
            match fix.resolve(&repo) {
                Ok(commit) => fixes.push(commit),
                Err(fault) => faults.push(fault),
            }
        }
        if fixes.is_empty() && !faults.is_empty() {
            return Err(ProjectError::NoListedFix(faults.remove(0)).into());
        }
        let options = Options { fixes: fixes.into_iter().map(String::from).collect(), ..self.options.clone() };
        Ok((Mining::new(repo, options)?, faults.into_iter().map(|fault| fault + "; it is skipped.").collect()))
    }
}

impl ListedFix {
    fn resolve(&self, repo: &Repo) -> Result<CommitId, String> {
        let Self { commit, origin } = self;
        let absent = |_| format!("{origin}: the repository has no commit {commit:.100}, or several with that prefix");
        let id = repo.resolve(commit).map_err(absent)?;
        let first = |_| format!("{origin}: {} is a first commit, so no test can fail before it", id.short());
        repo.resolve(&format!("{id}^")).map(|_| id).map_err(first)
    }
}
