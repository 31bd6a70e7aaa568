//! Clones of repositories elsewhere, kept in the cache.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Once,
    time::SystemTime,
};

use git2::{AutotagOption, Direction, ErrorClass, ErrorCode, FetchOptions, FetchPrune, ProxyOptions, RemoteCallbacks};
use url::Url;

use super::{
    GitError, Repo,
    address::{as_written, has_credentials, without_credentials},
};
use crate::model::{Control, Digest, Event};

const NETWORK_TIMEOUT_MS: i32 = 60_000;
const REFSPECS: [&str; 2] = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];

/// Runs a Git command in a bare repository. Gives its output, or else why it failed.
type RunGit<'a> = &'a dyn Fn(&Path, &[&str]) -> Result<String, String>;

/// The user's own `git`, which has their credentials.
#[derive(Clone, Copy)]
pub struct UserGit<'a> {
    /// The source as the user wrote it, which may ask for SSH.
    pub source: &'a str,
    pub run: RunGit<'a>,
}

/// Who may read a repository. Private clones are kept apart, so that no request without credentials is given one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Visibility {
    Public,
    Private,
}

/// The place of one clone.
struct Mirror {
    /// The URL without credentials.
    shown: String,
    visibility: Visibility,
    /// Is locked while the clone changes.
    parent: PathBuf,
    dir: PathBuf,
}

pub(super) fn open(url: &Url, cache: &Path, user_git: Option<UserGit>, control: &Control) -> Result<Repo, GitError> {
    let private = Mirror::new(url, cache, Visibility::Private);
    if has_credentials(url) {
        // Of a URL that names only the user, Git knows the password.
        let user_git = user_git.filter(|_| url.password().is_none() && url.query().is_none());
        let or_with_git = |dir: &Path, error| user_git.map_or(Err(error), |git| git.fetch(url, dir));
        return private.update(control, |dir| fetch(url, dir, control).or_else(|error| or_with_git(dir, error)));
    }
    let public = Mirror::new(url, cache, Visibility::Public);
    let Some(user_git) = user_git else { return public.update(control, |dir| fetch(url, dir, control)) };
    if !private.dir.exists() {
        let mut is_refused = false;
        let opened = public.update(control, |dir| {
            let is_refusal = |error: &git2::Error| error.code() == ErrorCode::Auth || error.class() == ErrorClass::Http;
            fetch(url, dir, control).inspect_err(|error| is_refused = is_refusal(error))
        });
        if !matches!(opened, Err(GitError::Clone { .. })) || !is_refused && !user_git.uses_ssh() {
            return opened;
        }
    }
    control.note(format!("Fetching {} with your Git credentials.", private.shown));
    private.update(control, |dir| user_git.fetch(url, dir))
}

/// The clone that was made without credentials, as it is. The network is not used.
pub(super) fn open_earlier(url: &Url, cache: &Path) -> Result<Option<Repo>, GitError> {
    let Mirror { dir, .. } = Mirror::new(url, cache, Visibility::Public);
    dir.exists().then(|| Repo::open(&dir)).transpose()
}

impl Mirror {
    fn new(url: &Url, cache: &Path, visibility: Visibility) -> Self {
        let shown = without_credentials(url);
        let name = shown.trim_end_matches('/').trim_end_matches(".git");
        let digest = match visibility {
            Visibility::Public => Digest::of(name),
            Visibility::Private => Digest::of(format!("private {name}")),
        };
        let parent = cache.join("clones").join(format!("{digest:.16}"));
        let dir = parent.join(format!("{}.git", super::split(name).1));
        Self { shown, visibility, parent, dir }
    }

