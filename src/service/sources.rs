//! Where projects come from, and where they may.

use std::path::Path;

use super::{
    GitCredentials, Service, ServiceError,
    error::{ProjectError, SourceError},
};
use crate::{
    git::{self, GitError, Repo, Source, UserGit},
    mine::sample,
    model::{Control, Digest},
    sandbox::{self, Exit, Finished},
};

/// Stands for the built-in sample, where a source is asked for.
pub const SAMPLE: &str = ":sample";

/// Refuses a source that the settings do not allow, before the disk or the network is touched for it.
pub(super) fn admit(service: &Service, source: &Source) -> Result<(), SourceError> {
    let Some(hosts) = &service.settings().allowed_hosts else { return Ok(()) };
    let is_allowed = matches!(source, Source::Url(url) if url.scheme() == "https" && hosts.iter().any(|host| host == url.authority()));
    is_allowed.then_some(()).ok_or_else(|| SourceError::NotAllowed(hosts.clone()))
}

/// Opens what a user names to be mined. A project elsewhere comes from the mirror, if there is one.
pub(super) fn open_source(service: &Service, named: &str, control: &Control) -> Result<Repo, ServiceError> {
    let source = Source::parse(named);
    admit(service, &source)?;
    let Some((project, url)) = source.identity().filter(|_| service.settings().mirror.is_some()) else {
        return Ok(open(service, named, control)?);
    };
    let mut repo = clone_of(service, Some(&url), &project, control)?;
    if repo.url.is_none() {
        repo.project = project;
        repo.url = Some(url);
    }
    Ok(repo)
}

/// As [`open_source`], for a request that only reads: nothing is cloned or fetched.
pub(super) fn open_offline(service: &Service, named: &str) -> Result<Repo, ServiceError> {
    let source = Source::parse(named);
    if named == SAMPLE {
        sample_repo(service)
    } else if source.identity().is_some() && service.settings().mirror.is_some() {
        open_source(service, named, &Control::silent())
    } else {
        admit(service, &source)?;
        Ok(source.open_offline(&service.settings().cache)?.ok_or(ProjectError::NotCloned)?)
    }
}

/// Opens a clone of a project. With a mirror, the network is never used.
pub(super) fn clone_of(
    service: &Service,
    repository: Option<&str>,
    project: &str,
    control: &Control,
) -> Result<Repo, ServiceError> {
    let source = repository.map(Source::parse);
    let name = git::split(project).1;
    source.iter().try_for_each(|source| admit(service, source))?;
    match (source.zip(repository), &service.settings().mirror) {
        (Some((Source::Path(path), _)), _) if path.exists() => Ok(Repo::open(&path)?),
        (_, Some(mirror)) => {
            let names = [project.to_owned(), project.replace('/', "_"), project.replace('/', "+"), name.to_owned()];
            // A record may come from anyone, and must not lead out of the folder.
            let names = names.into_iter().filter(|name| name.split('/').all(|part| !matches!(part, "" | "..")));
            let mut paths = names.flat_map(|name| [mirror.join(format!("{name}.git")), mirror.join(name)]);
            let mirror = mirror.clone();
            let project = project.to_owned();
            let name = name.to_owned();
            let path = paths.find(|path| path.is_dir());
            Ok(Repo::open(&path.ok_or(SourceError::NotMirrored { mirror, project, name })?)?)
        }
        (Some((_, named)), None) => open(service, named, control).map_err(|error| match error {
            GitError::Clone { .. } | GitError::Missing(_) => SourceError::Unreachable(error).into(),
            error => error.into(),
        }),
        (None, None) => Err(SourceError::NoRepository(project.to_owned()).into()),
    }
}

fn open(service: &Service, named: &str, control: &Control) -> Result<Repo, GitError> {
    let run = |repository: &Path, args: &[&str]| match sandbox::run_user_git(repository, args, control) {
        Ok(Finished { exit: Exit::Code(0), log }) => Ok(log),
        Ok(Finished { exit, log }) => {
            Err(format!("git ended with {exit}: {}", Vec::from_iter(log.lines().take(2)).join(" ")))
        }
        Err(error) => Err(error.to_string()),
    };
    let settings = service.settings();
    let user_git = (settings.git_credentials == GitCredentials::User).then_some(UserGit { source: named, run: &run });
    Source::parse(named).open(&settings.cache, user_git, control)
}

/// The same for every spelling of a repository.
pub(super) fn place(named: &str) -> String {
    let source = Source::parse(named);
    let folder =
        if let Source::Url(url) = &source { url.to_file_path().ok().filter(|_| url.scheme() == "file") } else { None };
    let as_path = || folder.map_or(named.to_owned(), |folder| absolute(&folder.to_string_lossy()));
    let place = source.identity().map_or_else(as_path, |(_, url)| url.to_lowercase());
    place.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/').to_owned()
}

/// A short name for the [`place`].
pub(super) fn id(named: &str) -> String {
    format!("{:.12}", Digest::of(place(named)))
}

/// A path as it is from any folder. Any other source stays as it is.
pub fn absolute(named: &str) -> String {
    let is_path = matches!(Source::parse(named), Source::Path(_)) && named != SAMPLE;
    let path = is_path.then(|| std::fs::canonicalize(named).ok()).flatten();
    path.map_or_else(|| named.to_owned(), |path| path.display().to_string())
}

/// The repository of the built-in sample.
pub(super) fn sample_repo(service: &Service) -> Result<Repo, ServiceError> {
    Ok(Repo::open(&sample::create(&service.settings().cache.join("sample"))?)?)
}
