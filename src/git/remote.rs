//! Repositories elsewhere: what a source names, and a mirror of it in the cache.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Once,
    time::SystemTime,
};

use git2::{AutotagOption, Direction, FetchOptions, FetchPrune, ProxyOptions, RemoteCallbacks};
use url::Url;

use super::{
    GitError, Repo,
    address::{as_written, identify, parse_url, without_credentials},
};
use crate::model::{Control, Digest, Event};

const NETWORK_TIMEOUT_MS: i32 = 60_000;

/// What a user names to be mined.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Path(PathBuf),
    Url(Url),
}

impl Source {
    /// A path that exists wins over `owner/name`, which stands for GitHub.
    pub fn parse(text: &str) -> Self {
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let on_github = text
            .split_once('/')
            .filter(|(owner, name)| is_name(owner) && is_name(name) && !Path::new(owner).is_dir())
            .and_then(|_| Url::parse(&format!("https://github.com/{text}")).ok());
        match parse_url(text).or(on_github) {
            Some(url) if !Path::new(text).exists() => Self::Url(url),
            _ => Self::Path(text.into()),
        }
    }

    /// The `owner/name` that a URL tells, and the URL in a form that may be shared.
    pub fn identity(&self) -> Option<(String, String)> {
        if let Self::Url(url) = self { identify(url.as_str()) } else { None }
    }

    /// Whether the text is a URL that must not be shown. The user of SSH is no secret, but that of HTTPS may be a token.
    pub fn has_credentials(text: &str) -> bool {
        as_written(text).is_some_and(|url| {
            url.password().is_some() || url.query().is_some() || url.scheme() != "ssh" && !url.username().is_empty()
        })
    }

    /// The text, unless it is a URL with credentials, which are then left out.
    pub fn without_credentials(text: &str) -> String {
        as_written(text).filter(|_| Self::has_credentials(text)).map_or(text.into(), |url| without_credentials(&url))
    }

    /// Opens it, after cloning or updating a mirror under `cache` if it is a URL.
    pub fn open(&self, cache: &Path, control: &Control) -> Result<Repo, GitError> {
        let url = match self {
            Self::Path(path) => return Repo::open(path),
            Self::Url(url) => url,
        };
        let shown = without_credentials(url);
        let name = shown.trim_end_matches('/').trim_end_matches(".git");
        let parent = cache.join("clones").join(format!("{:.16}", Digest::of(name)));
        fs::create_dir_all(&parent)?;
        let turn = fs::File::open(&parent)?;
        control.wait_for(|| turn.try_lock())??;
        let dir = parent.join(format!("{}.git", super::split(name).1));
        // Only a whole clone gets its name, so one that was cut off is never taken for damage.
        let is_there = dir.exists();
        let partial = parent.join("partial");
        match fetch(url, if is_there { &dir } else { &partial }, control) {
            Ok(()) if is_there => {}
            Ok(()) => fs::rename(&partial, &dir)?,
            Err(error) => {
                fs::remove_dir_all(&partial).ok();
                control.check()?;
                if Repo::open(&dir).and_then(|repo| repo.head()).is_err() {
                    return Err(GitError::Clone { url: shown, cause: error.message().into() });
                }
                control.note(format!("Cannot update {shown} ({}); using the earlier clone.", error.message()));
            }
        }
        // By this date, a clone that is in use is spared when disk space is freed.
        fs::File::open(&dir).and_then(|dir| dir.set_modified(SystemTime::now())).ok();
        Repo::open(&dir)
    }
}

fn fetch(url: &Url, dir: &Path, control: &Control) -> Result<(), git2::Error> {
    set_timeouts();
    let git = git2::Repository::init_bare(dir)?;
    let shown = without_credentials(url);
    git.remote_set_url("origin", &shown)?;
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
            control.emit(Event::Transfer { what: shown.clone(), done, total });
        }
        control.check().is_ok()
    });
    let mut options = FetchOptions::new();
    options.remote_callbacks(callbacks).proxy_options(proxy()).prune(FetchPrune::On).download_tags(AutotagOption::None);
    remote.fetch(&["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"], Some(&mut options), None)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_gives_one_project_and_no_secret() {
        for remote in [
            "https://example.org/acme/tool",
            "https://example.org/acme/tool.git/",
            "https://user:secret@example.org/acme/tool.git",
            "https://secret@example.org/acme/tool.git",
            "https://example.org/acme/tool?token=secret",
            "ssh://user:secret@example.org/acme/tool",
            "user:secret@example.org:acme/tool",
            "git@example.org:acme/tool.git",
            "ssh://git@example.org/acme/tool",
        ] {
            let (project, url) = identify(remote).unwrap();
            assert_eq!(project, "acme/tool");
            assert!(url.starts_with("https://example.org/acme/tool") && !url.contains("secret"), "{url}");
            assert!(!Source::without_credentials(remote).contains("secret"), "{remote}");
            assert_eq!(Source::has_credentials(remote), remote.contains("secret"), "{remote}");
        }
        assert_eq!(identify("/home/user/acme/tool"), None);
    }

    #[test]
    fn owner_and_name_mean_github_unless_they_look_like_a_path() {
        assert_eq!(Source::parse("acme/tool"), Source::Url("https://github.com/acme/tool".parse().unwrap()));
        for path in ["./acme/tool", "../tool", "/acme/tool", "a/b/c", "tool", "src/absent"] {
            assert_eq!(Source::parse(path), Source::Path(path.into()));
        }
    }
}