    /// Opens the clone, after `fetch` has filled or updated it.
    fn update(
        &self,
        control: &Control,
        fetch: impl FnOnce(&Path) -> Result<(), git2::Error>,
    ) -> Result<Repo, GitError> {
        let Self { shown, parent, dir, .. } = self;
        fs::create_dir_all(parent)?;
        if self.visibility == Visibility::Private {
            fs::set_permissions(parent, Permissions::from_mode(0o700))?;
        }
        let lock = fs::File::open(parent)?;
        control.wait_for(|| lock.try_lock())??;
        // Only a whole clone gets its name, so one that was cut off is never taken for damage.
        let is_there = dir.exists();
        let partial = parent.join("partial");
        let target = if is_there { dir } else { &partial };
        let made = git2::Repository::init_bare(target).and_then(|git| git.remote_set_url("origin", shown));
        match made.and_then(|()| fetch(target)) {
            Ok(()) if is_there => {}
            Ok(()) => fs::rename(&partial, dir)?,
            Err(error) => {
                fs::remove_dir_all(&partial).ok();
                control.check()?;
                if Repo::open(dir).and_then(|repo| repo.head()).is_err() {
                    return Err(GitError::Clone { url: shown.clone(), cause: error.message().into() });
                }
                control.note(format!("Cannot update {shown} ({}); using the earlier clone.", error.message()));
            }
        }
        // By this date, a clone that is in use is spared when disk space is freed.
        fs::File::open(dir).and_then(|dir| dir.set_modified(SystemTime::now())).ok();
        Repo::open(dir)
    }
}

impl UserGit<'_> {
    fn uses_ssh(&self) -> bool {
        as_written(self.source).is_some_and(|url| url.scheme() == "ssh" && !has_credentials(&url))
    }

    fn fetch(&self, url: &Url, dir: &Path) -> Result<(), git2::Error> {
        let address = if self.uses_ssh() { self.source } else { url.as_str() };
        // Git repeats the user's name, which may be a token.
        let failed = |cause: String| git2::Error::from_str(&cause.replace(&format!("//{}@", url.username()), "//"));
        let listed = (self.run)(dir, &["ls-remote", "--symref", "--", address, "HEAD"]).map_err(failed)?;
        let fetch = ["fetch", "--quiet", "--prune", "--no-tags", "--", address];
        (self.run)(dir, &[&fetch[..], &REFSPECS].concat()).map_err(failed)?;
        let head = listed.lines().find_map(|line| line.strip_prefix("ref: ")?.strip_suffix("\tHEAD"));
        head.map_or(Ok(()), |head| git2::Repository::open_bare(dir)?.set_head(head))
    }
}

/// Fetches with no credentials but those in the URL.
fn fetch(url: &Url, dir: &Path, control: &Control) -> Result<(), git2::Error> {
    set_timeouts();
    let git = git2::Repository::open_bare(dir)?;
    let proxy = || {
        let mut proxy = ProxyOptions::new();
        proxy.auto();
        proxy
    };
    let mut remote = git.remote_anonymous(url.as_str())?;
    let head = remote.connect_auth(Direction::Fetch, None, Some(proxy()))?.default_branch();

    let mut callbacks = RemoteCallbacks::new();
    callbacks.transfer_progress(|progress| {
        let done = progress.received_objects() as u64;
        let total = progress.total_objects() as u64;
        if done.is_multiple_of(256) || done == total {
            control.emit(Event::Transfer { what: without_credentials(url), done, total });
        }
        control.check().is_ok()
    });
    let mut options = FetchOptions::new();
    options.remote_callbacks(callbacks).proxy_options(proxy()).prune(FetchPrune::On).download_tags(AutotagOption::None);
    remote.fetch(&REFSPECS, Some(&mut options), None)?;
    head.map_or(Ok(()), |head| git.set_head_bytes(&head))
}

/// Without these, libgit2 waits for ever on a server that has gone silent.
#[allow(unsafe_code)]
fn set_timeouts() {
    static SET: Once = Once::new();
    // SAFETY: libgit2 reads these two integers only when it connects, and every connection comes through here.
    SET.call_once(|| unsafe {
        let _ = git2::opts::set_server_connect_timeout_in_milliseconds(NETWORK_TIMEOUT_MS);
        let _ = git2::opts::set_server_timeout_in_milliseconds(NETWORK_TIMEOUT_MS);
    });
}
