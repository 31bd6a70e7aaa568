//! Where projects come from, and where they may.

use std::path::PathBuf;

use super::{Service, ServiceError};
use crate::{
    git::{self, GitError, Repo, Source},
    model::{Control, ErrorKind},
};

#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("no repository is known for {0}; put a clone of it in a folder, and name that folder with --mirror")]
    NoRepository(String),
    #[error("{} holds no clone of {project}; clone it there as {name} or {name}.git, or leave out --mirror", mirror.display())]
    NotMirrored { mirror: PathBuf, project: String, name: String },
    #[error("{0}; --mirror names a folder of clones to use instead")]
    Unreachable(GitError),
    #[error("this server takes only https URLs of {}; its operator allows hosts with --allow-host", list(.0))]
    NotAllowed(Vec<String>),
    #[error("the URL holds a name, a password or a query, which would be stored and shown; mine a clone of it instead")]
    Credentials,
}

fn list(hosts: &[String]) -> String {
    if hosts.is_empty() { "allowed hosts, and has none".into() } else { hosts.join(", ") }
}

impl SourceError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NoRepository(_) => ErrorKind::NotFound,
            Self::NotMirrored { .. } | Self::Unreachable(_) => ErrorKind::Environment,
            Self::NotAllowed(_) | Self::Credentials => ErrorKind::BadInput,
        }
    }
}

impl Service {
    /// Touches neither the disk nor the network on behalf of a source that is not allowed.
    pub(super) fn admit(&self, source: &Source) -> Result<(), SourceError> {
        let Some(hosts) = &self.settings().allowed_hosts else { return Ok(()) };
        let is_allowed = matches!(source, Source::Url(url) if url.scheme() == "https" && hosts.iter().any(|host| host == url.authority()));
        is_allowed.then_some(()).ok_or_else(|| SourceError::NotAllowed(hosts.clone()))
    }

    /// What a user names to be mined: from the mirror, if there is one and it is a project elsewhere.
    pub(super) fn open_source(&self, named: &str, control: &Control) -> Result<Repo, ServiceError> {
        let source = Source::parse(named);
        self.admit(&source)?;
        let Some((project, url)) = source.identity().filter(|_| self.settings().mirror.is_some()) else {
            return Ok(source.open(&self.settings().cache, control)?);
        };
        let mut repo = self.clone_of(Some(&url), &project, control)?;
        if repo.url.is_none() {
            (repo.project, repo.url) = (project, Some(url));
        }
        Ok(repo)
    }

    /// With a mirror, the network is never used.
    pub(super) fn clone_of(
        &self,
        repository: Option<&str>,
        project: &str,
        control: &Control,
    ) -> Result<Repo, ServiceError> {
        let (source, name) = (repository.map(Source::parse), git::split(project).1);
        source.iter().try_for_each(|source| self.admit(source))?;
        match (&source, &self.settings().mirror) {
            (Some(Source::Path(path)), _) if path.exists() => Ok(Repo::open(path)?),
            (_, Some(mirror)) => {
                let names = [project.to_owned(), project.replace('/', "_"), project.replace('/', "+"), name.to_owned()];
                // A record may come from anyone, and must not lead out of the folder.
                let names = names.into_iter().filter(|name| name.split('/').all(|part| !matches!(part, "" | "..")));
                let mut paths = names.flat_map(|name| [mirror.join(format!("{name}.git")), mirror.join(name)]);
                let (mirror, project, name) = (mirror.clone(), project.to_owned(), name.to_owned());
                let path = paths.find(|path| path.is_dir());
                Ok(Repo::open(&path.ok_or(SourceError::NotMirrored { mirror, project, name })?)?)
            }
            (Some(source), None) => source.open(&self.settings().cache, control).map_err(|error| match error {
                GitError::Clone { .. } | GitError::Missing(_) => SourceError::Unreachable(error).into(),
                error => error.into(),
            }),
            (None, None) => Err(SourceError::NoRepository(project.to_owned()).into()),
        }
    }
}

/// The same for every spelling of a repository.
pub(super) fn place(named: &str) -> String {
    let place = Source::parse(named).identity().map_or(named.to_owned(), |(_, url)| url.to_lowercase());
    place.trim_end_matches('/').trim_end_matches(".git").to_owned()
}
