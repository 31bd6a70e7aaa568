//! What a user names as a repository.

use std::path::{Path, PathBuf};

use url::Url;

use super::{
    GitError, Repo,
    address::{as_written, has_credentials, identify, parse_url, without_credentials},
    mirror::{self, UserGit},
};
use crate::model::Control;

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

    /// Whether the text is a URL that must not be shown.
    pub fn has_credentials(text: &str) -> bool {
        as_written(text).is_some_and(|url| has_credentials(&url))
    }

    /// The text, unless it is a URL with credentials, which are then left out.
    pub fn without_credentials(text: &str) -> String {
        as_written(text).filter(|_| Self::has_credentials(text)).map_or(text.into(), |url| without_credentials(&url))
    }

    /// Opens it, after cloning or updating a mirror under `cache` if it is a URL. The user's Git is tried where the host
    /// refuses strangers.
    pub fn open(&self, cache: &Path, user_git: Option<UserGit>, control: &Control) -> Result<Repo, GitError> {
        match self {
            Self::Path(path) => Repo::open(path),
            Self::Url(url) => mirror::open(url, cache, user_git, control),
        }
    }

    /// Opens it without the network. `None` for a URL of which `cache` has no clone.
    pub fn open_offline(&self, cache: &Path) -> Result<Option<Repo>, GitError> {
        match self {
            Self::Path(path) => Repo::open(path).map(Some),
            Self::Url(url) => mirror::open_earlier(url, cache),
        }
    }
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
